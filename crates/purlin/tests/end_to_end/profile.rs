//! `purlin profile`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use xtask::project;

use crate::{PURLIN, REFERENCE, printed_by, purlin};

fn folder_with_program() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    printed_by(purlin("erlc").current_dir(&folder).arg(project("tests/profile/Elixir.Profiled.erl")));
    folder
}

fn profiling(mut profile: Command, folder: &TempDir, function: &str) -> Command {
    profile.current_dir(folder).args(["--rate", "500", "-o", "graph.svg", "--folded", "stacks"]);
    profile.args(["erl", "+B", "-noshell", "-s", "Elixir.Profiled", function]);
    profile
}

/// Checks that some stack has these frames in this order, and the last one as its leaf.
#[track_caller]
fn assert_sampled(folder: &TempDir, frames: &[&str]) {
    let stacks = fs::read_to_string(folder.path().join("stacks")).unwrap();
    let matches = |line: &str| {
        let mut stack = line.rsplit_once(' ').unwrap().0.split(';');
        frames.iter().all(|wanted| stack.any(|frame| frame.starts_with(wanted))) && stack.next().is_none()
    };
    assert!(stacks.lines().any(matches), "no {frames:?} in\n{stacks}");
}

fn complaint(output: &Output) -> (Option<i32>, String) {
    assert_eq!(output.stdout, b"");
    (output.status.code(), String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("").into())
}

#[test]
fn stacks_have_functions_natives_and_collections() {
    let folder = folder_with_program();
    assert_eq!(profiling(purlin("profile"), &folder, "parts").output().unwrap().status.code(), Some(3));
    let under_parts = |frames: &[&str]| {
        let callers = ["init:do_boot/3", "Profiled.parts/0", "Profiled.until/2", "Profiled.parts/0 fn#"];
        assert_sampled(&folder, &[&callers, frames].concat());
    };
    under_parts(&[r#"Profiled.a\x{3B}b <c> & "é"/1"#]);
    under_parts(&["Profiled.parts/0 comprehension#", "Profiled.spin/1"]);
    under_parts(&["erlang:md5/1"]);
    under_parts(&["zlib:compress/1", "zlib:deflate_nif/4"]);
    under_parts(&["[garbage collection]"]);
    let stacks = fs::read_to_string(folder.path().join("stacks")).unwrap();
    assert!(stacks.lines().all(|line| line.matches("parts/0 comprehension").count() < 2), "{stacks}");
    let graph = fs::read_to_string(folder.path().join("graph.svg")).unwrap();
    assert!(graph.contains(r"<title>Profiled.a\x{3B}b &lt;c&gt; &amp; &quot;é&quot;/1 ("));
}

#[test]
fn the_samples_of_all_nodes_are_merged() {
    let folder = folder_with_program();
    assert_eq!(printed_by(&mut profiling(purlin("profile"), &folder, "first_node")), "second");
    assert_sampled(&folder, &["Profiled.first_node/0", "Profiled.spin/1"]);
    assert_sampled(&folder, &["Profiled.second_node/0", "Profiled.spin/1"]);
}

#[test]
fn input_and_signals_reach_the_program() {
    let folder = folder_with_program();
    for (signal, end) in [(Signal::TERM, (Some(0), None)), (Signal::INT, (None, Some(libc::SIGINT)))] {
        let mut profile = REFERENCE.command(PURLIN);
        profile.arg("profile").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = profiling(profile, &folder, "forever").spawn().unwrap();
        child.stdin.as_ref().unwrap().write_all(b"now\n").unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let first_line = lines.next();
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = child.wait().unwrap();
        assert_eq!(first_line.unwrap().unwrap(), "ready now");
        assert_eq!((status.code(), status.signal()), end);
        assert_sampled(&folder, &["Profiled.forever/0", "Profiled.spin/1"]);
        fs::remove_file(folder.path().join("stacks")).unwrap();
    }
}

#[test]
fn bad_arguments_fail_before_the_command_runs() {
    let folder = tempfile::tempdir().unwrap();
    for (options, status, message) in [
        ("--folded absent/x", 1, "cannot write absent/x: No such file or directory (os error 2)"),
        ("-o graph.svg --folded .", 1, "cannot write .: Is a directory (os error 21)"),
        ("--rate 0", 2, "the rate must be a whole number from 1 to 1000"),
        ("--svg", 2, "unknown option '--svg'"),
    ] {
        let mut profile = purlin("profile");
        let output = profile.current_dir(&folder).args(options.split(' ')).args(["echo", "ran"]).output();
        assert_eq!(complaint(&output.unwrap()), (Some(status), format!("purlin profile: {message}")));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_command_with_no_samples_leaves_an_earlier_graph() {
    let folder = tempfile::tempdir().unwrap();
    let graph = folder.path().join("profile.svg");
    fs::write(&graph, "earlier").unwrap();
    let (status, message) =
        complaint(&purlin("profile").current_dir(&folder).args(["sh", "-c", "exit 7"]).output().unwrap());
    assert!(status == Some(7) && message.contains("nothing is written"), "{message}");
    assert_eq!(fs::read_to_string(graph).unwrap(), "earlier");
}

#[test]
fn a_variable_that_outlives_its_command_has_no_effect() {
    let folder = tempfile::tempdir().unwrap();
    let setting = printed_by(purlin("profile").current_dir(&folder).args(["printenv", "PURLIN_PROFILER"]));
    let status = printed_by(purlin("erl").env("PURLIN_PROFILER", setting.trim()).args([
        "-noshell",
        "-eval",
        r#"io:put_chars(os:cmd("grep SigCgt /proc/" ++ os:getpid() ++ "/status")), halt()."#,
    ]));
    let caught = u64::from_str_radix(status.trim_start_matches("SigCgt:").trim(), 16).unwrap();
    assert_eq!(caught & 1 << (libc::SIGPROF - 1), 0);
}
