//! The points where a thread changes its running process.
//!
//! Each returns true once a process is running, the same or another, and false if the thread is to end.

use super::{ATTACHED, Scheduler};
use crate::process::Runnable;
use crate::{Context, Node, Stop, Stored, clock};
use std::cell::Cell;

/// Work between two looks at the timers and the backlog, in reductions.
const UPKEEP_PERIOD: isize = 4000;
/// What a switch counts for in that work.
const SWITCH_REDUCTIONS: isize = 30;
/// Upkeeps between two comparisons with another scheduler's queue.
const EVEN_OUT_PERIOD: usize = 64;

/// What one thread keeps between switches.
#[derive(Default)]
pub(crate) struct Worker {
    /// The fuel that the running process had when its reductions were last counted.
    fuel: Cell<isize>,
    work_since_upkeep: Cell<isize>,
    upkeeps: Cell<usize>,
    /// Whether the queue has been empty at some switch since the last upkeep.
    has_drained: Cell<bool>,
    pub(super) is_in_long_call: Cell<bool>,
    /// The last BIF that needed some authority, as each that lends its context does.
    pub(crate) last_bif: Cell<Option<&'static crate::bif::Bif>>,
}

/// No process is running: finds one, and waits for one if need be.
pub(crate) fn next(cx: &mut Context) -> bool {
    let node = cx.node();
    loop {
        let Some(scheduler) = ATTACHED.get().or_else(|| node.attach_spare()) else { return false };
        upkeep_if_due(node, scheduler, &cx.worker);
        let own = node.schedulers.is_online(scheduler).then(|| scheduler.pop_own());
        let runnable = own.flatten().unwrap_or_else(|| node.await_work(scheduler));
        if scheduler.queue.is_empty() {
            cx.worker.has_drained.set(true);
        }
        if enter(cx, scheduler, runnable) {
            return true;
        }
    }
}

/// The running process has no fuel left, or was interrupted.
pub(crate) fn safe_point(cx: &mut Context) -> bool {
    let (node, process) = (cx.node(), cx.process());
    cx.set_fuel(cx.fuel());
    if process.is_notified() && !attend(cx) {
        return next(cx);
    }
    if let Some(scheduler) = ATTACHED.get() {
        if cx.fuel() > 0 {
            return true;
        }
        count_reductions(cx);
        upkeep_if_due(node, scheduler, &cx.worker);
        if !scheduler.has_own_work()
            && node.schedulers.is_online(scheduler)
            && node.schedulers.may_run(scheduler, process)
        {
            cx.renew_slice();
            cx.worker.fuel.set(cx.fuel());
            return true;
        }
        scheduler.counters.preemptions.add(1);
        scheduler.push(process.preempt(cx.switch_out(Stop::Preempted)));
        let runnable = scheduler.pop_own();
        node.share_backlog(scheduler);
        match runnable {
            Some(runnable) if !node.schedulers.is_online(scheduler) => node.schedule_elsewhere(runnable),
            Some(runnable) => return enter(cx, scheduler, runnable) || next(cx),
            None => {}
        }
    } else {
        node.schedule(process.preempt(cx.switch_out(Stop::Preempted)));
    }
    next(cx)
}

/// The running process has seen all its messages. It may run again with no new one.
pub(crate) fn wait(cx: &mut Context) -> bool {
    let (node, process) = (cx.node(), cx.process());
    if process.has_news() {
        // A `receive` with no clause never looks, so its messages would stay news.
        cx.message_count();
        return safe_point(cx);
    }
    count_reductions(cx);
    node.schedule_woken(process.sleep(cx.switch_out(Stop::Waiting)));
    next(cx)
}

/// The running process has ended.
pub(crate) fn exit(cx: &mut Context, reason: Stored) -> bool {
    count_reductions(cx);
    cx.end_running(reason);
    next(cx)
}

/// Returns whether the process is running afterwards.
#[inline]
fn enter(cx: &mut Context, scheduler: &Scheduler, runnable: Runnable) -> bool {
    let process = runnable.process();
    if !cx.node().schedulers.may_run(scheduler, process) {
        cx.node().schedule_elsewhere(runnable);
        return false;
    }
    let (body, is_notified) = runnable.start(scheduler.index);
    if is_notified && !process.is_alive() {
        drop(body);
        cx.node().bury(process);
        return false;
    }
    scheduler.counters.switches.add(1);
    cx.switch_in(process, body);
    cx.worker.fuel.set(cx.fuel());
    !is_notified || attend(cx)
}

/// Acts on a notice. Returns whether the process is running afterwards.
#[cold]
fn attend(cx: &mut Context) -> bool {
    let (node, process) = (cx.node(), cx.process());
    process.clear_notice();
    process.flush_output();
    process.timeout.check(cx);
    cx.collect_if_idle();
    for task in cx.take_tasks() {
        if process.is_alive() {
            task(cx);
        }
    }
    if !process.is_alive() {
        count_reductions(cx);
        cx.discard();
        node.bury(process);
        false
    } else if process.is_suspended() {
        count_reductions(cx);
        node.schedule_woken(process.preempt(cx.switch_out(Stop::Preempted)).park());
        false
    } else {
        true
    }
}

#[inline]
fn count_reductions(cx: &Context) {
    let worker = &cx.worker;
    let used = (worker.fuel.replace(cx.fuel()) - cx.fuel()).max(0);
    worker.work_since_upkeep.update(|work| work + used + SWITCH_REDUCTIONS);
    if let Some(scheduler) = ATTACHED.get() {
        scheduler.counters.reductions.add(used as u64);
    }
}

#[inline]
fn upkeep_if_due(node: &'static Node, scheduler: &Scheduler, worker: &Worker) {
    if worker.work_since_upkeep.get() >= UPKEEP_PERIOD {
        upkeep(node, scheduler, worker);
    }
}

#[cold]
fn upkeep(node: &'static Node, scheduler: &Scheduler, worker: &Worker) {
    worker.work_since_upkeep.set(0);
    node.stop_if_halting();
    if worker.has_drained.replace(false) || scheduler.queue.is_empty() {
        scheduler.hints.set_backlog(false);
    } else {
        node.share_backlog(scheduler);
    }
    if !scheduler.timers.is_empty() {
        node.fire_timers(scheduler, clock::monotonic_nanos());
    }
    node.schedulers.polling.poll_if_due();
    let upkeeps = worker.upkeeps.replace(worker.upkeeps.get() + 1);
    if upkeeps.is_multiple_of(EVEN_OUT_PERIOD) {
        node.even_out(scheduler, upkeeps / EVEN_OUT_PERIOD);
    }
}
