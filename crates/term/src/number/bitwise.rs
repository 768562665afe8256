//! The bit operators, which see an integer as two's complement of unlimited width.

use super::digits::{Integer, build, by_words};
use super::{MAX_DIGITS, integer, magnitude};
use crate::{Big, Error, Heap, Result, Term};

/// `a band b`.
#[inline(always)]
pub fn band<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    by_words(heap, [a, b], |a, b| Some(a & b), |heap, a, b| combine(heap, a, b, |a, b| a & b))
}

/// `a bor b`.
#[inline(always)]
pub fn bor<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    by_words(heap, [a, b], |a, b| Some(a | b), |heap, a, b| combine(heap, a, b, |a, b| a | b))
}

/// `a bxor b`.
#[inline(always)]
pub fn bxor<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    by_words(heap, [a, b], |a, b| Some(a ^ b), |heap, a, b| combine(heap, a, b, |a, b| a ^ b))
}

/// `bnot a`.
pub fn bnot<'p>(heap: &'p Heap, a: Term<'p>) -> Result<Term<'p>> {
    integer::add(heap, Integer::of(a)?.negated().big(), Big { negative: true, digits: &[1] })
}

/// `a bsl b`.
#[inline(always)]
pub fn bsl<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    let quick = |a: u128, count| (count <= 64 && a >> 64 == 0).then(|| a << count);
    by_words(heap, [a, b], quick, |heap, a, b| shift(heap, a, Integer::of(b)?))
}

/// `a bsr b`, rounded down.
#[inline(always)]
pub fn bsr<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    let quick = |a: u128, count| (count < 128).then(|| a >> count);
    by_words(heap, [a, b], quick, |heap, a, b| shift(heap, a, Integer::of(b)?.negated()))
}

#[inline(never)]
fn shift<'p>(heap: &'p Heap, value: Term<'p>, left: Integer) -> Result<Term<'p>> {
    let (value, left) = (Integer::of(value)?, left.big());
    let value = value.big();
    let count = if let [count] = *left.digits { count } else { u64::MAX };
    let (words, bits) = ((count / 64) as usize, (count % 64) as u32);
    match (value.digits, left.negative) {
        ([0], _) => Ok(Term::small(0)),
        (_, false) => shift_left(heap, value, words, bits),
        (_, true) => shift_right(heap, value, words, bits),
    }
}

fn shift_left<'p>(heap: &'p Heap, value: Big, words: usize, bits: u32) -> Result<Term<'p>> {
    let len = value.digits.len() + words;
    if len > MAX_DIGITS {
        return Err(Error::SystemLimit);
    }
    build(heap, value.negative, len + 1, |out| magnitude::shift_left(&mut out[words..], value.digits, bits))
}

fn shift_right<'p>(heap: &'p Heap, value: Big, words: usize, bits: u32) -> Result<Term<'p>> {
    if words >= value.digits.len() {
        return Ok(Term::small(-i64::from(value.negative)));
    }
    let (dropped, kept) = value.digits.split_at(words);
    build(heap, value.negative, kept.len() + 1, |out| {
        magnitude::shift_right(out, kept, bits);
        if value.negative && (kept[0].trailing_zeros() < bits || dropped.iter().any(|&digit| digit != 0)) {
            magnitude::increment(out);
        }
    })
}

/// Applies `operate` word by word.
#[inline(never)]
fn combine<'p>(heap: &'p Heap, a: Term, b: Term, operate: impl Fn(u64, u64) -> u64) -> Result<Term<'p>> {
    let (a, b) = (Integer::of(a)?, Integer::of(b)?);
    let (a, b) = (a.big(), b.big());
    let negative = operate(a.negative.into(), b.negative.into()) != 0;
    // In `band`, nothing survives above an operand that is not negative.
    let width = |big: Big| if big.negative || operate(0, 1) != 0 { usize::MAX } else { big.digits.len() };
    let len = width(a).min(width(b)).min(a.digits.len().max(b.digits.len()) + usize::from(negative));
    if !a.negative && !b.negative {
        let (long, short) =
            if a.digits.len() >= b.digits.len() { (a.digits, b.digits) } else { (b.digits, a.digits) };
        return build(heap, false, len, |out| {
            let (low, high) = out.split_at_mut(short.len().min(len));
            low.iter_mut().zip(long.iter().zip(short)).for_each(|(out, (&a, &b))| *out = operate(a, b));
            high.iter_mut().zip(&long[short.len()..]).for_each(|(out, &a)| *out = operate(a, 0));
        });
    }
    let digit = |big: Big, at| big.digits.get(at).copied().unwrap_or(0);
    let [mut left, mut right, mut result] = [a.negative, b.negative, negative].map(Complement::new);
    build(heap, negative, len, |out| {
        for (at, out) in out.iter_mut().enumerate() {
            *out = result.next(operate(left.next(digit(a, at)), right.next(digit(b, at))));
        }
    })
}

/// Turns a magnitude into two's complement, or back, from the lowest word up.
struct Complement {
    mask: u64,
    carry: bool,
}

impl Complement {
    #[inline(always)]
    fn new(negative: bool) -> Self {
        Complement { mask: u64::from(negative).wrapping_neg(), carry: negative }
    }

    #[inline(always)]
    fn next(&mut self, digit: u64) -> u64 {
        let word;
        (word, self.carry) = (digit ^ self.mask).overflowing_add(self.carry.into());
        word
    }
}
