//! Measuring, cutting and converting bitstrings and iodata.

use crate::bulk::{Rate, metered};
use purlin_runtime::{Context, bif};
use purlin_term::iodata::{self, Chunk};
use purlin_term::packet::{Framing, NoPacket, PacketType};
use purlin_term::{Atom, Bits, Error, FromTerm, List, ListBuilder, Result, Term, atom};
use std::ops::Range;

/// `iolist_to_iovec/1` joins shorter binaries to their neighbours.
const MIN_SHARED_BYTES: usize = 256;

/// A bitstring of whole bytes, as an argument.
#[derive(Clone, Copy)]
pub struct Binary<'p>(pub Bits<'p>);

impl<'p> FromTerm<'p> for Binary<'p> {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_binary().map(Binary)
    }
}

/// The bytes that `{Start, Length}` names among `size`. A negative length counts backwards.
#[inline]
pub fn part_range((start, len): (usize, isize), size: usize) -> Result<Range<usize>> {
    let other =
        start.checked_add_signed(len).filter(|&other| other.max(start) <= size).ok_or(Error::Badarg)?;
    Ok(start.min(other)..start.max(other))
}

#[bif(erlang:byte_size/1, effect = Pure, needs = Nothing)]
fn byte_size(bits: Bits) -> usize {
    bits.byte_len()
}

#[bif(erlang:bit_size/1, effect = Pure, needs = Nothing)]
fn bit_size(bits: Bits) -> usize {
    bits.bit_len()
}

#[bif(erlang:binary_part/2, effect = Pure, needs = Nothing)]
#[bif(binary:part/2, effect = Pure, needs = Nothing)]
fn part_2<'p>(Binary(bits): Binary<'p>, part: (usize, isize)) -> Result<Bits<'p>> {
    bits.slice_bytes(part_range(part, bits.byte_len())?).ok_or(Error::Badarg)
}

#[bif(erlang:binary_part/3, effect = Pure, needs = Nothing)]
#[bif(binary:part/3, effect = Pure, needs = Nothing)]
fn part_3<'p>(binary: Binary<'p>, start: usize, len: isize) -> Result<Bits<'p>> {
    part_2(binary, (start, len))
}

#[bif(erlang:split_binary/2, effect = Pure, needs = Nothing)]
fn split_binary<'p>(bits: Bits<'p>, at: usize) -> Result<(Bits<'p>, Bits<'p>)> {
    let front = bits.slice_bytes(0..at).ok_or(Error::Badarg)?;
    Ok((front, bits.slice(front.bit_len(), bits.bit_len() - front.bit_len()).ok_or(Error::Badarg)?))
}

#[inline]
fn bytes_to_list<'p>(cx: &'p Context, bits: Bits, tail: Term<'p>) -> Term<'p> {
    metered(cx, Rate::Cell, bits.byte_len(), || cx.byte_list(&bits.bytes(), tail))
}

#[bif(erlang:binary_to_list/1, effect = Pure, needs = Nothing)]
fn binary_to_list_1<'p>(cx: &'p Context, Binary(bits): Binary) -> Term<'p> {
    bytes_to_list(cx, bits, Term::NIL)
}

#[bif(erlang:binary_to_list/3, effect = Pure, needs = Nothing)]
fn binary_to_list_3<'p>(
    cx: &'p Context,
    Binary(bits): Binary,
    first: usize,
    last: usize,
) -> Result<Term<'p>> {
    let part = (1..=last).contains(&first).then(|| bits.slice_bytes(first - 1..last));
    Ok(bytes_to_list(cx, part.flatten().ok_or(Error::Badarg)?, Term::NIL))
}

#[bif(erlang:bitstring_to_list/1, effect = Pure, needs = Nothing)]
fn bitstring_to_list<'p>(cx: &'p Context, bits: Bits<'p>) -> Result<Term<'p>> {
    let (bytes, odd) = split_binary(bits, bits.bit_len() / 8)?;
    Ok(bytes_to_list(cx, bytes, cx.list((odd.bit_len() > 0).then_some(odd))))
}

#[bif(erlang:iolist_size/1, effect = Pure, needs = Nothing)]
fn iolist_size(cx: &Context, data: Term) -> Result<usize> {
    let (size, chunks) = iodata::measure(data)?;
    cx.charge(Rate::Scan.reductions(chunks));
    Ok(size)
}

