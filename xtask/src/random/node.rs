//! Runs many programs in one node, and pins a crash or a hang to the program that caused it.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::{NamedTempFile, TempDir};

use super::corpus::BATCH_SIZE;
use crate::{Reference, erlang_files, output_of};

/// After this many crashes and hangs, the rest of a node's programs are not run.
const MOST_STOPS: usize = 3;

/// What became of a program.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// Its results, encoded.
    Finished(String),
    /// How the node ended while it ran.
    Stopped(String),
}

/// By seed.
pub type Outcomes = BTreeMap<u32, Outcome>;

/// The modules of `tests/random`, compiled.
pub struct Tools<'a> {
    reference: &'a Reference,
    code: TempDir,
}

impl<'a> Tools<'a> {
    pub fn compile(reference: &'a Reference) -> Result<Self> {
        let code = tempfile::tempdir()?;
        let mut erlc = reference.command(reference.program("erlc"));
        output_of(erlc.arg("-o").arg(code.path()).args(erlang_files("tests/random")?)).context("erlc")?;
        Ok(Self { reference, code })
    }

    /// Calls a tool's `main` with `folder` and any further arguments, on `purlin` or else on stock OTP.
    pub fn command(&self, purlin: Option<&Path>, tool: &str, folder: &Path) -> Command {
        let mut erl = self.reference.command(purlin.unwrap_or(&self.reference.program("erl")));
        erl.args(purlin.map(|_| "erl")).args(["-noshell", "-boot", "no_dot_erlang", "+sbwt", "none", "-pa"]);
        erl.arg(self.code.path()).args(["-run", tool, "main"]).arg(folder);
        erl
    }
}

/// Runs those programs of the batches that are among `seeds`, and also returns what the node printed.
/// A program that takes longer than `patience` has hung. After a crash or a hang, a new node goes on.
pub fn run(
    erl: impl Fn() -> Command,
    batches: &[u32],
    seeds: RangeInclusive<u32>,
    patience: Duration,
) -> Result<(Outcomes, String)> {
    let (mut outcomes, mut first) = (Outcomes::new(), *seeds.start());
    for _ in 0..MOST_STOPS {
        let (output, log) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let mut erl = erl();
        erl.arg(output.path()).args([first, *seeds.end()].map(|seed| seed.to_string()));
        erl.args(batches.iter().filter(|&&batch| batch >= first / BATCH_SIZE).map(u32::to_string));
        erl.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
        let mut child = erl.spawn().with_context(|| format!("cannot run {}", erl.get_program().display()))?;
        let fault = watch(&mut child, output.as_file(), patience)?;

        let printed = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let (finished, unfinished) = parse(&fs::read_to_string(&output)?)?;
        outcomes.extend(finished);
        let Some(seed) = unfinished else {
            let Some(fault) = fault else { return Ok((outcomes, printed)) };
            let last =
                outcomes.last_key_value().map_or("the start".into(), |(seed, _)| format!("seed {seed}"));
            bail!("between programs, after {last}, {fault}\n{erl:?}\n{printed}");
        };
        let fault = fault.unwrap_or_else(|| "the node halted".into());
        outcomes.insert(seed, Outcome::Stopped(format!("{fault}\n{printed}")));
        first = seed.saturating_add(1);
    }
    Ok((outcomes, String::new()))
}

/// Waits for the node, and kills it if its output stops growing. Says how it failed, if it did.
fn watch(child: &mut Child, output: &fs::File, patience: Duration) -> Result<Option<String>> {
    let (mut size, mut progress) = (0, Instant::now());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((!status.success()).then(|| format!("the node ended with {status}")));
        }
        let now = output.metadata()?.len();
        if now != size {
            (size, progress) = (now, Instant::now());
        } else if progress.elapsed() > patience {
            child.kill()?;
            child.wait()?;
            return Ok(Some(format!("the node hung for {patience:?}")));
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// Reads what `random_run` writes: the programs that finished, and the seed of one that did not.
pub fn parse(text: &str) -> Result<(Outcomes, Option<u32>)> {
    let mut outcomes = Outcomes::new();
    for line in text.split_inclusive('\n') {
        let (seed, results) = line.split_once(' ').context("a line of results has no seed")?;
        let Some(results) = results.strip_suffix('\n') else { return Ok((outcomes, Some(seed.parse()?))) };
        outcomes.insert(seed.parse()?, Outcome::Finished(results.into()));
    }
    Ok((outcomes, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stands in for a node that runs the seeds 1 to 3, and does `fault` in the second.
    fn outcomes_with(fault: &str, patience: Duration) -> Vec<Outcome> {
        let script = format!(
            r#"for seed in $(seq $1 $2); do printf "$seed " >>$0; [ $seed = 2 ] && {fault}; echo ok >>$0; done"#
        );
        let node = || {
            let mut shell = Command::new("sh");
            shell.args(["-c", &script]);
            shell
        };
        run(node, &[0], 1..=3, patience).unwrap().0.into_values().collect()
    }

    #[test]
    fn a_crash_or_hang_is_pinned_to_its_seed_and_the_rest_still_run() {
        let ok = || Outcome::Finished("ok".into());
        let crashed = Outcome::Stopped("the node ended with exit status: 7\nwhy\n".into());
        assert_eq!(outcomes_with("echo why && exit 7", Duration::from_secs(60)), [ok(), crashed, ok()]);
        let hung = Outcome::Stopped("the node hung for 2s\n".into());
        assert_eq!(outcomes_with("exec sleep 600", Duration::from_secs(2)), [ok(), hung, ok()]);
    }
}
