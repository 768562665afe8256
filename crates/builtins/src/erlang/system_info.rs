//! `erlang:system_info/1`.

use super::process::flags::setting;
use super::system_flag::{dirty_cpu_schedulers_online, request_limit};
use super::topology::{self, Machine};
use super::{funs, memory, multi_scheduling};
use crate::{Dirty, Options, dump, ets};
use purlin_runtime::bif::{Bif, DECLARED};
use purlin_runtime::clock::{OffsetState, TimeWarp};
use purlin_runtime::process::heap_sizes;
use purlin_runtime::{Context, SLICE, bif, clock};
use purlin_term::{Atom, Error, Host, Result, Term, atom, number};

/// The modules that have opened a native library.
#[derive(Default)]
pub struct Taints(pub parking_lot::Mutex<Vec<Atom>>);

#[bif(erlang:system_info/1, effect = Control, needs = Node)]
pub(crate) fn system_info<'p>(cx: &'p Context, item: Term<'p>) -> Result<Term<'p>> {
    let Some(name) = item.atom_name() else { return with_argument(cx, item) };
    if name == "cpu_topology" {
        return with_argument(cx, cx.term((item, atom!(used))));
    }
    let groups = [counts, schedulers, identity, time, process_defaults, fixed, dump::report];
    groups.iter().find_map(|group| group(cx, name)).ok_or_else(|| match name {
        "compile_info" | "delayed_node_table_gc" => cx.not_implemented((atom!(system_info), item)),
        _ => Error::Badarg,
    })
}

/// The one poll set. Programs read their limit on open files here.
fn poll_sets(cx: &Context) -> Term<'_> {
    let max_fds = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    let items = [
        (atom!(name), atom!(erts_poll).into()),
        (atom!(primary), atom!(epoll).into()),
        (atom!(kernel_poll), atom!(epoll).into()),
        (atom!(fallback), Term::FALSE),
        (atom!(max_fds), cx.term(max_fds)),
        (atom!(poll_threads), Term::small(0)),
    ];
    cx.list([cx.list(items)])
}

fn with_argument<'p>(cx: &'p Context, item: Term<'p>) -> Result<Term<'p>> {
    if let Ok((name, allocators)) = item.decode::<(Atom, Vec<Atom>)>()
        && matches!(name.name(), "allocator" | "allocator_sizes")
    {
        return Ok(cx.list(allocators.into_iter().map(|allocator| (allocator, false))));
    }
    // Each scheduler reports on its instances of the allocators, and has none.
    if let Ok((name, reference, allocators)) = item.decode::<(Atom, Term, Vec<Atom>)>()
        && matches!(name.name(), "allocator" | "allocator_sizes" | "memory_internal")
    {
        let report = cx.list(allocators.into_iter().map(|allocator| (allocator, false)));
        (1..=cx.node().config.schedulers)
            .for_each(|id| cx.send_to(cx.pid(), cx.term((reference, id, report))));
        return Ok(Term::TRUE);
    }
    let (name, argument): (Atom, Atom) = item.decode()?;
    match (name.name(), argument.name()) {
        ("wordsize", "internal" | "external") => Ok(cx.term(size_of::<Term>())),
        ("internal_cpu_topology", _) => topology::records(cx, argument),
        ("cpu_topology", _) => {
            Err(cx.tail_call(atom!(erlang), atom!(format_cpu_topology), &[topology::records(cx, argument)?]))
        }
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
        "ets_limit" => Options::of(node).ets_limit,
        "port_limit" => node.config.port_limit,
        "atom_count" => Atom::count(),
        "atom_limit" => Atom::limit(),
        "ets_count" => ets::table_count(cx.subnode()),
        "outstanding_system_requests_limit" => request_limit(node),
        "trace_control_word" => node.control_word(purlin_runtime::trace::SessionId::LEGACY) as usize,
        "dist_buf_busy_limit" => node.config.dist_buffer_limit,
        "creation" => node.node_name().creation as usize,
        "context_reductions" => SLICE as usize,
        "wordsize" => size_of::<Term>(),
        _ => return None,
    }))
}

