//! Erlang's arithmetic and bit operators, on numbers of every kind.
//!
//! Compiled code handles two small integers itself. Each operator here first tries integers of one or two
//! words, with no call, and leaves floats, signs and long integers to a general function.

mod bitwise;
mod digits;
mod float_text;
mod integer;
mod magnitude;
mod text;

pub use bitwise::{band, bnot, bor, bsl, bsr, bxor};
pub(crate) use digits::from_le_bytes;
pub use float_text::{fixed, float_prefix, parse_float, scientific, shortest};
pub use text::{parse_integer, with_integer_text};

use crate::{Error, Heap, Result, Term};
use digits::{Integer, by_words};

/// The most 64-bit words in an integer. A longer result is a `SystemLimit`.
pub const MAX_DIGITS: usize = (1 << 16) - 1;

const WORD_RANGE: f64 = (1u128 << 64) as f64;

/// `a + b`.
#[inline(always)]
pub fn add<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    by_words(heap, [a, b], u128::checked_add, sum::<false>)
}

/// `a - b`.
#[inline(always)]
pub fn subtract<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    by_words(heap, [a, b], u128::checked_sub, sum::<true>)
}

#[inline(never)]
fn sum<'p, const SUBTRACT: bool>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    match (Integer::of(a), Integer::of(b)) {
        (Ok(a), Ok(b)) => integer::add(heap, a.big(), if SUBTRACT { b.negated() } else { b }.big()),
        _ => on_floats(heap, a, b, |a, b| if SUBTRACT { a - b } else { a + b }),
    }
}

/// `a * b`.
#[inline(always)]
pub fn multiply<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    by_words(
        heap,
        [a, b],
        |a, b| ((a | b) >> 64 == 0).then(|| u128::from(a as u64) * u128::from(b as u64)),
        product,
    )
}

#[inline(never)]
fn product<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    match (Integer::of(a), Integer::of(b)) {
        (Ok(a), Ok(b)) => integer::multiply(heap, a.big(), b.big()),
        _ => on_floats(heap, a, b, |a, b| a * b),
    }
}

/// `a / b`, which is always a float.
pub fn divide<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    on_floats(heap, a, b, |a, b| a / b)
}

/// `a div b`, rounded towards zero.
pub fn div<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    integer::quotient(heap, Integer::of(a)?.big(), Integer::of(b)?.big())
}

/// `a rem b`, which has the sign of `a`.
pub fn rem<'p>(heap: &'p Heap, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
    let (dividend, divisor) = (Integer::of(a)?, Integer::of(b)?);
    if dividend.big().digits.len() < divisor.big().digits.len() {
        return Ok(a);
    }
    integer::remainder(heap, dividend.big(), divisor.big())
}

/// `-a`.
pub fn negate<'p>(heap: &'p Heap, a: Term<'p>) -> Result<Term<'p>> {
    if let Some(value) = a.as_float() {
        return Ok(heap.float(-value));
    }
    let a = Integer::of(a)?;
    let a = a.big();
    digits::build(heap, !a.negative, a.digits.len(), |out| out.copy_from_slice(a.digits))
}

/// `abs(a)`. Unlike the operators, it fails with `Badarg`.
#[inline]
pub fn abs<'p>(heap: &'p Heap, a: Term<'p>) -> Result<Term<'p>> {
    let negative = match a.as_float() {
        Some(value) => value.is_sign_negative(),
        None => Integer::of(a).or(Err(Error::Badarg))?.big().negative,
    };
    if negative { negate(heap, a) } else { Ok(a) }
}

/// The number as a float. `None` if it is too large for one, or is not a number.
#[inline]
pub fn to_float(term: Term) -> Option<f64> {
    term.as_float().or_else(|| term.as_small().map(|value| value as f64)).or_else(|| big_to_float(term))
}

fn big_to_float(term: Term) -> Option<f64> {
    let big = term.as_big()?;
    // Rounding at each word, not once, gives the same last bit as BEAM.
    let magnitude = big.digits.iter().rev().try_fold(0.0, |sum: f64, &digit| {
        Some(sum * WORD_RANGE + digit as f64).filter(|sum| sum.is_finite())
    })?;
    Some(if big.negative { -magnitude } else { magnitude })
}

/// The integer part of a finite float.
#[inline]
pub fn from_float(heap: &Heap, value: f64) -> Term<'_> {
    Term::try_small(value as i64).unwrap_or_else(|| from_large_float(heap, value))
}

fn from_large_float(heap: &Heap, value: f64) -> Term<'_> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const WORDS: usize = f64::MAX_EXP as usize / 64 + 1;
    let bits = value.abs().to_bits();
    let mantissa = bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    // Past the small range the mantissa's unit is above one.
    let shift = (bits >> FRACTION_BITS) as usize - (f64::MAX_EXP as usize - 1) - FRACTION_BITS as usize;
    let mut words = [0; WORDS];
    magnitude::shift_left(&mut words[shift / 64..][..2], &[mantissa], shift as u32 % 64);
    heap.integer(value < 0.0, &words)
}

/// The float as a term, or `Badarith` if it is infinite or not a number.
#[inline]
pub fn finite(heap: &Heap, value: f64) -> Result<Term<'_>> {
    if value.is_finite() { Ok(heap.float(value)) } else { Err(Error::Badarith) }
}

#[inline(always)]
fn on_floats<'p>(heap: &'p Heap, a: Term, b: Term, operate: impl Fn(f64, f64) -> f64) -> Result<Term<'p>> {
    let (a, b) = to_float(a).zip(to_float(b)).ok_or(Error::Badarith)?;
    finite(heap, operate(a, b))
}
