//! `erts_debug`'s test interface, as far as its switches mean something here.

use crate::erlang::process::node_subscriptions;
use parking_lot::Mutex;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Pid, Result, Term, atom};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

#[derive(Default)]
struct Interface {
    is_available: AtomicBool,
    /// As last set. They only make BEAM yield more often.
    loop_limits: Mutex<HashMap<&'static str, Term<'static>>>,
}

fn available(cx: &Context) -> Result<&Interface> {
    let interface: &Interface = cx.node().state();
    if interface.is_available.load(Relaxed) { Ok(interface) } else { Err(cx.error(atom!(undef))) }
}

#[bif(erts_debug:set_internal_state/2, effect = Control, needs = Node)]
fn set_internal_state<'p>(cx: &'p Context, switch: Term<'p>, value: Term<'p>) -> Result<Term<'p>> {
    if switch == atom!(available_internal_state) {
        return Ok(cx.node().state::<Interface>().is_available.swap(value.decode()?, Relaxed).into());
    }
    let interface = available(cx)?;
    Ok(match switch.atom_name() {
        Some("reds_left") => {
            cx.set_fuel(cx.fuel().min(value.decode::<u32>()? as isize));
            Term::TRUE
        }
        Some("wait") => {
            cx.node().free_retired();
            cx.blocking(|| cx.node().finish_deferred());
            Term::OK
        }
        Some("sleep") => {
            let time = Duration::from_millis(value.decode()?);
            cx.detached(|| std::thread::sleep(time));
            Term::TRUE
        }
        Some("test_long_gc_sleep") => {
            cx.node().slow_collections(value.decode()?);
            Term::TRUE
        }
        Some("block") => {
            cx.node().pause(value.decode()?);
            Term::TRUE
        }
        Some("force_gc") => {
            let is_alive = cx.node().run_on(value.decode()?, Box::new(|cx| cx.collect(false))).is_ok();
            cx.heed_signals();
            is_alive.into()
        }
        Some(name @ ("binary_loop_limit" | "re_loop_limit" | "unicode_loop_limit")) => {
            let former =
                value.as_immediate().and_then(|value| interface.loop_limits.lock().insert(name, value));
            former.unwrap_or(atom!(default).into())
        }
        Some("proc_sig_buffers") => Term::TRUE,
        Some(
            "ets_force_trap" | "ets_force_split" | "ets_debug_random_split_join" | "node_tab_delayed_delete",
        ) => Term::OK,
        _ => return Err(cx.not_implemented((atom!(set_internal_state), switch))),
    })
}

#[bif(erts_debug:get_internal_state/1, effect = Reads, needs = Node)]
fn get_internal_state<'p>(cx: &'p Context, item: Term<'p>) -> Result<Term<'p>> {
    available(cx)?;
    Ok(match (item.atom_name(), item.decode::<(Atom, Pid)>()) {
        (Some("available_internal_state"), _) => Term::TRUE,
        (Some("force_heap_frags"), _) => Term::FALSE,
        // Tables keep no counters apart from their stripes.
        (Some("flxctr_memory_usage"), _) => Term::small(0),
        (Some("reds_left"), _) => cx.term(cx.fuel().max(0) as usize),
        (Some("persistent_term"), _) => cx.term(cx.map([(atom!(table), cx.persistent_totals().0)])),
        (Some("monitoring_nodes"), _) => node_subscriptions(cx),
        // An identifier holds its node's name and creation itself, so nothing counts references to nodes.
        (Some("node_and_dist_references"), _) => {
            cx.term(((atom!(node_references), Term::NIL), (atom!(dist_references), Term::NIL)))
        }
        _ if let Some([tag, name]) = item.as_array()
            && tag == atom!(dist_ctrl) =>
        {
            let controllers = cx.node().remote().map(|remote| remote.controllers()).unwrap_or_default();
            controllers.iter().find(|found| name == found.0).map_or(Term::UNDEFINED, |found| found.1.term())
        }
        (Some("processes"), _) => cx.list(cx.node().pids()),
        (_, Ok((name, pid))) if name == atom!(process_status) && !cx.node().is_alive(pid) => Term::UNDEFINED,
        (_, Ok((name, pid))) if name == atom!(process_status) => {
            cx.node().process(pid).map_or(Term::UNDEFINED, |process| process.status().atom().into())
        }
        _ => return Err(cx.not_implemented((atom!(get_internal_state), item))),
    })
}

#[bif(erts_debug:dirty/3, effect = Writes, needs = Node)]
fn long_call_of_kind<'p>(cx: &'p Context, _kind: Atom, job: Atom, argument: Term<'p>) -> Result<Term<'p>> {
    long_call(cx, job, argument)
}

/// Small jobs that test what happens around a process in a long call.
#[bif(erts_debug:dirty_cpu/2, effect = Writes, needs = Node)]
#[bif(erts_debug:dirty_io/2, effect = Writes, needs = Node)]
fn long_call<'p>(cx: &'p Context, job: Atom, argument: Term<'p>) -> Result<Term<'p>> {
    let sleep = |millis| cx.detached(|| std::thread::sleep(Duration::from_millis(millis)));
    let tell = |news: Atom| cx.send(argument, cx.term((news, cx.pid())));
    match job.name() {
        "wait" => sleep(argument.decode()?),
        "send" => tell(Atom::OK)?,
        "copy" => {
            return Ok(cx.long_work(|| cx.term((0..1000).map(|_| cx.copy(argument)).collect::<Vec<_>>())));
        }
        "error" => {
            let is_known = matches!(
                argument.atom_name(),
                Some("notsup" | "undef" | "badarith" | "noproc" | "system_limit")
            );
            return Err(if is_known { cx.error(argument) } else { Error::Badarg });
        }
        "ready_wait6_done" => {
            tell(atom!(ready))?;
            sleep(6000);
            tell(atom!(done))?;
        }
        "alive_waitexiting" | "alive_waitexitingonly" => {
            tell(atom!(alive))?;
            while cx.process().is_alive() {
                sleep(10);
            }
        }
        // There are no kinds of scheduler to name or to move between.
        "scheduler" | "reschedule" => return Err(cx.not_implemented((atom!(dirty), job))),
        _ => return Err(Error::Badarg),
    }
    Ok(Term::OK)
}
