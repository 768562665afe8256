//! `escript`: a node that runs one script, with the flags from the script's `%%!` line.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use super::{Failure, Result, erl, os, replace_process, words};

/// Runs `escript` with these arguments.
pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let options = arguments.iter().map_while(|argument| argument.as_bytes().strip_prefix(b"-"));
    let options: Vec<OsString> = options.map(|option| OsStr::from_bytes(option).into()).collect();
    let script_and_arguments = &arguments[options.len()..];
    let script = script_and_arguments.first().ok_or_else(|| Failure::new("escript: Missing filename\n"))?;

    let boot_file = purlin_otp::find()?.release.tool_boot_file;
    let mut command: Vec<_> = words("+B -noshell -boot").chain(words(boot_file)).collect();
    command.extend(flags_in(script)?);
    command.extend(words("-run escript start").chain(options).chain(words("-extra")));
    command.extend_from_slice(script_and_arguments);

    os::set_variable("ESCRIPT_NAME", script);
    match env::var_os("ESCRIPT_EMULATOR") {
        None => erl::run(command),
        Some(emulator) => Err(replace_process("escript", &emulator, &command).with_status(1)),
    }
}

/// The words of a second or third line that starts with `%%!`.
fn flags_in(script: &OsStr) -> Result<Vec<OsString>> {
    let file = File::open(script)
        .map_err(|_| Failure::new(format!("escript: Failed to open file: {}", script.display())))?;
    // A file that opens but cannot be read is reported by the `escript` module.
    let lines = BufReader::new(file).split(b'\n').map_while(std::io::Result::ok);
    let line = lines.skip(1).take(2).find(|line| line.starts_with(b"%%!")).unwrap_or_default();
    let flags = line.iter().skip(3).copied().take_while(|&byte| byte != 0).collect::<Vec<_>>();
    let flags = flags.split(|&byte| byte == b' ').filter(|flag| !flag.is_empty());
    Ok(flags.map(|flag| OsStr::from_bytes(flag).into()).collect())
}
