//! `erlang:statistics/1`. Long calls have no run queues here, so the dirty queues are always empty.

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

fn active_tasks(node: &Node) -> Vec<usize> {
    let queues = node.run_queue_lengths().into_iter().zip(node.schedulers_busy());
    queues.map(|(waiting, is_busy)| waiting + usize::from(is_busy)).collect()
}

#[bif(erlang:statistics/1, effect = Writes, needs = Node)]
fn statistics(cx: &Context, item: Atom) -> Result<Term<'_>> {
    let node = cx.node();
    let last = node.state::<Reported>();
    let with_dirty =
        |counts: Vec<usize>, queues| cx.list(counts.into_iter().chain(std::iter::repeat_n(0, queues)));
    Ok(match item.name() {
        "active_tasks" => with_dirty(active_tasks(node), 1),
        "active_tasks_all" => with_dirty(active_tasks(node), 2),
        "total_active_tasks" | "total_active_tasks_all" => cx.term(active_tasks(node).iter().sum::<usize>()),
        "run_queue_lengths" => with_dirty(node.run_queue_lengths(), 1),
        "run_queue_lengths_all" => with_dirty(node.run_queue_lengths(), 2),
        "run_queue" | "total_run_queue_lengths" | "total_run_queue_lengths_all" => {
            cx.term(node.run_queue_lengths().iter().sum::<usize>())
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
        "scheduler_wall_time" | "scheduler_wall_time_all" => wall_time(cx),
        "microstate_accounting" => super::microstates::report(cx),
        _ => return Err(Error::Badarg),
    })
}

fn wall_time(cx: &Context) -> Term<'_> {
    let Some((start, before)) = &*cx.node().state::<WallTime>().0.lock() else { return Term::UNDEFINED };
    let busy = cx.node().schedulers_busy_nanos();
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
        *since = on.then(|| (clock::monotonic_nanos(), cx.node().schedulers_busy_nanos()));
    }
    was_on
}
