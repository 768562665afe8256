//! Adler-32, CRC-32 and MD5 over iodata.

use crate::bulk::{Rate, metered};
use crate::zlib;
use md5::digest::common::hazmat::SerializableState;
use md5::{Digest, Md5};
use purlin_runtime::{Context, bif};
use purlin_term::iodata::{self, Chunk};
use purlin_term::{Error, Result, Term};
use smallvec::SmallVec;
use std::borrow::Cow;

/// Feeds iodata to `update`, with loose bytes gathered into runs.
fn feed(cx: &Context, rate: Rate, data: Term, mut update: impl FnMut(&[u8])) -> Result<()> {
    let mut update = |bytes: &[u8]| {
        if !bytes.is_empty() {
            metered(cx, rate, bytes.len(), || update(bytes));
        }
    };
    if let Some(bytes) = data.as_bytes() {
        update(&bytes);
        return Ok(());
    }
    let mut run = SmallVec::<[u8; 512]>::new();
    iodata::for_each(data, |chunk| {
        if matches!(chunk, Chunk::Bits(_)) || run.len() == run.inline_size() {
            update(&run);
            run.clear();
        }
        match chunk {
            Chunk::Byte(byte) => run.push(byte),
            Chunk::Bits(bits) => update(&bits.bytes()),
        }
        Ok(())
    })?;
    update(&run);
    Ok(())
}

#[bif(erlang:adler32/1, effect = Pure, needs = Nothing)]
fn adler32_1(cx: &Context, data: Term) -> Result<u32> {
    adler32_2(cx, 1, data)
}

#[bif(erlang:adler32/2, effect = Pure, needs = Nothing)]
fn adler32_2(cx: &Context, mut sum: u32, data: Term) -> Result<u32> {
    feed(cx, Rate::Scan, data, |bytes| sum = zlib::adler32(sum, bytes))?;
    Ok(sum)
}

#[bif(erlang:adler32_combine/3, effect = Pure, needs = Nothing)]
fn adler32_combine(first: u32, second: u32, second_len: u32) -> u32 {
    if second_len == 0 { first } else { zlib::adler32_combine(first, second, second_len) }
}

#[bif(erlang:crc32/1, effect = Pure, needs = Nothing)]
fn crc32_1(cx: &Context, data: Term) -> Result<u32> {
    crc32_2(cx, 0, data)
}

#[bif(erlang:crc32/2, effect = Pure, needs = Nothing)]
fn crc32_2(cx: &Context, sum: u32, data: Term) -> Result<u32> {
    let mut hasher = crc32fast::Hasher::new_with_initial(sum);
    feed(cx, Rate::Copy, data, |bytes| hasher.update(bytes))?;
    Ok(hasher.finalize())
}

#[bif(erlang:crc32_combine/3, effect = Pure, needs = Nothing)]
fn crc32_combine(first: u32, second: u32, second_len: u32) -> u32 {
    zlib::crc32_combine(first, second, second_len)
}

#[bif(erlang:md5/1, effect = Pure, needs = Nothing)]
fn md5<'p>(cx: &'p Context, data: Term) -> Result<Term<'p>> {
    Ok(cx.binary(&md5_of(cx, Md5::new(), data)?.finalize()))
}

#[bif(erlang:md5_init/0, effect = Pure, needs = Nothing)]
fn md5_init(cx: &Context) -> Term<'_> {
    cx.binary(&Md5::new().serialize())
}

#[bif(erlang:md5_update/2, effect = Pure, needs = Nothing)]
fn md5_update<'p>(cx: &'p Context, state: Cow<[u8]>, data: Term) -> Result<Term<'p>> {
    Ok(cx.binary(&md5_of(cx, md5_state(&state)?, data)?.serialize()))
}

#[bif(erlang:md5_final/1, effect = Pure, needs = Nothing)]
fn md5_final<'p>(cx: &'p Context, state: Cow<[u8]>) -> Result<Term<'p>> {
    Ok(cx.binary(&md5_state(&state)?.finalize()))
}

fn md5_of(cx: &Context, mut state: Md5, data: Term) -> Result<Md5> {
    feed(cx, Rate::Cell, data, |bytes| state.update(bytes))?;
    Ok(state)
}

fn md5_state(bytes: &[u8]) -> Result<Md5> {
    bytes.try_into().ok().and_then(|state| Md5::deserialize(state).ok()).ok_or(Error::Badarg)
}
