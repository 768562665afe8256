//! The BIFs of `atomics`.

use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, FromTerm, Handle, Map, Resource, Result, Term, atom};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// The bit for `{signed, true}` in the options that `atomics:new/2` encodes.
const SIGNED: u64 = 1;

struct Atomics {
    signed: bool,
    cells: Vec<AtomicU64>,
}

/// A signed or unsigned 64-bit integer, to be added with wrap-around.
pub(crate) struct Increment(pub u64);

impl FromTerm<'_> for Increment {
    #[inline]
    fn from_term(term: Term) -> Option<Self> {
        i64::from_term(term).map(i64::cast_unsigned).or_else(|| u64::from_term(term)).map(Increment)
    }
}

/// The size of a new array, which must be positive.
pub(crate) fn array_size(size: Term) -> Result<usize> {
    match size.decode() {
        Ok(0) => Err(Error::Badarg),
        Err(_) if size.as_big().is_some_and(|big| !big.negative) => Err(Error::SystemLimit),
        size => size,
    }
}

/// `len` default values, or `SystemLimit` if there is no memory for them.
pub(crate) fn zeroed<T: Default>(len: usize) -> Result<Vec<T>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(len).map_err(|_| Error::SystemLimit)?;
    cells.resize_with(len, T::default);
    Ok(cells)
}

impl Resource for Atomics {
    fn weight(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.cells)
    }
}

impl Atomics {
    /// The array that `reference` names, and its cell at `position`.
    #[inline]
    fn cell(reference: Term<'_>, position: usize) -> Result<(&Atomics, &AtomicU64)> {
        let array = reference.as_resource::<Atomics>().ok_or(Error::Badarg)?;
        Ok((array, array.cells.get(position.wrapping_sub(1)).ok_or(Error::Badarg)?))
    }

    #[inline]
    fn encode(&self, value: Term) -> Result<u64> {
        if self.signed { value.decode().map(i64::cast_unsigned) } else { value.decode() }
    }

    #[inline]
    fn decode(&self, bits: u64) -> i128 {
        if self.signed { bits.cast_signed().into() } else { bits.into() }
    }
}

#[bif(erts_internal:atomics_new/2, effect = Writes, needs = Nothing)]
fn new(size: Term, options: u64) -> Result<Handle<Atomics>> {
    Ok(Handle::new(Atomics { signed: options & SIGNED != 0, cells: zeroed(array_size(size)?)? }))
}

#[bif(atomics:get/2, effect = Reads, needs = Nothing)]
fn get(reference: Term, position: usize) -> Result<i128> {
    let (array, cell) = Atomics::cell(reference, position)?;
    Ok(array.decode(cell.load(SeqCst)))
}

#[bif(atomics:put/3, effect = Writes, needs = Nothing)]
fn put(reference: Term, position: usize, value: Term) -> Result<Atom> {
    exchange(reference, position, value).map(|_| Atom::OK)
}

#[bif(atomics:add/3, effect = Writes, needs = Nothing)]
fn add(reference: Term, position: usize, increment: Increment) -> Result<Atom> {
    add_get(reference, position, increment).map(|_| Atom::OK)
}

#[bif(atomics:add_get/3, effect = Writes, needs = Nothing)]
fn add_get(reference: Term, position: usize, Increment(increment): Increment) -> Result<i128> {
    let (array, cell) = Atomics::cell(reference, position)?;
    Ok(array.decode(cell.fetch_add(increment, SeqCst).wrapping_add(increment)))
}

#[bif(atomics:exchange/3, effect = Writes, needs = Nothing)]
fn exchange(reference: Term, position: usize, value: Term) -> Result<i128> {
    let (array, cell) = Atomics::cell(reference, position)?;
    Ok(array.decode(cell.swap(array.encode(value)?, SeqCst)))
}

#[bif(atomics:compare_exchange/4, effect = Writes, needs = Nothing)]
fn compare_exchange<'p>(
    cx: &'p Context,
    reference: Term,
    position: usize,
    expected: Term,
    desired: Term,
) -> Result<Term<'p>> {
    let (array, cell) = Atomics::cell(reference, position)?;
    let outcome = cell.compare_exchange(array.encode(expected)?, array.encode(desired)?, SeqCst, SeqCst);
    Ok(outcome.map_or_else(|actual| cx.term(array.decode(actual)), |_| Term::OK))
}

#[bif(atomics:info/1, effect = Reads, needs = Nothing)]
fn info(cx: &Context, array: Handle<Atomics>) -> Map<'_> {
    let (min, max): (i128, i128) =
        if array.signed { (i64::MIN.into(), i64::MAX.into()) } else { (0, u64::MAX.into()) };
    let (memory, size) = (array.weight() as i128, array.cells.len() as i128);
    cx.map([(atom!(max), max), (atom!(memory), memory), (atom!(min), min), (atom!(size), size)])
}
