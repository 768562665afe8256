//! The BIFs of `unicode`. Encodings other than Latin-1 and UTF-8 are left to that module's Erlang code.

use crate::bulk::{Rate, metered};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, ListBuilder, Result, Term, atom, iodata};
use smallvec::SmallVec;
use std::borrow::Cow;

type Utf8 = SmallVec<[u8; 256]>;

/// Where decoded characters go.
trait Sink {
    const RATE: Rate;
    fn character(&mut self, character: char);
    fn text(&mut self, text: &str);
}

impl Sink for Utf8 {
    const RATE: Rate = Rate::Scan;

    #[inline(always)]
    fn character(&mut self, character: char) {
        if character.is_ascii() {
            self.push(character as u8)
        } else {
            self.text(character.encode_utf8(&mut [0; 4]))
        }
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }
}

impl Sink for ListBuilder<'_> {
    const RATE: Rate = Rate::Cell;

    #[inline(always)]
    fn character(&mut self, character: char) {
        self.push(character);
    }

    #[inline]
    fn text(&mut self, text: &str) {
        if text.is_ascii() {
            self.push_bytes(text.as_bytes())
        } else {
            text.chars().for_each(|character| self.push(character))
        }
    }
}

/// Decodes character data into a sink.
struct Decoder<'p, 's, S> {
    cx: &'p Context,
    latin1: bool,
    sink: &'s mut S,
    /// The start of a UTF-8 sequence that the last binary did not finish.
    pending: SmallVec<[u8; 4]>,
}

/// `error` or `incomplete`, and what was not decoded.
type Stop<'p> = (Atom, Term<'p>);

fn decode<'p>(
    cx: &'p Context,
    data: Term<'p>,
    latin1: bool,
    sink: &mut impl Sink,
) -> Result<Option<Stop<'p>>> {
    let mut decoder = Decoder { cx, latin1, sink, pending: SmallVec::new() };
    let rest = decoder.walk(data)?;
    if rest.is_some() {
        check_types(data)?;
    }
    Ok(match (rest, &decoder.pending[..]) {
        (None, []) => None,
        (Some(rest), []) => Some((Atom::ERROR, rest)),
        (Some(rest), pending) => Some((Atom::ERROR, cx.list([cx.binary(pending), rest]))),
        (None, pending @ [_, continuation @ ..]) => {
            let could_go_on = continuation.iter().all(|byte| byte & 0xC0 == 0x80);
            Some((if could_go_on { atom!(incomplete) } else { Atom::ERROR }, cx.binary(pending)))
        }
    })
}

/// What is not character data raises, even after a bad character, unless a bignum comes first.
#[cold]
fn check_types(data: Term) -> Result<()> {
    let stopped = iodata::for_each_leaf(data, |leaf, is_element| {
        let is_sound = leaf.as_binary().is_some() || is_element && leaf.as_small().is_some();
        if is_sound { Ok(()) } else { Err(is_element && leaf.is_integer()) }
    });
    if stopped == Err(false) { Err(Error::Badarg) } else { Ok(()) }
}

impl<'p, S: Sink> Decoder<'p, '_, S> {
    /// Gives the data from the first bad character on, nested as it was.
    #[inline]
    fn walk(&mut self, data: Term<'p>) -> Result<Option<Term<'p>>> {
        let limit = if self.latin1 { 0xFF } else { char::MAX.into() };
        let mut tails = SmallVec::<[Term; 24]>::new();
        let (mut rest, mut cells) = (data, 0);
        let undecoded = loop {
            cells += 1;
            let Some((head, tail)) = rest.as_cons() else {
                if !rest.is_nil()
                    && let Some(undecoded) = self.binary(rest)?
                {
                    break Some(undecoded);
                }
                let Some(tail) = tails.pop() else { break None };
                rest = tail;
                continue;
            };
            if let Some(code) = head.as_small() {
                match u32::try_from(code).ok().filter(|&code| code <= limit).and_then(char::from_u32) {
                    Some(character) if self.pending.is_empty() => self.sink.character(character),
                    _ => break Some(rest),
                }
            } else if head.is_cons() {
                tails.push(tail);
                rest = head;
                continue;
            } else if head.is_integer() {
                break Some(rest);
            } else if !head.is_nil()
                && let Some(undecoded) = self.binary(head)?
            {
                break Some(self.cx.cons(undecoded, tail));
            }
            rest = tail;
        };
        self.cx.charge(Rate::Cell.reductions(cells));
        Ok(undecoded.map(|inner| tails.iter().rfold(inner, |inner, &tail| self.cx.cons(inner, tail))))
    }

    /// Gives the part of the binary from its first bad character on.
    fn binary(&mut self, binary: Term<'p>) -> Result<Option<Term<'p>>> {
        let bits = binary.as_binary().ok_or(Error::Badarg)?;
        let bad = metered(self.cx, S::RATE, bits.byte_len(), || self.bytes(&bits.bytes()));
        Ok(bad.and_then(|at| bits.slice_bytes(at..bits.byte_len())).map(|rest| self.cx.sub_bits(rest)))
    }

    /// Gives the position of the first bad character.
    fn bytes(&mut self, bytes: &[u8]) -> Option<usize> {
        if self.latin1 && !bytes.is_ascii() {
            bytes.iter().for_each(|&byte| self.sink.character(byte.into()));
            return None;
        }
        let mut start = 0;
        if let Some(&lead) = self.pending.first() {
            start = sequence_len(lead) - self.pending.len();
            let Some(ending) = bytes.get(..start) else {
                self.pending.extend_from_slice(bytes);
                return None;
            };
            let sequence = [&self.pending, ending].concat();
            let Ok(text) = str::from_utf8(&sequence) else { return Some(0) };
            self.sink.text(text);
            self.pending.clear();
        }
        let text = valid_prefix(&bytes[start..]);
        self.sink.text(text);
        let rest = &bytes[start + text.len()..];
        if rest.len() >= sequence_len(*rest.first()?) {
            return Some(start + text.len());
        }
        self.pending.extend_from_slice(rest);
        None
    }
}

#[inline]
fn valid_prefix(bytes: &[u8]) -> &str {
    str::from_utf8(bytes)
        .unwrap_or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()]).unwrap_or_default())
}

