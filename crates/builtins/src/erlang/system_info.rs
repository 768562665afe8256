//! `erlang:system_info/1`.

use super::c_library;
use super::system_flag::{Flags, multi_scheduling, request_limit};
use crate::ets;
use purlin_runtime::bif::DECLARED;
use purlin_runtime::process::Settings;
use purlin_runtime::{Context, bif, clock};
use purlin_term::{Atom, Error, Host, Result, Term, atom, number};
use std::sync::atomic::Ordering::Relaxed;

const OTP_RELEASE: u8 = 27;

#[bif(erlang:system_info/1, effect = Reads, needs = Node)]
fn system_info<'p>(cx: &'p Context, item: Term<'p>) -> Result<Term<'p>> {
    let Some(name) = item.atom_name() else { return with_argument(cx, item) };
    let groups = [counts, schedulers, identity, time, process_defaults, fixed];
    groups.iter().find_map(|group| group(cx, name)).ok_or_else(|| match name {
        "info"
        | "procs"
        | "loaded"
        | "dist"
        | "allocator"
        | "allocated_areas"
        | "check_io"
        | "compile_info"
        | "c_compiler_used"
        | "heap_sizes"
        | "update_cpu_info"
        | "nif_version"
        | "driver_version"
        | "dist_buf_busy_limit"
        | "delayed_node_table_gc" => cx.not_implemented((atom!(system_info), item)),
        _ => Error::Badarg,
    })
}

fn with_argument<'p>(cx: &'p Context, item: Term<'p>) -> Result<Term<'p>> {
    let (name, argument): (Atom, Atom) = item.decode()?;
    match (name.name(), argument.name()) {
        ("wordsize", "internal" | "external") => Ok(cx.term(size_of::<Term>())),
        ("cpu_topology", "defined" | "detected" | "used") => Ok(Term::UNDEFINED),
        // The answer for an allocator that is not in use, and none of BEAM's is.
        ("allocator" | "allocator_sizes", _) => Ok(Term::FALSE),
        _ => Err(Error::Badarg),
    }
}

fn counts<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let node = cx.node();
    Some(cx.term(match name {
        "process_count" => node.process_count(),
        "process_limit" => node.config.process_limit,
        "port_count" => node.port_count(),
        "port_limit" => node.config.port_limit,
        "atom_count" => Atom::count(),
        "atom_limit" => Atom::limit(),
        "ets_count" => ets::table_count(cx.subnode()),
        "outstanding_system_requests_limit" => request_limit(node),
        "trace_control_word" => node.state::<Flags>().trace_control_word.load(Relaxed) as usize,
        "creation" => node.node_name().creation as usize,
        "wordsize" => size_of::<Term>(),
        _ => return None,
    }))
}

fn schedulers<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let (node, config) = (cx.node(), &cx.node().config);
    Some(match name {
        "scheduler_id" => cx.term(cx.scheduler_id()),
        "schedulers" | "run_queues" => cx.term(config.schedulers),
        "schedulers_online" => cx.term(node.schedulers_online()),
        "schedulers_state" => {
            cx.term((config.schedulers, node.schedulers_online(), node.schedulers_online()))
        }
        "dirty_cpu_schedulers" | "dirty_cpu_schedulers_online" => cx.term(config.dirty_cpu_schedulers),
        "dirty_io_schedulers" => cx.term(config.dirty_io_schedulers),
        "multi_scheduling" => multi_scheduling(node).into(),
        "scheduler_bindings" => cx.draft_tuple(config.schedulers, atom!(unbound).into()).finish(),
        "logical_processors" => cx.term(c_library::processors().0),
        "logical_processors_online" => cx.term(c_library::processors().1),
        "logical_processors_available" => {
            rustix::thread::sched_getaffinity(None).map_or(atom!(unknown).into(), |set| cx.term(set.count()))
        }
        _ => return None,
    })
}

