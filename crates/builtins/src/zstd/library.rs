//! Safe calls into the Zstandard library.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;
use zstd_sys as z;

/// The library's text for what went wrong.
pub type Complaint = &'static CStr;

/// A compressor or a decompressor.
pub struct Codec {
    context: Context,
    /// The prepared dictionary that the context points to.
    dictionary: Option<Arc<Dictionary>>,
}

#[derive(Clone, Copy)]
enum Context {
    Compress(NonNull<z::ZSTD_CCtx>),
    Decompress(NonNull<z::ZSTD_DCtx>),
}

/// A dictionary that is prepared for one direction.
pub struct Dictionary(Tables);

enum Tables {
    Compress(NonNull<z::ZSTD_CDict>),
    Decompress(NonNull<z::ZSTD_DDict>),
}

/// A setting of one direction.
#[derive(Clone, Copy)]
pub enum Parameter {
    Compress(z::ZSTD_cParameter),
    Decompress(z::ZSTD_dParameter),
}

// SAFETY: a context belongs to no thread, and is used only through `&mut Codec`.
unsafe impl Send for Codec {}
// SAFETY: a prepared dictionary is only read.
unsafe impl Send for Dictionary {}
// SAFETY: as above.
unsafe impl Sync for Dictionary {}

const WRONG_DIRECTION: Complaint = c"Operation is for the other direction";

fn checked(code: usize) -> Result<usize, Complaint> {
    // SAFETY: both take any code, and the names are constants.
    unsafe {
        if z::ZSTD_isError(code) == 0 { Ok(code) } else { Err(CStr::from_ptr(z::ZSTD_getErrorName(code))) }
    }
}

impl Codec {
    /// `None` if there is no memory for it.
    pub fn new(compresses: bool) -> Option<Self> {
        // SAFETY: they have no conditions.
        let context = unsafe {
            match compresses {
                true => Context::Compress(NonNull::new(z::ZSTD_createCCtx())?),
                false => Context::Decompress(NonNull::new(z::ZSTD_createDCtx())?),
            }
        };
        Some(Codec { context, dictionary: None })
    }

    pub fn compresses(&self) -> bool {
        matches!(self.context, Context::Compress(_))
    }

    pub fn load_dictionary(&mut self, bytes: &[u8]) -> Result<(), Complaint> {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the context is live, and copies the bytes.
        checked(unsafe {
            match self.context {
                Context::Compress(context) => z::ZSTD_CCtx_loadDictionary(context.as_ptr(), start, len),
                Context::Decompress(context) => z::ZSTD_DCtx_loadDictionary(context.as_ptr(), start, len),
            }
        })?;
        self.dictionary = None;
        Ok(())
    }

    pub fn use_dictionary(&mut self, dictionary: &Arc<Dictionary>) -> Result<(), Complaint> {
        // SAFETY: the context is live, and the dictionary is kept for as long as it points there.
        checked(unsafe {
            match (self.context, &dictionary.0) {
                (Context::Compress(context), Tables::Compress(tables)) => {
                    z::ZSTD_CCtx_refCDict(context.as_ptr(), tables.as_ptr())
                }
                (Context::Decompress(context), Tables::Decompress(tables)) => {
                    z::ZSTD_DCtx_refDDict(context.as_ptr(), tables.as_ptr())
                }
                _ => return Err(WRONG_DIRECTION),
            }
        })?;
        self.dictionary = Some(dictionary.clone());
        Ok(())
    }

    pub fn set(&mut self, parameter: Parameter, value: i32) -> Result<(), Complaint> {
        // SAFETY: the context is live, and checks the value.
        let code = unsafe {
            match (self.context, parameter) {
                (Context::Compress(context), Parameter::Compress(key)) => {
                    z::ZSTD_CCtx_setParameter(context.as_ptr(), key, value)
                }
                (Context::Decompress(context), Parameter::Decompress(key)) => {
                    z::ZSTD_DCtx_setParameter(context.as_ptr(), key, value)
                }
                _ => return Err(WRONG_DIRECTION),
            }
        };
        checked(code).map(drop)
    }

    pub fn get(&mut self, parameter: Parameter) -> Result<i32, Complaint> {
        let mut value = 0;
        // SAFETY: the context is live.
        let code = unsafe {
            match (self.context, parameter) {
                (Context::Compress(context), Parameter::Compress(key)) => {
                    z::ZSTD_CCtx_getParameter(context.as_ptr(), key, &mut value)
                }
                (Context::Decompress(context), Parameter::Decompress(key)) => {
                    z::ZSTD_DCtx_getParameter(context.as_ptr(), key, &mut value)
                }
                _ => return Err(WRONG_DIRECTION),
            }
        };
        checked(code).map(|_| value)
    }

