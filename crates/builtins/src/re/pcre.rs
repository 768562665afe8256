//! Safe calls into PCRE2.
#![allow(unsafe_code)]

use super::dialect::{self, Translation};
use super::tables::LATIN1;
use pcre2_sys::*;
use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::{NonNull, null_mut};

/// The position of a group that took no part in a match.
pub const UNSET: usize = usize::MAX;

/// Machine code pays for itself after about this many bytes of subject.
const BYTES_BEFORE_JIT: usize = 2048;
/// What starting the interpreter costs, in bytes of subject.
const CALL_BYTES: usize = 128;
/// A thread frees backtracking memory above this after the match that needed it.
const KEPT_FRAME_BYTES: usize = 1 << 20;

/// The compile flags that a term may ask for. Others could turn off PCRE2's checks.
const COMPILE_FLAGS: u32 = PCRE2_ANCHORED
    | PCRE2_CASELESS
    | PCRE2_DOLLAR_ENDONLY
    | PCRE2_DOTALL
    | PCRE2_DUPNAMES
    | PCRE2_EXTENDED
    | PCRE2_FIRSTLINE
    | PCRE2_MULTILINE
    | PCRE2_NEVER_UTF
    | PCRE2_NO_AUTO_CAPTURE
    | PCRE2_NO_START_OPTIMIZE
    | PCRE2_UCP
    | PCRE2_UNGREEDY
    | PCRE2_UTF;

/// All besides its source that decides what a pattern compiles to. Zero is PCRE2's default.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub flags: u32,
    pub newline: u8,
    pub bsr: u8,
    /// Whether to read the pattern as PCRE 8 does, with Latin-1's letters.
    pub is_legacy: bool,
}

/// Why a pattern does not compile, and where in its source.
pub struct CompileError {
    pub message: String,
    pub offset: usize,
}

/// A compiled pattern, which stays on one thread.
pub struct Regex {
    code: NonNull<pcre2_code_8>,
    pub groups: u32,
    is_utf: bool,
    /// Bytes that the interpreter has been given.
    heat: Cell<usize>,
    has_jit: Cell<bool>,
}

/// Bytes that are known to be valid for a pattern.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    regex: &'a Regex,
    bytes: &'a [u8],
}

/// How much work a match may do.
#[derive(Clone, Copy)]
pub struct Limits {
    pub steps: u32,
    pub depth: u32,
    /// Whether the caller set them. Machine code counts differently, so then it is not used.
    pub exact: bool,
}

/// Why a match gave no answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Steps,
    Depth,
    BadOffset,
}

/// The working memory of matches.
pub struct Matcher {
    data: NonNull<pcre2_match_data_8>,
    context: NonNull<pcre2_match_context_8>,
    pairs: u32,
}

/// PCRE2 gives null only when memory has run out.
fn allocated<T>(pointer: *mut T) -> NonNull<T> {
    NonNull::new(pointer).unwrap_or_else(|| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()))
}

fn text(write: impl FnOnce(&mut [u8; 256])) -> String {
    let mut buffer = [0; 256];
    write(&mut buffer);
    CStr::from_bytes_until_nul(&buffer).map(CStr::to_string_lossy).unwrap_or_default().into_owned()
}

fn error_message(code: i32) -> String {
    // SAFETY: the length is the buffer's.
    text(|buffer| _ = unsafe { pcre2_get_error_message_8(code, buffer.as_mut_ptr(), buffer.len()) })
}

/// The library's version and date.
pub fn version() -> String {
    // SAFETY: the version takes at most 24 bytes.
    text(|buffer| _ = unsafe { pcre2_config_8(PCRE2_CONFIG_VERSION, buffer.as_mut_ptr().cast()) })
}

/// A pointer that is readable even if `bytes` is empty.
fn start_of(bytes: &[u8]) -> *const u8 {
    if bytes.is_empty() { LATIN1.as_ptr() } else { bytes.as_ptr() }
}

impl Regex {
    pub fn new(source: &[u8], settings: Settings) -> Result<Regex, CompileError> {
        let translation = match settings.is_legacy {
            true => Translation::new(source, settings.flags & (PCRE2_UTF | PCRE2_UCP) == PCRE2_UTF),
            false => Translation::unchanged(source),
        };
        let regex = Regex::compile(&translation, settings, 0)?;
        // `\C` can stop inside a character, and then PCRE2 may read past the subject.
        if regex.is_utf && regex.info::<u32>(PCRE2_INFO_HASBACKSLASHC) != 0 {
            return Regex::compile(&translation, settings, PCRE2_NEVER_BACKSLASH_C);
        }
        Ok(regex)
    }

