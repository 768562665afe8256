//! Builds a bitstring from segments: one pass measures and one writes.
//!
//! Each check sits in the same pass as in stock OTP, so that of two bad segments the same one is blamed.

use super::{Segment, SegmentKind, Size, half};
use crate::{Atom, Bits, Error, Heap, Term, atom, copy_bits, number};

/// Why a segment could not be built.
#[derive(Clone, Copy)]
pub struct SegmentError<'p> {
    reason: Error,
    number: u32,
    kind: Atom,
    problem: Atom,
    value: Term<'p>,
}

type Built<'p, T> = Result<T, SegmentError<'p>>;

impl<'p> SegmentError<'p> {
    /// The reason to raise, and the `{Segment, Type, Info, Value}` that is its cause in `error_info`.
    pub fn describe(&self, heap: &'p Heap) -> (Error, Term<'p>) {
        (self.reason, heap.term((self.number, self.kind, self.problem, self.value)))
    }
}

/// A segment with its arguments.
#[derive(Clone, Copy)]
struct Part<'s, 'p> {
    segment: &'s Segment,
    value: Term<'p>,
    size: Term<'p>,
}

/// Builds a bitstring. `arguments` holds each segment's value (none for `Text`), followed by its size
/// if that is `Dynamic`.
#[inline]
pub fn build<'p>(heap: &'p Heap, segments: &[Segment], arguments: &[Term<'p>]) -> Built<'p, Term<'p>> {
    super::quick::build(heap, segments, arguments)
        .map_or_else(|| measure_and_write(heap, segments, arguments), Ok)
}

#[inline(never)]
fn measure_and_write<'p>(
    heap: &'p Heap,
    segments: &[Segment],
    arguments: &[Term<'p>],
) -> Built<'p, Term<'p>> {
    let mut arguments = arguments.iter().copied();
    let mut parts = segments.iter().map(move |segment| {
        let mut take = |wanted: bool| if wanted { arguments.next().unwrap_or(Term::NIL) } else { Term::NIL };
        let value = take(!matches!(segment.kind, SegmentKind::Text(_)));
        Part { segment, value, size: take(segment.size == Size::Dynamic) }
    });
    let appends = segments.first().is_some_and(|first| matches!(first.kind, SegmentKind::Append));
    let first = if appends { parts.next() } else { None };

    let mut len = 0usize;
    for part in parts.clone() {
        len = len.saturating_add(part.measure(heap)?);
        if Bits::check_len(len).is_err() {
            return Err(part.too_large(heap));
        }
    }

    let mut written = Ok(0);
    let mut fill =
        |target: &mut [u8], at| written = parts.try_fold(at, |at, part| part.write(heap, target, at));
    let bitstring = match first.map(Part::whole).transpose()? {
        Some(base) if base.wants_buffer(len) => heap.append(base, len, fill),
        base => {
            let start = base.map_or(0, Bits::bit_len);
            heap.bits_with(start + len, |target| {
                base.inspect(|base| base.copy_to(target, 0));
                fill(target, start);
            })
        }
    };
    written.map(|_| bitstring)
}

