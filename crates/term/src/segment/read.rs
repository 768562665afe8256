//! Reads the value of a segment that is being matched.

use super::half;
use crate::number::MAX_DIGITS;
use crate::{Bits, Error, Heap, Result, Term};
use smallvec::SmallVec;

/// The integer that all of `bits` hold. `SystemLimit` if it is too large to be a term.
#[inline]
pub fn read_integer<'p>(heap: &'p Heap, bits: Bits, signed: bool, little: bool) -> Result<Term<'p>> {
    let len = bits.bit_len();
    if len <= 64 {
        let word = word_at(bits, 0, len, little);
        return Ok(if signed { heap.term(extend(word, len)) } else { heap.term(word) });
    }
    read_long_integer(heap, bits, signed, little)
}

#[inline(never)]
fn read_long_integer<'p>(heap: &'p Heap, bits: Bits, signed: bool, little: bool) -> Result<Term<'p>> {
    let len = bits.bit_len();
    let digit = |low: usize| {
        let width = (len - low).min(64);
        let word = word_at(bits, if little { low } else { len - low - width }, width, little);
        if signed { extend(word, width) as u64 } else { word }
    };
    let mut digits: SmallVec<[u64; 8]> = (0..len).step_by(64).map(digit).collect();
    let negative = signed && digits.last().is_some_and(|&top| (top as i64) < 0);
    if negative {
        let mut carry = true;
        for digit in &mut digits {
            (*digit, carry) = (!*digit).overflowing_add(carry.into());
        }
    }
    if digits.iter().skip(MAX_DIGITS).any(|&digit| digit != 0) {
        return Err(Error::SystemLimit);
    }
    Ok(heap.integer(negative, &digits))
}

#[inline]
fn extend(word: u64, width: usize) -> i64 {
    (word.unbounded_shl(64 - width as u32) as i64).unbounded_shr(64 - width as u32)
}

/// The finite float that all of `bits` hold. No bits read as zero.
#[inline]
pub fn read_float(bits: Bits, little: bool) -> Option<f64> {
    let value = match bits.bit_len() {
        0 => 0.0,
        16 => half::decode(word_at(bits, 0, 16, little) as u16)?,
        32 => f32::from_bits(word_at(bits, 0, 32, little) as u32).into(),
        64 => f64::from_bits(word_at(bits, 0, 64, little)),
        _ => return None,
    };
    value.is_finite().then_some(value)
}

/// The code point that `bits` start with in UTF-8, and its size in bits.
#[inline]
pub fn read_utf8(bits: Bits) -> Option<(u32, usize)> {
    let (len, mask, marks, least) = match bits.read(8)? {
        ascii @ ..0x80 => return Some((ascii as u32, 8)),
        0xC0..0xE0 => (16, 0xE0C0, 0xC080, 0x80),
        0xE0..0xF0 => (24, 0xF0_C0C0, 0xE0_8080, 0x800),
        _ => (32, 0xF8C0_C0C0, 0xF080_8080, 0x1_0000),
    };
    let word = bits.read(len)? as u32;
    let [a, b, c, d] = (word & !mask).to_be_bytes().map(u32::from);
    let code = a << 18 | b << 12 | c << 6 | d;
    (word & mask == marks && code >= least && char::from_u32(code).is_some()).then_some((code, len))
}

/// The code point that `bits` start with in UTF-16, and its size in bits.
pub fn read_utf16(bits: Bits, little: bool) -> Option<(u32, usize)> {
    let unit = |at| Some(word_at(bits.slice(at, 16)?, 0, 16, little) as u16);
    let character = char::decode_utf16([0, 16].into_iter().map_while(unit)).next()?.ok()?;
    Some((character.into(), character.len_utf16() * 16))
}

/// The code point that `bits` start with in UTF-32, and its size in bits.
pub fn read_utf32(bits: Bits, little: bool) -> Option<(u32, usize)> {
    let character = char::from_u32(word_at(bits.slice(0, 32)?, 0, 32, little) as u32)?;
    Some((character.into(), 32))
}

/// The number in `len` bits, at most 64, from bit `at`. They must be there.
#[inline(always)]
fn word_at(bits: Bits, at: usize, len: usize, little: bool) -> u64 {
    let read = |at, len| bits.slice(at, len).and_then(|part| part.read(len)).unwrap_or(0);
    let word = if len <= 56 { read(at, len) } else { read(at, len - 32) << 32 | read(at + len - 32, 32) };
    if !little {
        return word;
    }
    let (whole, partial) = (len as u32 / 8 * 8, len % 8);
    let top = word & ((1 << partial) - 1);
    (word >> partial).swap_bytes().unbounded_shr(64 - whole) | top.unbounded_shl(whole)
}