#[bif(erlang:iolist_to_binary/1, effect = Pure, needs = Nothing)]
fn iolist_to_binary<'p>(cx: &'p Context, data: Term<'p>) -> Result<Term<'p>> {
    if let Some(binary) = iodata::to_binary_if_quick(cx, data)? {
        return Ok(binary);
    }
    let (size, chunks) = iodata::measure(data)?;
    let cost = size.saturating_add(chunks.saturating_mul(Rate::Cell as usize));
    Ok(cx.binary_from_vec(metered(cx, Rate::Copy, cost, || iodata::flatten_sized(data, size))?))
}

#[bif(erlang:list_to_binary/1, effect = Pure, needs = Nothing)]
#[bif(binary:list_to_bin/1, effect = Pure, needs = Nothing)]
fn list_to_binary<'p>(cx: &'p Context, list: Term<'p>) -> Result<Term<'p>> {
    if list.is_list() { iolist_to_binary(cx, list) } else { Err(Error::Badarg) }
}

#[bif(erlang:list_to_bitstring/1, effect = Pure, needs = Nothing)]
fn list_to_bitstring<'p>(cx: &'p Context, list: Term<'p>) -> Result<Term<'p>> {
    if !list.is_list() {
        return Err(Error::Badarg);
    }
    let bitstring = iodata::to_bitstring(cx, list)?;
    cx.charge(Rate::Scan.reductions(bitstring.decode::<Bits>()?.byte_len()));
    Ok(bitstring)
}

#[bif(erlang:iolist_to_iovec/1, effect = Pure, needs = Nothing)]
fn iolist_to_iovec<'p>(cx: &'p Context, data: Term<'p>) -> Result<Term<'p>> {
    if let Some(bits) = data.as_binary() {
        return Ok(cx.list((bits.bit_len() > 0).then_some(data)));
    }
    let mut binaries = ListBuilder::new(cx);
    let end_run = |binaries: &mut ListBuilder<'p>, run: &mut Vec<u8>| {
        if !run.is_empty() {
            cx.charge(Rate::Scan.reductions(run.len()));
            binaries.push(cx.binary(run));
            run.clear();
        }
    };
    iodata::with_scratch(|run| {
        let gathered = iodata::gather(data, run, |chunk, run| {
            match chunk {
                Chunk::Bits(bits) if bits.byte_len() >= MIN_SHARED_BYTES => {
                    end_run(&mut binaries, run);
                    binaries.push(bits);
                }
                _ => chunk.append_to(run),
            }
            Ok(())
        });
        gathered.map(|()| end_run(&mut binaries, run))
    })?;
    Ok(binaries.finish())
}

#[bif(erlang:decode_packet/3, effect = Pure, needs = Nothing)]
fn decode_packet<'p>(cx: &'p Context, kind: Term, data: Term<'p>, options: Term) -> Result<Term<'p>> {
    let mut framing = Framing::new(PacketType::from_term(kind).ok_or_else(|| cx.badarg(atom!(badopt)))?);
    for option in options.decode::<List>()? {
        let (name, value) = option.decode::<(Atom, u32)>()?;
        match (name.name(), u8::try_from(value)) {
            ("packet_size", _) => framing.packet_size = value as usize,
            ("line_length", _) => framing.line_length = value as usize,
            ("line_delimiter", Ok(byte)) if framing.kind == PacketType::Line => framing.line_delimiter = byte,
            _ => return Err(Error::Badarg),
        }
    }
    let Binary(bits) = data.decode()?;
    let bytes = bits.bytes();
    let part = |range| bits.slice_bytes(range).map(|part| cx.sub_bits(part)).ok_or(Error::Badarg);
    Ok(match framing.packet_len(&bytes) {
        Ok(len) => {
            let packet =
                framing.parse(cx, &bytes[..len]).map_or_else(|| part(framing.body(&bytes[..len])), Ok)?;
            cx.term((Atom::OK, packet, part(len..bytes.len())?))
        }
        Err(NoPacket::More(len)) => cx.term((atom!(more), len.map_or(Term::UNDEFINED, |len| cx.term(len)))),
        Err(NoPacket::Invalid) => cx.term((Atom::ERROR, atom!(invalid))),
    })
}