    /// Promises the size of the next frame's content.
    pub fn pledge(&mut self, size: u64) -> Result<(), Complaint> {
        let Context::Compress(context) = self.context else { return Err(WRONG_DIRECTION) };
        // SAFETY: the context is live.
        checked(unsafe { z::ZSTD_CCtx_setPledgedSrcSize(context.as_ptr(), size) }).map(drop)
    }

    /// Abandons the frame, and keeps the settings.
    pub fn reset(&mut self) {
        let session = z::ZSTD_ResetDirective::ZSTD_reset_session_only;
        // SAFETY: the context is live. This kind of reset cannot fail.
        unsafe {
            match self.context {
                Context::Compress(context) => z::ZSTD_CCtx_reset(context.as_ptr(), session),
                Context::Decompress(context) => z::ZSTD_DCtx_reset(context.as_ptr(), session),
            }
        };
    }

    /// Runs until the input is used up or one block of output is full.
    pub fn run(&mut self, input: &[u8], directive: z::ZSTD_EndDirective) -> Result<Step, Complaint> {
        // SAFETY: they have no conditions.
        let size =
            unsafe { if self.compresses() { z::ZSTD_CStreamOutSize() } else { z::ZSTD_DStreamOutSize() } };
        let mut output = Vec::<u8>::with_capacity(size);
        let mut from = z::ZSTD_inBuffer { src: input.as_ptr().cast(), size: input.len(), pos: 0 };
        let mut to = z::ZSTD_outBuffer { dst: output.as_mut_ptr().cast(), size, pos: 0 };
        loop {
            // SAFETY: the context is live, and each buffer has the size that it states.
            let pending = checked(unsafe {
                match self.context {
                    Context::Compress(context) => {
                        z::ZSTD_compressStream2(context.as_ptr(), &mut to, &mut from, directive)
                    }
                    Context::Decompress(context) => {
                        z::ZSTD_decompressStream(context.as_ptr(), &mut to, &mut from)
                    }
                }
            })?;
            if from.pos == from.size || to.pos == to.size {
                // SAFETY: the library has written that many bytes.
                unsafe { output.set_len(to.pos) };
                return Ok(Step { output, consumed: from.pos, has_more: to.pos == to.size && pending > 0 });
            }
        }
    }
}

/// What `Codec::run` did.
pub struct Step {
    pub output: Vec<u8>,
    pub consumed: usize,
    /// Whether output may be left that did not fit.
    pub has_more: bool,
}

impl Drop for Codec {
    fn drop(&mut self) {
        // SAFETY: the context is live, and not used again.
        unsafe {
            match self.context {
                Context::Compress(context) => z::ZSTD_freeCCtx(context.as_ptr()),
                Context::Decompress(context) => z::ZSTD_freeDCtx(context.as_ptr()),
            }
        };
    }
}

impl Dictionary {
    /// One for compressing at `level`, or with none for decompressing. `None` if the bytes are damaged.
    pub fn new(bytes: &[u8], level: Option<i32>) -> Option<Self> {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: both copy the bytes.
        Some(Dictionary(unsafe {
            match level {
                Some(level) => Tables::Compress(NonNull::new(z::ZSTD_createCDict(start, len, level))?),
                None => Tables::Decompress(NonNull::new(z::ZSTD_createDDict(start, len))?),
            }
        }))
    }

    pub fn id(&self) -> u32 {
        // SAFETY: the tables are live.
        unsafe {
            match self.0 {
                Tables::Compress(tables) => z::ZSTD_getDictID_fromCDict(tables.as_ptr()),
                Tables::Decompress(tables) => z::ZSTD_getDictID_fromDDict(tables.as_ptr()),
            }
        }
    }
}

impl Drop for Dictionary {
    fn drop(&mut self) {
        // SAFETY: the tables are live, and no codec points to them.
        unsafe {
            match self.0 {
                Tables::Compress(tables) => z::ZSTD_freeCDict(tables.as_ptr()),
                Tables::Decompress(tables) => z::ZSTD_freeDDict(tables.as_ptr()),
            }
        };
    }
}

/// The number in a dictionary's header, or 0 if it has none.
pub fn dictionary_id(bytes: &[u8]) -> u32 {
    // SAFETY: it reads within the length.
    unsafe { z::ZSTD_getDictID_fromDict(bytes.as_ptr().cast(), bytes.len()) }
}

pub fn frame_header(frame: &[u8]) -> Result<z::ZSTD_FrameHeader, Complaint> {
    let mut header = MaybeUninit::zeroed();
    // SAFETY: it reads within the length.
    match checked(unsafe { z::ZSTD_getFrameHeader(header.as_mut_ptr(), frame.as_ptr().cast(), frame.len()) })?
    {
        // SAFETY: it has filled in the header.
        0 => Ok(unsafe { header.assume_init() }),
        _ => Err(c"Src size is incorrect"),
    }
}
