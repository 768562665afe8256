//! A reader-writer lock whose readers write no shared memory while there are no writes.
//!
//! After a run of reads the lock becomes biased. A reader then only names the lock in a word of its own
//! thread, and a writer ends the bias and waits until no such word names the lock.
#![allow(unsafe_code)]

use parking_lot::lock_api::{self, GuardNoSend, RawRwLock};
use purlin_term::Seats;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

pub type Lock<T> = lock_api::RwLock<RawLock, T>;
pub type Reader<'l, T> = lock_api::RwLockReadGuard<'l, RawLock, T>;
pub type Writer<'l, T> = lock_api::RwLockWriteGuard<'l, RawLock, T>;

/// Ending a bias costs a look at each thread, so it takes this many reads for each to earn one.
const READS_PER_THREAD: usize = 8;

static READING: Seats = Seats::new();

pub struct RawLock {
    plain: parking_lot::RawRwLock,
    /// Set only under the plain lock, and cleared only by a writer.
    is_biased: AtomicBool,
    /// About how many reads there have been since the last write.
    reads: AtomicU32,
}

impl RawLock {
    #[inline(always)]
    fn name(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    #[inline(always)]
    fn read_by_bias(&self) -> bool {
        if let Some(own) = READING.own()
            && self.is_biased.load(Relaxed)
            && own.load(Relaxed) == 0
        {
            // Either this reader sees the bias end, or the writer sees the name.
            own.store(self.name(), SeqCst);
            if self.is_biased.load(SeqCst) {
                return true;
            }
            own.store(0, Relaxed);
        }
        false
    }

    #[inline]
    fn count_read(&self) {
        let reads = self.reads.load(Relaxed);
        if (reads as usize) < READS_PER_THREAD * READING.all().len() {
            self.reads.store(reads + 1, Relaxed);
        } else {
            self.is_biased.store(true, Release);
        }
    }

    #[inline]
    fn begin_write(&self) {
        self.reads.store(0, Relaxed);
        if self.is_biased.load(Relaxed) {
            self.end_bias();
        }
    }

    #[cold]
    fn end_bias(&self) {
        self.is_biased.store(false, SeqCst);
        for seat in READING.all() {
            while seat.load(SeqCst) == self.name() {
                std::thread::yield_now();
            }
        }
    }
}

// SAFETY: a reader holds either the plain lock or, with the bias seen afterwards, its seat. A writer holds
// the plain lock, so no bias can begin, and has waited for each seat that could have seen the last one.
unsafe impl RawRwLock for RawLock {
    const INIT: RawLock = RawLock {
        plain: parking_lot::RawRwLock::INIT,
        is_biased: AtomicBool::new(false),
        reads: AtomicU32::new(0),
    };

    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock_shared(&self) {
        if !self.read_by_bias() {
            self.plain.lock_shared();
            self.count_read();
        }
    }

    #[inline(always)]
    fn try_lock_shared(&self) -> bool {
        self.read_by_bias() || self.plain.try_lock_shared().then(|| self.count_read()).is_some()
    }

    #[inline(always)]
    unsafe fn unlock_shared(&self) {
        match READING.own() {
            Some(own) if own.load(Relaxed) == self.name() => own.store(0, Release),
            // SAFETY: this thread reads, and not by its seat.
            _ => unsafe { self.plain.unlock_shared() },
        }
    }

    #[inline(always)]
    fn lock_exclusive(&self) {
        self.plain.lock_exclusive();
        self.begin_write();
    }

    #[inline(always)]
    fn try_lock_exclusive(&self) -> bool {
        self.plain.try_lock_exclusive().then(|| self.begin_write()).is_some()
    }

    #[inline(always)]
    unsafe fn unlock_exclusive(&self) {
        // SAFETY: by the caller's contract.
        unsafe { self.plain.unlock_exclusive() }
    }
}

#[test]
fn readers_never_see_half_a_write() {
    let lock = Lock::new([0u64; 32]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for round in 1..=100_000 {
                    let words = *lock.read();
                    assert!(words.iter().all(|&word| word == words[0]));
                    if round % 500 == 0 {
                        lock.write().iter_mut().for_each(|word| *word = std::hint::black_box(*word + 1));
                    }
                }
            });
        }
    });
    assert_eq!(*lock.read(), [800; 32]);
}
