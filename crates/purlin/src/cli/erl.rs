//! `erl`: sorts arguments into the emulator's and `init`'s, sets up the environment and starts a node.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use purlin_otp::Install;

use super::arguments::{Arguments, SEPARATOR};
use super::{Failure, Result, flags, install, links, os, print, replace_process, settings, warn, words};
use crate::launch::Launch;

const USAGE: &str = "Usage: erl [-version] [-sname NAME | -name NAME] [-noshell] [-noinput] [-env VAR VALUE] \
    [-compile FILE...] [-make] [-args_file FILE] [+S SCHEDULERS:ONLINE] [+P MAX_PROCS] [+Q MAX_PORTS] \
    [+B[c|d|i]] [+JPperf true] [+JDdump MODULE[:FUNCTION[/ARITY]]] [args ...]";

/// A complaint about the command line.
pub fn usage(complaint: impl std::fmt::Display) -> Failure {
    Failure::new(format!("{complaint}\n{USAGE}"))
}

/// The complaint about a flag that lacks its value.
pub fn missing_argument(flag: &str) -> Failure {
    usage(format!("Missing argument(s) for '{flag}'."))
}

/// Runs `erl` with these arguments.
pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    run_in(purlin_otp::path_variable("ERL_ROOTDIR"), arguments)
}

/// Runs `erl` with the libraries and boot files of `root`, which by default is the install's own.
pub fn run_in(root: Option<PathBuf>, arguments: Vec<OsString>) -> Result<ExitCode> {
    let found = purlin_otp::find()?;
    let request = Request::read(Arguments::gather(arguments, found.release)?)?;
    // Tools take the ERTS under the root for the nodes that they start and the releases that they build.
    let install = install::linked(&found).unwrap_or_else(|error| {
        // A node must boot even where nothing is writable.
        warn(&format!(
            "purlin: {error}. Nodes and releases that this node makes will use the stock emulator"
        ));
        found
    });
    let root = root.unwrap_or_else(|| install.root.clone());
    set_environment(&install, &root);
    let boot_arguments = boot_arguments(&install, &root, request.init);
    for (name, value) in &request.variables {
        os::set_variable(name, value);
    }
    if let Some(page) = request.manual_page {
        os::set_variable("MANPATH", install.root.join("man"));
        return Err(replace_process("erl", "man".as_ref(), &page).with_status(1));
    }
    if let Some(show) = request.show {
        let printed = print(show.format(&request.emulator, &boot_arguments).as_bytes());
        if show != Show::AndStart {
            return Ok(printed);
        }
    }
    let flags = flags::read(&request.emulator)?;
    if flags.iter().any(|flag| flag.name == "V") {
        // Build tools parse this line, so it keeps the form that they know.
        warn(&format!("Erlang (SMP,ASYNC_THREADS) (BEAM) emulator version {}", install.erts_version));
        return Ok(ExitCode::SUCCESS);
    }
    let settings = settings::from_flags(&flags)?;
    if request.named && !request.skip_epmd {
        start_epmd(request.epmd_command)?;
    }
    if request.detached {
        os::detach().map_err(|error| Failure::new(format!("erl: cannot detach: {error}")))?;
    }
    Ok(crate::node::run(Launch {
        preloaded: install.preloaded(),
        root,
        release: install.release,
        erts_version: install.erts_version,
        boot_arguments,
        emulator_arguments: request.emulator,
        settings,
    }))
}

fn set_environment(install: &Install, root: &Path) {
    os::set_variable("ROOTDIR", root);
    os::set_variable("BINDIR", install.programs());
    os::set_variable("EMU", "beam");
    os::set_variable("PROGNAME", "erl");
    links::lead_path(&[install.programs(), root.join("bin")]);
}

fn boot_arguments(install: &Install, root: &Path, from_user: Vec<OsString>) -> Vec<OsString> {
    let mut all = vec!["-root".into(), root.into(), "-bindir".into(), install.programs().into()];
    all.extend(words("-progname erl --"));
    for (flag, variable) in [("-home", "HOME"), ("-epmd_port", "ERL_EPMD_PORT")] {
        all.extend(env::var_os(variable).into_iter().flat_map(|value| [flag.into(), value]));
    }
    all.push(SEPARATOR.into());
    all.extend(from_user);
    all
}

fn start_epmd(command: Option<OsString>) -> Result<()> {
    let status = match command {
        Some(command) => Command::new("/bin/sh").arg("-c").arg(command).status(),
        None => env::current_exe().and_then(|own| Command::new(own).arg0("epmd").arg("-daemon").status()),
    };
    status.map(drop).map_err(|error| Failure::new(format!("erl: cannot start epmd: {error}")))
}

/// The ways to print the expanded command line.
#[derive(Clone, Copy, PartialEq)]
enum Show {
    AndStart,
    Lines,
    Quoted,
    Name,
}

