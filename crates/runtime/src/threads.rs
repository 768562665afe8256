//! What each thread that runs processes shows to the others.

use crate::Node;
use parking_lot::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

const IDLE: u64 = u64::MAX;

#[derive(Default)]
pub(crate) struct Threads {
    epoch: AtomicU64,
    records: Mutex<Vec<&'static ThreadRecord>>,
}

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct ThreadRecord {
    /// The epoch at the start of its time slice.
    epoch: AtomicU64,
    is_blocked: AtomicBool,
    in_use: AtomicBool,
    pub loan: Mutex<Option<crate::process::Loan>>,
    /// Wraps, because one thread may free what another counted.
    pub process_bytes: Tally,
    freed_bytes: Tally,
    pub minor_collections: Tally,
    pub major_collections: Tally,
    pub words_copied: Tally,
    pub words_reclaimed: Tally,
    pub stacks_grown: Tally,
    pub exceptions: Tally,
}

#[derive(Default)]
pub(crate) struct Tally(AtomicU64);

impl Tally {
    #[inline]
    pub fn add(&self, amount: usize) {
        self.0.store(self.0.load(Relaxed).wrapping_add(amount as u64), Relaxed);
    }
}

impl Threads {
    /// A record for the calling thread, which gives it back with `ThreadRecord::leave`.
    pub fn join(&self) -> &'static ThreadRecord {
        let mut records = self.records.lock();
        let record =
            records.iter().copied().find(|record| !record.in_use.load(Acquire)).unwrap_or_else(|| {
                let record = &*Box::leak(Box::default());
                records.push(record);
                record
            });
        record.in_use.store(true, Relaxed);
        record.rest();
        record
    }

    pub fn all(&self) -> Vec<&'static ThreadRecord> {
        self.records.lock().clone()
    }

    /// Starts a new epoch, and returns it.
    pub fn advance(&self) -> u64 {
        self.epoch.fetch_add(1, SeqCst) + 1
    }

    /// The oldest epoch in which a time slice began that is still going on.
    pub fn oldest_epoch(&self, count_blocked: bool) -> u64 {
        let records = self.records.lock();
        let counted = records.iter().filter(|record| count_blocked || !record.is_blocked.load(SeqCst));
        counted.map(|record| record.epoch.load(SeqCst)).min().unwrap_or(IDLE)
    }

    fn total(&self, tally: impl Fn(&ThreadRecord) -> &Tally) -> u64 {
        self.records.lock().iter().fold(0, |sum: u64, record| sum.wrapping_add(tally(record).0.load(Relaxed)))
    }
}

impl ThreadRecord {
    /// Says that the thread holds nothing from earlier epochs, beyond what its process's roots show.
    #[inline]
    pub fn catch_up(&self, threads: &Threads) {
        self.epoch.store(threads.epoch.load(Acquire), Release);
    }

    /// Says that the thread runs no process.
    #[inline]
    pub fn rest(&self) {
        self.epoch.store(IDLE, Release);
    }

    /// Takes a dropped process out of the total, from any thread.
    #[inline]
    pub fn forget_process_bytes(&self, bytes: usize) {
        self.freed_bytes.0.fetch_add(bytes as u64, Relaxed);
    }

    pub fn leave(&self) {
        self.rest();
        self.in_use.store(false, Release);
    }

    #[inline]
    pub fn while_blocked<T>(&self, call: impl FnOnce() -> T) -> T {
        self.is_blocked.store(true, Release);
        let result = call();
        self.is_blocked.store(false, Release);
        result
    }
}

impl Node {
    /// The bytes that the heap halves of all processes took when each last stopped or collected.
    pub fn process_memory(&self) -> usize {
        let freed = self.threads.total(|record| &record.freed_bytes);
        (self.threads.total(|record| &record.process_bytes).wrapping_sub(freed) as isize).max(0) as usize
    }

    /// The number of collections so far, and the words that they have reclaimed.
    pub fn collection_totals(&self) -> (u64, u64) {
        let total = |tally: fn(&ThreadRecord) -> &Tally| self.threads.total(tally);
        let collections =
            total(|record| &record.minor_collections) + total(|record| &record.major_collections);
        (collections, total(|record| &record.words_reclaimed))
    }

    /// What `PURLIN_STATS` prints of heaps and stacks.
    pub fn heap_counters(&self) -> Vec<(&'static str, u64)> {
        let total = |tally: fn(&ThreadRecord) -> &Tally| self.threads.total(tally);
        vec![
            ("minor collections", total(|record| &record.minor_collections)),
            ("major collections", total(|record| &record.major_collections)),
            ("words copied", total(|record| &record.words_copied)),
            ("words reclaimed", total(|record| &record.words_reclaimed)),
            ("stacks grown", total(|record| &record.stacks_grown)),
            ("exceptions", total(|record| &record.exceptions)),
        ]
    }
}