    fn compile(
        translation: &Translation,
        settings: Settings,
        more_flags: u32,
    ) -> Result<Regex, CompileError> {
        let (pattern, flags) = (&translation.pattern, settings.flags & COMPILE_FLAGS | more_flags);
        let (mut error, mut offset) = (0, 0);
        // SAFETY: the context lives across its uses, the tables are static and in PCRE2's layout, the length
        // is the pattern's, and the setters ignore values that they do not know.
        let code = unsafe {
            let context = allocated(pcre2_compile_context_create_8(null_mut())).as_ptr();
            if settings.is_legacy {
                pcre2_set_character_tables_8(context, LATIN1.as_ptr());
                pcre2_set_compile_extra_options_8(context, PCRE2_EXTRA_ALLOW_LOOKAROUND_BSK);
            }
            pcre2_set_newline_8(context, settings.newline.into());
            pcre2_set_bsr_8(context, settings.bsr.into());
            let code =
                pcre2_compile_8(start_of(pattern), pattern.len(), flags, &mut error, &mut offset, context);
            pcre2_compile_context_free_8(context);
            code
        };
        let Some(code) = NonNull::new(code) else {
            let message = dialect::message(error)
                .filter(|_| settings.is_legacy)
                .map_or_else(|| error_message(error), String::from);
            return Err(CompileError { message, offset: translation.source_offset(offset) });
        };
        let mut regex =
            Regex { code, groups: 0, is_utf: false, heat: Cell::new(0), has_jit: Cell::new(false) };
        regex.groups = regex.info(PCRE2_INFO_CAPTURECOUNT);
        regex.is_utf = regex.info::<u32>(PCRE2_INFO_ALLOPTIONS) & PCRE2_UTF != 0;
        Ok(regex)
    }

    /// `T` is the integer type that PCRE2 documents for `item`.
    fn info<T: Default + Copy>(&self, item: u32) -> T {
        let mut value = [T::default(); 2];
        // SAFETY: no item is larger than two of the integers that are asked for.
        unsafe { pcre2_pattern_info_8(self.code.as_ptr(), item, value.as_mut_ptr().cast()) };
        value[0]
    }

    /// The size of its bytecode.
    pub fn size(&self) -> usize {
        self.info(PCRE2_INFO_SIZE)
    }

    /// Whether it has the line break conventions of `settings`, where that has any.
    pub fn follows(&self, settings: Settings) -> bool {
        [(settings.newline, PCRE2_INFO_NEWLINE), (settings.bsr, PCRE2_INFO_BSR)]
            .into_iter()
            .all(|(wanted, item)| wanted == 0 || self.info::<u32>(item) == wanted.into())
    }

    /// Whether CR LF is one line break.
    pub fn has_crlf_newline(&self) -> bool {
        matches!(
            self.info(PCRE2_INFO_NEWLINE),
            PCRE2_NEWLINE_CRLF | PCRE2_NEWLINE_ANY | PCRE2_NEWLINE_ANYCRLF
        )
    }

    /// Each named group with its number, sorted by name.
    pub fn names(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let [count, size] =
            [PCRE2_INFO_NAMECOUNT, PCRE2_INFO_NAMEENTRYSIZE].map(|item| self.info::<u32>(item) as usize);
        // SAFETY: the table is inside the compiled pattern, and has `count` entries of `size` bytes.
        let table = unsafe {
            std::slice::from_raw_parts(self.info::<usize>(PCRE2_INFO_NAMETABLE) as *const u8, count * size)
        };
        table.chunks(size.max(1)).filter_map(|entry| {
            let (number, name) = entry.split_first_chunk()?;
            Some((CStr::from_bytes_until_nul(name).ok()?.to_bytes(), u16::from_be_bytes(*number).into()))
        })
    }

    /// Nothing if the pattern needs UTF-8 and `bytes` is not that.
    pub fn subject<'a>(&'a self, bytes: &'a [u8]) -> Option<Subject<'a>> {
        (!self.is_utf || str::from_utf8(bytes).is_ok()).then_some(Subject { regex: self, bytes })
    }

