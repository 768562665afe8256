//! Adler-32, CRC-32 and MD5 over iodata.

use crate::bulk::{Rate, metered};
use crate::zlib;
use fast_md5::{BLOCK_SIZE, Md5};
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
    let mut digest = Md5::new();
    feed(cx, Rate::Cell, data, |bytes| digest.update(bytes))?;
    Ok(cx.binary(&digest.finalize()))
}

#[bif(erlang:md5_init/0, effect = Pure, needs = Nothing)]
fn md5_init(cx: &Context) -> Term<'_> {
    Md5Context::EMPTY.to_term(cx)
}

#[bif(erlang:md5_update/2, effect = Pure, needs = Nothing)]
fn md5_update<'p>(cx: &'p Context, context: Cow<[u8]>, data: Term) -> Result<Term<'p>> {
    let mut context = Md5Context::read(&context).ok_or(Error::Badarg)?;
    feed(cx, Rate::Cell, data, |bytes| context.update(bytes))?;
    Ok(context.to_term(cx))
}

#[bif(erlang:md5_final/1, effect = Pure, needs = Nothing)]
fn md5_final<'p>(cx: &'p Context, context: Cow<[u8]>) -> Result<Term<'p>> {
    Ok(cx.binary(Md5Context::read(&context).ok_or(Error::Badarg)?.finish().as_flattened()))
}

/// A digest in progress that can be kept in a binary, which the library's own cannot.
struct Md5Context {
    state: [u32; 4],
    len: u64,
    block: [u8; BLOCK_SIZE],
}

impl Md5Context {
    const EMPTY: Md5Context = Md5Context {
        state: [0x6745_2301, 0xEFCD_AB89, 0x98BA_DCFE, 0x1032_5476],
        len: 0,
        block: [0; BLOCK_SIZE],
    };

    fn read(bytes: &[u8]) -> Option<Md5Context> {
        let (state, rest) = bytes.split_first_chunk::<16>()?;
        let (len, block) = rest.split_first_chunk()?;
        let state = std::array::from_fn(|at| u32::from_le_bytes(state.as_chunks().0[at]));
        Some(Md5Context { state, len: u64::from_le_bytes(*len), block: block.try_into().ok()? })
    }

    fn to_term<'p>(&self, cx: &'p Context) -> Term<'p> {
        cx.binary(
            &[self.state.map(u32::to_le_bytes).as_flattened(), &self.len.to_le_bytes(), &self.block].concat(),
        )
    }

    fn filled(&self) -> usize {
        self.len as usize % BLOCK_SIZE
    }

    fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let filled = self.filled();
            let (now, later) = bytes.split_at(bytes.len().min(BLOCK_SIZE - filled));
            self.block[filled..][..now.len()].copy_from_slice(now);
            (self.len, bytes) = (self.len.wrapping_add(now.len() as u64), later);
            if self.filled() == 0 {
                fast_md5::transform(&mut self.state, &self.block);
            }
        }
    }

    fn finish(mut self) -> [[u8; 4]; 4] {
        let bits = self.len.wrapping_mul(8).to_le_bytes();
        self.update(&[0x80]);
        self.update(&[0; BLOCK_SIZE][..(2 * BLOCK_SIZE - bits.len() - self.filled()) % BLOCK_SIZE]);
        self.update(&bits);
        self.state.map(u32::to_le_bytes)
    }
}
