//! `erlang:system_flag/2`, and the settings that other modules ask the node for.

use purlin_runtime::{Context, Node, bif};
use purlin_term::{Atom, Error, Pid, Result, Term, atom};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const MAX_BACKTRACE_DEPTH: usize = 64;

/// The flags that only Erlang code acts on.
#[derive(Default)]
pub struct Flags {
    pub trace_control_word: AtomicU32,
    /// Zero until it is set.
    request_limit: AtomicU32,
}

/// How many processes a system task such as a purge asks at once.
pub fn request_limit(node: &Node) -> usize {
    match node.state::<Flags>().request_limit.load(Relaxed) {
        0 => 2 * node.config.schedulers,
        limit => limit as usize,
    }
}

#[bif(erlang:system_flag/2, effect = Control, needs = Node)]
fn system_flag<'p>(cx: &'p Context, flag: Atom, value: Term<'p>) -> Result<Term<'p>> {
    let node = cx.node();
    let flags = node.state::<Flags>();
    Ok(match flag.name() {
        "backtrace_depth" => {
            cx.term(node.backtrace_depth.swap(MAX_BACKTRACE_DEPTH.min(value.decode()?), Relaxed))
        }
        "schedulers_online" => cx.term(node.set_schedulers_online(value.decode()?).ok_or(Error::Badarg)?),
        "trace_control_word" => cx.term(flags.trace_control_word.swap(value.decode()?, Relaxed)),
        "outstanding_system_requests_limit" => {
            let limit =
                value.decode().ok().filter(|limit| (1..1 << 27).contains(limit)).ok_or(Error::Badarg)?;
            let former = request_limit(node);
            flags.request_limit.store(limit, Relaxed);
            cx.term(former)
        }
        "system_logger" => {
            let is_valid = value == atom!(logger) || value == Atom::UNDEFINED || value.as_pid().is_some();
            node.set_system_logger(value.as_immediate().filter(|_| is_valid).ok_or(Error::Badarg)?)
        }
        "scheduler_wall_time" => {
            value.decode::<bool>()?;
            return Err(cx.tail_call(atom!(erts_internal), atom!(system_flag_scheduler_wall_time), &[value]));
        }
        "time_offset" if value == atom!(finalize) => atom!("final").into(),
        // These ask for the state that the node is always in.
        "reset_seq_trace" => Term::TRUE,
        "sequential_tracer" | "microstate_accounting" if value == Atom::FALSE => Term::FALSE,
        "multi_scheduling" if value == atom!(unblock) || value == atom!(unblock_normal) => {
            multi_scheduling(node).into()
        }
        "scheduler_bind_type" if value == atom!(unbound) => value,
        "sequential_tracer"
        | "microstate_accounting"
        | "multi_scheduling"
        | "scheduler_bind_type"
        | "cpu_topology"
        | "dirty_cpu_schedulers_online"
        | "erts_alloc"
        | "fullsweep_after"
        | "min_heap_size"
        | "min_bin_vheap_size"
        | "max_heap_size" => return Err(cx.not_implemented((atom!(system_flag), flag))),
        _ => return Err(Error::Badarg),
    })
}

/// The result of `system_info(multi_scheduling)`.
pub fn multi_scheduling(node: &Node) -> Atom {
    if node.config.schedulers == 1 { atom!(disabled) } else { atom!(enabled) }
}

#[bif(io:printable_range/0, effect = Reads, needs = Nothing)]
fn printable_range(cx: &Context) -> Atom {
    if cx.node().config.printable_unicode { atom!(unicode) } else { atom!(latin1) }
}

#[bif(error_logger:warning_map/0, effect = Reads, needs = Nothing)]
fn warning_map(cx: &Context) -> Atom {
    Atom::builtin(cx.node().config.warning_map)
}

/// A local process takes Unicode I/O requests, and no node is connected that could.
#[bif(net_kernel:dflag_unicode_io/1, effect = Reads, needs = Nothing)]
fn takes_unicode_io(pid: Term) -> Result<bool> {
    pid.is_pid().then(|| pid.decode::<Pid>().is_ok()).ok_or(Error::Badarg)
}
