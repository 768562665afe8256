//! From pids to processes, and the pools of vacant records.
#![allow(unsafe_code)]

use super::Process;
use super::numbering::Numbering;
use crate::{Node, Subnode};
use parking_lot::Mutex;
use purlin_term::{Error, Pid, Result};
use std::cell::RefCell;
use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Records move between a thread's pool and the shared one in batches of this size.
const BATCH: usize = 128;

static SHARED_POOL: Mutex<Vec<&'static Process>> = Mutex::new(Vec::new());
thread_local!(static POOL: RefCell<Pool> = const { RefCell::new(Pool(Vec::new())) });

struct Pool(Vec<&'static Process>);

pub(crate) struct Table {
    /// Indexed by pid modulo the length, a power of two.
    slots: Box<[AtomicPtr<Process>]>,
    numbering: Numbering,
}

impl Table {
    pub fn new(limit: usize, schedulers: usize) -> Table {
        // SAFETY: zero bytes are a null pointer.
        let slots = unsafe { Box::new_zeroed_slice(limit.next_power_of_two()).assume_init() };
        Table { slots, numbering: Numbering::new(limit, schedulers) }
    }

    #[inline]
    fn slot(&self, pid: Pid) -> &AtomicPtr<Process> {
        &self.slots[pid.0 as usize & (self.slots.len() - 1)]
    }

    /// A new pid no less than `least`, and a vacant record in its slot.
    pub(super) fn claim(&self, subnode: &'static Subnode, least: Pid) -> Result<(Pid, &'static Process)> {
        let scheduler = own_scheduler();
        let mut pid = self.numbering.admit(scheduler, least).ok_or(Error::SystemLimit)?;
        let process = POOL.with_borrow_mut(|pool| pool.take(subnode));
        let record = ptr::from_ref(process).cast_mut();
        while self.slot(pid).compare_exchange(null_mut(), record, Release, Relaxed).is_err() {
            pid = self.numbering.next_pid(scheduler, least);
        }
        Ok((pid, process))
    }

    pub(super) fn release(&self, pid: Pid) {
        self.slot(pid).store(null_mut(), Release);
        self.numbering.dismiss(own_scheduler());
    }
}

#[inline]
fn own_scheduler() -> usize {
    Process::current().map_or(0, Process::home)
}

#[inline]
fn occupant(slot: &AtomicPtr<Process>) -> Option<&'static Process> {
    // SAFETY: a slot is null or was set from a `&'static Process`.
    unsafe { slot.load(Acquire).as_ref() }
}

pub(super) fn recycle(process: &'static Process) {
    POOL.with_borrow_mut(|Pool(pool)| {
        pool.push(process);
        if pool.len() >= 4 * BATCH {
            SHARED_POOL.lock().extend(pool.drain(..BATCH));
        }
    });
}

impl Pool {
    fn take(&mut self, subnode: &'static Subnode) -> &'static Process {
        loop {
            if let Some(process) = self.0.pop() {
                return process;
            }
            let mut shared = SHARED_POOL.lock();
            let kept = shared.len().saturating_sub(BATCH);
            self.0.extend(shared.drain(kept..));
            drop(shared);
            if self.0.is_empty() {
                let records: Vec<_> = (0..BATCH).map(|_| Process::vacant(subnode)).collect();
                self.0.extend(records.leak().iter().rev());
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        SHARED_POOL.lock().append(&mut self.0);
    }
}

impl Node {
    /// The process, if it is alive.
    #[inline]
    pub fn process(&self, pid: Pid) -> Option<&'static Process> {
        occupant(self.processes.slot(pid)).filter(|process| process.is(pid))
    }

    #[inline]
    pub fn is_alive(&self, pid: Pid) -> bool {
        self.process(pid).is_some()
    }

    /// The living processes, in order.
    pub fn pids(&self) -> Vec<Pid> {
        let Table { slots, numbering } = &self.processes;
        let used = slots.iter().take(numbering.issued());
        let mut pids: Vec<_> = used.filter_map(|slot| occupant(slot)?.living_pid()).collect();
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    /// The living processes in a run of slots that starts at `first`, and where the next run starts.
    /// Nothing if no slot from there on has been used.
    pub fn pids_from(&self, first: usize) -> Option<(usize, Vec<Pid>)> {
        const RUN: usize = 4096;
        let Table { slots, numbering } = &self.processes;
        let used = &slots[..slots.len().min(numbering.issued())];
        let run = used.get(first..)?.chunks(RUN).next()?;
        Some((first + run.len(), run.iter().filter_map(|slot| occupant(slot)?.living_pid()).collect()))
    }

    pub fn process_count(&self) -> usize {
        self.processes.numbering.count()
    }
}
