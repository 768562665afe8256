//! Reads integers as digits, and writes digits straight into a heap.
#![allow(unsafe_code)]

use super::MAX_DIGITS;
use crate::layout::{Kind, SMALL_MAX, TAG_BOXED, address_in};
use crate::{Big, Error, Heap, Result, Term};

/// Digits that cost about one reduction to write.
const DIGITS_PER_REDUCTION: usize = 16;

/// An integer of any size as a sign and a magnitude.
#[derive(Clone, Copy)]
pub struct Integer<'p> {
    negative: bool,
    /// The magnitude when `long` is empty.
    word: u64,
    long: &'p [u64],
}

impl<'p> Integer<'p> {
    /// Fails with `Badarith` unless the term is an integer.
    #[inline(always)]
    pub fn of(term: Term<'p>) -> Result<Self> {
        if let Some(value) = term.as_small() {
            return Ok(Integer { negative: value < 0, word: value.unsigned_abs(), long: &[] });
        }
        let big = term.as_big().ok_or(Error::Badarith)?;
        Ok(Integer { negative: big.negative, word: 0, long: big.digits })
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Integer { negative: !self.negative, ..self }
    }

    /// The digits, of which there is at least one: zero is `[0]`.
    #[inline(always)]
    pub fn big(&self) -> Big<'_> {
        let digits = if self.long.is_empty() { std::slice::from_ref(&self.word) } else { self.long };
        Big { negative: self.negative, digits }
    }
}

/// An integer that is not negative and fits in two words, as most of those past the small ones are: hashes,
/// random numbers, identifiers and their products.
#[inline(always)]
fn natural(term: Term) -> Option<u128> {
    let object = address_in(term.bits());
    // SAFETY: a boxed term has a header, which says how many digits follow.
    unsafe {
        match term.as_small() {
            Some(value) => u128::try_from(value).ok(),
            None if term.tag() != TAG_BOXED => None,
            None if *object == Kind::PositiveBig.header(1) => Some((*object.add(1)).into()),
            None => (*object == Kind::PositiveBig.header(2))
                .then(|| object.add(1).cast::<u128>().read_unaligned()),
        }
    }
}

/// What `quick` makes of two such integers, or else what `general` makes of the terms.
#[inline(always)]
pub fn by_words<'p>(
    heap: &'p Heap,
    [a, b]: [Term<'p>; 2],
    quick: impl FnOnce(u128, u128) -> Option<u128>,
    general: fn(&'p Heap, Term<'p>, Term<'p>) -> Result<Term<'p>>,
) -> Result<Term<'p>> {
    match natural(a).and_then(|a| quick(a, natural(b)?)) {
        Some(result) => Ok(from_u128(heap, false, result)),
        None => general(heap, a, b),
    }
}

#[inline(always)]
pub fn to_u128(digits: &[u64]) -> Option<u128> {
    match *digits {
        [low] => Some(low.into()),
        [low, high] => Some(u128::from(high) << 64 | u128::from(low)),
        _ => None,
    }
}

#[inline(always)]
pub fn from_u128(heap: &Heap, negative: bool, magnitude: u128) -> Term<'_> {
    let (low, high) = (magnitude as u64, (magnitude >> 64) as u64);
    if high != 0 {
        return heap.raw_of(kind(negative), [low, high]);
    }
    small(negative, low).unwrap_or_else(|| heap.raw_of(kind(negative), [low]))
}

/// The integer whose magnitude is `bytes`, least significant first.
pub fn from_le_bytes<'p>(heap: &'p Heap, negative: bool, bytes: &[u8]) -> Result<Term<'p>> {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    if bytes.len() <= 8 {
        return Ok(from_u128(heap, negative, word(bytes).into()));
    }
    let (whole, rest) = bytes.as_chunks();
    build(heap, negative, whole.len() + 1, |out| {
        out.iter_mut().zip(whole).for_each(|(digit, &bytes)| *digit = u64::from_le_bytes(bytes));
        out[whole.len()] = word(rest);
    })
}

/// An integer of up to `len` digits, zeroed and then set by `fill`. Leading zeros are dropped.
#[inline(always)]
pub fn build(heap: &Heap, negative: bool, len: usize, fill: impl FnOnce(&mut [u64])) -> Result<Term<'_>> {
    heap.charge(len / DIGITS_PER_REDUCTION);
    let object = heap.allocate_zeroed(1 + len);
    // SAFETY: the words were just allocated and zeroed.
    let digits = unsafe { std::slice::from_raw_parts_mut(object.add(1), len) };
    fill(digits);
    let Some(last) = digits.iter().rposition(|&digit| digit != 0) else { return Ok(Term::small(0)) };
    if last == 0
        && let Some(small) = small(negative, digits[0])
    {
        return Ok(small);
    }
    if last >= MAX_DIGITS {
        return Err(Error::SystemLimit);
    }
    // SAFETY: the header covers only initialised digits. Nothing walks a young heap, so the rest may lie unused.
    unsafe {
        object.write(kind(negative).header(last + 1));
        Ok(Term::from_bits(object as u64 | TAG_BOXED))
    }
}

#[inline(always)]
fn small(negative: bool, magnitude: u64) -> Option<Term<'static>> {
    let fits = magnitude <= SMALL_MAX as u64 + u64::from(negative);
    fits.then(|| Term::small(if negative { -(magnitude as i64) } else { magnitude as i64 }))
}

#[inline(always)]
fn kind(negative: bool) -> Kind {
    if negative { Kind::NegativeBig } else { Kind::PositiveBig }
}
