//! Works out the numbers of schedulers from the `+S` flags and the machine.

use super::Result;
use super::erl::usage;
use super::flags::{Flag, leading_integer};
use crate::launch::Schedulers;

const MAX_SCHEDULERS: i64 = 1024;

/// A number in all and a number online: of processors, schedulers or per cent.
#[derive(Clone, Copy)]
pub struct Counts {
    pub total: i64,
    pub online: i64,
}

/// The normal and the dirty CPU schedulers for a machine with these processors.
pub fn from_flags(flags: &[Flag], processors: Counts) -> Result<(Schedulers, Schedulers)> {
    let unlimited = Counts { total: MAX_SCHEDULERS, online: MAX_SCHEDULERS };
    let normal = count(flags, ["S", "SP"], "schedulers", processors)?;
    if normal.total > MAX_SCHEDULERS || normal.online > normal.total {
        let Counts { total, online } = normal;
        return Err(usage(format!(
            "bad schedulers percentage (total amount of schedulers {total}, online {online})"
        )));
    }
    let dirty = count(flags, ["SDcpu", "SDPcpu"], "dirty CPU schedulers", processors)?;
    Ok((normal.at_most(unlimited), dirty.at_most(normal)))
}

fn count(flags: &[Flag], [absolute, relative]: [&str; 2], kind: &str, processors: Counts) -> Result<Counts> {
    let mut counts = processors;
    let mut percent = Counts { total: 100, online: 100 };
    for Flag { name, value } in flags {
        if *name == absolute {
            let bad_amount = || usage(format!("bad amount of {kind} {value}"));
            let given = parse(value, processors.total, counts.online).ok_or_else(bad_amount)?;
            // Zero and negative numbers count down from what the machine has.
            let resolve = |given: i64, machine: i64| if given > 0 { given } else { machine + given };
            let (total, online) =
                (resolve(given.total, processors.total), resolve(given.online, processors.online));
            if !(1..=MAX_SCHEDULERS).contains(&total) {
                return Err(usage(format!("bad amount of {kind} {}", given.total)));
            }
            if !(1..=total).contains(&online) {
                return Err(usage(format!(
                    "bad amount of {kind} online {online} (total amount of {kind} {total})"
                )));
            }
            counts = Counts { total, online };
        } else if *name == relative {
            percent = parse(value, 100, 100)
                .filter(|given| given.total >= 0 && given.online >= 0)
                .ok_or_else(|| usage(format!("bad {kind} percentage specifier {value}")))?;
        }
    }
    let scale = |count: i64, percent: i64| (count.saturating_mul(percent) / 100).max(1);
    Ok(Counts { total: scale(counts.total, percent.total), online: scale(counts.online, percent.online) })
}

/// Reads `Total:Online`, `Total` or `:Online`.
fn parse(text: &str, default_total: i64, most_online: i64) -> Option<Counts> {
    let (total, online) = text.split_once(':').unwrap_or((text, ""));
    if total.is_empty() {
        return Some(Counts { total: default_total, online: leading_integer(online)? });
    }
    let total = leading_integer(total)?;
    Some(Counts { total, online: leading_integer(online).unwrap_or(total.min(most_online)) })
}

impl Counts {
    fn at_most(self, limit: Self) -> Schedulers {
        let total = self.total.min(limit.total);
        Schedulers { total: total as usize, online: self.online.min(limit.online).min(total) as usize }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::{flags, words};

    fn on_eight_with_four_online(text: &str) -> Option<[usize; 4]> {
        let flags = flags::read(&words(text).collect::<Vec<_>>()).unwrap();
        let (normal, dirty) = from_flags(&flags, Counts { total: 8, online: 4 }).ok()?;
        Some([normal.total, normal.online, dirty.total, dirty.online])
    }

    #[test]
    fn counts_follow_the_flags() {
        for (text, expected) in [
            ("", [8, 4, 8, 4]),
            ("-S1", [1, 1, 1, 1]),
            ("-S 16", [16, 4, 8, 4]),
            ("-S :6", [8, 6, 8, 4]),
            ("-S -2:-1", [6, 3, 6, 3]),
            ("-S 3:2 -S 0:0", [8, 4, 8, 4]),
            ("-SP 50:25", [4, 1, 4, 1]),
            ("-SP 50 -S 4:4", [2, 2, 2, 2]),
            ("-SDcpu 4:2 -SDPcpu 50", [8, 4, 2, 1]),
        ] {
            assert_eq!(on_eight_with_four_online(text), Some(expected), "{text}");
        }
        for text in ["-S x", "-S 2:3", "-S 1025", "-S -8", "-SP -1", "-SP 10:100", "-SP 9223372036854775807"]
        {
            assert_eq!(on_eight_with_four_online(text), None, "{text}");
        }
    }
}
