//! The BIFs of `binary`. Those that `erlang` has too are declared there.

mod needles;
mod search;

use crate::bulk::{Rate, metered};
use crate::erlang::binaries::Binary;
use purlin_runtime::{Context, bif};
use purlin_term::layout::MAX_HEAP_BITS;
use purlin_term::{Atom, Bits, Error, List, Result, Term, atom, segment};
use std::borrow::Cow;

#[bif(binary:at/2, effect = Pure, needs = Nothing)]
fn at(Binary(bits): Binary, position: usize) -> Result<u64> {
    bits.slice_bytes(position..position.saturating_add(1)).and_then(|byte| byte.read(8)).ok_or(Error::Badarg)
}

#[bif(binary:first/1, effect = Pure, needs = Nothing)]
fn first(binary: Binary) -> Result<u64> {
    at(binary, 0)
}

#[bif(binary:last/1, effect = Pure, needs = Nothing)]
fn last(binary: Binary) -> Result<u64> {
    at(binary, binary.0.byte_len().saturating_sub(1))
}

#[bif(binary:copy/1, effect = Pure, needs = Nothing)]
fn copy_1<'p>(cx: &'p Context, bytes: Cow<[u8]>) -> Term<'p> {
    metered(cx, Rate::Copy, bytes.len(), || cx.binary(&bytes))
}

#[bif(binary:copy/2, effect = Pure, needs = Nothing)]
fn copy_2<'p>(cx: &'p Context, bytes: Cow<[u8]>, times: usize) -> Result<Term<'p>> {
    let len = bytes.len().saturating_mul(times);
    Bits::check_len(len.saturating_mul(8))?;
    if len * 8 <= MAX_HEAP_BITS {
        let repeat = |target: &mut [u8]| {
            target.iter_mut().zip(bytes.iter().cycle()).for_each(|(to, from)| *to = *from)
        };
        return Ok(cx.bits_with(len * 8, repeat));
    }
    Ok(cx.binary_from_vec(metered(cx, Rate::Copy, len, || {
        let mut copies = Vec::with_capacity(len + Bits::PADDING);
        copies.extend_from_slice(&bytes);
        while copies.len() < len {
            copies.extend_from_within(..copies.len().min(len - copies.len()));
        }
        copies
    })))
}

#[bif(binary:referenced_byte_size/1, effect = Reads, needs = Nothing)]
fn referenced_byte_size(bits: Bits) -> usize {
    bits.referenced_bytes()
}

#[bif(binary:longest_common_prefix/1, effect = Pure, needs = Nothing)]
fn longest_common_prefix(cx: &Context, binaries: List) -> Result<usize> {
    longest_common(cx, binaries, |a, b, most| a.iter().zip(b).take(most).take_while(|(a, b)| a == b).count())
}

#[bif(binary:longest_common_suffix/1, effect = Pure, needs = Nothing)]
fn longest_common_suffix(cx: &Context, binaries: List) -> Result<usize> {
    longest_common(cx, binaries, |a, b, most| {
        a.iter().rev().zip(b.iter().rev()).take(most).take_while(|(a, b)| a == b).count()
    })
}

fn longest_common(
    cx: &Context,
    binaries: List,
    common: impl Fn(&[u8], &[u8], usize) -> usize,
) -> Result<usize> {
    let mut binaries = binaries.iter().map(Term::decode::<Cow<[u8]>>);
    let first = binaries.next().ok_or(Error::Badarg)??;
    binaries.try_fold(first.len(), |most, other| {
        let other = other?;
        Ok(metered(cx, Rate::Scan, most.min(other.len()), || common(&first, &other, most)))
    })
}

fn is_little(endianness: Atom) -> Result<bool> {
    let little = endianness == atom!(little);
    if little || endianness == atom!(big) { Ok(little) } else { Err(Error::Badarg) }
}

#[bif(binary:decode_unsigned/1, effect = Pure, needs = Nothing)]
fn decode_unsigned_1<'p>(cx: &'p Context, binary: Binary) -> Result<Term<'p>> {
    decode_unsigned_2(cx, binary, atom!(big))
}

#[bif(binary:decode_unsigned/2, effect = Pure, needs = Nothing)]
fn decode_unsigned_2<'p>(cx: &'p Context, Binary(bits): Binary, endianness: Atom) -> Result<Term<'p>> {
    let little = is_little(endianness)?;
    metered(cx, Rate::Scan, bits.byte_len(), || segment::read_integer(cx, bits, false, little))
}

#[bif(binary:encode_unsigned/1, effect = Pure, needs = Nothing)]
fn encode_unsigned_1<'p>(cx: &'p Context, value: Term) -> Result<Term<'p>> {
    encode_unsigned_2(cx, value, atom!(big))
}

#[bif(binary:encode_unsigned/2, effect = Pure, needs = Nothing)]
fn encode_unsigned_2<'p>(cx: &'p Context, value: Term, endianness: Atom) -> Result<Term<'p>> {
    let little = is_little(endianness)?;
    let digits = match value.as_big() {
        Some(big) if !big.negative => big.digits,
        _ => &[value.decode::<u64>()?][..],
    };
    let unused = digits.last().map_or(0, |top| (top | 1).leading_zeros() as usize / 8);
    cx.charge(digits.len());
    Ok(cx.bits_with((digits.len() * 8 - unused) * 8, |target| {
        target
            .iter_mut()
            .zip(digits.iter().flat_map(|digit| digit.to_le_bytes()))
            .for_each(|(to, from)| *to = from);
        if !little {
            target.reverse();
        }
    }))
}
