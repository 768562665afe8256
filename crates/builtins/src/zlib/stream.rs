//! Safe calls into the zlib library.
#![allow(unsafe_code)]

use libz_sys as z;
use std::alloc::{Layout, alloc, dealloc};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// The largest dictionary that a stream keeps.
const WINDOW_BYTES: usize = 32 * 1024;
/// Each block starts with its size, padded to keep the alignment that `malloc` gives.
const BLOCK_HEADER: usize = 16;

unsafe extern "C" {
    fn inflateGetDictionary(stream: z::z_streamp, dictionary: *mut u8, len: *mut z::uInt) -> c_int;
}

/// One of zlib's `Z_` result codes.
pub type Code = c_int;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Deflate,
    Inflate,
}

/// An initialised stream. zlib checks the direction of each call itself.
pub struct Stream {
    /// From `Box::into_raw`: zlib's state points back at it.
    raw: z::z_streamp,
    direction: Direction,
}

// SAFETY: a stream owns all that it points at between calls, and zlib keeps no state by thread.
unsafe impl Send for Stream {}

impl Stream {
    pub fn deflater(
        [level, method, window_bits, memory_level, strategy]: [c_int; 5],
    ) -> Result<Stream, Code> {
        let stream = Stream::blank(Direction::Deflate);
        let size = size_of::<z::z_stream>() as c_int;
        // SAFETY: the stream is blank, and zlib checks the numbers.
        let code = unsafe {
            z::deflateInit2_(
                stream.raw,
                level,
                method,
                window_bits,
                memory_level,
                strategy,
                z::zlibVersion(),
                size,
            )
        };
        if code == z::Z_OK { Ok(stream) } else { Err(code) }
    }

    pub fn inflater(window_bits: c_int) -> Result<Stream, Code> {
        let stream = Stream::blank(Direction::Inflate);
        // SAFETY: the stream is blank, and zlib checks the number.
        let code = unsafe {
            z::inflateInit2_(stream.raw, window_bits, z::zlibVersion(), size_of::<z::z_stream>() as c_int)
        };
        if code == z::Z_OK { Ok(stream) } else { Err(code) }
    }

