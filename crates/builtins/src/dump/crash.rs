//! Writes the crash dump file, as the `ERL_CRASH_DUMP` variables direct.

use super::terms::Binaries;
use super::{ask, node, process, survey};
use crate::erlang::c_library;
use parking_lot::Mutex;
use purlin_runtime::{Context, Frozen, Peer, clock};
use purlin_term::{Atom, Term, atom};
use std::fs::OpenOptions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::time::Duration;

/// Tells the `heart` program that the node is about to write a dump.
const HEART_PREPARING_CRASH: u8 = 8;
/// What a shell reports of a process that SIGALRM ended.
const OUT_OF_TIME_STATUS: i32 = 128 + libc::SIGALRM;

/// Held from the first dump on, so that a second one waits for the end of the OS process.
#[derive(Default)]
struct Turn(Mutex<()>);

/// The dump's file, which takes only so many bytes.
struct Limited {
    file: BufWriter<std::fs::File>,
    room: usize,
}

impl Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(&bytes[..bytes.len().min(self.room)])?;
        self.room -= written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Prints `slogan`, writes a crash dump and halts with status 1.
pub fn halt_with_dump(cx: &Context, slogan: &str) -> ! {
    let _turn = cx.blocking(|| cx.node().state::<Turn>().0.lock());
    dump_and_halt(cx, &cx.node().freeze(), slogan)
}

pub(super) fn dump_and_halt(cx: &Context, frozen: &Frozen, slogan: &str) -> ! {
    _ = writeln!(io::stderr(), "{slogan}");
    let variable = |name| ask(cx, "os", "getenv", &[cx.string(name)])?.as_string();
    let number = |name| variable(name)?.trim().parse::<i64>().ok();
    let (seconds, bytes) = (number("ERL_CRASH_DUMP_SECONDS"), number("ERL_CRASH_DUMP_BYTES"));
    // `heart` is about to restart the node, so a dump is written only if it has been given time.
    let is_wanted = seconds != Some(0) && (!warn_heart(cx) || seconds.is_some()) && bytes != Some(0);
    if is_wanted {
        if let Some(seconds) = seconds.and_then(|seconds| u64::try_from(seconds).ok()) {
            _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(Duration::from_secs(seconds));
                std::process::exit(OUT_OF_TIME_STATUS)
            });
        }
        let path = variable("ERL_CRASH_DUMP").unwrap_or_else(|| "erl_crash.dump".into());
        _ = write!(io::stderr(), "\nCrash dump is being written to: {path}...");
        let room = bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX);
        let outcome = write_file(cx, frozen, slogan, &path, room);
        _ = writeln!(io::stderr(), "{}", outcome.map_or_else(|error| error.to_string(), |()| "done".into()));
    }
    cx.node().halt(1, false)
}

/// Returns whether the node has a `heart`.
fn warn_heart(cx: &Context) -> bool {
    let Some(Peer::Port(id)) = cx.node().root.whereis(atom!(heart_port)) else { return false };
    let command = cx.binary(&[HEART_PREPARING_CRASH]);
    cx.node().port(id).is_some_and(|port| port.command(cx.pid(), command).is_ok())
}

fn write_file(cx: &Context, frozen: &Frozen, slogan: &str, path: &str, room: usize) -> io::Result<()> {
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o640).open(path)?;
    let shared = Arc::new(Mutex::new((Limited { file: BufWriter::new(file), room }, Binaries::default())));
    let written = write_sections(cx, frozen, slogan, &shared);
    let (out, _) = &mut *shared.lock();
    match written {
        Err(_) if out.room == 0 => writeln!(out.file, "\n=abort:CRASH DUMP SIZE LIMIT REACHED")?,
        _ => written?,
    }
    out.flush()
}

/// The summaries come first, so that a dump that is cut short has them.
fn write_sections(
    cx: &Context,
    frozen: &Frozen,
    slogan: &str,
    shared: &Arc<Mutex<(Limited, Binaries)>>,
) -> io::Result<()> {
    let summaries = process::summaries(cx, frozen);
    {
        let (out, _) = &mut *shared.lock();
        let now = c_library::time_text(clock::os_system_nanos() / 1_000_000_000);
        writeln!(out, "=erl_crash_dump:0.5\n{now}\nSlogan: {slogan}")?;
        write!(out, "System version: {}", node::version(cx))?;
        writeln!(out, "Atoms: {}\nCalling Thread: process {:?}", Atom::count(), Term::from(cx.pid()))?;
        node::run_queues(cx, out)?;
        node::memory(cx, out)?;
        summaries.iter().try_for_each(|summary| out.write_all(summary.text.as_bytes()))?;
        [node::ports, node::tables, node::timers, node::distribution, node::modules]
            .into_iter()
            .try_for_each(|section| section(cx, out))?;
    }
    let (pids, for_each) = (summaries.iter().filter(|summary| summary.has_answered), shared.clone());
    let contents = move |cx: &Context| {
        let (out, binaries) = &mut *for_each.lock();
        process::write_contents(cx, out, binaries)
    };
    survey(cx, pids.map(|summary| summary.pid), contents).into_values().collect::<io::Result<()>>()?;
    let (out, binaries) = &mut *shared.lock();
    node::persistent_terms(cx, out, binaries)?;
    node::atoms(out)?;
    writeln!(out, "=end")
}
