//! A folder of compiled programs, with stock OTP's results for them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::node::{self, Outcome, Outcomes, Tools};
use crate::{Reference, output_of};

/// How many programs share a module.
pub const BATCH_SIZE: u32 = 50;
const EXPECTED: &str = "expected";

/// Holds a folder for each batch. A batch appears whole, so several runs can use and fill one corpus.
pub struct Corpus(PathBuf);

impl Corpus {
    /// Each OTP release has its own programs and results.
    pub fn open(folder: &Path, reference: &Reference) -> Result<Self> {
        let folder = folder.join(format!("otp{}", reference.release));
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn has(&self, batch: u32) -> bool {
        self.batch(batch).exists()
    }

    fn batch(&self, batch: u32) -> PathBuf {
        self.0.join(batch.to_string())
    }

    /// Stock's results for the programs of these batches.
    pub fn expected(&self, batches: &[u32]) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new();
        for &batch in batches {
            outcomes.extend(node::parse(&fs::read_to_string(self.batch(batch).join(EXPECTED))?)?.0);
        }
        Ok(outcomes)
    }

    /// Adds those of the batches that are missing. They are compiled on `purlin` if it is given.
    pub fn fill(&self, tools: &Tools, purlin: Option<&Path>, batches: &[u32]) -> Result<()> {
        let missing: Vec<_> = batches.iter().copied().filter(|&batch| !self.has(batch)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let staging = tempfile::tempdir_in(&self.0)?;
        let mut generate = tools.command(purlin, "generate", staging.path());
        generate.arg(BATCH_SIZE.to_string()).args(missing.iter().map(u32::to_string));
        output_of(&mut generate).context("the generator failed")?;

        let erl = || tools.command(None, "random_run", staging.path());
        let (outcomes, _) = node::run(erl, &missing, 0..=u32::MAX, Duration::from_secs(120))?;
        for batch in missing {
            let mut expected = String::new();
            for (seed, outcome) in outcomes.iter().filter(|(seed, _)| *seed / BATCH_SIZE == batch) {
                match outcome {
                    Outcome::Finished(results) => writeln!(expected, "{seed} {results}")?,
                    Outcome::Stopped(how) => eprintln!("seed {seed} is left out, since on stock OTP {how}"),
                }
            }
            let folder = staging.path().join(batch.to_string());
            fs::write(folder.join(EXPECTED), expected)?;
            // Another run may have added it meanwhile.
            fs::rename(folder, self.batch(batch))
                .or_else(|error| self.has(batch).then_some(()).ok_or(error))?;
        }
        Ok(())
    }
}