    /// Counts a use, and says whether there is machine code for it.
    fn warm(&self, bytes: usize) -> bool {
        if self.heat.get() < BYTES_BEFORE_JIT {
            self.heat.set(self.heat.get() + CALL_BYTES + bytes);
            if self.heat.get() >= BYTES_BEFORE_JIT {
                // SAFETY: no other thread has the pattern, and no match is running.
                let failed = unsafe { pcre2_jit_compile_8(self.code.as_ptr(), PCRE2_JIT_COMPLETE) } != 0;
                self.has_jit.set(!failed && self.info::<usize>(PCRE2_INFO_JITSIZE) > 0);
            }
        }
        self.has_jit.get()
    }
}

impl Drop for Regex {
    fn drop(&mut self) {
        // SAFETY: the pattern is owned.
        unsafe { pcre2_code_free_8(self.code.as_ptr()) }
    }
}

impl<'a> Subject<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Whether a match may start at `offset`.
    pub fn is_boundary(self, offset: usize) -> bool {
        self.bytes
            .get(offset)
            .map_or(offset == self.bytes.len(), |byte| !self.regex.is_utf || byte & 0xC0 != 0x80)
    }
}

impl Matcher {
    pub fn new() -> Matcher {
        let pairs = 16;
        // SAFETY: null asks for the default allocator.
        let (data, context) = unsafe {
            (pcre2_match_data_create_8(pairs, null_mut()), pcre2_match_context_create_8(null_mut()))
        };
        Matcher { data: allocated(data), context: allocated(context), pairs }
    }

    /// The start and end of each group up to the last that is set; none if nothing matches from `offset` on.
    pub fn find(
        &mut self,
        subject: Subject,
        offset: usize,
        flags: u32,
        limits: Limits,
    ) -> Result<&[[usize; 2]], Failure> {
        let Subject { regex, bytes } = subject;
        if !subject.is_boundary(offset) {
            return Err(Failure::BadOffset);
        }
        if regex.groups >= self.pairs {
            self.renew(regex.groups + 1);
        }
        let has_jit = regex.warm(bytes.len() - offset) && !limits.exact && flags & PCRE2_ANCHORED == 0;
        let (code, data, context) = (regex.code.as_ptr(), self.data.as_ptr(), self.context.as_ptr());
        let mut count = PCRE2_ERROR_JIT_STACKLIMIT;
        // SAFETY: the subject is valid for the pattern, the offset is on a boundary inside it, and the match
        // data and context are owned.
        let frame_bytes = unsafe {
            pcre2_set_match_limit_8(context, limits.steps);
            if has_jit {
                count = pcre2_jit_match_8(code, start_of(bytes), bytes.len(), offset, flags, data, context);
            }
            // The interpreter backtracks on the heap, so it also takes over when the stack is too small.
            if count == PCRE2_ERROR_JIT_STACKLIMIT {
                pcre2_set_depth_limit_8(context, limits.depth);
                let flags = flags | PCRE2_NO_JIT | PCRE2_NO_UTF_CHECK;
                count = pcre2_match_8(code, start_of(bytes), bytes.len(), offset, flags, data, context);
                pcre2_get_match_data_heapframes_size_8(data)
            } else {
                0
            }
        };
        if frame_bytes > KEPT_FRAME_BYTES {
            self.renew(self.pairs);
        }
        match count {
            // SAFETY: the match has set this many pairs, and they stay while `self` is borrowed.
            1.. => Ok(unsafe {
                std::slice::from_raw_parts(
                    pcre2_get_ovector_pointer_8(self.data.as_ptr()).cast(),
                    count as usize,
                )
            }),
            PCRE2_ERROR_MATCHLIMIT => Err(Failure::Steps),
            PCRE2_ERROR_DEPTHLIMIT | PCRE2_ERROR_HEAPLIMIT | PCRE2_ERROR_NOMEMORY => Err(Failure::Depth),
            _ => Ok(&[]),
        }
    }

    /// Replaces the match data with one of at least as many pairs, and keeps the last match's groups.
    fn renew(&mut self, pairs: u32) {
        // SAFETY: both are owned, the new one is no smaller, and the old one is not used again.
        unsafe {
            let old =
                std::mem::replace(&mut self.data, allocated(pcre2_match_data_create_8(pairs, null_mut())))
                    .as_ptr();
            pcre2_get_ovector_pointer_8(self.data.as_ptr())
                .copy_from(pcre2_get_ovector_pointer_8(old), 2 * self.pairs as usize);
            pcre2_match_data_free_8(old);
        }
        self.pairs = pairs;
    }
}

impl Drop for Matcher {
    fn drop(&mut self) {
        // SAFETY: both are owned.
        unsafe {
            pcre2_match_data_free_8(self.data.as_ptr());
            pcre2_match_context_free_8(self.context.as_ptr());
        }
    }
}
