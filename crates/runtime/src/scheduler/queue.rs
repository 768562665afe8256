//! One scheduler's run queue, and the parking of its thread.
//!
//! A thread parks only after it has seen its queue empty under the lock, and whoever adds to the queue
//! unparks it. So no work is left behind, whether or not anyone steals.

use crate::sync::{AtomicBool, AtomicUsize, Lock, thread};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A process of low priority gets one turn for this many of each normal one.
const LOW_TURN: usize = 8;
const MAX_STOLEN: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    Max,
    High,
    #[default]
    Normal,
    Low,
}

impl Priority {
    pub const ALL: [Priority; 4] = [Priority::Max, Priority::High, Priority::Normal, Priority::Low];
}

pub struct RunQueue<T> {
    inner: Lock<Inner<T>>,
    /// Copies that can be read without the lock.
    len: AtomicUsize,
    has_urgent: AtomicBool,
}

struct Inner<T> {
    levels: [VecDeque<T>; 4],
    low_credit: usize,
    sleeper: Option<Sleeper>,
    /// The next `park` returns at once.
    nudged: bool,
}

/// How to wake the queue's thread.
enum Sleeper {
    Parked(thread::Thread),
    Elsewhere(&'static (dyn Fn() + Sync)),
}

impl Sleeper {
    #[cold]
    fn unpark(self) {
        match self {
            Sleeper::Parked(thread) => thread.unpark(),
            Sleeper::Elsewhere(wake) => wake(),
        }
    }
}

impl<T> Default for RunQueue<T> {
    fn default() -> Self {
        let inner = Inner { levels: Default::default(), low_credit: 0, sleeper: None, nudged: false };
        RunQueue { inner: Lock::new(inner), len: AtomicUsize::new(0), has_urgent: AtomicBool::new(false) }
    }
}

impl<T> RunQueue<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether anything above normal priority waits.
    #[inline]
    pub fn has_urgent(&self) -> bool {
        self.has_urgent.load(Relaxed)
    }

    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut Inner<T>) -> R) -> R {
        let mut inner = self.inner.lock();
        let result = change(&mut inner);
        let [max, high, normal, low] = &inner.levels;
        let urgent = max.len() + high.len();
        self.len.store(urgent + normal.len() + low.len(), Relaxed);
        self.has_urgent.store(urgent > 0, Relaxed);
        result
    }

    #[inline]
    pub fn push(&self, item: T, priority: Priority) {
        let sleeper = self.change(|inner| {
            inner.levels[priority as usize].push_back(item);
            inner.sleeper.take()
        });
        if let Some(sleeper) = sleeper {
            sleeper.unpark();
        }
    }

    /// Puts an item first among those of normal priority. Only the queue's own thread may do so.
    pub fn push_first(&self, item: T) {
        self.change(|inner| inner.levels[Priority::Normal as usize].push_front(item));
    }

    /// Moves the item that `is_it` finds up to `priority`, if it waits below.
    pub fn promote(&self, is_it: impl Fn(&T) -> bool, priority: Priority) {
        self.change(|inner| {
            let mut lower = inner.levels[priority as usize + 1..].iter_mut();
            let found = lower.find_map(|level| level.remove(level.iter().position(&is_it)?));
            inner.levels[priority as usize].extend(found);
        });
    }

    #[inline]
    pub fn pop(&self) -> Option<T> {
        self.change(|Inner { levels: [max, high, normal, low], low_credit, .. }| {
            max.pop_front().or_else(|| high.pop_front()).or_else(|| {
                if !low.is_empty() {
                    // Each normal turn earns every low process its share, however many there are of either.
                    if let Some(rest) = low_credit.checked_sub(LOW_TURN * normal.len()) {
                        *low_credit = if normal.is_empty() { 0 } else { rest };
                        return low.pop_front();
                    }
                    *low_credit += low.len();
                }
                normal.pop_front()
            })
        })
    }

    /// Moves the older half of each priority here from `victim`, and returns how many items that was.
    /// Only this queue's own thread may do so.
    pub fn steal_from(&self, victim: &RunQueue<T>) -> usize {
        let take_half =
            |level: &mut VecDeque<T>| level.drain(..level.len().div_ceil(2).min(MAX_STOLEN)).collect();
        let stolen: [Vec<T>; 4] = victim.change(|inner| inner.levels.each_mut().map(take_half));
        let count = stolen.iter().map(Vec::len).sum();
        self.change(|inner| {
            inner.levels.iter_mut().zip(stolen).for_each(|(level, items)| level.extend(items))
        });
        count
    }

    /// Sleeps until a `push`, a `nudge` or the timeout. It may return early.
    pub fn park(&self, timeout: Option<Duration>) {
        let sleep = || timeout.map_or_else(thread::park, thread::park_timeout);
        self.sleep(Sleeper::Parked(thread::current()), sleep);
    }

    /// As `park`, but sleeps in `sleep`, which a call of `wake` must end, even one that comes first.
    pub fn park_in(&self, sleep: impl FnOnce(), wake: &'static (dyn Fn() + Sync)) {
        self.sleep(Sleeper::Elsewhere(wake), sleep);
    }

    fn sleep(&self, sleeper: Sleeper, sleep: impl FnOnce()) {
        let mut inner = self.inner.lock();
        if std::mem::take(&mut inner.nudged) || !self.is_empty() {
            return;
        }
        inner.sleeper = Some(sleeper);
        drop(inner);
        sleep();
        self.inner.lock().sleeper = None;
    }

    /// Ends the current `park`, or else the next one.
    pub fn nudge(&self) {
        let mut inner = self.inner.lock();
        let sleeper = inner.sleeper.take();
        inner.nudged = sleeper.is_none();
        drop(inner);
        if let Some(sleeper) = sleeper {
            sleeper.unpark();
        }
    }
}
