//! The general paths of bit syntax, which compiled code calls when its inline paths do not apply.

mod build;
mod half;
mod quick;
mod read;
#[cfg(test)]
mod tests;

pub use build::{SegmentError, build};
pub use read::{read_float, read_integer, read_utf8, read_utf16, read_utf32};

/// One segment of a bitstring that is being built.
#[derive(Clone, Debug)]
pub struct Segment {
    pub kind: SegmentKind,
    /// Not read for `Append`, `Text` and the UTF kinds, except that `Dynamic` always takes an argument.
    pub size: Size,
    pub unit: u16,
    pub little: bool,
    /// Its position in the source, for `error_info`.
    pub number: u32,
}

/// What a segment holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SegmentKind {
    /// A whole bitstring in first place, which may be extended without being copied.
    Append,
    Binary,
    Integer,
    Float,
    Utf8,
    Utf16,
    Utf32,
    /// Constant bytes. It takes no argument.
    Text(Box<[u8]>),
}

/// How many units a segment holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// All of a bitstring.
    All,
    Fixed(u64),
    /// The argument after the value says.
    Dynamic,
}
