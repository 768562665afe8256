//! Crash dumps, as stock OTP's viewer reads them, and the break menu.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{PURLIN, REFERENCE, printed_by, purlin, stock};

const TERMS: &str = r#"Terms = [
    {'é', 'a\nb', -1, 1 bsl 70, 1.5, <<1:3>>, <<"short">>, [x | y], {}, #{}, fun lists:seq/2},
    maps:from_list([{N, [N]} || N <- lists:seq(1, 40)])]"#;
const CRASH: &str = r#"
    Shared = fun() -> lists:foldl(fun(_, Half) -> {Half, Half} end, leaf, lists:seq(1, 100)) end,
    Victim = spawn_link(fun() -> put(key, value), receive never -> ok end end),
    spawn(fun() -> put(shared, Shared()), (fun Spin() -> Spin() end)() end),
    register(victim, Victim),
    [Victim ! Term || Term <- Terms],
    monitor(process, Victim),
    ets:new(orders, [named_table, private]),
    persistent_term:put(large, binary:copy(<<"x">>, 100)),
    erlang:send_after(60000, victim, late),
    timer:sleep(20),
    halt("out of patience")."#;
const VIEW: &str = r#"
    {ok, _} = crashdump_viewer:start_link(),
    crashdump_viewer:read_file("erl_crash.dump"),
    {ok, Processes, []} = crashdump_viewer:processes(),
    [Pid] = [pid_to_list(element(2, P)) || P <- Processes, element(3, P) =:= "victim"],
    {ok, Details, []} = crashdump_viewer:proc_details(Pid),
    true = lists:member([{Term, []} || Term <- Terms], tuple_to_list(Details)),
    true = lists:member([{key, value}], tuple_to_list(Details)),
    Mentions = fun({ok, Found, []}, Text) -> string:find(io_lib:format("~p", [Found]), Text) =/= nomatch end,
    true = Mentions(crashdump_viewer:general_info(), "out of patience"),
    true = Mentions(crashdump_viewer:ets_tables(all), "orders"),
    true = Mentions(crashdump_viewer:timers(all), "late"),
    true = Mentions(crashdump_viewer:loaded_modules(), "erl_eval"),
    true = Mentions(crashdump_viewer:persistent_terms(), "large"),
    [{ok, _, []} = crashdump_viewer:Page() || Page <- [ports, atoms, memory, schedulers, dist_info]],
    halt()."#;

fn evaluate(mut erl: Command, folder: &TempDir, text: &str) -> Command {
    erl.current_dir(folder).env("LC_ALL", "C.UTF-8").env("ERL_CRASH_DUMP", "erl_crash.dump");
    erl.env_remove("ERL_CRASH_DUMP_SECONDS").args(["-noshell", "-eval", &format!("{TERMS}, {text}")]);
    erl
}

#[test]
fn the_viewer_reads_a_dump() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(evaluate(purlin("erl"), &folder, CRASH).output().unwrap().status.code(), Some(1));
    assert_eq!(printed_by(&mut evaluate(stock("erl"), &folder, VIEW)), "");
}

#[test]
fn variables_limit_a_dump() {
    let dump_with = |variable, value| {
        let folder = tempfile::tempdir().unwrap();
        evaluate(purlin("erl"), &folder, "halt(\"x\").").env(variable, value).output().unwrap();
        fs::read_to_string(folder.path().join("erl_crash.dump")).ok()
    };
    assert_eq!(dump_with("ERL_CRASH_DUMP_SECONDS", "0"), None);
    assert_eq!(dump_with("ERL_CRASH_DUMP_BYTES", "0"), None);
    let short = dump_with("ERL_CRASH_DUMP_BYTES", "500").unwrap();
    assert_eq!(&short[500..], "\n=abort:CRASH DUMP SIZE LIMIT REACHED\n");
}

#[test]
fn the_break_menu_shows_processes_and_lets_the_node_go_on() {
    let text = r#"register(waiter, self()), io:put_chars("up\n"),
        (fun Wait() -> filelib:is_file("go") orelse Wait() end)(), halt(7)."#;
    let folder = tempfile::tempdir().unwrap();
    let mut erl = REFERENCE.command(PURLIN);
    erl.args(["erl", "-noinput", "-eval", text]).current_dir(&folder);
    let mut node = erl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(node.stdout.take().unwrap());
    let mut wait_for =
        |start: &str| assert!((&mut output).lines().any(|line| line.unwrap().starts_with(start)));
    wait_for("up");
    kill_process(Pid::from_child(&node), Signal::INT).unwrap();
    wait_for("BREAK: (a)bort");
    node.stdin.as_ref().unwrap().write_all(b"p\n").unwrap();
    wait_for("Name: waiter");
    fs::write(folder.path().join("go"), "").unwrap();
    output.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(node.wait().unwrap().code(), Some(7));
}
