//! The command line. `erlc` and `escript` each turn into an `erl` command, all in one OS process.

mod arguments;
mod epmd;
mod erl;
mod erlc;
mod escript;
mod flags;
mod install;
mod links;
mod os;
mod profile;
mod schedulers;
mod settings;
mod tools;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

pub(crate) use profile::profiler;

const USAGE: &str = "\
Purlin runs Erlang/OTP as native code.

Usage: purlin erl [FLAG...]             start a node
       purlin erlc [FLAG...] FILE...    compile
       purlin escript FILE [ARG...]     run a script
       purlin epmd [FLAG...]            run or ask the port mapper daemon
       purlin ct_run | dialyzer | typer [ARG...]
       purlin exec COMMAND [ARG...]     run a command with all those first on PATH
       purlin profile COMMAND [ARG...]  run a command and draw a flame graph (see purlin profile --help)
       purlin install DIR               make a folder that is an OTP install with Purlin as its runtime
       purlin --version

PURLIN_OTP names the Erlang/OTP root to use. Without it, Purlin uses the install of the erl
on PATH, or else fetches a pinned release into the user's cache.";

/// A message for standard error, and the exit status that goes with it.
#[derive(Debug)]
struct Failure {
    message: String,
    status: u8,
}

type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1 }
    }

    fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }
}

impl From<purlin_otp::Error> for Failure {
    fn from(error: purlin_otp::Error) -> Self {
        Self::new(format!("purlin: {error}"))
    }
}

/// Runs this process's command line. It may fork and set variables, so call it before starting threads.
pub fn main() -> ExitCode {
    dispatch(env::args_os()).unwrap_or_else(|failure| {
        warn(&failure.message);
        ExitCode::from(failure.status)
    })
}

fn dispatch(mut arguments: impl Iterator<Item = OsString>) -> Result<ExitCode> {
    let program = arguments.next().unwrap_or_default();
    let linked = Path::new(&program).file_name().filter(|name| links::COMMANDS.iter().any(|c| name == c));
    let Some(command) = linked.map(OsStr::to_owned).or_else(|| arguments.next()) else {
        return Err(Failure::new(USAGE).with_status(2));
    };
    let arguments: Vec<_> = arguments.collect();
    match &*command.to_string_lossy() {
        "epmd" => epmd::run(arguments),
        "erl" => erl::run(arguments),
        "erlc" => erlc::run(&program, arguments),
        "escript" => escript::run(arguments),
        "erlexec" => erl::run_in(purlin_otp::path_variable("ROOTDIR"), arguments),
        "ct_run" => tools::ct_run(&program, &arguments),
        "dialyzer" => tools::dialyzer(&program, &arguments),
        "typer" => tools::typer(&program, &arguments),
        "exec" => exec(&arguments),
        "profile" => profile::run(&arguments),
        "install" => install::run(&arguments),
        "help" | "--help" | "-h" => Ok(print(format!("{USAGE}\n"))),
        "version" | "--version" | "-V" => Ok(print(concat!("purlin ", env!("CARGO_PKG_VERSION"), "\n"))),
        other => Err(Failure::new(format!("purlin: unknown command '{other}'\n\n{USAGE}")).with_status(2)),
    }
}

fn exec(arguments: &[OsString]) -> Result<ExitCode> {
    let arguments = arguments.strip_prefix(&["--".into()]).unwrap_or(arguments);
    let [program, arguments @ ..] = arguments else {
        return Err(Failure::new("Usage: purlin exec COMMAND [ARG...]").with_status(2));
    };
    let install =
        install::linked(&purlin_otp::find()?).map_err(|error| Failure::new(format!("purlin: {error}")))?;
    links::lead_path(&[install.root.join("bin")]);
    Err(replace_process("purlin", program, arguments))
}

/// Returns only if the program cannot be started, with the status that a shell would give.
fn replace_process(speaker: &str, program: &OsStr, arguments: &[OsString]) -> Failure {
    let error = Command::new(program).args(arguments).exec();
    let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    Failure::new(format!("{speaker}: cannot run '{}': {error}", program.display())).with_status(status)
}

/// Runs `erl`, or the command that `variable` holds, for the tool that was started as `program`.
fn run_tool(
    program: &OsStr,
    variable: &str,
    arguments: Vec<OsString>,
    erl: impl FnOnce(Vec<OsString>) -> Result<ExitCode>,
) -> Result<ExitCode> {
    os::set_variable("ESCRIPT_NAME", program);
    let command = env::var_os(variable).unwrap_or_default();
    let command = command.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut command = command.map(|word| OsStr::from_bytes(word).to_owned());
    match command.next() {
        None => erl(arguments),
        Some(emulator) => {
            let arguments: Vec<_> = command.chain(arguments).collect();
            let speaker = Path::new(program).file_name().unwrap_or(program).to_string_lossy();
            Err(replace_process(&speaker, &emulator, &arguments).with_status(1))
        }
    }
}

fn print(text: impl AsRef<[u8]>) -> ExitCode {
    let mut output = io::stdout();
    output
        .write_all(text.as_ref())
        .and_then(|()| output.flush())
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn warn(message: &str) {
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{message}");
}

fn words(text: &str) -> impl Iterator<Item = OsString> {
    text.split_whitespace().map(OsString::from)
}
