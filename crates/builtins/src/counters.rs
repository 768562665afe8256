//! The BIFs behind `counters` with `write_concurrency`. Other counters are `atomics`.
//!
//! A counter is the sum of one cell for each stripe. Threads add to different stripes, which lie in
//! different cache lines.

use crate::atomics::{Increment, array_size, zeroed};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Handle, Map, Resource, Result, Term, atom};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const CELLS_PER_LINE: usize = 8;

#[derive(Default)]
#[repr(align(64))]
struct Line([AtomicU64; CELLS_PER_LINE]);

struct Counters {
    len: usize,
    /// A power of two.
    stripes: usize,
    lines: Vec<Line>,
}

/// The cells that add up to one counter.
struct Counter<'a> {
    lines: &'a [Line],
    column: usize,
}

impl Resource for Counters {
    fn weight(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.lines)
    }
}

impl<'a> Counter<'a> {
    #[inline]
    fn find(reference: Term<'a>, position: usize) -> Result<Self> {
        let index = position.wrapping_sub(1);
        let array =
            reference.as_resource::<Counters>().filter(|array| index < array.len).ok_or(Error::Badarg)?;
        let lines = &array.lines[index / CELLS_PER_LINE * array.stripes..][..array.stripes];
        Ok(Counter { lines, column: index % CELLS_PER_LINE })
    }

    fn sum(&self) -> u64 {
        self.lines.iter().fold(0, |sum, line| sum.wrapping_add(line.0[self.column].load(Relaxed)))
    }

    #[inline]
    fn add(&self, increment: u64) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Relaxed));
        let stripe = THREAD.with(|thread| thread & (self.lines.len() - 1));
        self.lines[stripe].0[self.column].fetch_add(increment, Relaxed);
    }

    /// Sets the first stripe, so that of two racing calls one wins whole.
    fn set(&self, value: u64) {
        let others = Counter { lines: &self.lines[1..], column: self.column }.sum();
        self.lines[0].0[self.column].store(value.wrapping_sub(others), Relaxed);
    }
}

#[bif(erts_internal:counters_new/1, effect = Writes, needs = Nothing)]
fn new(cx: &Context, size: Term) -> Result<Handle<Counters>> {
    let (len, stripes) = (array_size(size)?, cx.node().config.schedulers.next_power_of_two());
    let lines = zeroed(len.div_ceil(CELLS_PER_LINE).saturating_mul(stripes))?;
    Ok(Handle::new(Counters { len, stripes, lines }))
}

#[bif(erts_internal:counters_get/2, effect = Reads, needs = Nothing)]
fn get(reference: Term, position: usize) -> Result<i64> {
    Ok(Counter::find(reference, position)?.sum().cast_signed())
}

#[bif(erts_internal:counters_add/3, effect = Writes, needs = Nothing)]
fn add(reference: Term, position: usize, Increment(increment): Increment) -> Result<Atom> {
    Counter::find(reference, position)?.add(increment);
    Ok(Atom::OK)
}

#[bif(erts_internal:counters_put/3, effect = Writes, needs = Nothing)]
fn put(reference: Term, position: usize, value: i64) -> Result<Atom> {
    Counter::find(reference, position)?.set(value.cast_unsigned());
    Ok(Atom::OK)
}

#[bif(erts_internal:counters_info/1, effect = Reads, needs = Nothing)]
fn info(cx: &Context, array: Handle<Counters>) -> Map<'_> {
    cx.map([(atom!(memory), array.weight()), (atom!(size), array.len)])
}
