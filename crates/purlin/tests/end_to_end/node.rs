//! What a booted node shows of how it was started.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use xtask::project;

use crate::{REFERENCE, printed_by, purlin, stock};

#[track_caller]
fn evaluate(erl: &mut Command, expression: &str) -> String {
    printed_by(erl.args(["-noshell", "-eval", &format!("io:format(\"~0tkp\", [{expression}]), halt().")]))
}

#[test]
fn the_example_runs() {
    let printed = printed_by(purlin("escript").arg(project("examples/sieve.erl")).arg("30"));
    assert_eq!(printed, "10 processes each found a prime:\n[2,3,5,7,11,13,17,19,23,29]\n");
}

#[test]
fn the_system_version_names_purlin() {
    assert!(evaluate(&mut purlin("erl"), "erlang:system_info(system_version)").contains("purlin"));
}

#[test]
fn an_erl_started_by_a_node_is_purlin() {
    let child = r#"os:cmd("erl -noshell -eval 'io:put_chars(erlang:system_info(system_version)), halt().'")"#;
    assert!(evaluate(&mut purlin("erl"), child).contains("purlin"));
}

#[test]
fn boots_with_a_warning_where_nothing_is_writable() {
    let mut erl = purlin("erl");
    erl.env("XDG_CACHE_HOME", "/dev/null").env("TMPDIR", "/dev/null");
    let output = erl.args(["-noshell", "-s", "erlang", "halt"]).output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("stock emulator"));
}

#[test]
fn boots_from_a_root_without_the_stock_emulator() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("bin")).unwrap();
    let programs = purlin_otp::Install::open(&REFERENCE.root).unwrap().programs();
    let resolver = programs.strip_prefix(&REFERENCE.root).unwrap().join("inet_gethost");
    fs::create_dir_all(root.path().join(&resolver).parent().unwrap()).unwrap();
    for part in ["lib", "releases", "bin/start.boot", resolver.to_str().unwrap()] {
        symlink(REFERENCE.root.join(part), root.path().join(part)).unwrap();
    }
    let mut erl = purlin("erl");
    erl.env("PURLIN_OTP", root.path()).env("XDG_CACHE_HOME", root.path().join(".cache"));
    let found = evaluate(&mut erl, "file:read_link(code:lib_dir())");
    assert_eq!(found, format!("{{ok,{:?}}}", root.path().join("lib")));
}

#[test]
fn flags_have_the_effect_that_they_have_on_stock() {
    let question = "{[erlang:system_info(Key) || Key <- [schedulers, schedulers_online, dirty_cpu_schedulers,
        dirty_io_schedulers, process_limit, port_limit, atom_limit]],
        io:printable_range(), file:native_name_encoding(), error_logger:warning_map()}";
    for flags in ["+S 3:2 +P 5000 +Q 1024 +t 100000 +pc unicode", "+S 4:4 +SP 50 +Q 3000 +SDio 3 +fnl +Wi"] {
        let [ours, theirs] =
            [purlin("erl"), stock("erl")].map(|mut erl| evaluate(erl.args(flags.split(' ')), question));
        assert_eq!(ours, theirs, "{flags}");
    }
}

#[test]
fn halting_does_not_wait_for_output_that_the_node_itself_has_not_read() {
    let send = "begin {ok, Listener} = gen_tcp:listen(0, [{ip, loopback}, {active, false}]),
        {ok, {Host, Port}} = inet:sockname(Listener), {ok, Socket} = gen_tcp:connect(Host, Port, []),
        {ok, _} = gen_tcp:accept(Listener), ok = gen_tcp:send(Socket, <<0:32000000/unit:8>>),
        {queue_size, Queued} = erlang:port_info(Socket, queue_size), Queued > 0 end";
    assert_eq!(evaluate(&mut purlin("erl"), send), "true");
}

#[test]
fn a_full_atom_table_raises_in_the_caller() {
    let fill =
        "try [list_to_atom(integer_to_list(N)) || N <- lists:seq(1, 40000)] catch error:Why -> Why end";
    let expression = format!("_ = io_lib:format(\"~0tkp\", [a]), {fill}");
    assert_eq!(
        evaluate(purlin("erl").args(["+t", "32768"]), &format!("begin {expression} end")),
        "system_limit"
    );
}
