//! Integers as text.

use super::digits::{Integer, from_u128};
use super::{MAX_DIGITS, integer};
use crate::{Error, Heap, Result, Term};
use dashu_int::UBig;
use std::ops::RangeInclusive;

const RADIXES: RangeInclusive<u32> = 2..=36;
const SYMBOLS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// A sign and 64 binary digits.
const WORD_TEXT: usize = 65;

/// Gives `use_text` the integer's digits, in upper case. `None` unless it is an integer and `radix` is 2 to 36.
#[inline]
pub fn with_integer_text<T>(term: Term, radix: u32, use_text: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let integer = Integer::of(term).ok().filter(|_| RADIXES.contains(&radix))?;
    let big = integer.big();
    let [word] = *big.digits else {
        let sign = if big.negative { "-" } else { "" };
        return Some(use_text(
            format!("{sign}{:#}", UBig::from_words(big.digits).in_radix(radix as _)).as_bytes(),
        ));
    };
    Some(with_word_text(big.negative, word, radix, use_text))
}

#[inline]
pub fn with_word_text<T>(negative: bool, word: u64, radix: u32, use_text: impl FnOnce(&[u8]) -> T) -> T {
    let mut text = [b'-'; WORD_TEXT];
    // A constant radix turns each division into a multiplication.
    let start = match radix {
        10 => write_word(&mut text, word, 10),
        16 => write_word(&mut text, word, 16),
        _ => write_word(&mut text, word, radix.into()),
    };
    use_text(&text[start - usize::from(negative)..])
}

/// Writes at the end of `text`, and returns where the digits start.
#[inline(always)]
fn write_word(text: &mut [u8; WORD_TEXT], mut word: u64, radix: u64) -> usize {
    let mut at = WORD_TEXT;
    loop {
        at -= 1;
        text[at] = SYMBOLS[(word % radix) as usize];
        word /= radix;
        if word == 0 {
            return at;
        }
    }
}

/// Reads an optional sign and then digits. Anything else, or a radix outside 2 to 36, is a `Badarg`.
#[inline]
pub fn parse_integer<'p>(heap: &'p Heap, text: &[u8], radix: u32) -> Result<Term<'p>> {
    let (negative, digits) = (text.starts_with(b"-"), &text[sign_len(text)..]);
    if digits.is_empty() || !RADIXES.contains(&radix) {
        return Err(Error::Badarg);
    }
    let mut word = Some(0u64);
    for &symbol in digits {
        let digit = char::from(symbol).to_digit(radix).ok_or(Error::Badarg)?;
        word = word.and_then(|word| word.checked_mul(radix.into())?.checked_add(digit.into()));
    }
    word.map_or_else(
        || parse_long(heap, negative, digits, radix),
        |word| Ok(from_u128(heap, negative, word.into())),
    )
}

#[inline(never)]
fn parse_long<'p>(heap: &'p Heap, negative: bool, digits: &[u8], radix: u32) -> Result<Term<'p>> {
    let digits = &digits[digits.iter().take_while(|&&symbol| symbol == b'0').count()..];
    if (digits.len() - 1) * radix.ilog2() as usize >= MAX_DIGITS * 64 {
        return Err(Error::SystemLimit);
    }
    heap.charge(digits.len() / 8);
    let value = str::from_utf8(digits).ok().and_then(|digits| UBig::from_str_radix(digits, radix).ok());
    integer::from_ubig(heap, negative, &value.ok_or(Error::Badarg)?)
}

/// The length of the sign that `text` may start with.
pub fn sign_len(text: &[u8]) -> usize {
    matches!(text.first(), Some(b'+' | b'-')).into()
}
