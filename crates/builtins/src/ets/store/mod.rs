//! A table's rows, in stripes that each have a lock and cover a range of positions.
//!
//! The ranges of a hashed table are equal and fixed. An ordered table starts with all keys in its
//! first stripe, and spreads them when threads contend. Its bounds change only while all locks are
//! held, so a thread picks a stripe without a lock and checks its choice once it has that stripe's.

mod hash;
mod position;
mod row;
mod stripe;
#[cfg(test)]
mod tests;
mod tree;

pub use position::{Cut, Keys, Probe};
pub use row::{Edit, Row};
pub use stripe::Stripe;

use position::hash_at;
use purlin_runtime::read_mostly::{self, Lock};
use smallvec::SmallVec;
use std::mem;
use std::ops::{ControlFlow, Deref};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// So that a set of stripes fits in a `u64`.
pub const MAX_STRIPES: usize = 64;
/// Waits for a lock after which an ordered table considers new bounds.
const WAITS_BEFORE_SPREADING: usize = 64;
/// The bound of a stripe that is not in use. No key has this position.
const UNUSED: u128 = u128::MAX;

pub type Reader<'s> = read_mostly::Reader<'s, Stripe>;
pub type Writer<'s> = read_mostly::Writer<'s, Stripe>;

pub struct Store {
    pub keys: Keys,
    stripe_bits: u32,
    stripes: Box<[Padded<Lock<Stripe>>]>,
    /// In an ordered table, the lowest position of each stripe but the first.
    bounds: Box<[Bound]>,
    /// Waits left before the bounds are looked at again.
    patience: Padded<AtomicUsize>,
}

#[repr(align(64))]
struct Padded<T>(T);

struct Bound([AtomicU64; 2]);

/// Stripes that are locked together, for a change that must be atomic.
pub struct Locked<'s> {
    store: &'s Store,
    writers: SmallVec<[Option<Writer<'s>>; 16]>,
}

/// A way to lock a stripe.
pub trait Guard<'s>: Deref<Target = Stripe> + Sized {
    fn try_lock(lock: &'s Lock<Stripe>) -> Option<Self>;
    fn lock(lock: &'s Lock<Stripe>) -> Self;
}

impl<'s> Guard<'s> for Reader<'s> {
    #[inline(always)]
    fn try_lock(lock: &'s Lock<Stripe>) -> Option<Self> {
        lock.try_read()
    }

    fn lock(lock: &'s Lock<Stripe>) -> Self {
        lock.read()
    }
}

impl<'s> Guard<'s> for Writer<'s> {
    #[inline(always)]
    fn try_lock(lock: &'s Lock<Stripe>) -> Option<Self> {
        lock.try_write()
    }

    fn lock(lock: &'s Lock<Stripe>) -> Self {
        lock.write()
    }
}

impl Bound {
    #[inline]
    fn get(&self) -> u128 {
        u128::from(self.0[0].load(Relaxed)) << 64 | u128::from(self.0[1].load(Relaxed))
    }

    fn set(&self, position: u128) {
        self.0[0].store((position >> 64) as u64, Relaxed);
        self.0[1].store(position as u64, Relaxed);
    }
}

impl Store {
    /// An empty store with about that many stripes.
    pub fn new(keys: Keys, stripes: usize) -> Store {
        let count = stripes.min(MAX_STRIPES).next_power_of_two();
        let stripe_bits = count.ilog2();
        let unused = |_| Bound([u64::MAX; 2].map(AtomicU64::new));
        Store {
            keys,
            stripe_bits,
            stripes: (0..count).map(|_| Padded(Lock::new(Stripe::new(keys, stripe_bits)))).collect(),
            bounds: (1..if keys.ordered { count } else { 1 }).map(unused).collect(),
            patience: Padded(AtomicUsize::new(WAITS_BEFORE_SPREADING)),
        }
    }

    pub fn stripe_count(&self) -> usize {
        self.stripes.len()
    }

    /// The stripe for `position`. In an ordered table it is only a guess unless a lock is held.
    #[inline(always)]
    fn route(&self, position: u128) -> usize {
        if self.keys.ordered {
            self.bounds.partition_point(|bound| bound.get() <= position.min(UNUSED - 1))
        } else {
            (hash_at(position) >> 1 >> (63 - self.stripe_bits)) as usize
        }
    }

    /// The lowest position of a stripe, if it is in use.
    #[inline]
    fn low(&self, stripe: usize) -> Option<u128> {
        match stripe {
            0 => Some(0),
            _ if self.keys.ordered => {
                self.bounds.get(stripe - 1).map(Bound::get).filter(|&low| low != UNUSED)
            }
            _ => (stripe < self.stripes.len()).then(|| (stripe as u128) << (128 - self.stripe_bits)),
        }
    }

    /// Locks the stripe for `position`. The caller must hold no other.
    #[inline(always)]
    pub fn lock<'s, G: Guard<'s>>(&'s self, position: u128) -> G {
        if self.bounds.is_empty() { self.take(self.route(position)) } else { self.lock_numbered(position).1 }
    }

    #[inline(always)]
    fn take<'s, G: Guard<'s>>(&'s self, stripe: usize) -> G {
        G::try_lock(&self.stripes[stripe].0).unwrap_or_else(|| self.wait_for(stripe))
    }

