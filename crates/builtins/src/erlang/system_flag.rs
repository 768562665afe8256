//! `erlang:system_flag/2`, and the settings that other modules ask the node for.

use super::multi_scheduling;
use super::process::flags::{set_setting, setting};
use purlin_runtime::process::Settings;
use purlin_runtime::trace::SessionId;
use purlin_runtime::{Context, Node, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const MAX_BACKTRACE_DEPTH: usize = 64;

/// The flags that only Erlang code acts on.
#[derive(Default)]
pub struct Flags {
    /// Zero until it is set.
    request_limit: AtomicU32,
    /// Zero until it is set.
    dirty_cpu_schedulers_online: AtomicU32,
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
        "schedulers_online" => cx.term(multi_scheduling::set_schedulers_online(node, value.decode()?)?),
        "dirty_cpu_schedulers_online" => {
            let most = node.config.dirty_cpu_schedulers.min(multi_scheduling::schedulers_online(node)) as u32;
            let count =
                value.decode().ok().filter(|count| (1..=most).contains(count)).ok_or(Error::Badarg)?;
            let former = dirty_cpu_schedulers_online(node);
            flags.dirty_cpu_schedulers_online.store(count, Relaxed);
            cx.term(former)
        }
        "multi_scheduling" => multi_scheduling::set(cx, value.decode()?)?.into(),
        "fullsweep_after" | "min_heap_size" | "min_bin_vheap_size" | "max_heap_size" => {
            set_process_default(cx, flag, value)?
        }
        "trace_control_word" => cx.term(node.set_control_word(SessionId::LEGACY, value.decode()?)),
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
        "time_offset" if value == atom!(finalize) => {
            super::time::offset_state_name(node.finalize_offset()).into()
        }
        "reset_seq_trace" => {
            node.reset_tokens();
            Term::TRUE
        }
        "sequential_tracer" => super::tracing::set_sequential_tracer(cx, value)?,
        "microstate_accounting" => super::microstates::switch(node, value)?.into(),
        // This asks for the state that the node is always in.
        "scheduler_bind_type" if value == atom!(unbound) => value,
        "scheduler_bind_type"
            if value.atom_name().is_some_and(|name| name.ends_with("spread") || name == "default_bind") =>
        {
            return Err(cx.error(atom!(notsup)));
        }
        "cpu_topology" => return Err(cx.tail_call(atom!(erlang), atom!(set_cpu_topology), &[value])),
        "internal_cpu_topology" => super::topology::define(cx, value)?,
        "erts_alloc" => return Err(cx.not_implemented((atom!(system_flag), flag))),
        _ => return Err(Error::Badarg),
    })
}

/// Changes what new processes start with, and returns the former value.
fn set_process_default<'p>(cx: &'p Context, flag: Atom, value: Term<'p>) -> Result<Term<'p>> {
    cx.node().change_process_defaults(|defaults| {
        let (former, mut changed) = (setting(cx, defaults, flag.name()).ok_or(Error::Badarg)?, *defaults);
        let floor = Settings { min_heap_size: 0, min_bin_vheap_size: 0, ..*defaults };
        set_setting(&mut changed, &floor, flag.name(), value).ok_or(Error::Badarg)?;
        changed.fullsweep_after = changed.fullsweep_after.min(u16::MAX.into());
        *defaults = changed.is_consistent().then_some(changed).ok_or(Error::Badarg)?;
        Ok(former)
    })
}

/// How many of the threads for long computations are online.
pub fn dirty_cpu_schedulers_online(node: &Node) -> usize {
    let limit = match node.state::<Flags>().dirty_cpu_schedulers_online.load(Relaxed) {
        0 => node.config.dirty_cpu_schedulers,
        count => count as usize,
    };
    limit.min(multi_scheduling::schedulers_online(node))
}

#[bif(io:printable_range/0, effect = Reads, needs = Nothing)]
fn printable_range(cx: &Context) -> Atom {
    if cx.node().config.printable_unicode { atom!(unicode) } else { atom!(latin1) }
}

#[bif(error_logger:warning_map/0, effect = Reads, needs = Nothing)]
fn warning_map(cx: &Context) -> Atom {
    Atom::builtin(cx.node().config.warning_map)
}

/// Every Erlang node that is new enough to connect takes Unicode I/O requests.
#[bif(net_kernel:dflag_unicode_io/1, effect = Reads, needs = Nothing)]
fn takes_unicode_io(pid: Term) -> Result<bool> {
    pid.is_pid().then_some(true).ok_or(Error::Badarg)
}
