//! Runs random programs on stock OTP and in each of Purlin's tiers, and explains those that differ.

mod corpus;
mod counters;
mod node;

use std::fmt::Write;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::{Reference, in_parallel, output_of};
use corpus::{BATCH_SIZE, Corpus};
use counters::Counters;
use node::{Outcome, Outcomes, Tools};

const BATCHES_PER_NODE: usize = 20;
/// No more nodes start after this many programs have failed.
const MOST_FAILURES: usize = 10;

/// A way of running Purlin.
pub struct Mode {
    /// What the command line and the report call it.
    pub name: &'static str,
    environment: &'static [(&'static str, &'static str)],
    /// It runs one batch in this many.
    sampling: usize,
}

/// Each mode that is compared with stock OTP.
pub const MODES: [Mode; 4] = [
    Mode { name: "first", environment: &[("PURLIN_TIER", "first")], sampling: 1 },
    Mode { name: "optimised", environment: &[("PURLIN_TIER", "optimised")], sampling: 1 },
    Mode { name: "eager", environment: &[("PURLIN_TIER", "eager")], sampling: 1 },
    Mode {
        name: "stress",
        environment: &[("PURLIN_TIER", "eager"), ("PURLIN_GC_STRESS", "1")],
        sampling: 20,
    },
];

/// One run over a range of seeds.
pub struct Campaign<'a> {
    /// The stock OTP that gives the expected results.
    pub reference: &'a Reference,
    /// The executable under test.
    pub purlin: &'a Path,
    /// Where the programs and stock's results are kept.
    pub corpus: &'a Path,
    /// One for each program.
    pub seeds: RangeInclusive<u32>,
    /// With none, the run only fills the corpus.
    pub modes: Vec<&'a Mode>,
    /// Leaves out the programs that are not in the corpus yet.
    pub existing_only: bool,
    /// Runs the generator and the Erlang compiler on Purlin, and not on stock OTP.
    pub compile_on_purlin: bool,
    /// Also reports the BEAM instructions that the programs lack.
    pub instructions: bool,
    /// How many nodes run at once.
    pub jobs: usize,
}

/// What came of the batches that share a node.
#[derive(Default)]
struct Findings {
    programs: usize,
    failures: Vec<String>,
    stock_faults: Vec<u32>,
    counters: Counters,
}

impl Campaign<'_> {
    /// Returns a summary if all programs agree. The error explains those that do not.
    pub fn run(&self) -> Result<String> {
        let tools = Tools::compile(self.reference)?;
        let corpus = Corpus::open(self.corpus, self.reference)?;
        let batches = self.seeds.start() / BATCH_SIZE..=self.seeds.end() / BATCH_SIZE;
        let batches: Vec<_> = batches.filter(|&batch| !self.existing_only || corpus.has(batch)).collect();
        let failed = AtomicUsize::new(0);
        let groups: Vec<_> = batches.chunks(BATCHES_PER_NODE).collect();
        let parts = in_parallel(self.jobs, &groups, |group| {
            if failed.load(Relaxed) >= MOST_FAILURES {
                return Ok(Findings::default());
            }
            corpus.fill(&tools, self.compile_on_purlin.then_some(self.purlin), group)?;
            self.check(&tools, &corpus, group, &failed)
        });

        let mut all = Findings::default();
        for part in parts {
            let part = part?;
            all.programs += part.programs;
            all.failures.extend(part.failures);
            all.stock_faults.extend(part.stock_faults);
            all.counters.merge(part.counters);
        }
        let (programs, failures) = (all.programs, all.failures.join("\n"));
        ensure!(failures.is_empty(), "{failures}\n{} of {programs} programs differ", all.failures.len());
        ensure!(programs > 0, "the corpus has none of these programs");
        let mut summary = all.counters.to_string();
        if self.instructions {
            let mut census = tools.command(None, "random_instructions", corpus.folder());
            summary += &output_of(census.args(batches.iter().map(u32::to_string)))?;
        }
        if !all.stock_faults.is_empty() {
            writeln!(summary, "Stock OTP is at fault, and erl_eval stands in, for {:?}", all.stock_faults)?;
        }
        let verdict = if self.modes.is_empty() { "are in the corpus" } else { "agree" };
        Ok(format!("{summary}{programs} programs {verdict}"))
    }

    fn check(
        &self,
        tools: &Tools,
        corpus: &Corpus,
        batches: &[u32],
        failed: &AtomicUsize,
    ) -> Result<Findings> {
        let mut expected = corpus.expected(batches)?;
        expected.retain(|seed, _| self.seeds.contains(seed));
        let mut findings = Findings { programs: expected.len(), ..Findings::default() };
        let mut sides = Vec::new();
        for mode in &self.modes {
            let sample: Vec<_> = batches.iter().copied().step_by(mode.sampling).collect();
            let erl = || {
                let mut erl = tools.command(Some(self.purlin), "random_run", corpus.folder());
                erl.envs(mode.environment.iter().copied()).env("PURLIN_STATS", "1");
                erl
            };
            let start = Instant::now();
            let (outcomes, printed) = node::run(erl, &sample, self.seeds.clone(), Duration::from_secs(60))?;
            findings.counters.add_printed(mode.name, &printed);
            findings.counters.add(mode.name, "runner programs", outcomes.len() as u64);
            findings.counters.add(mode.name, "runner milliseconds", start.elapsed().as_millis() as u64);
            sides.push((mode.name, outcomes));
        }
        for (&seed, stock) in &expected {
            if sides.iter().any(|(_, outcomes)| outcomes.get(&seed).is_some_and(|outcome| outcome != stock)) {
                if failed.load(Relaxed) >= MOST_FAILURES {
                    findings.failures.push(format!("seed {seed} differs too, and is not judged"));
                    continue;
                }
                match judge(tools, corpus, seed, stock, &sides)? {
                    Some(report) => {
                        failed.fetch_add(1, Relaxed);
                        findings.failures.push(report);
                    }
                    None => findings.stock_faults.push(seed),
                }
            }
        }
        Ok(findings)
    }
}

/// The source of a program, what each side made of it, and the verdict of `erl_eval`.
/// Nothing if only stock OTP is at fault.
fn judge(
    tools: &Tools,
    corpus: &Corpus,
    seed: u32,
    stock: &Outcome,
    sides: &[(&str, Outcomes)],
) -> Result<Option<String>> {
    let (mut stops, mut finished) = (String::new(), String::new());
    let on_purlin = sides.iter().filter_map(|(name, outcomes)| Some((*name, outcomes.get(&seed)?)));
    for (name, outcome) in [("stock", stock)].into_iter().chain(on_purlin) {
        match outcome {
            Outcome::Finished(results) => writeln!(finished, "{name}\t{results}")?,
            Outcome::Stopped(how) => writeln!(stops, "{name}: {how}")?,
        }
    }
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, finished)?;
    let mut judge = tools.command(None, "random_judge", corpus.folder());
    judge.args([seed / BATCH_SIZE, seed].map(|number| number.to_string())).arg(file.path());
    let verdict = output_of(&mut judge).unwrap_or_else(|error| format!("the judge failed: {error:#}"));
    let is_excused = stops.is_empty() && verdict.ends_with("\nStock OTP is at fault.\n");
    Ok((!is_excused).then(|| format!("== seed {seed}\n{stops}{verdict}")))
}
