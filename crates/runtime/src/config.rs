//! What is fixed when a node starts.

/// The settings of one node.
pub struct Config {
    pub schedulers: usize,
    pub schedulers_online: usize,
    /// Threads that may be on long computations at once, beside the schedulers.
    pub dirty_cpu_schedulers: usize,
    /// Threads that may be in blocking calls at once.
    pub dirty_io_schedulers: usize,
    /// Threads for the `driver_async` jobs of linked-in drivers.
    pub async_threads: usize,
    pub process_limit: usize,
    pub port_limit: usize,
    /// Bytes that may wait for another node before their senders are suspended.
    pub dist_buffer_limit: usize,
    pub file_name_encoding: FileNameEncoding,
    pub name_warnings: NameWarnings,
    /// Whether `io:printable_range/0` is `unicode`.
    pub printable_unicode: bool,
    /// The result of `error_logger:warning_map/0`.
    pub warning_map: &'static str,
    /// The release of Erlang/OTP that runs.
    pub release: &'static crate::Release,
    /// The version of the ERTS whose preloaded modules run, such as `15.2.7`.
    pub erts_version: String,
    /// The result of `erlang:system_info(emu_args)`.
    pub emulator_arguments: Vec<std::ffi::OsString>,
    /// `+Bi`: Ctrl-C does nothing.
    pub break_ignored: bool,
    /// `+Bc`: Ctrl-C interrupts the shell.
    pub break_interrupts_shell: bool,
    /// Write `/tmp/perf-PID.map`.
    pub perf_map: bool,
    /// Where to send samples of call stacks.
    pub profiler: Option<crate::Profiler>,
    /// What the modules record until `code:set_coverage_mode/1` says otherwise.
    pub coverage: crate::code::CoverageMode,
    /// Print the IR and machine code of the functions that match.
    pub dump: Option<DumpFilter>,
    /// Collect at every safe point and verify the heap.
    pub gc_stress: bool,
    /// Compile each function when its module is loaded.
    pub compiles_eagerly: bool,
    pub tiers: crate::code::Tiers,
    /// Print counters at exit.
    pub statistics: bool,
}

/// Chooses functions by module, name and arity.
pub type DumpFilter = Box<dyn Fn(&str, &str, u8) -> bool + Send + Sync>;

/// How file names, arguments and environment variables are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileNameEncoding {
    Latin1,
    Utf8,
}

/// What a directory listing does with a name that is not valid UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameWarnings {
    Warn,
    Ignore,
    Error,
}