fn schedulers<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let (node, config) = (cx.node(), &cx.node().config);
    let known = |count: Option<u32>| count.map_or(atom!(unknown).into(), |count| cx.term(count));
    Some(match name {
        "scheduler_id" => cx.term(cx.scheduler_id()),
        "schedulers" | "schedulers_total" | "run_queues" => cx.term(config.schedulers),
        "schedulers_online" => cx.term(multi_scheduling::schedulers_online(node)),
        "schedulers_active" => cx.term(node.schedulers_online()),
        "schedulers_state" => {
            cx.term((config.schedulers, multi_scheduling::schedulers_online(node), node.schedulers_online()))
        }
        "all_schedulers_state" => {
            let (cpu, io) = (dirty_cpu_schedulers_online(node), config.dirty_io_schedulers);
            let active = |online| if Dirty::is_active(node) { online } else { 0 };
            cx.list([
                (
                    atom!(normal),
                    config.schedulers,
                    multi_scheduling::schedulers_online(node),
                    node.schedulers_online(),
                ),
                (atom!(dirty_cpu), config.dirty_cpu_schedulers, cpu, active(cpu)),
                (atom!(dirty_io), io, io, active(io)),
            ])
        }
        "dirty_cpu_schedulers" => cx.term(config.dirty_cpu_schedulers),
        "dirty_cpu_schedulers_online" => cx.term(dirty_cpu_schedulers_online(node)),
        "dirty_io_schedulers" => cx.term(config.dirty_io_schedulers),
        "multi_scheduling" => multi_scheduling::status(node).into(),
        "multi_scheduling_blockers" => cx.list(multi_scheduling::blockers(node, false)),
        "normal_multi_scheduling_blockers" => cx.list(multi_scheduling::blockers(node, true)),
        "scheduler_bindings" => cx.draft_tuple(config.schedulers, atom!(unbound).into()).finish(),
        "logical_processors" => cx.term(Machine::of(node).configured),
        "logical_processors_online" => cx.term(Machine::of(node).online),
        "logical_processors_available" => known(Machine::of(node).available),
        "cpu_quota" => known(Machine::of(node).quota),
        "update_cpu_info" => if Machine::update(node) { atom!(changed) } else { atom!(unchanged) }.into(),
        _ => return None,
    })
}

