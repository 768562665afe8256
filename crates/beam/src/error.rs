//! Why a file is refused.

/// A failed check, before the caller adds where it happened.
pub(crate) type Checked<T> = Result<T, &'static str>;

/// Fails with `cause` unless `holds`.
#[inline(always)]
pub(crate) fn ensure(holds: bool, cause: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(cause) }
}

/// Why a file is not a loadable module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The container around the chunks is damaged.
    #[error("corrupt file header: {0}")]
    Container(&'static str),
    /// A required chunk is absent or empty.
    #[error("missing {0} chunk")]
    MissingChunk(&'static str),
    /// A chunk's contents are damaged.
    #[error("corrupt {chunk} chunk: {cause}")]
    Chunk { chunk: &'static str, cause: &'static str },
    /// The compiler that wrote the file predates OTP 24.
    #[error("compiled for an old version of the runtime system; recompile it with the running release")]
    TooOld,
    /// The compiler that wrote the file is newer than the running release.
    #[error("compiled for a later version of the runtime system; recompile it with the running release")]
    TooNew,
    /// An opcode is unknown or retired.
    #[error("opcode {number} at code offset {offset} is not one that the running release loads")]
    Opcode { number: u8, offset: usize },
    /// An instruction is damaged. `function` reads `name/arity`.
    #[error("bad code in {function}, at {instruction} (code offset {offset}): {cause}")]
    Code { function: String, instruction: &'static str, offset: usize, cause: &'static str },
}

impl Error {
    /// For `map_err`: blames a failed check on `chunk`.
    pub(crate) fn in_chunk(chunk: &'static str) -> impl Fn(&'static str) -> Error {
        move |cause| Error::Chunk { chunk, cause }
    }
}