    fn blank(direction: Direction) -> Stream {
        let raw = z::z_stream {
            next_in: null_mut(),
            avail_in: 0,
            total_in: 0,
            next_out: null_mut(),
            avail_out: 0,
            total_out: 0,
            msg: null_mut(),
            state: null_mut(),
            zalloc: allocate,
            zfree: free,
            opaque: null_mut(),
            data_type: 0,
            adler: 0,
            reserved: 0,
        };
        Stream { raw: Box::into_raw(Box::new(raw)), direction }
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The checksum of the data so far, or of the dictionary that is wanted.
    pub fn adler(&self) -> u32 {
        // SAFETY: the stream is owned.
        unsafe { (*self.raw).adler as u32 }
    }

    /// Works on `input` until it ends or `output` has grown to `limit`. Also gives the bytes it took.
    pub fn run(&mut self, input: &[u8], output: &mut Vec<u8>, limit: usize, flush: c_int) -> (Code, usize) {
        let step = self.choose(z::deflate as unsafe extern "C" fn(_, _) -> _, z::inflate);
        // SAFETY: `with_buffers` passes a stream with valid buffers.
        self.with_buffers(input, output, limit, |raw| unsafe { step(raw, flush) })
    }

    /// Changes the level and strategy. All that came before must have been flushed.
    pub fn set_parameters(&mut self, level: c_int, strategy: c_int) -> Code {
        let mut output = Vec::new();
        // SAFETY: `with_buffers` passes a stream with valid buffers.
        let (code, _) =
            self.with_buffers(&[], &mut output, 1, |raw| unsafe { z::deflateParams(raw, level, strategy) });
        if output.is_empty() { code } else { z::Z_STREAM_ERROR }
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> Code {
        let set = self
            .choose(z::deflateSetDictionary as unsafe extern "C" fn(_, _, _) -> _, z::inflateSetDictionary);
        // SAFETY: the length is the slice's, and zlib copies what it keeps.
        dictionary
            .len()
            .try_into()
            .map_or(z::Z_STREAM_ERROR, |len| unsafe { set(self.raw, dictionary.as_ptr(), len) })
    }

    /// An inflater's window.
    pub fn dictionary(&mut self) -> Result<Vec<u8>, Code> {
        let (mut dictionary, mut len) = (vec![0; WINDOW_BYTES], 0);
        // SAFETY: no window is larger than the buffer.
        let code = unsafe { inflateGetDictionary(self.raw, dictionary.as_mut_ptr(), &mut len) };
        dictionary.truncate(len as usize);
        if code == z::Z_OK { Ok(dictionary) } else { Err(code) }
    }

    pub fn reset(&mut self) -> Code {
        let reset = self.choose(z::deflateReset as unsafe extern "C" fn(_) -> _, z::inflateReset);
        // SAFETY: the stream is owned.
        unsafe { reset(self.raw) }
    }

    /// Frees zlib's state. Later calls give `Z_STREAM_ERROR`.
    pub fn end(&mut self) -> Code {
        let end = self.choose(z::deflateEnd as unsafe extern "C" fn(_) -> _, z::inflateEnd);
        // SAFETY: the stream is owned, and zlib refuses one that has no state.
        unsafe { end(self.raw) }
    }

    fn choose<T>(&self, deflate: T, inflate: T) -> T {
        if self.direction == Direction::Deflate { deflate } else { inflate }
    }

    fn with_buffers(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
        call: impl FnOnce(z::z_streamp) -> Code,
    ) -> (Code, usize) {
        let (offered, room) = (clamp(input.len()), clamp(limit.saturating_sub(output.len())));
        output.reserve(room as usize);
        let raw = self.raw;
        // SAFETY: both buffers have the stated sizes, zlib only reads the input, and it initialises as much
        // output as it takes from `avail_out`. The sizes are cleared before the borrows end.
        unsafe {
            ((*raw).next_in, (*raw).avail_in) = (input.as_ptr().cast_mut(), offered);
            ((*raw).next_out, (*raw).avail_out) = (output.spare_capacity_mut().as_mut_ptr().cast(), room);
            let code = call(raw);
            output.set_len(output.len() + (room - std::mem::take(&mut (*raw).avail_out)) as usize);
            (code, (offered - std::mem::take(&mut (*raw).avail_in)) as usize)
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end();
        // SAFETY: it came from `Box::into_raw`, and zlib is done with it.
        drop(unsafe { Box::from_raw(self.raw) });
    }
}

fn clamp(len: usize) -> z::uInt {
    len.try_into().unwrap_or(z::uInt::MAX)
}

extern "C" fn allocate(_: *mut c_void, count: z::uInt, size: z::uInt) -> *mut c_void {
    let Ok(layout) = Layout::from_size_align(count as usize * size as usize + BLOCK_HEADER, BLOCK_HEADER)
    else {
        return null_mut();
    };
    // SAFETY: the layout is not empty, and a `Layout` fits in the header.
    unsafe {
        let block = alloc(layout);
        if block.is_null() {
            return null_mut();
        }
        block.cast::<Layout>().write(layout);
        block.add(BLOCK_HEADER).cast()
    }
}

unsafe extern "C" fn free(_: *mut c_void, address: *mut c_void) {
    // SAFETY: zlib frees only what `allocate` gave it, which follows a header with its layout.
    unsafe {
        let block = address.cast::<u8>().sub(BLOCK_HEADER);
        dealloc(block, block.cast::<Layout>().read());
    }
}

/// The Adler-32 checksum of two runs of bytes joined.
pub fn adler32_combine(first: u32, second: u32, second_len: u32) -> u32 {
    // SAFETY: it only does arithmetic.
    unsafe { z::adler32_combine(first.into(), second.into(), second_len.into()) as u32 }
}

/// The CRC-32 of two runs of bytes joined.
pub fn crc32_combine(first: u32, second: u32, second_len: u32) -> u32 {
    // SAFETY: it only does arithmetic, on a length that is not negative.
    unsafe { z::crc32_combine(first.into(), second.into(), second_len.into()) as u32 }
}
