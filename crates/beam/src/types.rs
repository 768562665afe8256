//! The types that the Erlang compiler inferred for registers.

use std::ops::{BitAnd, BitOr};

use purlin_release::Release;

use crate::error::{Checked, ensure};
use crate::reader::Reader;

/// The first version of the chunk with a bit for native records.
const RECORDS_VERSION: u32 = 4;
/// These flags follow the bits for the kinds.
const HAS_MIN: u16 = 1;
const HAS_MAX: u16 = 2;
const HAS_UNIT: u16 = 4;

/// A set of kinds of term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kinds(pub u16);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const ATOM: Kinds = Kinds(1 << 0);
    /// Match contexts count as bitstrings.
    pub const BITSTRING: Kinds = Kinds(1 << 1);
    pub const CONS: Kinds = Kinds(1 << 2);
    pub const FLOAT: Kinds = Kinds(1 << 3);
    pub const FUN: Kinds = Kinds(1 << 4);
    pub const INTEGER: Kinds = Kinds(1 << 5);
    pub const MAP: Kinds = Kinds(1 << 6);
    pub const NIL: Kinds = Kinds(1 << 7);
    pub const PID: Kinds = Kinds(1 << 8);
    pub const PORT: Kinds = Kinds(1 << 9);
    pub const REFERENCE: Kinds = Kinds(1 << 10);
    pub const TUPLE: Kinds = Kinds(1 << 11);
    /// A native record.
    pub const RECORD: Kinds = Kinds(1 << 12);
    pub const ANY: Kinds = Kinds((1 << 13) - 1);

    /// Whether every kind in `other` is in this set.
    pub const fn contains(self, other: Kinds) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether the sets share a kind.
    pub const fn intersects(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Kinds {
    type Output = Kinds;

    fn bitor(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Kinds;

    fn bitand(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }
}

/// What is known about a register's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kinds: Kinds,
    /// The inclusive lower bound, if the value is a number.
    pub min: Option<i64>,
    /// The inclusive upper bound, if the value is a number.
    pub max: Option<i64>,
    /// From 1 to 256: a divisor of the size in bits, if the value is a bitstring.
    pub unit: u16,
}

impl Type {
    /// Any term.
    pub const ANY: Type = Type { kinds: Kinds::ANY, min: None, max: None, unit: 1 };

    fn read(reader: &mut Reader, kind_bits: u32) -> Checked<Type> {
        let (word, all) = (reader.u16()?, (1 << kind_bits) - 1);
        let kinds = if word & all == all { Kinds::ANY } else { Kinds(word & all) };
        let bits = word >> kind_bits;
        ensure(kinds != Kinds::NONE, "a type is empty")?;
        let mut bound = |flag: u16| -> Checked<Option<i64>> {
            if bits & flag == 0 {
                return Ok(None);
            }
            ensure(kinds.intersects(Kinds::INTEGER | Kinds::FLOAT), "a type has a bound but no number")?;
            Ok(Some(i64::from_be_bytes(reader.array()?)))
        };
        let (min, max) = (bound(HAS_MIN)?, bound(HAS_MAX)?);
        let mut unit = 1;
        if bits & HAS_UNIT != 0 {
            ensure(kinds.contains(Kinds::BITSTRING), "a type has a unit but no bitstring")?;
            unit += u16::from(reader.byte()?);
        }
        Ok(Type { kinds, min, max, unit })
    }
}

/// The table, which is empty if the chunk is absent or of another version.
pub(crate) fn parse(chunk: &[u8], release: &Release) -> Checked<Vec<Type>> {
    let mut reader = Reader::new(chunk);
    let version = if chunk.is_empty() { 0 } else { reader.u32()? };
    if !release.type_versions.contains(&version) {
        return Ok(Vec::new());
    }
    let kind_bits = if version < RECORDS_VERSION { 12 } else { 13 };
    let types = reader.table(2, |reader| Type::read(reader, kind_bits))?;
    ensure(types.first() == Some(&Type::ANY), "the first type is not \"any\"")?;
    Ok(types)
}
