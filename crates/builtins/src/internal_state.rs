//! `erts_debug`'s test interface, as far as its switches mean something here.

use crate::erlang::process::{info, node_subscriptions};
use parking_lot::Mutex;
use purlin_runtime::{Context, bif};
use purlin_term::external::{AtomTable, CACHE_ENTRIES};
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
        Some("binary") => {
            let empty = Term::as_bits(cx.appendable(0)).ok_or(Error::Badarg)?;
            cx.append(empty, 8 * usize::from(value.decode::<u16>()?), |bytes, _| bytes.fill(0))
        }
        Some("mbuf") => cx.copy(value),
        Some("proc_sig_buffers") => Term::TRUE,
        Some(
            "inconsistent_heap"
            | "ets_force_trap"
            | "ets_force_split"
            | "ets_debug_random_split_join"
            | "node_tab_delayed_delete",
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
        (Some("flxctr_memory_usage"), _) => atom!(notsup).into(),
        (Some("hashmap_collision_bonanza"), _) => Term::FALSE,
        (Some("nbalance"), _) => cx.term(cx.node().balance_checks()),
        (Some("process_info_args"), _) => cx.list(info::items()),
        (Some("reds_left"), _) => cx.term(cx.fuel().max(0) as usize),
        (Some("persistent_term"), _) => cx.term(cx.map([(atom!(table), cx.persistent_totals().0)])),
        (Some("monitoring_nodes"), _) => node_subscriptions(cx),
        // An identifier holds its node's name and creation itself, so nothing counts references to nodes.
        (Some("node_and_dist_references"), _) => {
            cx.term(((atom!(node_references), Term::NIL), (atom!(dist_references), Term::NIL)))
        }
        (Some("max_atom_out_cache_index"), _) => cx.term(CACHE_ENTRIES - 1),
        _ if let Ok((name, atom)) = item.decode::<(Atom, Atom)>()
            && name == atom!(atom_out_cache_index) =>
        {
            cx.term(AtomTable::entry(atom))
        }
        _ if let Some([tag, name]) = item.as_array()
            && tag == atom!(dist_ctrl) =>
        {
            let controllers = cx.node().remote().map(|remote| remote.controllers()).unwrap_or_default();
            controllers.iter().find(|found| name == found.0).map_or(Term::UNDEFINED, |found| found.1.term())
        }
        _ if let Ok((name, index)) = item.decode::<(Atom, usize)>()
            && name == atom!(atom) =>
        {
            numbered_atom(index)?.into()
        }
        _ if let Some([name, bits]) = item.as_array()
            && name == atom!(binary_info) =>
        {
            let bits = bits.as_bits().ok_or(Error::Badarg)?;
            bits.buffer_bytes().map_or(atom!(heap_binary).into(), |capacity| {
                cx.term((atom!(refc_binary), bits.byte_len(), (atom!(binary), capacity), 0))
            })
        }
        // Each mode works with and without correction.
        _ if item.as_array().is_some_and(|[name, _, _]| name == atom!(check_time_config)) => Term::TRUE,
        (Some("processes"), _) => cx.list(cx.node().pids()),
        (_, Ok((name, pid))) if name == atom!(process_status) && !cx.node().is_alive(pid) => Term::UNDEFINED,
        (_, Ok((name, pid))) if name == atom!(process_status) => {
            cx.node().process(pid).map_or(Term::UNDEFINED, |process| process.status().atom().into())
        }
        _ => return Err(cx.not_implemented((atom!(get_internal_state), item))),
    })
}

/// The atom at this place in the table, which is filled up to there.
fn numbered_atom(index: usize) -> Result<Atom> {
    while Atom::count() <= index {
        Atom::new(&format!("atom_{}", Atom::count()))?;
    }
    Atom::at(index as u32).ok_or(Error::Badarg)
}