impl Show {
    fn format(self, emulator: &[OsString], boot: &[OsString]) -> OsString {
        let all = [emulator, &[SEPARATOR.into()], boot].concat();
        let (before, between, after) = match self {
            Self::AndStart => ("Executing: purlin ", " ", "\n\n"),
            Self::Lines => ("", "\n", "\n"),
            Self::Quoted => ("\"purlin\" \"", "\" \"", "\" \n"),
            Self::Name => return "purlin\n".into(),
        };
        OsString::from_iter([before.into(), all.join(OsStr::new(between)), after.into()])
    }
}

/// The arguments, sorted by who acts on them.
#[derive(Default)]
struct Request {
    emulator: Vec<OsString>,
    init: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    show: Option<Show>,
    manual_page: Option<Vec<OsString>>,
    epmd_command: Option<OsString>,
    named: bool,
    skip_epmd: bool,
    detached: bool,
}

impl Request {
    fn read(arguments: Arguments) -> Result<Self> {
        let mut request = Self::default();
        let mut rest = &arguments.flags[..];
        while let Some(argument) = rest.split_off_first() {
            match argument.as_bytes() {
                b"-make" => {
                    request.init.extend(words("-noshell -noinput -s make all_or_nothing -s erlang halt"));
                    request.emulator.push("-B".into());
                    return Ok(request);
                }
                [b'+', name @ ..] if !name.starts_with(b"+") => {
                    request.emulator_flag(&String::from_utf8_lossy(name), &mut rest)?;
                }
                _ => request.plain_flag(argument, &mut rest)?,
            }
        }
        let has = |flag: &str| request.init.iter().any(|argument| argument == flag);
        if has("-no_epmd") && !has("-proto_dist") {
            return Err(Failure::new("erlexec: Missing -proto_dist option, expected when using -no_epmd."));
        }
        let has_extra = !arguments.extra.is_empty();
        request.init.extend(has_extra.then(|| "-extra".into()).into_iter().chain(arguments.extra));
        if let Some(script) = arguments.script {
            request.init.extend(words("-noshell -S").chain(script));
        }
        Ok(request)
    }

    fn emulator_flag(&mut self, name: &str, rest: &mut &[OsString]) -> Result<()> {
        self.emulator.push(format!("-{name}").into());
        if flags::takes_next(name, rest.first()) {
            self.emulator.push(value_of(&format!("+{name}"), rest)?.clone());
        }
        Ok(())
    }

    fn plain_flag(&mut self, argument: &OsString, rest: &mut &[OsString]) -> Result<()> {
        let flag = argument.to_str().unwrap_or_default();
        match flag {
            "-compile" => {
                self.init.extend(words("-noshell -noinput -s c lc_batch"));
                self.emulator.push("-B".into());
            }
            "-detached" => {
                self.init.extend(words("-detached -noshell -noinput"));
                self.detached = true;
            }
            "-noinput" => self.init.extend(words("-noshell -noinput")),
            "-version" => self.emulator.push("-V".into()),
            "-emu_args" => self.show = self.show.or(Some(Show::AndStart)),
            "-emu_args_exit" => self.show = Some(Show::Lines),
            "-emu_qouted_cmd_exit" => self.show = Some(Show::Quoted),
            "-emu_name_exit" => self.show = Some(Show::Name),
            "-env" => self.variables.push((value_of(flag, rest)?.clone(), value_of(flag, rest)?.clone())),
            "-epmd" => self.epmd_command = Some(value_of(flag, rest)?.clone()),
            "-keep_window" => {}
            "-man" => {
                let page = std::mem::take(rest).iter().take_while(|word| *word != SEPARATOR);
                self.manual_page = Some(page.cloned().collect());
            }
            "-smp" | "-smpdisable"
                if flag != "-smp" || rest.first().is_some_and(|next| next == "disable") =>
            {
                return Err(usage("Argument '-smp disable' not supported. Use \"+S 1\" instead."));
            }
            "-name" | "-sname" | "-proto_dist" | "-start_epmd" | "-configfd" | "-emu_type"
            | "-emu_flavor" => {
                let value = value_of(flag, rest)?;
                self.note_value(flag, value.to_str().unwrap_or_default())?;
                self.init.extend([argument.clone(), value.clone()]);
            }
            _ => {
                self.skip_epmd |= flag == "-no_epmd";
                self.init.push(argument.clone());
            }
        }
        Ok(())
    }

    fn note_value(&mut self, flag: &str, value: &str) -> Result<()> {
        match (flag, value) {
            ("-name" | "-sname", _) => self.named = true,
            ("-start_epmd", "true" | "false") => self.skip_epmd = value == "false",
            ("-start_epmd", _) => return Err(usage("Expected boolean argument for '-start_epmd'.")),
            ("-configfd", "0") => self.init.extend(words("-noshell -noinput")),
            ("-emu_type", "opt") | ("-emu_flavor", "smp" | "jit") => {}
            ("-emu_type" | "-emu_flavor", _) => {
                return Err(Failure::new(
                    "erlexec: Invalid emulator type or flavor. Available combinations are: \n  -emu_flavor smp\n",
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

fn value_of<'a>(flag: &str, rest: &mut &'a [OsString]) -> Result<&'a OsString> {
    rest.split_off_first().filter(|value| *value != SEPARATOR).ok_or_else(|| missing_argument(flag))
}
