//! What the end-to-end tests and `cargo xtask` share: a stock OTP, and ways to compare Purlin with it.

pub mod differential;
pub mod random;

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{iter, thread};

use anyhow::{Context, Result, ensure};
use purlin_otp::Install;

/// A path in this repository.
pub fn project(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path.as_ref())
}

/// The `.erl` files directly in a folder of this repository, in order.
pub fn erlang_files(folder: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(project(folder)).with_context(|| format!("cannot list {folder}"))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "erl"));
    files.sort();
    Ok(files)
}

/// The stock OTP that Purlin is compared with.
pub struct Reference {
    /// Its root, which Purlin runs from too.
    pub root: PathBuf,
    /// Its release, such as 27.
    pub release: u8,
}

impl Reference {
    /// The install of `REFERENCE_ERL`, else of the `erl` on `PATH`, else the pinned one.
    pub fn find() -> Result<Self> {
        let install = match env::var_os("REFERENCE_ERL") {
            Some(erl) => {
                let root = purlin_otp::root_of(erl.as_ref());
                Install::open(&root.context("REFERENCE_ERL is not the path of an erl in an OTP install")?)?
            }
            None => purlin_otp::on_path().map_or_else(purlin_otp::pinned, Ok)?,
        };
        Ok(Self { root: install.root, release: install.release.number })
    }

    /// False for a test whose first line, such as `%% since OTP 28`, names a later release.
    pub fn can_compile(&self, source: &Path) -> Result<bool> {
        let text = std::fs::read(source)?;
        let text = String::from_utf8_lossy(&text);
        let Some(since) = text.lines().next().and_then(|line| line.strip_prefix("%% since OTP ")) else {
            return Ok(true);
        };
        Ok(since.parse::<u8>().context("the first line names no release")? <= self.release)
    }

    /// The path of one of its commands.
    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    /// A command whose environment points it at this OTP, and holds none of the user's own flags.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ERL")) {
            command.env_remove(name);
        }
        command.env(purlin_otp::ROOT_VARIABLE, &self.root).env("REFERENCE_ERL", self.program("erl"));
        command.env("ERL_CRASH_DUMP_SECONDS", "0").env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
        command
    }

    /// Like `command`, for a program that is killed if it hangs.
    pub fn limited(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command("timeout");
        command.args(["--verbose", "--signal=KILL", "180"]).arg(program);
        command
    }

    /// The command that runs scenarios on `purlin`: all of them, or those added as arguments.
    pub fn scenarios(&self, purlin: &Path) -> Command {
        let mut command = self.command(purlin);
        // One of them reads crash dumps.
        command.env_remove("ERL_CRASH_DUMP_SECONDS").arg("exec").arg(project("tests/scenarios/run-all"));
        command
    }
}

/// Does `work` for each item on that many threads. The results come in the order of the items.
fn in_parallel<T: Sync, R: Send>(workers: usize, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let taken = AtomicUsize::new(0);
    let next = || {
        let index = taken.fetch_add(1, Relaxed);
        Some((index, work(items.get(index)?)))
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..workers).map(|_| scope.spawn(|| Vec::from_iter(iter::from_fn(next)))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs a command that must succeed and returns its standard output. An error holds all that it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let [printed, complaints] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{}\n{printed}{complaints}", output.status);
    Ok(printed)
}
