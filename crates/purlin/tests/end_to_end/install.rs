//! Installs and releases, in which nothing may start the stock emulator.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{printed_by, purlin};

const BUILD_RELEASE: &str = r#"
    Version = fun(App) -> {ok, V} = application:get_key(App, vsn), {App, V} end,
    [ok, ok] = lists:map(fun application:load/1, [sasl, crypto]),
    Erts = erlang:system_info(version),
    Release = {release, {"r", "1"}, {erts, Erts}, lists:map(Version, [kernel, stdlib, sasl, crypto])},
    ok = file:write_file("r.rel", io_lib:format("~p.", [Release])),
    ok = systools:make_script("r"),
    ok = systools:make_tar("r", [{erts, code:root_dir()}]),
    ok = erl_tar:extract("r.tar.gz", [compressed, {cwd, "deployed"}]),
    io:put_chars(Erts),
    halt()."#;
const WHO: &str = "<<_:256>> = crypto:hash(sha256, <<>>),
    io:put_chars([erlang:system_info(system_version), code:root_dir()]), halt().";

/// Runs a node with nothing of Erlang in its environment, and checks that it is Purlin and has `crypto`.
#[track_caller]
fn runs_purlin(erl: &Path, arguments: &[&str], root: &Path) {
    let mut command = Command::new(erl);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", root).current_dir(root);
    let printed = printed_by(command.args(arguments).args(["-noshell", "-eval", WHO]));
    let root = root.canonicalize().unwrap();
    assert!(printed.contains("purlin") && printed.ends_with(root.to_str().unwrap()), "{printed}");
}

#[test]
fn a_release_built_under_exec_runs_on_purlin() {
    builds_a_release_that_runs_on_purlin(purlin("exec").arg("erl"));
}

#[test]
fn a_release_built_by_a_plain_node_runs_on_purlin() {
    builds_a_release_that_runs_on_purlin(&mut purlin("erl"));
}

#[track_caller]
fn builds_a_release_that_runs_on_purlin(erl: &mut Command) {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    erl.current_dir(&folder).env("XDG_CACHE_HOME", &cache);
    let erts = printed_by(erl.args(["-noshell", "-eval", BUILD_RELEASE]));
    fs::remove_dir_all(cache).unwrap();
    let root = folder.path().join("deployed");
    runs_purlin(&root.join(format!("erts-{erts}/bin/erl")), &["-boot", "releases/1/start"], &root);
}

#[test]
fn an_install_can_be_moved_and_linked_to() {
    let folder = tempfile::tempdir().unwrap();
    let [first, moved, link] = ["first", "moved", "erl"].map(|name| folder.path().join(name));
    printed_by(purlin("install").arg(&first));
    let again = purlin("install").arg(&first).output().unwrap();
    assert!(String::from_utf8_lossy(&again.stderr).contains("it is not empty"));

    fs::rename(first, &moved).unwrap();
    std::os::unix::fs::symlink(moved.join("bin/erl"), &link).unwrap();
    runs_purlin(&link, &[], &moved);
    let version = printed_by(Command::new(moved.join("bin/dialyzer")).arg("--version"));
    assert!(version.starts_with("Dialyzer version"), "{version}");
}
