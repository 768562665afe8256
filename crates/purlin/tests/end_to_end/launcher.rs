//! The command line, up to the point where a node would boot.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use crate::{printed_by, purlin, stock};

const FILES: [(&str, &str); 4] = [
    ("vm.args", "# note\n-a 'b c'\"d\"\\ e ''#x\n+S 3:2 -args_file inner.args -z\n"),
    ("inner.args", "-inner 1 -extra from file"),
    ("loop.args", "-args_file loop.args"),
    ("script", "#!/usr/bin/env escript\n%% note\n%%! +S 3  -greeting hello \nmain(_) -> ok.\n"),
];

fn folder_of_files() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FILES {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// A command's status, its output and the first line of its complaint.
fn outcome(command: &mut Command, folder: &TempDir) -> (Option<i32>, String, String) {
    let output = command.current_dir(folder).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned();
    let printed = String::from_utf8_lossy(&output.stdout);
    // Purlin has a root of its own.
    let with_previous = printed.lines().zip([""].into_iter().chain(printed.lines()));
    let lines = with_previous.filter(|(_, previous)| !["-root", "-bindir"].contains(previous));
    (output.status.code(), lines.map(|(line, _)| format!("{line}\n")).collect(), complaint)
}

#[track_caller]
fn same_as_stock(program: &str, variables: &[(&str, &str)], lines: &[&str]) {
    let folder = folder_of_files();
    for line in lines {
        let [ours, theirs] = [purlin(program), stock(program)].map(|mut command| {
            outcome(command.envs(variables.iter().copied()).args(line.split_whitespace()), &folder)
        });
        assert_eq!(ours, theirs, "{program} {line}");
    }
}

const SHOW: (&str, &str) = ("ERL_AFLAGS", "-emu_args_exit");

#[test]
fn erl_expands_arguments_as_stock_does() {
    let lines = [
        "",
        "-noinput -s a b -- c -extra +S 1 -- -args_file x",
        "-args_file vm.args plain -extra last",
        "-compile a b",
        "-make -ignored",
        "-detached -configfd 0 -env A B -smp auto -start_epmd false -proto_dist x -no_epmd -version ++x",
        "+B i +Bd +B +c +c false +K true +A0 +A 4 +sbwt none +MBas aobf +Mea min +hms 500 +h 300 +fnu +pc unicode",
        "+zdbbl 1024 +SDcpu 1 +SDio2 +IOt 1 +JPperf true +W w +rg 1 +r +ec +e 10 +unknown",
        "-a -S m f x -- y",
    ];
    same_as_stock("erl", &[SHOW], &lines);
    let flags = ("ERL_FLAGS", "-f \"x y\" #z -extra 1");
    same_as_stock("erl", &[SHOW, flags, ("ERL_ZFLAGS", "+P 2000 -S"), ("ERL_EPMD_PORT", "1")], &lines[..5]);
}

#[test]
fn erlc_and_escript_expand_arguments_as_stock_does() {
    same_as_stock("erlc", &[SHOW], &["", "-pa a -pzb -smp -o out +x -no-server -d m.erl", "-pa", "-pz -o"]);
    same_as_stock("escript", &[SHOW], &["script", "-s -c script -a b", "vm.args", "", "-s", "absent"]);
}

#[test]
fn tools_expand_arguments_as_stock_does() {
    let lines = [
        "",
        "-suite a -config b -sname n -erl_args -config c",
        "-shell -name n",
        "-ctmaster",
        "-ctname x -a",
    ];
    // A node name would make stock leave an epmd running.
    same_as_stock("ct_run", &[(SHOW.0, "-start_epmd false -emu_args_exit")], &lines);
    same_as_stock("dialyzer", &[SHOW], &["", "-smp +S 2 +sbt u a", "--shell --plt p +P 1"]);
    same_as_stock("typer", &[SHOW], &["", "-smp a --shell"]);
}

#[test]
fn erl_complains_as_stock_does() {
    let lines = "-version|+V|-sname|-env A|+S|-args_file|-args_file absent|-smp disable|-no_epmd|-start_epmd 1|\
        -emu_type none|+P 5|+Q x|+t 100|+S 2:3|+S x|+S 2000|+SDio 0|+pc x|+fnx|+Wx|+C x|+hms 0|+sbwt x|+JPperf x";
    same_as_stock("erl", &[], &lines.split('|').collect::<Vec<_>>());
}

#[track_caller]
fn refuses(command: &mut Command, status: i32, reason: &str) {
    let (found, _, complaint) = outcome(command, &folder_of_files());
    assert!(found == Some(status) && complaint.contains(reason), "{found:?}: {complaint}");
}

#[test]
fn bad_commands_are_named() {
    refuses(purlin("erl").arg("+Y"), 1, "unknown flag -Y");
    refuses(purlin("erl").args(["+JDdump", "m:f/x"]), 1, "bad +JDdump flag m:f/x");
    refuses(purlin("erl").args(["-args_file", "loop.args"]), 1, "includes itself");
    refuses(purlin("exec").arg("./absent"), 127, "./absent");
    refuses(&mut purlin("frobnicate"), 2, "frobnicate");
}

#[test]
fn an_unsupported_otp_is_told_which_release_works() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("releases/26")).unwrap();
    fs::write(root.path().join("releases/26/OTP_VERSION"), "26.2.5\n").unwrap();
    let reason = "it holds Erlang/OTP 26.2.5. Purlin works with Erlang/OTP 27, 28 or 29";
    refuses(purlin("erl").env("PURLIN_OTP", root.path()), 1, reason);
}

#[test]
fn exec_refuses_a_folder_that_others_could_change() {
    let temporary = tempfile::tempdir().unwrap();
    let mut command = purlin("exec");
    printed_by(command.arg("true").env("TMPDIR", temporary.path()).env("XDG_CACHE_HOME", "/dev/null"));
    let private = fs::read_dir(&temporary).unwrap().next().unwrap().unwrap().path();
    fs::set_permissions(private, Permissions::from_mode(0o777)).unwrap();
    refuses(&mut command, 1, "only this user can write");
}