impl<'p> Part<'_, 'p> {
    #[inline(always)]
    fn measure(self, heap: &'p Heap) -> Built<'p, usize> {
        Ok(match &self.segment.kind {
            SegmentKind::Text(text) => text.len() * 8,
            SegmentKind::Utf8 => self.character()?.len_utf8() * 8,
            SegmentKind::Utf16 => self.character().map_or(1, char::len_utf16) * 16,
            SegmentKind::Utf32 => self.character().map(|_| 32)?,
            _ if self.segment.size == Size::All => self.bitstring()?.bit_len(),
            _ => self.stated_len(heap)?,
        })
    }

    /// Writes the segment at bit `at`, and gives the position after it.
    #[inline(always)]
    fn write(self, heap: &'p Heap, target: &mut [u8], at: usize) -> Built<'p, usize> {
        let little = self.segment.little;
        let len = match &self.segment.kind {
            SegmentKind::Text(text) => put_bytes(target, at, text),
            SegmentKind::Append | SegmentKind::Binary => {
                let bits = if self.segment.size == Size::All {
                    self.whole()?
                } else {
                    let prefix = self.bitstring()?.slice(0, self.stated_len(heap)?);
                    prefix.ok_or_else(|| self.bad(atom!(short), self.value))?
                };
                bits.copy_to(target, at);
                bits.bit_len()
            }
            SegmentKind::Integer => {
                let len = self.stated_len(heap)?;
                match self.value.as_small() {
                    Some(value) if len <= 64 => put_word(target, at, value as u64, len, little),
                    _ => self.put_wide(target, at, len)?,
                }
            }
            SegmentKind::Float => {
                let len = self.stated_len(heap)?;
                put_word(target, at, self.float_word(len)?, len, little)
            }
            SegmentKind::Utf8 => put_bytes(target, at, self.character()?.encode_utf8(&mut [0; 4]).as_bytes()),
            SegmentKind::Utf16 => (self.character()?.encode_utf16(&mut [0; 2]).iter())
                .fold(0, |len, &unit| len + put_word(target, at + len, unit.into(), 16, little)),
            SegmentKind::Utf32 => put_word(target, at, self.character()?.into(), 32, little),
        };
        Ok(at + len)
    }

    /// Size times unit, saturated.
    #[inline(always)]
    fn stated_len(self, heap: &'p Heap) -> Built<'p, usize> {
        let units = match (self.segment.size, self.size.as_small()) {
            (Size::Fixed(units), _) => units as usize,
            (_, Some(units @ 0..)) => units as usize,
            _ if self.size.as_big().is_some_and(|big| !big.negative) => return Err(self.too_large(heap)),
            _ => return Err(self.bad(atom!(size), self.size)),
        };
        Ok(units.saturating_mul(self.segment.unit.into()))
    }

    #[inline(always)]
    fn bitstring(self) -> Built<'p, Bits<'p>> {
        self.value.as_bits().ok_or_else(|| self.bad_type())
    }

    /// The value as a bitstring of whole units.
    #[inline(always)]
    fn whole(self) -> Built<'p, Bits<'p>> {
        let bits = self.bitstring()?;
        let fits = match self.segment.unit {
            0 | 1 => true,
            8 => bits.is_binary(),
            unit => bits.bit_len().is_multiple_of(unit.into()),
        };
        if fits { Ok(bits) } else { Err(self.bad(atom!(unit), self.value)) }
    }

    #[inline(always)]
    fn character(self) -> Built<'p, char> {
        self.value.decode().map_err(|_| self.bad_type())
    }

    /// Writes the low `len` bits of any integer, a word at a time from the least significant.
    fn put_wide(self, target: &mut [u8], at: usize, len: usize) -> Built<'p, usize> {
        let (negative, digits) = match (self.value.as_small(), self.value.as_big()) {
            (Some(value), _) => (value < 0, &[value.unsigned_abs()][..]),
            (_, Some(big)) => (big.negative, big.digits),
            _ => return Err(self.bad_type()),
        };
        let little = self.segment.little;
        let mut carry = true;
        for low in (0..len).step_by(64) {
            let mut word = digits.get(low / 64).copied().unwrap_or(0);
            if negative {
                (word, carry) = (!word).overflowing_add(carry.into());
            }
            let width = (len - low).min(64);
            put_word(target, at + if little { low } else { len - low - width }, word, width, little);
        }
        Ok(len)
    }

    fn float_word(self, len: usize) -> Built<'p, u64> {
        if !matches!(len, 16 | 32 | 64) {
            return Err(self.bad(atom!(invalid), Term::small(len as i64)));
        }
        let problem =
            || if self.value.is_integer() { self.bad(atom!(no_float), self.value) } else { self.bad_type() };
        let value = number::to_float(self.value).ok_or_else(problem)?;
        Ok(match len {
            16 => half::encode(value).into(),
            // Rounding an integer through 64 bits could give another result.
            32 => self.value.as_small().map_or(value as f32, |small| small as f32).to_bits().into(),
            _ => value.to_bits(),
        })
    }

    #[cold]
    fn bad_type(self) -> SegmentError<'p> {
        self.bad(atom!(type), self.value)
    }

    #[cold]
    fn too_large(self, heap: &'p Heap) -> SegmentError<'p> {
        let size = if let Size::Fixed(units) = self.segment.size { heap.term(units) } else { self.size };
        SegmentError { reason: Error::SystemLimit, ..self.bad(atom!(size), size) }
    }

    #[cold]
    fn bad(self, problem: Atom, value: Term<'p>) -> SegmentError<'p> {
        let kind = match self.segment.kind {
            SegmentKind::Append | SegmentKind::Binary | SegmentKind::Text(_) => atom!(binary),
            SegmentKind::Integer => atom!(integer),
            SegmentKind::Float => atom!(float),
            SegmentKind::Utf8 => atom!(utf8),
            SegmentKind::Utf16 => atom!(utf16),
            SegmentKind::Utf32 => atom!(utf32),
        };
        SegmentError { reason: Error::Badarg, number: self.segment.number, kind, problem, value }
    }
}

#[inline(always)]
fn put_bytes(target: &mut [u8], at: usize, bytes: &[u8]) -> usize {
    copy_bits(bytes, 0, target, at, bytes.len() * 8);
    bytes.len() * 8
}

/// Writes the low `len` bits of `word`. In little-endian order a last partial byte holds the top bits.
#[inline(always)]
fn put_word(target: &mut [u8], at: usize, word: u64, len: usize, little: bool) -> usize {
    let mut bytes =
        if little { word.to_le_bytes() } else { word.unbounded_shl(64 - len as u32).to_be_bytes() };
    if little && !len.is_multiple_of(8) {
        bytes[len / 8] <<= 8 - len % 8;
    }
    copy_bits(&bytes, 0, target, at, len);
    len
}