    #[inline]
    fn lock_numbered<'s, G: Guard<'s>>(&'s self, position: u128) -> (usize, G) {
        loop {
            let stripe = self.route(position);
            let guard = self.take(stripe);
            if self.bounds.is_empty()
                || (self.low(stripe).is_some_and(|low| low <= position)
                    && self.low(stripe + 1).is_none_or(|high| position < high))
            {
                return (stripe, guard);
            }
        }
    }

    #[cold]
    fn wait_for<'s, G: Guard<'s>>(&'s self, stripe: usize) -> G {
        if !self.bounds.is_empty() && self.patience.0.fetch_sub(1, Relaxed) == 1 {
            self.spread();
        }
        G::lock(&self.stripes[stripe].0)
    }

    /// Gives the stripes of an ordered table about as many rows each.
    fn spread(&self) {
        let mut stripes: Vec<Writer> = self.stripes.iter().map(|stripe| stripe.0.write()).collect();
        let total: usize = stripes.iter().map(|stripe| stripe.objects()).sum();
        // Waiting longer in a larger table keeps the cost for each wait constant.
        self.patience.0.store(WAITS_BEFORE_SPREADING + total / 4, Relaxed);
        let share = total.div_ceil(stripes.len());
        if stripes.iter().all(|stripe| stripe.objects() <= 2 * share) {
            return;
        }
        let mut leaves = Vec::new();
        stripes.iter_mut().for_each(|stripe| self.empty(stripe).into_leaves(&mut leaves));
        let mut leaves = leaves.into_iter().peekable();
        for (number, stripe) in stripes.iter_mut().enumerate() {
            let (mut own, mut rows, mut last) = (Vec::new(), 0, None);
            // Keys with the same position stay together.
            while let Some(leaf) =
                leaves.next_if(|leaf| rows < share || leaf.positions().first().copied() == last)
            {
                rows += leaf.rows().len();
                last = leaf.positions().last().copied();
                own.push(leaf);
            }
            **stripe = Stripe::from_leaves(self.keys, own);
            if let Some(bound) = self.bounds.get(number) {
                bound.set(leaves.peek().map_or(UNUSED, |leaf| leaf.positions()[0]));
            }
        }
    }

    fn empty(&self, stripe: &mut Stripe) -> Stripe {
        mem::replace(stripe, Stripe::new(self.keys, self.stripe_bits))
    }

    /// Locks the stripes for all `positions`.
    pub fn lock_many(&self, positions: impl Iterator<Item = u128>) -> Locked<'_> {
        let wanted = match self.keys.ordered {
            true => u64::MAX,
            false => positions.fold(0, |wanted, position| wanted | 1 << self.route(position)),
        };
        let stripes = self.stripes.iter().enumerate();
        let writers = stripes.map(|(at, stripe)| (wanted >> at & 1 == 1).then(|| stripe.0.write())).collect();
        Locked { store: self, writers }
    }

    /// Locks all stripes for reading, in order.
    pub fn read_all(&self) -> SmallVec<[Reader<'_>; 16]> {
        self.stripes.iter().map(|stripe| stripe.0.read()).collect()
    }

    /// Takes out all rows at once. The caller frees them, with no lock held.
    pub fn clear(&self) -> Vec<Stripe> {
        let mut stripes: Vec<Writer> = self.stripes.iter().map(|stripe| stripe.0.write()).collect();
        stripes.iter_mut().map(|stripe| self.empty(stripe)).collect()
    }

    pub fn objects(&self) -> usize {
        self.read_all().iter().map(|stripe| stripe.objects()).sum()
    }

    /// All memory that the store points at.
    pub fn bytes(&self) -> usize {
        let stripes: usize = self.read_all().iter().map(|stripe| stripe.bytes()).sum();
        stripes + size_of_val(&*self.stripes) + size_of_val(&*self.bounds)
    }

    /// Locks the stripe that `from` lies in, and tells where the next one starts in that direction.
    #[inline]
    pub fn enter<'s, G: Guard<'s>>(&'s self, from: &Cut, reverse: bool) -> (G, Option<Cut<'static>>) {
        let (stripe, guard) = self.lock_numbered(from.position);
        let next = match reverse {
            true => self.low(stripe).and_then(|low| low.checked_sub(1)).map(Cut::after),
            false => self.low(stripe + 1).map(Cut::before),
        };
        (guard, next)
    }

    /// Visits keys from a cut on, until `visit` breaks. Only an ordered table has a `reverse`.
    #[inline]
    pub fn visit<T>(
        &self,
        mut from: Cut,
        reverse: bool,
        mut visit: impl FnMut(u128, &Row) -> ControlFlow<T>,
    ) -> Option<T> {
        loop {
            let (stripe, next) = self.enter::<Reader>(&from, reverse);
            if let ControlFlow::Break(found) = stripe.visit(&from, reverse, &mut visit) {
                return Some(found);
            }
            from = next?;
        }
    }
}

impl Locked<'_> {
    /// The stripe for one of the positions that were locked.
    pub fn stripe(&mut self, position: u128) -> &mut Stripe {
        self.writers[self.store.route(position)].as_mut().expect("the position was given to `lock_many`")
    }
}
