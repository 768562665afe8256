//! Signed arithmetic on integers of any length.

use super::digits::{build, from_u128, to_u128};
use super::{MAX_DIGITS, magnitude};
use crate::{Big, Error, Heap, Result, Term};
use dashu_int::UBig;

/// Up to this many digit products, copying the operands for `dashu` costs more than it saves.
const IN_PLACE_PRODUCTS: usize = 144;
/// The same for a dividend of fewer digits than this.
const IN_PLACE_DIVIDEND: usize = 20;
const PRODUCTS_PER_REDUCTION: usize = 64;

#[inline(always)]
pub fn add<'p>(heap: &'p Heap, a: Big, b: Big) -> Result<Term<'p>> {
    if a.negative == b.negative {
        let (long, short) = longer_first(a.digits, b.digits);
        return build(heap, a.negative, long.len() + 1, |out| magnitude::add(out, long, short));
    }
    let (larger, smaller) = if magnitude::compare(a.digits, b.digits).is_ge() { (a, b) } else { (b, a) };
    let subtract = |out: &mut [u64]| magnitude::subtract(out, larger.digits, smaller.digits);
    build(heap, larger.negative, larger.digits.len(), subtract)
}

#[inline(always)]
pub fn multiply<'p>(heap: &'p Heap, a: Big, b: Big) -> Result<Term<'p>> {
    let negative = a.negative != b.negative;
    let (long, short) = longer_first(a.digits, b.digits);
    let len = long.len() + short.len();
    if len > MAX_DIGITS + 1 {
        return Err(Error::SystemLimit);
    }
    if short.len() <= 2 || long.len() * short.len() <= IN_PLACE_PRODUCTS {
        return build(heap, negative, len, |out| magnitude::multiply(out, long, short));
    }
    multiply_long(heap, negative, long, short)
}

#[inline(never)]
fn multiply_long<'p>(heap: &'p Heap, negative: bool, long: &[u64], short: &[u64]) -> Result<Term<'p>> {
    let square = std::ptr::eq(long, short);
    heap.charge(long.len() * short.len() / PRODUCTS_PER_REDUCTION);
    let long = UBig::from_words(long);
    from_ubig(heap, negative, &if square { long.sqr() } else { long * UBig::from_words(short) })
}

#[inline]
pub fn quotient<'p>(heap: &'p Heap, a: Big, b: Big) -> Result<Term<'p>> {
    let (negative, len) = (a.negative != b.negative, a.digits.len());
    match (to_u128(a.digits), to_u128(b.digits)) {
        (_, Some(0)) => Err(Error::Badarith),
        (Some(a), Some(b)) => Ok(from_u128(heap, negative, a / b)),
        _ if len < b.digits.len() => Ok(Term::small(0)),
        (_, Some(divisor)) => build(heap, negative, len, |out| {
            divide_short(a.digits, divisor, |at, digit| out[at] = digit);
        }),
        _ if len < IN_PLACE_DIVIDEND => build(heap, negative, len, |out| {
            divide_in_place(a.digits, b.digits, |at, digit| out[at] = digit, |_, _| ())
        }),
        _ => from_ubig(heap, negative, &divide_long(heap, a.digits, b.digits, |a, b| a / b)),
    }
}

#[inline]
pub fn remainder<'p>(heap: &'p Heap, a: Big, b: Big) -> Result<Term<'p>> {
    let rest = match (to_u128(a.digits), to_u128(b.digits)) {
        (_, Some(0)) => return Err(Error::Badarith),
        (Some(a), Some(b)) => a % b,
        (_, Some(divisor)) => {
            heap.charge(a.digits.len() / PRODUCTS_PER_REDUCTION);
            divide_short(a.digits, divisor, |_, _| {})
        }
        _ if a.digits.len() < IN_PLACE_DIVIDEND => {
            return build(heap, a.negative, b.digits.len(), |out| {
                divide_in_place(
                    a.digits,
                    b.digits,
                    |_, _| (),
                    |rest, shift| magnitude::shift_right(out, rest, shift),
                )
            });
        }
        _ => return from_ubig(heap, a.negative, &divide_long(heap, a.digits, b.digits, |a, b| a % b)),
    };
    Ok(from_u128(heap, a.negative, rest))
}

fn divide_short(dividend: &[u64], divisor: u128, quotient: impl FnMut(usize, u64)) -> u128 {
    match u64::try_from(divisor) {
        Ok(word) => magnitude::divide_by_word(dividend, word, quotient).into(),
        Err(_) => magnitude::divide_by_two_words(dividend, divisor, quotient),
    }
}

/// For a dividend at least as long as the divisor. `remainder` gets its digits, and how far they are shifted.
#[inline(always)]
fn divide_in_place(
    a: &[u64],
    b: &[u64],
    quotient: impl FnMut(usize, u64),
    remainder: impl FnOnce(&[u64], u32),
) {
    let ([mut rest, mut divisor], shift) = ([[0; IN_PLACE_DIVIDEND]; 2], b[b.len() - 1].leading_zeros());
    magnitude::shift_left(&mut rest, a, shift);
    magnitude::shift_left(&mut divisor, b, shift);
    magnitude::divide_normalized(&mut rest[..=a.len()], &divisor[..b.len()], quotient);
    remainder(&rest[..b.len()], shift)
}

fn divide_long(heap: &Heap, a: &[u64], b: &[u64], divide: fn(UBig, UBig) -> UBig) -> UBig {
    heap.charge((a.len().abs_diff(b.len()) + 1) * b.len() / PRODUCTS_PER_REDUCTION);
    divide(UBig::from_words(a), UBig::from_words(b))
}

pub fn from_ubig<'p>(heap: &'p Heap, negative: bool, value: &UBig) -> Result<Term<'p>> {
    let digits = value.as_words();
    build(heap, negative, digits.len(), |out| out.copy_from_slice(digits))
}

fn longer_first<'a>(a: &'a [u64], b: &'a [u64]) -> (&'a [u64], &'a [u64]) {
    if a.len() >= b.len() { (a, b) } else { (b, a) }
}
