//! Starts a node.

use std::error::Error;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use purlin_distribution as _;
use purlin_nif as _;
use purlin_runtime::code::{Instance, Tiers};
use purlin_runtime::process::Settings;
use purlin_runtime::{Config, Node};
use purlin_term::{Atom, Heap, Term, atom};

use crate::launch::{BreakMode, Launch, PrintableRange, ProcessDefaults, WarningMap};

const PRELOADED: [&str; 22] = [
    "atomics",
    "counters",
    "erl_init",
    "erl_prim_loader",
    "erl_tracer",
    "erlang",
    "erts_code_purger",
    "erts_dirty_process_signal_handler",
    "erts_internal",
    "erts_literal_area_collector",
    "erts_trace_cleaner",
    "init",
    "persistent_term",
    "prim_buffer",
    "prim_eval",
    "prim_file",
    "prim_inet",
    "prim_net",
    "prim_socket",
    "prim_zip",
    "socket_registry",
    "zlib",
];

/// Boots a node and runs it until it halts.
pub fn run(launch: Launch) -> ExitCode {
    match boot(&launch) {
        Ok(node) => node.run(),
        Err(cause) => {
            eprintln!("purlin: cannot boot {}: {cause}", launch.root.display());
            ExitCode::FAILURE
        }
    }
}

fn boot(launch: &Launch) -> Result<&'static Node, Box<dyn Error>> {
    Atom::set_limit(launch.settings.atom_limit);
    let node = Node::new(config(launch, tiers()?))?;
    if node.config.statistics {
        node.at_halt(|_| print_counters(node));
    }
    node.change_process_defaults(|defaults| apply_defaults(defaults, &launch.settings.processes));
    launch.settings.options.clone().install(node);
    // This comes before any other thread, since each must inherit its signal mask.
    purlin_io::start(node);
    node.start_clock(launch.settings.time_warp)?;
    if matches!(launch.settings.break_mode, BreakMode::Menu | BreakMode::InterruptShell) {
        purlin_io::on_interrupt(node, purlin_builtins::break_menu);
    }
    for name in PRELOADED {
        let path = launch.preloaded.join(name).with_extension("beam");
        preload(node, name, &path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    }
    spawn_first_processes(node, launch).map_err(|_| "a limit leaves no room for the first processes")?;
    Ok(node)
}

fn apply_defaults(settings: &mut Settings, given: &ProcessDefaults) {
    *settings = Settings {
        min_heap_size: given.min_heap_size,
        min_bin_vheap_size: given.min_bin_vheap_size,
        fullsweep_after: given.fullsweep_after.into(),
        max_heap_size: given.max_heap_size,
        max_heap_kills: given.max_heap_kill,
        max_heap_logs: given.max_heap_error_logger,
        max_heap_counts_binaries: given.max_heap_includes_binaries,
        off_heap_messages: given.off_heap_messages,
        async_dist: given.async_dist,
        ..*settings
    };
    settings.round_sizes();
}

fn preload(node: &'static Node, name: &'static str, path: &Path) -> Result<(), Box<dyn Error>> {
    node.root.preload(Instance::prepare(node, &node.root, Atom::builtin(name), &std::fs::read(path)?)?);
    Ok(())
}

fn spawn_first_processes(node: &'static Node, launch: &Launch) -> purlin_term::Result<()> {
    let heap = Heap::new();
    let arguments = heap.list(launch.boot_arguments.iter().map(|argument| heap.binary(argument.as_bytes())));
    let boot_module = Atom::new(&launch.settings.boot_module)?;
    node.spawn_system(atom!(erl_init), atom!(start), heap.list([boot_module.into(), arguments]))?;
    node.spawn_system(atom!(erts_code_purger), atom!(start), Term::NIL)?;
    node.set_literal_collector(node.spawn_system(
        atom!(erts_literal_area_collector),
        atom!(start),
        Term::NIL,
    )?);
    Ok(())
}

fn tiers() -> Result<Tiers, String> {
    match std::env::var_os("PURLIN_TIER").unwrap_or_default().as_bytes() {
        b"" => Ok(Tiers::Both),
        b"first" => Ok(Tiers::First),
        b"optimised" => Ok(Tiers::Optimised),
        b"eager" => Ok(Tiers::Eager),
        other => {
            Err(format!("PURLIN_TIER is '{}', but must be first, optimised or eager", other.escape_ascii()))
        }
    }
}

fn config(launch: &Launch, tiers: Tiers) -> Config {
    let settings = &launch.settings;
    let is_on = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0");
    Config {
        schedulers: settings.schedulers.total,
        schedulers_online: settings.schedulers.online,
        dirty_cpu_schedulers: settings.dirty_cpu_schedulers.total,
        dirty_io_schedulers: settings.dirty_io_schedulers,
        async_threads: settings.async_threads,
        process_limit: settings.process_limit,
        port_limit: settings.port_limit,
        dist_buffer_limit: settings.dist_buffer_limit,
        file_name_encoding: settings.file_name_encoding,
        name_warnings: settings.bad_file_names,
        printable_unicode: settings.printable_range == PrintableRange::Unicode,
        warning_map: match settings.warning_map {
            WarningMap::Info => "info",
            WarningMap::Warning => "warning",
            WarningMap::Error => "error",
        },
        release: launch.release,
        erts_version: launch.erts_version.clone(),
        emulator_arguments: launch.emulator_arguments.clone(),
        break_ignored: settings.break_mode == BreakMode::Ignored,
        break_interrupts_shell: settings.break_mode == BreakMode::InterruptShell,
        perf_map: settings.perf_map,
        profiler: crate::cli::profiler(),
        coverage: settings.coverage,
        dump: settings.dump.clone().map(|pattern| {
            Box::new(move |module: &str, function: &str, arity| pattern.matches(module, function, arity)) as _
        }),
        gc_stress: is_on("PURLIN_GC_STRESS"),
        compiles_eagerly: is_on("PURLIN_COMPILE_ALL"),
        tiers,
        statistics: is_on("PURLIN_STATS"),
    }
}

fn print_counters(node: &Node) {
    let groups = [
        ("gc", node.heap_counters()),
        ("compiler", node.compiler_counters()),
        ("optimiser", node.optimiser_counters()),
        ("optimised", node.instruction_counters()),
        ("scheduler", node.scheduler_counters()),
    ];
    for (group, counters) in groups {
        for (name, value) in counters {
            _ = writeln!(std::io::stderr(), "{group:<10} {name:<24} {value:>14}");
        }
    }
}
