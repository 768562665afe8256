//! Builds the usual bitstrings, with no look at why a segment might be wrong.

use super::{Segment, SegmentKind, Size};
use crate::bits::Writer;
use crate::{Bits, Heap, Term};

const MOST_BITS: usize = 8 << 20;

/// Gives up on anything unusual, errors included, and has then changed nothing.
#[inline(always)]
pub(super) fn build<'p>(heap: &'p Heap, segments: &[Segment], arguments: &[Term<'p>]) -> Option<Term<'p>> {
    let mut arguments = arguments.iter().copied();
    let (base, segments) = match segments {
        [first @ Segment { kind: SegmentKind::Append, .. }, rest @ ..] => {
            (Some(whole(first, arguments.next()?)?), rest)
        }
        _ => (None, segments),
    };
    let mut measured = arguments.clone();
    let mut extra = 0usize;
    for segment in segments {
        extra = extra.checked_add(measure(segment, &mut measured)?)?;
    }
    // Writing can still give up, so a huge bitstring is left to the way that checks first.
    (extra <= MOST_BITS).then_some(())?;
    heap.write_bits(
        base,
        extra,
        #[inline(always)]
        |writer| {
            for segment in segments {
                write(writer, segment, &mut arguments)?;
            }
            Some(())
        },
    )
}

#[inline(always)]
fn whole<'p>(segment: &Segment, value: Term<'p>) -> Option<Bits<'p>> {
    value.as_bits().filter(|bits| segment.unit == 1 || segment.unit == 8 && bits.is_binary())
}

#[inline(always)]
fn stated_len<'p>(segment: &Segment, arguments: &mut impl Iterator<Item = Term<'p>>) -> Option<usize> {
    let units = match segment.size {
        Size::Fixed(units) => units,
        _ => arguments.next()?.as_small()? as u64,
    };
    Some(u32::try_from(units).ok()? as usize * usize::from(segment.unit))
}

#[inline(always)]
fn measure<'p>(segment: &Segment, arguments: &mut impl Iterator<Item = Term<'p>>) -> Option<usize> {
    match &segment.kind {
        SegmentKind::Binary if segment.size == Size::All => Some(arguments.next()?.as_bits()?.bit_len()),
        SegmentKind::Binary | SegmentKind::Integer => {
            arguments.next().and_then(|_| stated_len(segment, arguments))
        }
        SegmentKind::Utf8 => Some(8 * arguments.next()?.decode::<char>().ok()?.len_utf8()),
        SegmentKind::Utf16 => arguments.next().map(|_| 16),
        SegmentKind::Text(text) => Some(8 * text.len()),
        _ => None,
    }
}

#[inline(always)]
fn write<'p>(
    writer: &mut Writer,
    segment: &Segment,
    arguments: &mut impl Iterator<Item = Term<'p>>,
) -> Option<()> {
    match &segment.kind {
        SegmentKind::Binary if segment.size == Size::All => writer.bits(whole(segment, arguments.next()?)?),
        SegmentKind::Binary => {
            writer.bits(arguments.next()?.as_bits()?.slice(0, stated_len(segment, arguments)?)?)
        }
        SegmentKind::Integer => {
            let (value, len) = (arguments.next()?.as_small()? as u64, stated_len(segment, arguments)?);
            let value = match len {
                _ if !segment.little => value,
                8..=64 if len.is_multiple_of(8) => value.swap_bytes() >> (64 - len),
                _ => return None,
            };
            if len == 64 {
                writer.word(value >> 32, 32)?;
                return writer.word(value, 32);
            }
            writer.word(value, len)
        }
        SegmentKind::Utf8 => {
            let mut bytes = [0; 4];
            let len = arguments.next()?.decode::<char>().ok()?.encode_utf8(&mut bytes).len() * 8;
            writer.word(u64::from(u32::from_be_bytes(bytes)) >> (32 - len), len)
        }
        SegmentKind::Utf16 => {
            let unit = u16::try_from(arguments.next()?.decode::<char>().ok()?).ok()?;
            writer.word(if segment.little { unit.swap_bytes() } else { unit }.into(), 16)
        }
        SegmentKind::Text(text) => text.chunks(7).try_for_each(|chunk| {
            writer.word(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 8 * chunk.len())
        }),
        _ => None,
    }
}
