//! Handing out pids and counting processes, without a word that every spawn and exit writes.
//!
//! Each scheduler keeps a few of the places under the process limit. Pids are taken one by one, and so in order,
//! until schedulers compete for them. Then each takes a run at a time.

use crate::sync::{Guard, Lock, Padded};
use purlin_term::Pid;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// The pids or places that a scheduler takes at once.
const RUN: usize = 128;
/// The rivalry at which a scheduler starts to take runs of pids.
const KEEN: u32 = 64;

pub(super) struct Numbering {
    limit: usize,
    shards: Box<[Padded<Lock<Shard>>]>,
    issued: Padded<AtomicU64>,
    /// The places that no process or shard has. It changes only under the lock of a shard.
    unclaimed: Padded<AtomicUsize>,
}

#[derive(Default)]
struct Shard {
    pids: Range<u64>,
    places: usize,
    /// Rises each time another scheduler has taken pids since this one did, and falls otherwise.
    rivalry: u32,
}

impl Numbering {
    pub fn new(limit: usize, schedulers: usize) -> Numbering {
        Numbering {
            limit,
            shards: (0..schedulers.max(1)).map(|_| Padded::default()).collect(),
            issued: Padded::default(),
            unclaimed: Padded(AtomicUsize::new(limit)),
        }
    }

    #[inline]
    fn shard(&self, scheduler: usize) -> Guard<'_, Shard> {
        self.shards.get(scheduler).unwrap_or(&self.shards[0]).lock()
    }

    /// Counts a new process and gives it a pid no less than `least`, unless the limit is reached.
    #[inline]
    pub fn admit(&self, scheduler: usize, least: Pid) -> Option<Pid> {
        let mut shard = self.shard(scheduler);
        if shard.places == 0 {
            shard.places = self.claim_places(RUN);
        }
        if shard.places == 0 {
            drop(shard);
            return self.admit_near_limit().then(|| self.next_pid(scheduler, least));
        }
        shard.places -= 1;
        Some(self.take_pid(&mut shard, least))
    }

    /// Takes a place from whichever shard has one.
    #[cold]
    fn admit_near_limit(&self) -> bool {
        let mut shards = self.lock_all();
        let spare = shards.iter_mut().find(|shard| shard.places > 0);
        spare.map(|shard| shard.places -= 1).is_some() || self.claim_places(1) > 0
    }

    fn claim_places(&self, wanted: usize) -> usize {
        let claim = |unclaimed: usize| Some(unclaimed.saturating_sub(wanted));
        self.unclaimed.fetch_update(Relaxed, Relaxed, claim).map_or(0, |unclaimed| unclaimed.min(wanted))
    }

    /// Another pid for a process that has been admitted.
    pub fn next_pid(&self, scheduler: usize, least: Pid) -> Pid {
        self.take_pid(&mut self.shard(scheduler), least)
    }

    #[inline]
    fn take_pid(&self, shard: &mut Shard, least: Pid) -> Pid {
        if shard.pids.is_empty() || shard.pids.start < least.0 {
            let count = if shard.rivalry >= KEEN { RUN as u64 } else { 1 };
            let first = self.issued.fetch_add(count, Relaxed);
            shard.rivalry = match first == shard.pids.end {
                true => shard.rivalry.saturating_sub(1),
                false => (shard.rivalry + 4).min(2 * KEEN),
            };
            shard.pids = first..first + count;
        }
        shard.pids.start += 1;
        Pid(shard.pids.start - 1)
    }

    /// Counts a process as ended.
    #[inline]
    pub fn dismiss(&self, scheduler: usize) {
        let mut shard = self.shard(scheduler);
        shard.places += 1;
        if shard.places > 2 * RUN {
            shard.places -= RUN;
            self.unclaimed.fetch_add(RUN, Relaxed);
        }
    }

    fn lock_all(&self) -> Vec<Guard<'_, Shard>> {
        self.shards.iter().map(|shard| shard.lock()).collect()
    }

    /// The number of processes.
    pub fn count(&self) -> usize {
        let shards = self.lock_all();
        self.limit - self.unclaimed.load(Relaxed) - shards.iter().map(|shard| shard.places).sum::<usize>()
    }

    /// Every pid so far is below this.
    pub fn issued(&self) -> usize {
        self.issued.load(Relaxed) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_exact_wherever_the_places_are() {
        let numbering = Numbering::new(1000, 3);
        let admitted = |scheduler| std::iter::from_fn(|| numbering.admit(scheduler, Pid(0))).count();
        numbering.admit(0, Pid(0));
        assert_eq!((admitted(1), numbering.count()), (999, 1000));
        (0..700).for_each(|_| numbering.dismiss(2));
        assert_eq!((numbering.count(), admitted(0)), (300, 700));
    }

    #[test]
    fn pids_are_in_order_until_schedulers_compete() {
        let numbering = Numbering::new(1000, 2);
        assert!((0..1000).all(|at| numbering.next_pid(at / 10 % 2, Pid(0)) == Pid(at as u64)));
        let mut pids: Vec<_> = (0..1000).map(|at| numbering.next_pid(at % 2, Pid(0))).collect();
        assert!(!pids.is_sorted());
        pids.sort();
        assert!(pids.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn the_children_of_a_process_that_moves_stay_in_order() {
        let numbering = Numbering::new(1000, 2);
        (0..1000).fold(Pid(0), |least, at| {
            let pid = numbering.next_pid(at % 2, least);
            assert!(pid >= least);
            Pid(pid.0 + 1)
        });
    }
}
