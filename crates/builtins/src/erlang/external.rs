//! `term_to_binary`, `binary_to_term` and their kin.
//!
//! Encoding writes, because it publishes resources; decoding writes, because it makes atoms.

use crate::bulk::{self, Rate};
use purlin_runtime::{Context, bif};
use purlin_term::external::{self, DecodeOptions, EncodeOptions, Encoder};
use purlin_term::{Error, List, Result, Term, atom};

const DEFAULT_COMPRESSION: u8 = 6;
/// The bytes that start a compressed term.
const COMPRESSED: [u8; 2] = [131, 80];
/// Decoding more than this leaves the scheduler.
const LONG_BYTES: usize = 1 << 18;
const BYTES_PER_REDUCTION: usize = 64;

#[bif(erlang:term_to_binary/1, effect = Writes, needs = Nothing)]
fn term_to_binary<'p>(cx: &'p Context, term: Term<'p>) -> Result<Term<'p>> {
    to_binary(cx, term, EncodeOptions::default())
}

#[bif(erlang:term_to_binary/2, effect = Writes, needs = Nothing)]
fn term_to_binary_with<'p>(cx: &'p Context, term: Term<'p>, options: List<'p>) -> Result<Term<'p>> {
    to_binary(cx, term, encode_options(options)?)
}

#[inline]
fn to_binary<'p>(cx: &'p Context, term: Term<'p>, options: EncodeOptions) -> Result<Term<'p>> {
    let mut encoder = Encoder::new(cx.node(), options);
    encode(cx, &mut encoder, term, options)?;
    Ok(bulk::metered(cx, Rate::Copy, encoder.size(), || encoder.take_binary(cx)))
}

#[bif(erlang:term_to_iovec/1, effect = Writes, needs = Nothing)]
fn term_to_iovec<'p>(cx: &'p Context, term: Term<'p>) -> Result<Term<'p>> {
    to_iovec(cx, term, EncodeOptions::default())
}

#[bif(erlang:term_to_iovec/2, effect = Writes, needs = Nothing)]
fn term_to_iovec_with<'p>(cx: &'p Context, term: Term<'p>, options: List<'p>) -> Result<Term<'p>> {
    to_iovec(cx, term, encode_options(options)?)
}

fn to_iovec<'p>(cx: &'p Context, term: Term<'p>, options: EncodeOptions) -> Result<Term<'p>> {
    let mut encoder = Encoder::new(cx.node(), options);
    encoder.share_all();
    encode(cx, &mut encoder, term, options).map(|()| encoder.to_iovec(cx))
}

#[bif(erlang:external_size/1, effect = Writes, needs = Nothing)]
fn external_size(cx: &Context, term: Term) -> Result<usize> {
    size(cx, term, EncodeOptions::default())
}

/// The size before compression, which compression never exceeds.
#[bif(erlang:external_size/2, effect = Writes, needs = Nothing)]
fn external_size_with(cx: &Context, term: Term, options: List) -> Result<usize> {
    size(cx, term, EncodeOptions { compression: 0, ..encode_options(options)? })
}

fn size(cx: &Context, term: Term, options: EncodeOptions) -> Result<usize> {
    let mut encoder = Encoder::new(cx.node(), options);
    encode(cx, &mut encoder, term, options).map(|()| encoder.size())
}

#[inline]
fn encode<'p>(
    cx: &Context,
    encoder: &mut Encoder<'_, 'p>,
    term: Term<'p>,
    options: EncodeOptions,
) -> Result<()> {
    encoder.write_whole(term, &|work| cx.long_work(work))?;
    cx.charge(if options.compression > 0 { encoder.size() } else { encoder.size() / BYTES_PER_REDUCTION });
    Ok(())
}

fn encode_options(list: List) -> Result<EncodeOptions> {
    let mut options = EncodeOptions::default();
    for option in list {
        let (name, value) = option.decode().map_or((option, None), |(name, value)| (name, Some::<u8>(value)));
        match (name.atom_name(), value) {
            (Some("compressed"), None) => options.compression = DEFAULT_COMPRESSION,
            (Some("compressed"), Some(level @ 0..=9)) => options.compression = level,
            (Some("minor_version"), Some(version @ 0..=2)) => options.minor_version = version,
            (Some("deterministic"), None) => options.deterministic = true,
            (Some("local"), None) => options.local = true,
            _ => return Err(Error::Badarg),
        }
    }
    if options.deterministic && options.local { Err(Error::Badarg) } else { Ok(options) }
}

#[bif(erlang:binary_to_term/1, effect = Writes, needs = Nothing)]
fn binary_to_term<'p>(cx: &'p Context, binary: Term<'p>) -> Result<Term<'p>> {
    Ok(decode(cx, binary, false)?.0)
}

#[bif(erlang:binary_to_term/2, effect = Writes, needs = Nothing)]
fn binary_to_term_with<'p>(cx: &'p Context, binary: Term<'p>, options: Term<'p>) -> Result<Term<'p>> {
    let known = |option: Term| option == atom!(safe) || option == atom!(used);
    if !options.as_list().is_some_and(|options| options.iter().all(known)) {
        return Err(cx.badarg(atom!(badopt)));
    }
    let has = |name| options.elements().any(|option| option.as_atom() == Some(name));
    let (term, used) = decode(cx, binary, has(atom!(safe)))?;
    Ok(if has(atom!(used)) { cx.term((term, used)) } else { term })
}

#[inline]
fn decode<'p>(cx: &'p Context, binary: Term<'p>, safe: bool) -> Result<(Term<'p>, usize)> {
    let source = binary.as_binary().ok_or(Error::Badarg)?;
    let (bytes, options) = (&*source.bytes(), DecodeOptions { safe, source: Some(source), cached: &[] });
    let inflated = bytes.strip_prefix(&COMPRESSED).and_then(<[u8]>::first_chunk);
    let size = inflated.map_or(bytes.len(), |&size| u32::from_be_bytes(size) as usize);
    let decode = || external::decode(cx, cx.node(), bytes, options);
    if size > LONG_BYTES { bulk::long(cx, decode) } else { decode() }
}