fn identity<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let (node, config) = (cx.node(), &cx.node().config);
    Some(match name {
        "otp_release" => cx.string(&OTP_RELEASE.to_string()),
        "compat_rel" => cx.term(OTP_RELEASE),
        "version" => cx.string(&config.erts_version),
        "system_version" => cx.string(&format!(
            "Erlang/OTP {OTP_RELEASE} [erts-{}] [purlin-{}] [64-bit] [smp:{}:{}] [jit]\n",
            config.erts_version,
            env!("CARGO_PKG_VERSION"),
            config.schedulers,
            node.schedulers_online(),
        )),
        "machine" => cx.string("BEAM"),
        "system_architecture" => cx.string(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH)),
        "os_type" => cx.term((atom!(unix), Atom::builtin(std::env::consts::OS))),
        "os_version" => {
            let system = rustix::system::uname();
            let release = system.release().to_string_lossy();
            let mut parts = release.split(|character: char| !character.is_ascii_digit());
            cx.tuple(
                &[(); 3].map(|()| cx.term(parts.next().and_then(|part| part.parse().ok()).unwrap_or(0u32))),
            )
        }
        "emu_args" => {
            cx.list(config.emulator_arguments.iter().map(|text| cx.string(&text.to_string_lossy())))
        }
        "break_ignored" => config.break_ignored.into(),
        "system_logger" => node.system_logger(),
        "snifs" => cx.list(
            DECLARED.iter().map(|bif| (Atom::builtin(bif.module), Atom::builtin(bif.function), bif.arity)),
        ),
        "max_integer" => cx.integer(false, &vec![u64::MAX; number::MAX_DIGITS]),
        _ => return None,
    })
}

fn time<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let source = |id: Atom, nanos: i64, extra: &[Term<'p>]| {
        let common = [
            cx.term((atom!(function), atom!(clock_gettime))),
            cx.term((atom!(clock_id), id)),
            cx.term((atom!(resolution), 1_000_000_000)),
        ];
        let last = [cx.term((atom!(parallel), atom!(yes))), cx.term((atom!(time), nanos))];
        cx.list(common.iter().chain(extra).chain(&last))
    };
    Some(match name {
        "start_time" => Term::small(0),
        "end_time" => cx.term(i64::MAX - clock::time_offset()),
        "os_monotonic_time_source" => source(
            atom!(CLOCK_MONOTONIC),
            clock::os_monotonic_nanos(),
            &[cx.term((atom!(extended), atom!(no)))],
        ),
        "os_system_time_source" => source(atom!(CLOCK_REALTIME), clock::os_system_nanos(), &[]),
        _ => return None,
    })
}

fn process_defaults<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let defaults = Settings::default();
    let sizes = [
        (atom!(max_heap_size), defaults.max_heap_size),
        (atom!(min_bin_vheap_size), defaults.min_bin_vheap_size),
        (atom!(min_heap_size), defaults.min_heap_size),
        (atom!(fullsweep_after), defaults.fullsweep_after),
    ];
    Some(match name {
        "garbage_collection" => cx.list(sizes),
        "max_heap_size" => cx.term(cx.map([
            (atom!(error_logger), defaults.max_heap_logs.into()),
            (atom!(include_shared_binaries), defaults.max_heap_counts_binaries.into()),
            (atom!(kill), defaults.max_heap_kills.into()),
            (atom!(size), cx.term(defaults.max_heap_size)),
        ])),
        "message_queue_data" => {
            cx.term(if defaults.off_heap_messages { atom!(off_heap) } else { atom!(on_heap) })
        }
        "async_dist" => defaults.async_dist.into(),
        _ => cx.term(sizes.into_iter().find(|(known, _)| known.name() == name)?),
    })
}

/// What is the same on every Purlin node.
fn fixed<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let atom = match name {
        "emu_flavor" => "jit",
        "build_type" | "emu_type" => "opt",
        "endian" if cfg!(target_endian = "little") => "little",
        "endian" => "big",
        "heap_type" => "private",
        "smp_support" | "threads" | "kernel_poll" | "eager_check_io" | "time_correction" => "true",
        "debug_compiled"
        | "lock_checking"
        | "lock_counting"
        | "dynamic_trace_probes"
        | "port_parallelism" => "false",
        "dynamic_trace" => "none",
        "cpu_topology" | "modified_timing_level" | "hipe_architecture" => "undefined",
        "cpu_quota" => "unknown",
        "scheduler_bind_type" => "unbound",
        "time_warp_mode" => "no_time_warp",
        "time_offset" => "final",
        "tolerant_timeofday" => "enabled",
        "halt_flush_timeout" => "infinity",
        "thread_pool_size" => return Some(Term::small(0)),
        // As on BEAM, this limits nothing.
        "ets_limit" => return Some(Term::small(8192)),
        "sequential_tracer" => return Some(cx.term((atom!(sequential_tracer), false))),
        "multi_scheduling_blockers"
        | "normal_multi_scheduling_blockers"
        | "alloc_util_allocators"
        | "dist_ctrl"
        | "taints" => return Some(Term::NIL),
        _ => return None,
    };
    Some(Atom::builtin(atom).into())
}
