//! Writes numbers and short binaries. Each function writes at the start of `room`, and gives the size.

use super::tag;
use crate::Term;
use crate::layout::{Kind, MAX_HEAP_BITS, TAG_BITS};

#[inline(always)]
pub fn put<const N: usize>(room: &mut [u8], bytes: [u8; N]) -> usize {
    *room.first_chunk_mut().expect("each term has room") = bytes;
    N
}

#[inline(always)]
pub fn put_tagged(room: &mut [u8], tag: u8, value: u32) -> usize {
    put(room, [tag]) + put(&mut room[1..], value.to_be_bytes())
}

#[inline(always)]
pub fn float(room: &mut [u8], value: f64) -> usize {
    put(room, [tag::FLOAT]) + put(&mut room[1..], value.to_be_bytes())
}

#[inline(always)]
pub fn integer(room: &mut [u8], value: i64) -> usize {
    if let Ok(value) = u8::try_from(value) {
        put(room, [tag::BYTE, value])
    } else if let Ok(value) = i32::try_from(value) {
        put_tagged(room, tag::INTEGER, value as u32)
    } else {
        big_integer(room, value < 0, &[value.unsigned_abs()])
    }
}

/// Writes a heap binary or an integer of two words, a word at a time.
#[inline(always)]
pub fn short_object(room: &mut [u8], term: Term) -> Option<usize> {
    match (term.kind()?, term.words()) {
        (Kind::HeapBits, &[bits, ref words @ ..]) if (bits >> TAG_BITS).is_multiple_of(8) => {
            let len = (bits >> TAG_BITS) as usize / 8;
            put_tagged(room, tag::BINARY, len as u32);
            for at in 0..MAX_HEAP_BITS / 64 {
                let Some(word) = words.get(at) else { break };
                put(&mut room[5 + 8 * at..], word.to_ne_bytes());
            }
            Some(5 + len)
        }
        (kind @ (Kind::PositiveBig | Kind::NegativeBig), &[low, high]) => {
            Some(big_integer(room, kind == Kind::NegativeBig, &[low, high]))
        }
        _ => None,
    }
}

#[inline(always)]
pub fn big_integer(room: &mut [u8], negative: bool, digits: &[u64]) -> usize {
    let len = digits.len() * 8 - digits.last().map_or(0, |top| top.leading_zeros() as usize / 8);
    let header = match u8::try_from(len) {
        Ok(len) => put(room, [tag::SMALL_BIG, len]),
        Err(_) => put_tagged(room, tag::BIG, len as u32),
    };
    room[header] = negative.into();
    let places = room[header + 1..].as_chunks_mut().0;
    places.iter_mut().zip(digits).for_each(|(place, digit)| *place = digit.to_le_bytes());
    header + 1 + len
}
