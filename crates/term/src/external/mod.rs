//! The external term format, as `term_to_binary` writes it and `binary_to_term` reads it.

mod atom_table;
mod build;
mod decode;
mod encode;
mod identifier;
mod input;
mod leaves;
mod scalars;
mod small_maps;
mod write;

pub use atom_table::{AtomTable, CACHE_ENTRIES};
pub use decode::{DecodeOptions, decode, decode_bare};
pub use encode::{EncodeOptions, Encoder, RunLong, encode};
pub use identifier::Identifier;
pub(crate) use identifier::{FIRST_NUMBER_BITS, PID_NUMBER_BITS};
pub use input::Input;

use std::hash::BuildHasher;
use std::sync::LazyLock;

/// The first byte of every encoded term.
pub const VERSION: u8 = 131;

/// Bytes that hold a float written as text.
const FLOAT_TEXT_BYTES: usize = 31;

mod tag {
    pub const RECORD: u8 = 67;
    pub const FLOAT: u8 = 70;
    pub const BITSTRING: u8 = 77;
    pub const COMPRESSED: u8 = 80;
    pub const CACHED_ATOM: u8 = 82;
    pub const PID: u8 = 88;
    pub const SHORT_PORT: u8 = 89;
    pub const REFERENCE: u8 = 90;
    pub const BYTE: u8 = 97;
    pub const INTEGER: u8 = 98;
    pub const FLOAT_TEXT: u8 = 99;
    pub const LATIN1_ATOM: u8 = 100;
    pub const OLDEST_REFERENCE: u8 = 101;
    pub const OLD_PORT: u8 = 102;
    pub const OLD_PID: u8 = 103;
    pub const SMALL_TUPLE: u8 = 104;
    pub const TUPLE: u8 = 105;
    pub const NIL: u8 = 106;
    pub const STRING: u8 = 107;
    pub const LIST: u8 = 108;
    pub const BINARY: u8 = 109;
    pub const SMALL_BIG: u8 = 110;
    pub const BIG: u8 = 111;
    pub const LAMBDA: u8 = 112;
    pub const EXPORT: u8 = 113;
    pub const OLD_REFERENCE: u8 = 114;
    pub const SMALL_LATIN1_ATOM: u8 = 115;
    pub const MAP: u8 = 116;
    pub const ATOM: u8 = 118;
    pub const SMALL_ATOM: u8 = 119;
    pub const PORT: u8 = 120;
    pub const LOCAL: u8 = 121;
}

/// Marks bytes written with the `local` option as this OS process's own.
fn local_checksum(bytes: &[u8]) -> u32 {
    static KEY: LazyLock<std::hash::RandomState> = LazyLock::new(Default::default);
    KEY.hash_one(bytes) as u32
}
