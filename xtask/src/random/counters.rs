//! Sums what `PURLIN_STATS` prints, over many nodes.

use std::fmt;

use super::MODES;

/// For each counter, in the order printed, its sum in each mode that has run.
#[derive(Default)]
pub struct Counters(Vec<(String, [Option<u64>; MODES.len()])>);

impl Counters {
    pub fn add(&mut self, mode: &str, name: &str, count: u64) {
        let row = self.0.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.0.push((name.into(), Default::default()));
            self.0.len() - 1
        });
        for (sum, _) in self.0[row].1.iter_mut().zip(&MODES).filter(|(_, known)| known.name == mode) {
            *sum.get_or_insert(0) += count;
        }
    }

    /// Adds each line that ends in a number.
    pub fn add_printed(&mut self, mode: &str, printed: &str) {
        for line in printed.lines() {
            let mut words: Vec<_> = line.split_whitespace().collect();
            if let Some(Ok(count)) = words.pop().map(str::parse) {
                self.add(mode, &words.join(" "), count);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (name, sums) in other.0 {
            for (mode, sum) in MODES.iter().zip(sums) {
                if let Some(sum) = sum {
                    self.add(mode.name, &name, sum);
                }
            }
        }
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(width) = self.0.iter().map(|(name, _)| name.len()).max() else { return Ok(()) };
        let mut row = |name: &str, cells: [String; MODES.len()]| {
            writeln!(out, "{name:width$}{}", cells.map(|cell| format!("{cell:>14}")).concat())
        };
        row("", MODES.map(|mode| mode.name.into()))?;
        for (name, sums) in &self.0 {
            row(name, sums.map(|sum| sum.map_or("-".into(), |sum| sum.to_string())))?;
        }
        let never = self.0.iter().filter(|(_, sums)| sums.iter().flatten().all(|&sum| sum == 0));
        let never: Vec<_> = never.map(|(name, _)| name.as_str()).collect();
        writeln!(
            out,
            "Zero in every mode: {}",
            if never.is_empty() { "none".into() } else { never.join(", ") }
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Counters;

    #[test]
    fn sums_over_nodes_and_names_the_counters_that_stay_zero() {
        let [mut all, mut other] = [Counters::default(), Counters::default()];
        all.add_printed("first", "gc   minor   2\ngc   major   0\nnot a counter\n");
        other.add_printed("first", "gc   minor   3\n");
        other.add_printed("eager", "gc   minor   0\ngc   major   0\n");
        all.merge(other);
        assert_eq!(
            all.to_string().split_whitespace().collect::<Vec<_>>().join(" "),
            "first optimised eager stress gc minor 5 - 0 - gc major 0 - 0 - Zero in every mode: gc major"
        );
    }
}
