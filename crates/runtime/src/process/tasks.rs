//! What a process attends to at a safe point: tasks from other processes, and suspension.

use super::relations::Kind;
use super::slot::Roused;
use super::{Priority, Process, Runnable, Signals};
use crate::sync::Guard;
use crate::{Context, Node, Task};
use purlin_term::Pid;

/// Normal tasks that run for each low one.
const NORMAL_PER_LOW: usize = 8;

/// The node's own tasks go first, and then the others in the order that processes of their priorities would.
fn sort_by_urgency(tasks: &mut [(Option<Priority>, Task)]) {
    let (mut normal, mut low) = (0.., 0..);
    tasks.sort_by_cached_key(|(priority, _)| match priority {
        None => (0, None, false),
        Some(Priority::Max) => (1, None, false),
        Some(Priority::High) => (2, None, false),
        Some(Priority::Normal) => (3, normal.next().map(|count| count / NORMAL_PER_LOW), false),
        Some(Priority::Low) => (3, low.next(), true),
    });
}

impl Process {
    pub fn is_suspended(&self) -> bool {
        self.lock().is_suspended()
    }

    /// Whether a task waits for its next safe point.
    pub fn has_tasks(&self) -> bool {
        self.lock().rare.as_ref().is_some_and(|rare| !rare.tasks.is_empty())
    }

    /// The processes that it keeps suspended, and how many times each.
    pub fn suspending(&self) -> Vec<(Pid, u64)> {
        self.lock().relations.all(Kind::Suspension).map(|(pid, count)| (Pid(pid), count)).collect()
    }
}

impl Runnable {
    /// Puts a suspended process aside. Gives it back if it has something to attend to.
    pub fn park(self) -> Option<Runnable> {
        let process = self.process();
        let mut signals = process.lock();
        if process.is_notified() || !signals.is_suspended() {
            return Some(self);
        }
        signals.rare().parked = Some(self);
        None
    }
}

impl Node {
    /// Has a process run `task` at its next safe point. If it dies first, the task is dropped unrun.
    pub fn run_on(&'static self, pid: Pid, task: Task) -> Result<(), Task> {
        self.add_task(pid, None, task)
    }

    /// As `run_on`, and until then the process is scheduled with at least this priority.
    pub fn run_with_priority(&'static self, pid: Pid, priority: Priority, task: Task) -> Result<(), Task> {
        self.add_task(pid, Some(priority), task)
    }

    fn add_task(&'static self, pid: Pid, priority: Option<Priority>, task: Task) -> Result<(), Task> {
        let Some((process, mut signals)) = self.lock_process(pid) else { return Err(task) };
        signals.rare().tasks.push((priority, task));
        let is_hastened = priority.is_some_and(|priority| process.hasten(priority));
        self.rouse(process, signals);
        if is_hastened {
            self.requeue(process);
        }
        Ok(())
    }

    fn rouse(&'static self, process: &'static Process, mut signals: Guard<Signals>) {
        let roused = process.rouse(&mut signals);
        drop(signals);
        if let Roused::Woken(runnable) = roused {
            self.schedule(runnable);
        }
    }

    /// Returns whether the process is alive.
    pub(crate) fn hold_suspended(&'static self, pid: Pid) -> bool {
        let Some((process, mut signals)) = self.lock_process(pid) else { return false };
        signals.rare().suspenders += 1;
        self.rouse(process, signals);
        true
    }

    /// Undoes one suspension.
    pub fn release_suspended(&'static self, pid: Pid) {
        if let Some((process, mut signals)) = self.lock_process(pid) {
            let rare = signals.rare();
            rare.suspenders -= 1;
            if rare.suspenders == 0 && !rare.unreadable.0.is_empty() {
                rare.tasks.push((None, Box::new(|cx: &mut Context| cx.process().reject_unreadable())));
            }
            self.rouse(process, signals);
        }
    }
}

impl Context {
    /// Stops the running process at its next safe point, until `Node::release_suspended`.
    pub fn suspend_self(&self) {
        self.node().hold_suspended(self.pid());
        self.interrupt();
    }

    /// A process that was hastened for them gives up its time slice afterwards.
    pub(crate) fn take_tasks(&self) -> impl Iterator<Item = Task> + use<> {
        let process = self.process();
        let mut signals = process.lock();
        if process.urgency() != process.priority() {
            process.set_priority(process.priority());
            self.end_slice();
        }
        let mut tasks = signals.rare.as_mut().map(|rare| std::mem::take(&mut rare.tasks)).unwrap_or_default();
        drop(signals);
        sort_by_urgency(&mut tasks);
        tasks.into_iter().map(|(_, task)| task)
    }

    /// How many times the running process has suspended `pid`.
    pub fn suspensions(&self, pid: Pid) -> u64 {
        self.process().lock().relations.get(Kind::Suspension, pid.0).map_or(0, |count| *count)
    }

    /// Stops another process at its next safe point. Returns whether it is alive.
    pub fn suspend(&self, pid: Pid) -> bool {
        let node = self.node();
        if let Some(count) = self.process().lock().relations.get(Kind::Suspension, pid.0) {
            *count += 1;
            return node.is_alive(pid);
        }
        if !node.hold_suspended(pid) {
            return false;
        }
        if self.own_signals().map(|mut own| own.relations.add(Kind::Suspension, pid.0, 1)).is_none() {
            node.release_suspended(pid);
        }
        true
    }

    /// Undoes one `suspend`. Returns false if there is none to undo, or the process is dead.
    pub fn resume(&self, pid: Pid) -> bool {
        let is_alive = self.node().is_alive(pid);
        let mut signals = self.process().lock();
        let Some(count) = signals.relations.get(Kind::Suspension, pid.0) else { return false };
        *count -= 1;
        if *count == 0 || !is_alive {
            signals.relations.remove(Kind::Suspension, pid.0);
            drop(signals);
            self.node().release_suspended(pid);
        }
        is_alive
    }
}
