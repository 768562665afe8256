//! `purlin profile`: runs a command, and draws where its nodes spend CPU time.
//!
//! The command inherits a variable that names a socket. Each node that can connect to it sends samples.

mod child;
mod graph;
mod names;

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::net::Shutdown;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{env, thread};

use purlin_runtime::{MAX_SAMPLE_BYTES, Profiler};

use super::{Failure, Result, links, print, warn};
use child::Child;
use graph::Stacks;

const USAGE: &str = "\
Usage: purlin profile [OPTION...] COMMAND [ARG...]

Runs COMMAND, and draws a flame graph of the CPU time of all the nodes that it starts.
COMMAND is one of Purlin's, such as erl or escript, or any that purlin exec can run.

  -o, --output FILE    write the graph here (default: profile.svg, or none with --folded)
      --folded FILE    write the stacks as text, one on each line with its count
      --rate N         take N samples for each second of CPU time, from 1 to 1000 (default: 100)";

/// Holds `RATE:SOCKET`.
const VARIABLE: &str = "PURLIN_PROFILER";
const RATES: RangeInclusive<u32> = 1..=1000;
const DEFAULT_RATE: u32 = 100;
const DEFAULT_GRAPH: &str = "profile.svg";

/// The `purlin profile` that this process runs under. A variable that has outlived its command names none.
pub fn profiler() -> Option<Profiler> {
    let setting = env::var(VARIABLE).ok()?;
    let (rate, path) = setting.split_once(':')?;
    let socket = UnixDatagram::unbound().ok()?;
    socket.connect(path).ok()?;
    Some(Profiler { socket, period: Duration::from_secs(1) / parse_rate(rate)? })
}

fn parse_rate(text: &str) -> Option<u32> {
    text.parse().ok().filter(|rate| RATES.contains(rate))
}

/// Runs `purlin profile`.
pub fn run(mut arguments: &[OsString]) -> Result<ExitCode> {
    let usage =
        |complaint: &str| Failure::new(format!("purlin profile: {complaint}\n\n{USAGE}")).with_status(2);
    let (mut graph, mut folded, mut rate) = (None, None, DEFAULT_RATE);
    while arguments.first().is_some_and(|word| word.as_bytes().starts_with(b"-")) {
        let option = arguments.split_off_first().map(|option| option.to_string_lossy()).unwrap_or_default();
        let mut value =
            || arguments.split_off_first().ok_or_else(|| usage(&format!("{option} needs a value")));
        match &*option {
            "-o" | "--output" => graph = Some(Path::new(value()?)),
            "--folded" => folded = Some(Path::new(value()?)),
            "--rate" => {
                let given = value()?.to_str().and_then(parse_rate);
                rate = given.ok_or_else(|| usage("the rate must be a whole number from 1 to 1000"))?;
            }
            "-h" | "--help" => return Ok(print(format!("{USAGE}\n"))),
            "--" => break,
            _ => return Err(usage(&format!("unknown option '{option}'"))),
        }
    }
    if arguments.is_empty() {
        return Err(usage("no command is given"));
    }
    let graph = graph.or(folded.is_none().then_some(Path::new(DEFAULT_GRAPH)));
    if graph == folded {
        return Err(usage("the graph and the folded stacks need a file each"));
    }
    let (graph, folded) = (graph.map(Output::open).transpose()?, folded.map(Output::open).transpose()?);

    let (stacks, status) =
        sample(arguments, rate).map_err(|error| Failure::new(format!("purlin profile: {error}")))?;
    let title = arguments.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let written = report(&stacks, graph, folded, &title, rate);
    written.map(|()| child::end_like(status))
}

fn report(
    stacks: &Stacks,
    graph: Option<Output>,
    folded: Option<Output>,
    title: &str,
    rate: u32,
) -> Result<()> {
    let total = stacks.total();
    if total == 0 {
        warn("purlin profile: nothing is written, since no node ran long enough to be sampled");
        return Ok(());
    }
    let lines = stacks.folded();
    let paths: Vec<_> = graph.iter().chain(&folded).map(|output| output.path.display().to_string()).collect();
    let seconds = total as f64 / f64::from(rate);
    if let Some(output) = folded {
        output.replace(|file| lines.iter().try_for_each(|line| writeln!(file, "{line}")))?;
    }
    if let Some(output) = graph {
        output.replace(|file| stacks.draw(&lines, title, format!("{seconds:.2} s of CPU time"), file))?;
    }
    warn(&format!("purlin profile: {total} samples ({seconds:.2} s of CPU time) in {}", paths.join(" and ")));
    Ok(())
}

/// Runs the command to its end.
fn sample(arguments: &[OsString], rate: u32) -> io::Result<(Stacks, ExitStatus)> {
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("purlin-").permissions(private).tempdir()?;
    let path = folder.path().join("samples");
    let setting =
        path.to_str().map(|path| format!("{rate}:{path}")).ok_or(io::ErrorKind::InvalidFilename.into());
    let (socket, setting) = setting.and_then(|setting| Ok((UnixDatagram::bind(&path)?, setting))).map_err(
        |error: io::Error| {
            io::Error::other(format!("cannot use {}: {error}. Set TMPDIR to move it", path.display()))
        },
    )?;

    let is_own = links::COMMANDS.iter().chain(&["exec"]).any(|&name| arguments[0] == name);
    let mut command = Command::new(env::current_exe()?);
    command.arg0("purlin").args((!is_own).then_some("exec")).args(arguments).env(VARIABLE, setting);
    // The reader's thread must inherit the signal mask that this sets.
    let child = Child::start(command)?;
    thread::scope(|scope| {
        let reader = scope.spawn(|| receive(&socket));
        let status = child.wait();
        // The reader still gets what has been sent.
        socket.shutdown(Shutdown::Read)?;
        Ok((reader.join().expect("the reader does not panic"), status?))
    })
}

fn receive(socket: &UnixDatagram) -> Stacks {
    let (mut stacks, mut datagram) = (Stacks::default(), vec![0; MAX_SAMPLE_BYTES]);
    while let Ok(length @ 1..) = socket.recv(&mut datagram) {
        stacks.add(&datagram[..length]);
    }
    stacks
}

/// A file that is known to be writable, and stays as it was unless it is replaced.
struct Output {
    path: PathBuf,
    file: File,
    is_placeholder: bool,
}

impl Output {
    fn open(path: &Path) -> Result<Output> {
        let is_placeholder = fs::symlink_metadata(path).is_err();
        let file = File::options().append(true).create(true).open(path);
        Ok(Output {
            path: path.into(),
            file: file.map_err(|error| cannot_write(path, error))?,
            is_placeholder,
        })
    }

    fn replace(mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let replace = || {
            // The command may have removed or replaced the file.
            let mut file = BufWriter::new(File::create(&self.path)?);
            write(&mut file).and_then(|()| file.flush())
        };
        replace().map_err(|error| cannot_write(&self.path, error))?;
        self.is_placeholder = false;
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.is_placeholder && self.file.metadata().is_ok_and(|file| file.len() == 0) {
            _ = fs::remove_file(&self.path);
        }
    }
}

fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::new(format!("purlin profile: cannot write {}: {error}", path.display()))
}
