//! Runs one `.beam` on stock OTP and on Purlin, and compares what its `run/0` returns.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::{Reference, in_parallel, output_of, project};

/// A test is run once for each of its lines that starts with this and gives options for `erlc`.
const OPTIONS_MARK: &str = "%% erlc:";
const MOST_DIFFERENCES_SHOWN: usize = 20;
const CHARACTERS_SHOWN: usize = 400;

/// One way of running the tests.
pub struct Comparison<'a> {
    /// The stock OTP that compiles each test and gives the expected results.
    pub reference: &'a Reference,
    /// The executable under test.
    pub purlin: &'a Path,
    /// Whether Purlin collects garbage at every safe point.
    pub gc_stress: bool,
    /// The value of `PURLIN_TIER`, unless it is inherited.
    pub tier: Option<&'a str>,
}

impl Comparison<'_> {
    /// Checks each source, one for each core at a time. The error reports every one that fails.
    pub fn check_all(&self, sources: &[PathBuf]) -> Result<()> {
        ensure!(!sources.is_empty(), "there are no tests to run");
        let report =
            |source: &PathBuf| Some(format!("{}: {:#}", source.display(), self.check(source).err()?));
        let workers = thread::available_parallelism()?.get();
        let mut reports: Vec<_> = in_parallel(workers, sources, report).into_iter().flatten().collect();
        reports.sort();
        ensure!(
            reports.is_empty(),
            "{} of {} failed\n\n{}",
            reports.len(),
            sources.len(),
            reports.join("\n\n")
        );
        Ok(())
    }

    fn check(&self, source: &Path) -> Result<()> {
        if !self.reference.can_compile(source)? {
            return Ok(());
        }
        let text = fs::read(source)?;
        let text = String::from_utf8_lossy(&text);
        let mut variants: Vec<_> = text.lines().filter_map(|line| line.strip_prefix(OPTIONS_MARK)).collect();
        if variants.is_empty() {
            variants.push("");
        }
        variants.into_iter().try_for_each(|options| {
            self.check_with(source, options).with_context(|| format!("with erlc{options}"))
        })
    }

    fn check_with(&self, source: &Path, options: &str) -> Result<()> {
        let code = tempfile::tempdir()?;
        let mut erlc = self.reference.limited(self.reference.program("erlc"));
        erlc.args(["-W0", "-o"]).arg(code.path()).args(options.split_whitespace());
        output_of(erlc.arg(source).arg(project("tests/support/print_results.erl"))).context("erlc")?;

        let stock = self.reference.limited(self.reference.program("erl"));
        let expected = results(stock, code.path(), source).context("on stock OTP")?;
        ensure!(!expected.is_empty(), "run/0 returns no results");
        let mut purlin = self.reference.limited(self.purlin);
        purlin.arg("erl").envs(self.gc_stress.then_some(("PURLIN_GC_STRESS", "1")));
        purlin.envs(self.tier.map(|tier| ("PURLIN_TIER", tier)));
        compare(&expected, &results(purlin, code.path(), source).context("on Purlin")?)
    }
}

/// Runs the test in an empty folder; each result comes back as one line.
fn results(mut erl: Command, code: &Path, source: &Path) -> Result<String> {
    let (folder, file) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
    erl.current_dir(folder.path()).args(["-noshell", "-boot", "no_dot_erlang", "-pa"]).arg(code);
    erl.args(["-run", "print_results", "main"]).args(source.file_stem()).arg(file.path());
    output_of(&mut erl)?;
    Ok(fs::read_to_string(file.path())?)
}

fn compare(expected: &str, actual: &str) -> Result<()> {
    let (expected, actual): (Vec<_>, Vec<_>) = (expected.lines().collect(), actual.lines().collect());
    let count = expected.len().max(actual.len());
    let differing: Vec<_> = (0..count).filter(|&index| expected.get(index) != actual.get(index)).collect();
    let mut report = format!("{} of {count} results differ", differing.len());
    for &index in differing.iter().take(MOST_DIFFERENCES_SHOWN) {
        let [stock, purlin] = [&expected, &actual].map(|lines| lines.get(index).copied().unwrap_or("(none)"));
        let shared = stock.chars().zip(purlin.chars()).take_while(|(a, b)| a == b).count();
        let [stock, purlin] = [stock, purlin].map(|line| excerpt(line, shared));
        write!(report, "\n  {:>4} stock:  {stock}\n       purlin: {purlin}", index + 1)?;
    }
    ensure!(differing.is_empty(), report);
    Ok(())
}

/// The part of a long line that surrounds its character at `position`.
fn excerpt(line: &str, position: usize) -> String {
    let start = position.saturating_sub(CHARACTERS_SHOWN / 2);
    let mut rest = line.chars().skip(start);
    let shown: String = rest.by_ref().take(CHARACTERS_SHOWN).collect();
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", ellipsis(start > 0), ellipsis(rest.next().is_some()))
}

#[cfg(test)]
mod tests {
    use super::compare;

    #[test]
    fn reports_only_the_results_that_differ() {
        assert!(compare("a\nb\n", "a\nb\n").is_ok());
        let report = compare("a\nb\nc\n", "a\nx\n").unwrap_err().to_string();
        let words: Vec<_> = report.split_whitespace().collect();
        assert_eq!(words.join(" "), "2 of 3 results differ 2 stock: b purlin: x 3 stock: c purlin: (none)");
    }
}
