//! Dirty schedulers. Each is a permit, which a thread holds while it runs a dirty NIF.

use crate::erlang::multi_scheduling;
use crate::erlang::system_flag::dirty_cpu_schedulers_online;
use parking_lot::{Mutex, MutexGuard};
use purlin_runtime::process::{Process, RunQueue};
use purlin_runtime::{Node, clock};
use purlin_term::Pid;
use std::collections::HashSet;
use std::sync::mpsc::{self, SyncSender};

/// A kind of dirty scheduler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dirty {
    Cpu,
    Io,
}

#[derive(Default)]
struct Pools([Mutex<Pool>; 2]);

#[derive(Default)]
struct Pool {
    permits: Vec<Permit>,
    /// Each waiting process, and where to send the number of its permit.
    queue: RunQueue<(Pid, SyncSender<usize>)>,
    waiting: HashSet<Pid>,
}

#[derive(Clone, Copy, Default)]
struct Permit {
    /// Of the calls that have ended.
    busy_nanos: u64,
    taken_at: Option<i64>,
}

/// Whether a process waits for its turn on a dirty scheduler.
pub(crate) fn is_waiting(node: &Node, pid: Pid) -> bool {
    node.state::<Pools>().0.iter().any(|pool| pool.lock().waiting.contains(&pid))
}

impl Pool {
    fn free(&self, online: usize) -> Option<usize> {
        self.permits.iter().take(online).position(|permit| permit.taken_at.is_none())
    }

    fn give_back(&mut self, number: usize, online: usize) {
        let (permit, now) = (&mut self.permits[number], clock::monotonic_nanos());
        *permit = Permit { busy_nanos: permit.busy_until(now), taken_at: None };
        while let Some(number) = self.free(online)
            && let Some((pid, grant)) = self.queue.pop()
        {
            self.waiting.remove(&pid);
            self.permits[number].taken_at = Some(now);
            _ = grant.send(number);
        }
    }
}

impl Permit {
    fn busy_until(self, now: i64) -> u64 {
        self.busy_nanos + (now - self.taken_at.unwrap_or(now)) as u64
    }
}

impl Dirty {
    fn pool(self, node: &Node) -> MutexGuard<'_, Pool> {
        node.state::<Pools>().0[self as usize].lock()
    }

    fn count(self, node: &Node) -> usize {
        if self == Dirty::Cpu { node.config.dirty_cpu_schedulers } else { node.config.dirty_io_schedulers }
    }

    fn online(self, node: &Node) -> usize {
        if self == Dirty::Cpu { dirty_cpu_schedulers_online(node) } else { self.count(node) }
    }

    /// False while multi-scheduling is blocked. A dirty job then keeps the one normal scheduler.
    pub fn is_active(node: &Node) -> bool {
        !multi_scheduling::blocks_all(node)
    }

    /// Waits for a scheduler of this kind, and runs `call` for `process`. The thread must be in a long call.
    pub fn run<T>(self, node: &Node, process: &Process, call: impl FnOnce() -> T) -> T {
        let online = self.online(node);
        let mut pool = self.pool(node);
        pool.permits.resize(self.count(node), Permit::default());
        let number = match pool.free(online) {
            Some(number) => {
                pool.permits[number].taken_at = Some(clock::monotonic_nanos());
                drop(pool);
                number
            }
            None => {
                let (grant, granted) = mpsc::sync_channel(1);
                pool.waiting.insert(process.pid());
                pool.queue.push((process.pid(), grant), process.priority());
                drop(pool);
                granted.recv().expect("a waiter leaves the queue with a permit")
            }
        };
        let result = call();
        let online = self.online(node);
        self.pool(node).give_back(number, online);
        result
    }

    /// How many processes wait for a scheduler of this kind, and how many have one.
    pub(crate) fn load(self, node: &Node) -> (usize, usize) {
        let pool = self.pool(node);
        (pool.waiting.len(), pool.permits.iter().filter(|permit| permit.taken_at.is_some()).count())
    }

    /// How long each scheduler of this kind has worked.
    pub(crate) fn busy_nanos(self, node: &Node) -> Vec<u64> {
        let mut permits = self.pool(node).permits.clone();
        permits.resize(self.count(node), Permit::default());
        let now = clock::monotonic_nanos();
        permits.iter().map(|permit| permit.busy_until(now)).collect()
    }
}
