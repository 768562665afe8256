//! The `+` flags: which exist, and which values each takes.

use std::ffi::OsString;

use super::Result;
use super::erl::usage;

/// A flag whose value has passed its check.
pub struct Flag {
    /// Its name in the table, without the `+`.
    pub name: &'static str,
    /// Its value, attached or not; empty for none.
    pub value: String,
}

/// What may follow a flag's name, attached or as the next argument.
#[derive(Clone, Copy)]
enum Value {
    Nothing,
    Any,
    OneOf(&'static [&'static str]),
    Optional(&'static [&'static str]),
    Range(i64, i64),
    /// A size of the process or port table, or `legacy`.
    TableSize,
}

use Value::{Any, Nothing, OneOf, Optional, Range, TableSize};

const BOOLEAN: Value = OneOf(&["true", "false"]);
const COUNT: Value = Range(0, i32::MAX as i64);
const POSITIVE: Value = Range(1, i32::MAX as i64);
const STACK_SIZE: Value = Range(20, 8192);
const PERCENTAGE: Value = Range(0, 100);
const BIND_TYPE: Value = OneOf(&["u", "ns", "ts", "ps", "s", "nnts", "nnps", "tnnps", "db"]);
const BUSY_WAIT: Value = OneOf(&["none", "very_short", "short", "medium", "long", "very_long"]);
const WAKEUP: Value = OneOf(&["very_low", "low", "medium", "high", "very_high"]);

/// Name, value, and the complaint about a bad value, in which `{}` stands for that value.
#[rustfmt::skip]
const FLAGS: &[(&str, Value, &str)] = &[
    ("A", Range(0, 1024), "bad number of async threads {}"),
    ("B", Optional(&["c", "d", "i"]), "bad break handler option {}"),
    ("C", OneOf(&["no_time_warp", "single_time_warp", "multi_time_warp"]), "Invalid time warp mode: {}"),
    ("c", Optional(&["true", "false"]), "Invalid time correction value: {}"),
    ("fn", OneOf(&["l", "u", "uw", "ui", "ue", "a", "aw", "ai", "ae"]),
        "bad filename encoding {}, can be (l,u or a, optionally followed by w, i or e)"),
    ("h", POSITIVE, "bad heap size {}"),
    ("hmax", Range(0, (1 << 59) - 1), "bad max heap size {}"),
    ("hmaxel", BOOLEAN, "bad max heap error logger {}"),
    ("hmaxib", BOOLEAN, "bad max heap include bins {}"),
    ("hmaxk", BOOLEAN, "bad max heap kill {}"),
    ("hmbs", POSITIVE, "bad heap size {}"),
    ("hmqd", OneOf(&["on_heap", "off_heap"]), "Invalid message_queue_data flag: {}"),
    ("hms", POSITIVE, "bad heap size {}"),
    ("i", Any, ""),
    ("JDdump", Any, ""),
    ("JPcover", OneOf(&["true", "false", "function", "function_counters", "line", "line_counters"]), "bad +JPcover flag {}"),
    ("JPperf", OneOf(&["true", "false", "dump", "map", "fp", "no_fp"]), "bad +JPperf support flag {}"),
    ("P", TableSize, "bad number of processes {}"),
    ("pc", OneOf(&["latin1", "unicode"]), "bad range of printable characters: {}"),
    ("Q", TableSize, "bad number of ports {}"),
    ("S", Any, ""),
    ("SDcpu", Any, ""),
    ("SDio", Range(1, 1024), "bad number of dirty I/O schedulers {}"),
    ("SDPcpu", Any, ""),
    ("SP", Any, ""),
    ("t", Range(8192, i32::MAX as i64), "bad atom table size {}"),
    ("V", Nothing, ""),
    ("W", Any, ""),
    ("e", COUNT, "bad maximum number of ets tables {}"),
    ("sct", Any, ""),
    ("ssrct", Nothing, ""),
    ("zhft", Any, ""),

    // The rest have no effect.
    ("a", Range(16, 8192), "bad stack size for async threads {}"),
    ("d", Nothing, ""),
    ("dcg", COUNT, "bad decentralized counter groups limit: {}"),
    ("ec", Nothing, ""),
    ("hpds", POSITIVE, "bad initial process dictionary size {}"),
    ("IOp", POSITIVE, "bad I/O pollset count: {}"),
    ("IOPp", PERCENTAGE, "bad I/O pollset percentage number: {}"),
    ("IOPt", PERCENTAGE, "bad I/O poll thread percentage number: {}"),
    ("IOs", BOOLEAN, "bad I/O scheduler polling value: {}"),
    ("IOt", POSITIVE, "bad I/O poll threads number: {}"),
    ("JMsingle", BOOLEAN, "bad +JMsingle support flag {}"),
    ("K", Any, ""),
    ("L", Nothing, ""),
    ("n", OneOf(&["s", "a", "d"]), "bad -n option {}"),
    ("pad", BOOLEAN, "bad async dist value {}"),
    ("R", Range(25, 29), "bad compatibility release number {}"),
    ("r", Nothing, ""),
    ("rg", COUNT, "bad reader groups limit: {}"),
    ("sbt", BIND_TYPE, "setting scheduler bind type '{}' failed: invalid type"),
    ("sbwt", BUSY_WAIT, "bad scheduler busy wait threshold: {}"),
    ("sbwtdcpu", BUSY_WAIT, "bad dirty CPU scheduler busy wait threshold: {}"),
    ("sbwtdio", BUSY_WAIT, "bad dirty IO scheduler busy wait threshold: {}"),
    ("scl", BOOLEAN, "bad scheduler compact load value '{}'"),
    ("secio", Any, ""),
    ("sfwi", COUNT, "bad scheduler forced wakeup interval {}"),
    ("spp", BOOLEAN, "bad port parallelism scheduling hint {}"),
    ("sss", STACK_SIZE, "bad stack size for scheduler threads {}"),
    ("sssdcpu", STACK_SIZE, "bad stack size for dirty CPU scheduler threads {}"),
    ("sssdio", STACK_SIZE, "bad stack size for dirty IO scheduler threads {}"),
    ("stbt", BIND_TYPE, "setting scheduler bind type '{}' failed: invalid type"),
    ("sub", BOOLEAN, "bad scheduler utilization balancing value '{}'"),
    ("swct", OneOf(&["very_eager", "eager", "medium", "lazy", "very_lazy"]), "scheduler wake cleanup threshold: {}"),
    ("sws", OneOf(&["default", "legacy"]), "scheduler wakeup strategy: {}"),
    ("swt", WAKEUP, "scheduler wakeup threshold: {}"),
    ("swtdcpu", WAKEUP, "dirty CPU scheduler wakeup threshold: {}"),
    ("swtdio", WAKEUP, "dirty IO scheduler wakeup threshold: {}"),
    ("T", Range(0, 9), "bad modified timing level {}"),
    ("v", Nothing, ""),
    ("zdbbl", Range(1, 2_097_151), "Invalid dbbl limit: {}"),
    ("zdntgc", Any, ""),
    ("zebwt", Any, ""),
    ("zosrl", POSITIVE, "Invalid outstanding requests limit {}"),
];