fn identity<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let (node, config) = (cx.node(), &cx.node().config);
    Some(match name {
        "otp_release" => cx.string(&config.release.number.to_string()),
        "nif_version" => {
            cx.string(&format!("{}.{}", config.release.nif_version.0, config.release.nif_version.1))
        }
        "compat_rel" => cx.term(config.release.number),
        "version" => cx.string(&config.erts_version),
        "system_version" => cx.string(&format!(
            "Erlang/OTP {} [erts-{}] [purlin-{}] [64-bit] [smp:{}:{}] [jit]\n",
            config.release.number,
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
        "allocated_areas" => {
            let [.., (_, atoms), (_, atoms_used), _, (_, code), _] = memory::measure(node);
            cx.list([cx.term((atom!(atom_space), atoms, atoms_used)), cx.term((atom!(loaded_code), code))])
        }
        "break_ignored" => config.break_ignored.into(),
        "system_logger" => node.system_logger(),
        "snifs" => cx.list(
            DECLARED
                .iter()
                .filter(|bif| bif.is_in(config.release) && is_bif_on_beam(bif))
                .map(|bif| (Atom::builtin(bif.module), Atom::builtin(bif.function), bif.arity)),
        ),
        "embedded_3pps" if config.release.lists_embedded_libraries => cx.term(cx.map([
            (atom!(included), cx.list([atom!(pcre2), atom!(ryu), atom!(zlib), atom!(zstd)])),
            (atom!(excluded), cx.list([atom!(asmjit), atom!(STL)])),
        ])),
        "max_integer" => cx.integer(false, &vec![u64::MAX; number::MAX_DIGITS]),
        _ => return None,
    })
}

/// BEAM has instructions for `apply` and `yield`.
fn is_bif_on_beam(bif: &Bif) -> bool {
    funs::is_builtin_on_beam(bif) && !matches!((bif.module, bif.function), ("erlang", "apply" | "yield"))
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
    let (node, options) = (cx.node(), Options::of(cx.node()));
    Some(match name {
        "time_warp_mode" => match node.time_warp() {
            TimeWarp::Never => atom!(no_time_warp).into(),
            TimeWarp::Single => atom!(single_time_warp).into(),
            TimeWarp::Multi => atom!(multi_time_warp).into(),
        },
        "time_offset" => super::time::offset_state_name(node.offset_state()).into(),
        "time_correction" => options.time_correction.into(),
        "tolerant_timeofday" if options.time_correction && node.offset_state() == OffsetState::Final => {
            atom!(enabled).into()
        }
        "tolerant_timeofday" => atom!(disabled).into(),
        "halt_flush_timeout" => {
            options.halt_flush_timeout.map_or(atom!(infinity).into(), |millis| cx.term(millis))
        }
        "start_time" => Term::small(0),
        "end_time" => cx.term(i64::MAX - clock::time_offset()),
        "os_monotonic_time_source" => source(
            atom!(CLOCK_MONOTONIC),
            clock::os_monotonic_nanos(),
            &[cx.term((atom!(used_resolution), 1_000_000_000)), cx.term((atom!(extended), atom!(no)))],
        ),
        "os_system_time_source" => source(atom!(CLOCK_REALTIME), clock::os_system_nanos(), &[]),
        _ => return None,
    })
}

fn process_defaults<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let defaults = cx.node().process_defaults();
    let named = |name| Some((Atom::builtin(name), setting(cx, &defaults, name)?));
    let sizes = ["min_bin_vheap_size", "min_heap_size", "fullsweep_after"];
    match name {
        "garbage_collection" => {
            let limit = (atom!(max_heap_size), cx.term(defaults.max_heap_size));
            Some(cx.list([limit].into_iter().chain(sizes.into_iter().filter_map(named))))
        }
        "max_heap_size" | "message_queue_data" | "async_dist" => setting(cx, &defaults, name),
        "heap_sizes" => Some(cx.list(heap_sizes().take_while(|&size| size < 1 << 59))),
        _ => Some(cx.term(named(sizes.into_iter().find(|&known| known == name)?)?)),
    }
}

/// What is the same on every Purlin node.
fn fixed<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let atom = match name {
        "emu_flavor" => "jit",
        "build_type" | "emu_type" => "opt",
        "endian" if cfg!(target_endian = "little") => "little",
        "endian" => "big",
        "heap_type" => "private",
        "smp_support"
        | "constant_pool_support"
        | "port_tasks"
        | "threads"
        | "kernel_poll"
        | "eager_check_io" => "true",
        "debug_compiled"
        | "io_thread"
        | "ets_always_compress"
        | "lock_checking"
        | "lock_counting"
        | "dynamic_trace_probes"
        | "port_parallelism" => "false",
        "dynamic_trace" => "none",
        "modified_timing_level" | "hipe_architecture" => "undefined",
        "scheduler_bind_type" => "unbound",
        "thread_pool_size" => return Some(cx.term(cx.node().config.async_threads)),
        "dist_ctrl" => {
            return Some(cx.list(cx.node().remote().into_iter().flat_map(|remote| remote.controllers())));
        }
        "check_io" => return Some(poll_sets(cx)),
        "sequential_tracer" => {
            return Some(cx.term((
                atom!(sequential_tracer),
                super::tracing::tracer_or_false(cx, cx.node().sequential_tracer().as_ref()),
            )));
        }
        // The C library's allocator is not in use, nor any of BEAM's.
        "allocator" => return Some(cx.term((Atom::UNDEFINED, Term::NIL, Term::NIL, Term::NIL))),
        "c_compiler_used" => return Some(cx.term((Atom::UNDEFINED, Atom::UNDEFINED))),
        "driver_version" => return Some(cx.string("3.3")),
        "ethread_info" | "alloc_util_allocators" => return Some(Term::NIL),
        "taints" => return Some(cx.list(cx.node().state::<Taints>().0.lock().iter().copied())),
        _ => return None,
    };
    Some(Atom::builtin(atom).into())
}

/// One more than the threads that report on allocators.
#[bif(erts_internal:no_aux_work_threads/0, effect = Reads, needs = Nothing)]
fn reporting_threads(cx: &Context) -> usize {
    cx.node().config.schedulers + 1
}
