//! Gives the `+` flags their meaning. Of two that disagree, the later wins.

use purlin_runtime::code::CoverageMode;
use std::{env, thread};

use super::erl::usage;
use super::flags::{Flag, leading_integer};
use super::schedulers::{self, Counts};
use super::{Result, os};
use crate::launch::{
    BreakMode, FileNameEncoding, FunctionPattern, NameWarnings, Options, PrintableRange, ProcessDefaults,
    Settings, TimeWarp, Topology, WarningMap,
};

/// The settings that these flags ask for on this machine.
pub fn from_flags(flags: &[Flag]) -> Result<Settings> {
    let online = thread::available_parallelism().map_or(1, |count| count.get() as i64);
    let processors = Counts { total: os::configured_processors().max(online), online };
    let (schedulers, dirty_cpu_schedulers) = schedulers::from_flags(flags, processors)?;
    let locale = if os::locale_is_utf8() { FileNameEncoding::Utf8 } else { FileNameEncoding::Latin1 };
    let variable = |name| leading_integer(&env::var(name).ok()?);
    let mut settings = Settings {
        boot_module: "init".into(),
        schedulers,
        dirty_cpu_schedulers,
        dirty_io_schedulers: 10,
        async_threads: variable("ERL_THREAD_POOL_SIZE").map_or(1, |count| count.clamp(1, 1024) as usize),
        process_limit: 1 << 20,
        port_limit: variable("ERL_MAX_PORTS").map_or(1 << 16, table_size),
        atom_limit: 1 << 20,
        dist_buffer_limit: 1 << 20,
        file_name_encoding: locale,
        bad_file_names: NameWarnings::Warn,
        printable_range: PrintableRange::Latin1,
        warning_map: WarningMap::Warning,
        break_mode: BreakMode::Menu,
        time_warp: TimeWarp::Multi,
        options: Options {
            ets_limit: variable("ERL_MAX_ETS_TABLES")
                .map_or(Options::default().ets_limit, |count| count.max(0) as usize),
            ..Options::default()
        },
        processes: ProcessDefaults {
            min_heap_size: 233,
            min_bin_vheap_size: 46422,
            max_heap_size: 0,
            max_heap_kill: true,
            max_heap_error_logger: true,
            max_heap_includes_binaries: false,
            off_heap_messages: false,
            async_dist: false,
            fullsweep_after: variable("ERL_FULLSWEEP_AFTER").map_or(u16::MAX, |count| count as u16),
        },
        perf_map: false,
        coverage: CoverageMode::None,
        dump: None,
    };
    for flag in flags {
        apply(&mut settings, flag, locale)?;
    }
    Ok(settings)
}

fn table_size(wanted: i64) -> usize {
    (wanted.clamp(1 << 10, 1 << 27) as usize).next_power_of_two()
}

fn apply(settings: &mut Settings, flag: &Flag, locale: FileNameEncoding) -> Result<()> {
    let value = flag.value.as_str();
    let integer = leading_integer(value).unwrap_or(0);
    let (size, enabled) = (integer as usize, value == "true");
    let processes = &mut settings.processes;
    match (flag.name, value) {
        ("B", "c") => settings.break_mode = BreakMode::InterruptShell,
        ("B", "i") => settings.break_mode = BreakMode::Ignored,
        // A script's own `+Bi` holds whichever side of escript's `+B` it is on.
        ("B", _) if settings.break_mode == BreakMode::Menu => settings.break_mode = BreakMode::Disabled,
        ("C", "no_time_warp") => settings.time_warp = TimeWarp::Never,
        ("C", "single_time_warp") => settings.time_warp = TimeWarp::Single,
        ("C", _) => settings.time_warp = TimeWarp::Multi,
        ("c", _) => settings.options.time_correction = enabled,
        ("e", _) => settings.options.ets_limit = size,
        ("sct", _) => {
            let topology =
                Topology::parse(value).ok_or_else(|| usage(format!("bad cpu topology '{value}'")))?;
            (settings.options.topology, settings.options.detects_topology) = (Some(topology), false);
        }
        ("ssrct", _) => settings.options.detects_topology = false,
        ("zhft", "infinity") => settings.options.halt_flush_timeout = None,
        ("zhft", _) => {
            let millis = value.parse().map_err(|_| usage(format!("Invalid halt flush timeout {value}")))?;
            settings.options.halt_flush_timeout = Some(millis);
        }
        ("fn", _) => {
            settings.file_name_encoding = match value.as_bytes() {
                [b'l'] => FileNameEncoding::Latin1,
                [b'u', ..] => FileNameEncoding::Utf8,
                _ => locale,
            };
            settings.bad_file_names = match value.as_bytes() {
                [_, b'i'] => NameWarnings::Ignore,
                [_, b'e'] => NameWarnings::Error,
                _ => NameWarnings::Warn,
            };
        }
        ("h" | "hms", _) => processes.min_heap_size = size,
        ("A", _) => settings.async_threads = size.max(1),
        ("hmax", _) => processes.max_heap_size = size,
        ("hmaxel", _) => processes.max_heap_error_logger = enabled,
        ("hmaxib", _) => processes.max_heap_includes_binaries = enabled,
        ("hmaxk", _) => processes.max_heap_kill = enabled,
        ("hmbs", _) => processes.min_bin_vheap_size = size,
        ("hmqd", _) => processes.off_heap_messages = value == "off_heap",
        ("i", _) => settings.boot_module = value.into(),
        ("JDdump", "false") => settings.dump = None,
        ("JDdump", "true") => settings.dump = Some(FunctionPattern::default()),
        ("JDdump", _) => {
            let pattern = FunctionPattern::parse(value);
            settings.dump = Some(pattern.ok_or_else(|| usage(format!("bad +JDdump flag {value}")))?);
        }
        ("JPcover", "true") => settings.coverage = CoverageMode::LineCounters,
        ("JPcover", _) => settings.coverage = CoverageMode::named(value).unwrap_or_default(),
        ("JPperf", "true" | "map" | "dump" | "false") => settings.perf_map = value != "false",
        ("P" | "Q", "legacy") => {}
        ("P", _) => settings.process_limit = table_size(integer),
        ("Q", _) => settings.port_limit = table_size(integer),
        ("pad", _) => processes.async_dist = enabled,
        ("pc", "unicode") => settings.printable_range = PrintableRange::Unicode,
        ("pc", _) => settings.printable_range = PrintableRange::Latin1,
        ("SDio", _) => settings.dirty_io_schedulers = size,
        ("zdbbl", _) => settings.dist_buffer_limit = size * 1024,
        ("t", _) => settings.atom_limit = size,
        ("W", _) => {
            settings.warning_map = match value.as_bytes() {
                [b'i', ..] => WarningMap::Info,
                [b'w', ..] => WarningMap::Warning,
                [b'e', ..] => WarningMap::Error,
                _ => return Err(usage(format!("unrecognized warning_map option {value}"))),
            };
        }
        _ => {}
    }
    Ok(())
}
