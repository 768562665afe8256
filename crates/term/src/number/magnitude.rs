//! Loops over unsigned digits, least significant first.

use num_modular::{Normalized2by1Divisor, Normalized3by2Divisor};
use std::cmp::Ordering;

/// Orders magnitudes that have no leading zero.
pub fn compare(a: &[u64], b: &[u64]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

/// `out = long + short`, where `out` is one digit longer than `long`.
#[inline(always)]
pub fn add(out: &mut [u64], long: &[u64], short: &[u64]) {
    out[long.len()] = ripple(out, long, short, u64::carrying_add).into();
}

/// `out = larger - smaller`, where `out` is as long as `larger`.
#[inline(always)]
pub fn subtract(out: &mut [u64], larger: &[u64], smaller: &[u64]) {
    ripple(out, larger, smaller, u64::borrowing_sub);
}

#[inline(always)]
fn ripple(
    out: &mut [u64],
    long: &[u64],
    short: &[u64],
    step: impl Fn(u64, u64, bool) -> (u64, bool),
) -> bool {
    // Within a group of four the carry stays in the processor's flag.
    let (groups, _) = short.as_chunks::<4>();
    let mut carry = false;
    for ((out, a), b) in out.as_chunks_mut::<4>().0.iter_mut().zip(long.as_chunks::<4>().0).zip(groups) {
        for at in 0..4 {
            (out[at], carry) = step(a[at], b[at], carry);
        }
    }
    let mut at = groups.len() * 4;
    while at < long.len() && (carry || at < short.len()) {
        (out[at], carry) = step(long[at], short.get(at).copied().unwrap_or(0), carry);
        at += 1;
    }
    if at < long.len() {
        out[at..long.len()].copy_from_slice(&long[at..]);
    }
    carry
}

/// Adds one. There must be room for the carry.
pub fn increment(digits: &mut [u64]) {
    for digit in digits {
        *digit = digit.wrapping_add(1);
        if *digit != 0 {
            return;
        }
    }
}

/// `out = long * short`, where `out` is as long as both together.
#[inline(always)]
pub fn multiply(out: &mut [u64], long: &[u64], short: &[u64]) {
    let mut carry = 0;
    for (product, &digit) in out.iter_mut().zip(long) {
        (*product, carry) = digit.carrying_mul(short[0], carry);
    }
    out[long.len()] = carry;
    for (at, &factor) in short.iter().enumerate().skip(1) {
        let mut carry = 0;
        for (sum, &digit) in out[at..].iter_mut().zip(long) {
            (*sum, carry) = digit.carrying_mul_add(factor, *sum, carry);
        }
        out[at + long.len()] = carry;
    }
}

/// Divides by a word that is not zero. `quotient` gets each digit and its place; returns the remainder.
#[inline(always)]
pub fn divide_by_word(dividend: &[u64], divisor: u64, quotient: impl FnMut(usize, u64)) -> u64 {
    let shift = divisor.leading_zeros();
    let divisor = Normalized2by1Divisor::<u64>::new(divisor << shift);
    let step = |rest: u64, digit| divisor.div_rem_2by1(u128::from(rest) << 64 | u128::from(digit));
    divide_shifted(dividend, shift, step, quotient) >> shift
}

/// As `divide_by_word`, for a divisor that needs two words.
#[inline(always)]
pub fn divide_by_two_words(dividend: &[u64], divisor: u128, quotient: impl FnMut(usize, u64)) -> u128 {
    let shift = divisor.leading_zeros();
    let divisor = Normalized3by2Divisor::<u64, u128>::new(divisor << shift);
    divide_shifted(dividend, shift, |rest, digit| divisor.div_rem_3by2(digit, rest), quotient) >> shift
}

/// Knuth's algorithm D, for a divisor of two or more words whose top bit is set. `rest` starts as the
/// dividend, with a top word below the divisor's, and ends as the remainder.
#[inline(always)]
pub fn divide_normalized(rest: &mut [u64], divisor: &[u64], mut quotient: impl FnMut(usize, u64)) {
    let len = divisor.len();
    let join = |high: u64, low: u64| u128::from(high) << 64 | u128::from(low);
    let top = join(divisor[len - 1], divisor[len - 2]);
    let estimator = Normalized3by2Divisor::<u64, u128>::new(top);
    for at in (0..rest.len() - len).rev() {
        let window = &mut rest[at..=at + len];
        let high = join(window[len], window[len - 1]);
        let mut digit = if high < top { estimator.div_rem_3by2(window[len - 2], high).0 } else { u64::MAX };
        let mut owed = 0;
        for (word, &factor) in window.iter_mut().zip(divisor) {
            let borrow;
            let (low, high) = factor.carrying_mul(digit, owed);
            (*word, borrow) = word.overflowing_sub(low);
            owed = high + u64::from(borrow);
        }
        // The estimate is at most one too large.
        if std::mem::take(&mut window[len]) < owed {
            digit -= 1;
            let mut carry = false;
            for (word, &addend) in window.iter_mut().zip(divisor) {
                (*word, carry) = word.carrying_add(addend, carry);
            }
        }
        quotient(at, digit);
    }
}

/// Long division of `dividend << shift`, from the top.
#[inline(always)]
fn divide_shifted<Rest: From<u64>>(
    dividend: &[u64],
    shift: u32,
    step: impl Fn(Rest, u64) -> (u64, Rest),
    mut quotient: impl FnMut(usize, u64),
) -> Rest {
    let mut high = dividend.last().copied().unwrap_or(0);
    let mut rest = Rest::from(funnel(0, high, shift));
    for at in (0..dividend.len()).rev() {
        let low = at.checked_sub(1).map_or(0, |below| dividend[below]);
        let digit;
        (digit, rest) = step(rest, funnel(high, low, shift));
        quotient(at, digit);
        high = low;
    }
    rest
}

/// The high word of two after a shift left by under 64.
#[inline(always)]
fn funnel(high: u64, low: u64, shift: u32) -> u64 {
    high << shift | low >> 1 >> (63 - shift)
}

/// `out = digits << shift` for a shift under 64, where `out` is one digit longer.
#[inline]
pub fn shift_left(out: &mut [u64], digits: &[u64], shift: u32) {
    out[0] = digits[0] << shift;
    for ((out, &low), &high) in out[1..].iter_mut().zip(digits).zip(&digits[1..]) {
        *out = funnel(high, low, shift);
    }
    out[digits.len()] = funnel(0, digits[digits.len() - 1], shift);
}

/// `out = digits >> shift` for a shift under 64, where `out` is at least as long.
#[inline]
pub fn shift_right(out: &mut [u64], digits: &[u64], shift: u32) {
    for ((out, &low), &high) in out.iter_mut().zip(digits).zip(&digits[1..]) {
        *out = low >> shift | high << 1 << (63 - shift);
    }
    out[digits.len() - 1] = digits[digits.len() - 1] >> shift;
}
