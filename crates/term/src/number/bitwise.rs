//! The bit operators, which see an integer as two's complement of unlimited width.

use super::digits::{Integer, build, from_i128, from_u128, narrow, to_u128};
use super::{MAX_DIGITS, integer, magnitude};
use crate::{Big, Error, Heap, Result, Term};

/// `a band b`.
pub fn band<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    let (a, b) = (Integer::of(a)?, Integer::of(b)?);
    let (a, b) = (a.big(), b.big());
    // Nothing survives above an operand that is not negative.
    let width = |big: Big| if big.negative { usize::MAX } else { big.digits.len() };
    match width(a).min(width(b)) {
        1 => Ok(from_u128(heap, false, (low_word(a) & low_word(b)).into())),
        width => combine(heap, a, b, width, |a, b| a & b),
    }
}

/// `a bor b`.
pub fn bor<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    if let (Some(a), Some(b)) = (narrow(a), narrow(b)) {
        return Ok(from_i128(heap, a | b));
    }
    combine(heap, Integer::of(a)?.big(), Integer::of(b)?.big(), usize::MAX, |a, b| a | b)
}

/// `a bxor b`.
pub fn bxor<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    if let (Some(a), Some(b)) = (narrow(a), narrow(b)) {
        return Ok(from_i128(heap, a ^ b));
    }
    combine(heap, Integer::of(a)?.big(), Integer::of(b)?.big(), usize::MAX, |a, b| a ^ b)
}

/// `bnot a`.
pub fn bnot<'p>(heap: &'p Heap, a: Term<'p>) -> Result<Term<'p>> {
    match narrow(a) {
        Some(a) => Ok(from_i128(heap, !a)),
        None => integer::add(heap, Integer::of(a)?.negated().big(), Big { negative: true, digits: &[1] }),
    }
}

/// `a bsl b`.
pub fn bsl<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    shift(heap, a, Integer::of(b)?)
}

/// `a bsr b`, rounded down.
pub fn bsr<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    shift(heap, a, Integer::of(b)?.negated())
}

#[inline(always)]
fn shift<'p>(heap: &'p Heap, value: Term<'p>, left: Integer) -> Result<Term<'p>> {
    let (value, left) = (Integer::of(value)?, left.big());
    let value = value.big();
    let count = if let [count] = *left.digits { count } else { u64::MAX };
    let (words, bits) = ((count / 64) as usize, (count % 64) as u32);
    match (to_u128(value.digits), left.negative) {
        (Some(0), _) => Ok(Term::small(0)),
        (Some(magnitude), false) if count <= magnitude.leading_zeros().into() => {
            Ok(from_u128(heap, value.negative, magnitude << count))
        }
        (Some(magnitude), true) if count < 128 => {
            let borrow = u128::from(value.negative);
            Ok(from_u128(heap, value.negative, ((magnitude - borrow) >> count) + borrow))
        }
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

#[inline(always)]
fn low_word(big: Big) -> u64 {
    Complement::new(big.negative).next(big.digits.first().copied().unwrap_or(0))
}

/// Applies `operate` word by word, for a result known to fit in `width` words.
fn combine<'p>(
    heap: &'p Heap,
    a: Big,
    b: Big,
    width: usize,
    operate: impl Fn(u64, u64) -> u64,
) -> Result<Term<'p>> {
    let negative = operate(a.negative.into(), b.negative.into()) != 0;
    let len = width.min(a.digits.len().max(b.digits.len()) + usize::from(negative));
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
