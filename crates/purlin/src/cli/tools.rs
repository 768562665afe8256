//! `ct_run`, `dialyzer` and `typer`: nodes that run one of OTP's tools.

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use super::{Result, erl, os, run_tool, words};

/// Runs `ct_run` with these arguments; `program` is the name that it was started by.
pub fn ct_run(program: &OsStr, mut arguments: &[OsString]) -> Result<ExitCode> {
    let (mut name_flag, mut name) = ("-sname", OsString::from("ct"));
    let mut start = "-s ct_run script_start -s erlang halt";
    let mut passed_on = Vec::new();
    let mut is_for_erl = false;
    while let Some(argument) = arguments.split_off_first() {
        let flag = argument.to_str().unwrap_or_default();
        let value = arguments.first().cloned().ok_or_else(|| erl::missing_argument(flag));
        let mut argument = argument.clone();
        match flag {
            "-sname" | "-name" => {
                name_flag = if flag == "-name" { flag } else { name_flag };
                (name, arguments) = (value?, &arguments[1..]);
                continue;
            }
            "-erl_args" => (argument, is_for_erl) = ("-ct_erl_args".into(), true),
            _ if is_for_erl => {}
            "-shell" => start = "-s ct_run script_start",
            "-ctmaster" => (name, start) = ("ct_master".into(), ""),
            "-ctname" => (name, start) = (value?, ""),
            "-config" | "-decrypt_key" | "-decrypt_file" => argument = format!("-ct_{}", &flag[1..]).into(),
            _ => {}
        }
        passed_on.push(argument);
    }
    os::set_variable("ESCRIPT_NAME", program);
    erl::run([name_flag.into(), name].into_iter().chain(words(start)).chain(passed_on).collect())
}

/// Runs `dialyzer`, which takes a few of the emulator's flags if they come first and in this order.
pub fn dialyzer(program: &OsStr, mut arguments: &[OsString]) -> Result<ExitCode> {
    let mut flags = smp_flag(&mut arguments);
    for (flag, before, default) in [("+S", "-smp", ""), ("+P", "", "+P 1000000"), ("+sbt", "", "")] {
        match arguments {
            [name, value, rest @ ..] if name == flag => {
                flags.extend(words(before).chain([name.clone(), value.clone()]));
                arguments = rest;
            }
            _ => flags.extend(words(default)),
        }
    }
    run_tool(program, "DIALYZER_EMULATOR", analysis(flags, "dialyzer plain_cl", arguments)?, erl::run)
}

/// Runs `typer` with these arguments.
pub fn typer(program: &OsStr, mut arguments: &[OsString]) -> Result<ExitCode> {
    let flags = smp_flag(&mut arguments);
    os::set_variable("ESCRIPT_NAME", program);
    erl::run(analysis(flags, "typer start", arguments)?)
}

fn smp_flag(arguments: &mut &[OsString]) -> Vec<OsString> {
    let Some(rest) = arguments.strip_prefix(&["-smp".into()]) else { return Vec::new() };
    *arguments = rest;
    vec!["-smpauto".into()]
}

fn analysis(flags: Vec<OsString>, function: &str, arguments: &[OsString]) -> Result<Vec<OsString>> {
    let (shell, arguments): (Vec<_>, Vec<_>) = arguments.iter().cloned().partition(|word| word == "--shell");
    let start = format!("+B -boot {} -run {function} -extra", purlin_otp::find()?.release.tool_boot_file);
    let input = shell.is_empty().then(|| "-noinput".into());
    Ok(input.into_iter().chain(flags).chain(words(&start)).chain(arguments).collect())
}
