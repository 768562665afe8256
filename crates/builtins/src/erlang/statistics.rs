//! `erlang:statistics/1`.

use crate::Dirty;
use parking_lot::Mutex;
use purlin_runtime::{Context, Node, Traffic, bif, clock};
use purlin_term::{Atom, Error, Result, Term, atom};
use rustix::time::{ClockId, clock_gettime};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The totals that were last reported.
#[derive(Default)]
struct Reported {
    reductions: AtomicU64,
    exact_reductions: AtomicU64,
    runtime: AtomicU64,
    wall_clock: AtomicU64,
}

/// While `scheduler_wall_time` is on: when that began, and how long each scheduler had worked by then.
#[derive(Default)]
struct WallTime(Mutex<Option<(i64, Vec<u64>)>>);

fn with_increase(last: &AtomicU64, total: u64) -> (u64, u64) {
    (total, total.saturating_sub(last.fetch_max(total, Relaxed)))
}

/// The dirty schedulers that an item covers.
fn dirty_kinds(item: Atom) -> &'static [Dirty] {
    if item.name().ends_with("_all") { &[Dirty::Cpu, Dirty::Io] } else { &[Dirty::Cpu] }
}

/// The length of each run queue that `item` covers, with the running processes if `active`.
fn queue_lengths(node: &Node, item: Atom, active: bool) -> impl Iterator<Item = usize> {
    let normal =
        node.run_queue_lengths().into_iter().zip(node.schedulers_busy().into_iter().map(usize::from));
    let all = normal.chain(dirty_kinds(item).iter().map(|kind| kind.load(node)));
    all.map(move |(waiting, running)| if active { waiting + running } else { waiting })
}

/// How long each normal scheduler has worked, and then each dirty one of these kinds.
pub(super) fn busy_nanos(node: &Node, dirty: &[Dirty]) -> Vec<u64> {
    node.schedulers_busy_nanos()
        .into_iter()
        .chain(dirty.iter().flat_map(|kind| kind.busy_nanos(node)))
        .collect()
}

#[bif(erlang:statistics/1, effect = Writes, needs = Node)]
fn statistics(cx: &Context, item: Atom) -> Result<Term<'_>> {
    let node = cx.node();
    let last = node.state::<Reported>();
    Ok(match item.name() {
        "active_tasks" | "active_tasks_all" => cx.list(queue_lengths(node, item, true)),
        "total_active_tasks" | "total_active_tasks_all" => {
            cx.term(queue_lengths(node, item, true).sum::<usize>())
        }
        "run_queue_lengths" | "run_queue_lengths_all" => cx.list(queue_lengths(node, item, false)),
        "run_queue" | "total_run_queue_lengths" | "total_run_queue_lengths_all" => {
            cx.term(queue_lengths(node, item, false).sum::<usize>())
        }
        "context_switches" => cx.term((node.context_switches(), 0)),
        "reductions" => cx.term(with_increase(&last.reductions, node.total_reductions())),
        "exact_reductions" => cx.term(with_increase(&last.exact_reductions, node.total_reductions())),
        "garbage_collection" => {
            let (collections, words) = node.collection_totals();
            cx.term((collections, words, 0))
        }
        "io" => {
            let Traffic { input, output } = node.state();
            cx.term(((atom!(input), input.load(Relaxed)), (atom!(output), output.load(Relaxed))))
        }
        "runtime" => {
            let used = clock_gettime(ClockId::ProcessCPUTime);
            cx.term(with_increase(&last.runtime, (used.tv_sec * 1000 + used.tv_nsec / 1_000_000) as u64))
        }
        "wall_clock" => cx.term(with_increase(&last.wall_clock, clock::monotonic_nanos() as u64 / 1_000_000)),
        "scheduler_wall_time" | "scheduler_wall_time_all" => wall_time(cx, item),
        "microstate_accounting" => super::microstates::report(cx),
        _ => return Err(Error::Badarg),
    })
}

fn wall_time(cx: &Context, item: Atom) -> Term<'_> {
    let Some((start, before)) = &*cx.node().state::<WallTime>().0.lock() else { return Term::UNDEFINED };
    let busy = busy_nanos(cx.node(), dirty_kinds(item));
    let total = (clock::monotonic_nanos() - start) as u64;
    let active = busy.iter().zip(before).map(|(now, before)| now.saturating_sub(*before).min(total));
    cx.list(active.enumerate().map(|(index, active)| (index + 1, active, total)))
}

/// Returns whether it was on.
#[bif(erts_internal:scheduler_wall_time/1, effect = Writes, needs = Node)]
fn measure_wall_time(cx: &Context, on: bool) -> bool {
    let mut since = cx.node().state::<WallTime>().0.lock();
    let was_on = since.is_some();
    if on != was_on {
        *since = on.then(|| (clock::monotonic_nanos(), busy_nanos(cx.node(), &[Dirty::Cpu, Dirty::Io])));
    }
    was_on
}