/// `+M`, then one of these, then a setting from `ALLOCATOR_SETTINGS`.
const ALLOCATORS: &str = "uBIDEFHLRSTZ";
const ALLOCATOR_SETTINGS: &str = "acful acfml acnl acul as asbcst atags cp e lmbcs mbcgs mbsd mmbcs mmmbc mmsbc \
    msbclt ramv rmbcmt rsbcmt rsbcst sbct smbcs t";
/// `+M`, then one of these.
const MEMORY_SETTINGS: &str = "dai ea im is Iscs lpm Mamcbf Mlp Mmcs Mrmcbf Msco Mscrfsd Mscrpm Mscs ummc usac \
    uycs Xscs Ye Ym Ytp Ytt";

/// The flag that `text` starts with, and the text attached to it.
fn look_up(text: &str) -> Option<((&'static str, Value, &'static str), &str)> {
    if let Some(setting) = text.strip_prefix('M') {
        return attached_to_memory_setting(setting).map(|attached| (("M", Any, ""), attached));
    }
    let candidates = FLAGS.iter().filter_map(|entry| Some((*entry, text.strip_prefix(entry.0)?)));
    candidates.min_by_key(|(_, attached)| attached.len())
}

fn attached_to_memory_setting(text: &str) -> Option<&str> {
    let per_allocator = text.strip_prefix(|letter| ALLOCATORS.contains(letter));
    let of_allocator = ALLOCATOR_SETTINGS.split(' ').filter_map(|name| per_allocator?.strip_prefix(name));
    let general = MEMORY_SETTINGS.split(' ').filter_map(|name| text.strip_prefix(name));
    of_allocator.chain(general).min_by_key(|attached| attached.len())
}

/// Whether `+text` takes the argument after it as its value.
pub fn takes_next(text: &str, next: Option<&OsString>) -> bool {
    match look_up(text) {
        Some(((_, Nothing, _), _)) => false,
        Some(((_, Optional(choices), _), "")) => next.is_some_and(|next| choices.iter().any(|c| next == c)),
        Some((_, attached)) => attached.is_empty(),
        None => false,
    }
}

/// Checks the emulator's arguments, in which each flag starts with `-`.
pub fn read(mut arguments: &[OsString]) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    while let Some(argument) = arguments.split_off_first() {
        let argument = argument.to_string_lossy();
        let text = argument.strip_prefix('-').unwrap_or(&argument);
        let ((name, kind, complaint), attached) =
            look_up(text).ok_or_else(|| usage(format!("erl unknown flag {argument}")))?;
        let next = if takes_next(text, arguments.first()) { arguments.split_off_first() } else { None };
        let value = next.map_or(attached.into(), |next| next.to_string_lossy().into_owned());
        if !kind.allows(&value) {
            return Err(usage(complaint.replace("{}", &value)));
        }
        flags.push(Flag { name, value });
    }
    Ok(flags)
}

impl Value {
    fn allows(self, value: &str) -> bool {
        match self {
            Nothing | Any => true,
            OneOf(choices) => choices.contains(&value),
            Optional(choices) => value.is_empty() || choices.contains(&value),
            Range(least, most) => leading_integer(value).is_some_and(|n| (least..=most).contains(&n)),
            TableSize => value == "legacy" || Range(1024, (1 << 27) - 1).allows(value),
        }
    }
}

/// The integer that `text` starts with. OTP's commands ignore whatever follows it.
pub fn leading_integer(text: &str) -> Option<i64> {
    let text = text.trim_start();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    text.strip_suffix(unsigned.trim_start_matches(|c: char| c.is_ascii_digit()))?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_flag_is_documented() {
        let page = include_str!("../../../../docs/command-line.md");
        for (name, ..) in super::FLAGS {
            assert!(page.contains(&format!("`+{name}")), "+{name}");
        }
    }
}