/// The length of the UTF-8 sequence that `lead` announces, or one if it announces none.
fn sequence_len(lead: u8) -> usize {
    match lead.leading_ones() {
        len @ 2..=4 => len as usize,
        _ => 1,
    }
}

/// Whether the encoding is Latin-1 or UTF-8; nothing for another.
#[inline]
fn is_latin1(encoding: Term) -> Option<bool> {
    if encoding == atom!(unicode) || encoding == atom!(utf8) {
        Some(false)
    } else {
        (encoding == atom!(latin1)).then_some(true)
    }
}

/// Unicode character data as UTF-8. A lone binary is not checked.
pub fn to_utf8<'p>(cx: &'p Context, data: Term<'p>) -> Result<Cow<'p, [u8]>> {
    if let Some(bytes) = data.as_bytes() {
        return Ok(bytes);
    }
    let mut text = Utf8::new();
    decode(cx, data, false, &mut text)?.map_or_else(|| Ok(text.into_vec().into()), |_| Err(Error::Badarg))
}

/// Unicode character data as a binary, unless it is long or has a fault. It is checked only once it is joined.
fn short_and_sound<'p>(cx: &'p Context, data: Term<'p>) -> Option<Term<'p>> {
    iodata::with_scratch(|text| {
        let append = |leaf: Term, is_element: bool, text: &mut Vec<u8>| {
            let room = iodata::SCRATCH_BYTES.checked_sub(text.len())?;
            match leaf.as_binary() {
                Some(bits) => (bits.byte_len() <= room).then(|| bits.append_to(text)),
                None => {
                    let character = leaf.decode::<char>().ok().filter(|_| is_element)?;
                    text.extend(character.encode_utf8(&mut [0; 4]).bytes());
                    Some(())
                }
            }
        };
        iodata::gather_leaves::<0x7F, _>(data, text, |leaf, is_element, text| {
            append(leaf, is_element, text).ok_or(())
        })
        .ok()?;
        cx.charge(Rate::Cell.reductions(text.len()));
        (text.is_ascii() || str::from_utf8(text).is_ok()).then(|| cx.binary(text))
    })
}

#[bif(unicode:characters_to_binary/2, effect = Control, needs = Nothing)]
fn characters_to_binary<'p>(cx: &'p Context, data: Term<'p>, encoding: Term<'p>) -> Result<Term<'p>> {
    let Some(latin1) = is_latin1(encoding) else {
        return Err(cx.tail_call(atom!(unicode), atom!(characters_to_binary_int), &[data, encoding]));
    };
    let data = match data.as_cons() {
        Some((only, tail)) if tail.is_nil() && only.as_bits().is_some() => only,
        _ => data,
    };
    let is_utf8 = |bytes: &[u8]| bytes.is_ascii() || !latin1 && str::from_utf8(bytes).is_ok();
    if data.as_bytes().is_some_and(|bytes| metered(cx, Rate::Scan, bytes.len(), || is_utf8(&bytes))) {
        return Ok(data);
    }
    if !latin1 && let Some(binary) = short_and_sound(cx, data) {
        return Ok(binary);
    }
    let mut text = Utf8::new();
    let stop = decode(cx, data, latin1, &mut text)?;
    let binary = if text.spilled() { cx.binary_from_vec(text.into_vec()) } else { cx.binary(&text) };
    Ok(stop.map_or(binary, |(reason, rest)| cx.term((reason, binary, rest))))
}

#[bif(unicode:characters_to_list/2, effect = Control, needs = Nothing)]
fn characters_to_list<'p>(cx: &'p Context, data: Term<'p>, encoding: Term<'p>) -> Result<Term<'p>> {
    let Some(latin1) = is_latin1(encoding) else {
        return Err(cx.tail_call(atom!(unicode), atom!(characters_to_list_int), &[data, encoding]));
    };
    let mut characters = ListBuilder::new(cx);
    let stop = decode(cx, data, latin1, &mut characters)?;
    let list = characters.finish();
    Ok(stop.map_or(list, |(reason, rest)| cx.term((reason, list, rest))))
}

#[bif(unicode:bin_is_7bit/1, effect = Pure, needs = Nothing)]
fn bin_is_7bit(cx: &Context, binary: Term) -> bool {
    binary.as_bytes().is_some_and(|bytes| metered(cx, Rate::Copy, bytes.len(), || bytes.is_ascii()))
}
