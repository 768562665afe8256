//! What a command line asks of a node.

use std::ffi::OsString;
use std::path::PathBuf;

pub use purlin_builtins::{Options, Topology};
pub use purlin_runtime::clock::TimeWarp;
pub use purlin_runtime::{FileNameEncoding, NameWarnings};

/// Everything needed to start a node. The process's environment is already set up for it.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The OTP root.
    pub root: PathBuf,
    /// The release that it holds.
    pub release: &'static purlin_runtime::Release,
    /// The folder of the preloaded modules.
    pub preloaded: PathBuf,
    /// The version of the ERTS that those modules belong to, such as `15.2.7`.
    pub erts_version: String,
    /// The second argument of `erl_init:start/2`, where each becomes a binary.
    pub boot_arguments: Vec<OsString>,
    /// The emulator's flags, as `erlang:system_info(emu_args)` spells them.
    pub emulator_arguments: Vec<OsString>,
    /// What those flags mean.
    pub settings: Settings,
}

/// The meaning of the `+` flags, and of the variables that stand in for them.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `+i`: the first argument of `erl_init:start/2`.
    pub boot_module: String,
    /// `+S`, `+SP`.
    pub schedulers: Schedulers,
    /// `+SDcpu`, `+SDPcpu`.
    pub dirty_cpu_schedulers: Schedulers,
    /// `+SDio`.
    pub dirty_io_schedulers: usize,
    /// `+A` or `ERL_THREAD_POOL_SIZE`, but at least one.
    pub async_threads: usize,
    /// `+P`, rounded up to a power of two.
    pub process_limit: usize,
    /// `+Q` or `ERL_MAX_PORTS`, rounded up to a power of two.
    pub port_limit: usize,
    /// `+zdbbl`, in bytes.
    pub dist_buffer_limit: usize,
    /// `+t`.
    pub atom_limit: usize,
    /// `+fnl`, `+fnu`, or else the locale.
    pub file_name_encoding: FileNameEncoding,
    /// The last letter of `+fnu` or `+fna`.
    pub bad_file_names: NameWarnings,
    /// `+pc`.
    pub printable_range: PrintableRange,
    /// `+W`.
    pub warning_map: WarningMap,
    /// `+B`.
    pub break_mode: BreakMode,
    /// `+C`.
    pub time_warp: TimeWarp,
    /// What only BIFs act on.
    pub options: Options,
    /// What a new process starts with.
    pub processes: ProcessDefaults,
    /// `+JPperf`: name compiled functions for `perf`.
    pub perf_map: bool,
    /// `+JPcover`.
    pub coverage: purlin_runtime::code::CoverageMode,
    /// `+JDdump`: the functions whose IR and machine code are printed.
    pub dump: Option<FunctionPattern>,
}

/// How many schedulers of one kind there are; `1 <= online <= total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedulers {
    /// Those that exist.
    pub total: usize,
    /// Those that run processes at first.
    pub online: usize,
}

/// The default process flags. Sizes are in words, as given.
#[derive(Clone, Copy, Debug)]
pub struct ProcessDefaults {
    /// `+hms`.
    pub min_heap_size: usize,
    /// `+hmbs`.
    pub min_bin_vheap_size: usize,
    /// `+hmax`; 0 is no limit.
    pub max_heap_size: usize,
    /// `+hmaxk`.
    pub max_heap_kill: bool,
    /// `+hmaxel`.
    pub max_heap_error_logger: bool,
    /// `+hmaxib`.
    pub max_heap_includes_binaries: bool,
    /// `+hmqd off_heap`.
    pub off_heap_messages: bool,
    /// `+pad`.
    pub async_dist: bool,
    /// `ERL_FULLSWEEP_AFTER`.
    pub fullsweep_after: u16,
}

/// The result of `io:printable_range/0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrintableRange {
    Latin1,
    Unicode,
}

/// The result of `error_logger:warning_map/0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarningMap {
    Info,
    Warning,
    Error,
}

/// What Ctrl-C does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakMode {
    /// Opens the break menu.
    Menu,
    /// `+B`, `+Bd`: ends the OS process, as SIGINT does by default.
    Disabled,
    /// `+Bi`: nothing.
    Ignored,
    /// `+Bc`: interrupts the current shell.
    InterruptShell,
}

/// `Module[:Function[/Arity]]`, where a part that is `_` or absent matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionPattern {
    module: Option<String>,
    function: Option<String>,
    arity: Option<u8>,
}

impl FunctionPattern {
    /// Reads a pattern; `None` if it is malformed.
    pub fn parse(text: &str) -> Option<Self> {
        let (module, rest) = text.split_once(':').unwrap_or((text, "_"));
        // The name of a fun has a slash of its own, as in `-map/2-fun-0-`.
        let (function, arity) = rest.rsplit_once('/').filter(|_| !rest.ends_with('-')).unwrap_or((rest, "_"));
        if module.is_empty() || function.is_empty() {
            return None;
        }
        let given = |part: &str| (part != "_").then(|| part.to_owned());
        let arity = given(arity).map(|arity| arity.parse()).transpose().ok()?;
        Some(Self { module: given(module), function: given(function), arity })
    }

    /// Whether the pattern covers this function.
    pub fn matches(&self, module: &str, function: &str, arity: u8) -> bool {
        self.module.as_ref().is_none_or(|wanted| wanted == module)
            && self.function.as_ref().is_none_or(|wanted| wanted == function)
            && self.arity.is_none_or(|wanted| wanted == arity)
    }
}

#[cfg(test)]
mod tests {
    use super::FunctionPattern;

    #[test]
    fn patterns_select_functions() {
        let selects = |text| FunctionPattern::parse(text).map(|pattern| pattern.matches("lists", "seq", 2));
        for text in ["_", "lists", "lists:seq", "lists:seq/2", "_:seq", "lists:_/2"] {
            assert_eq!(selects(text), Some(true), "{text}");
        }
        for text in ["maps", "lists:sort", "lists:seq/3", "lists:-seq/2-fun-0-"] {
            assert_eq!(selects(text), Some(false), "{text}");
        }
        for text in ["", "lists:", "lists:seq/x", "lists:seq/256"] {
            assert_eq!(selects(text), None, "{text}");
        }
    }
}
