//! A cursor over bytes that reads big-endian fields and the compact operand encoding.

use crate::code::{ANY_TYPE, FLOAT_WORDS, FUN_WORDS, Operand, Span};
use crate::error::{Checked, ensure};

const TRUNCATED: &str = "truncated";

/// How many registers of each kind there are.
pub(crate) const REGISTERS: u64 = 1024;

/// The low three bits of an operand's first byte.
pub(crate) mod tag {
    pub const MASK: u8 = 7;
    pub const UNSIGNED: u8 = 0;
    pub const INTEGER: u8 = 1;
    pub const ATOM: u8 = 2;
    pub const X: u8 = 3;
    pub const Y: u8 = 4;
    pub const LABEL: u8 = 5;
    pub const EXTENDED: u8 = 7;
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader { rest: bytes }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Checked<u8> {
        self.rest.split_off_first().copied().ok_or(TRUNCATED)
    }

    pub fn bytes(&mut self, count: usize) -> Checked<&'a [u8]> {
        self.rest.split_off(..count).ok_or(TRUNCATED)
    }

    pub fn array<const N: usize>(&mut self) -> Checked<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(TRUNCATED)?;
        self.rest = rest;
        Ok(*array)
    }

    pub fn u16(&mut self) -> Checked<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Checked<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// A count of entries that take at least `entry_size` bytes each, so it is safe to allocate for.
    pub fn count(&mut self, entry_size: usize) -> Checked<usize> {
        let count = self.u32()? as usize;
        ensure(count <= self.rest.len() / entry_size, "the count exceeds the chunk's size")?;
        Ok(count)
    }

    /// A count, then that many entries.
    pub fn table<T>(
        &mut self,
        entry_size: usize,
        mut entry: impl FnMut(&mut Self) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        let count = self.count(entry_size)?;
        let mut table = Vec::with_capacity(count);
        for _ in 0..count {
            table.push(entry(self)?);
        }
        Ok(table)
    }

    /// The non-negative value of the number that starts with `first`, saturated to 64 bits.
    #[inline(always)]
    pub fn value(&mut self, first: u8) -> Checked<u64> {
        if first & 0x08 == 0 {
            Ok(u64::from(first >> 4))
        } else if first & 0x10 == 0 {
            Ok(u64::from(first >> 5) << 8 | u64::from(self.byte()?))
        } else {
            let digits = self.digits(first)?.iter();
            Ok(digits.fold(0, |value: u64, &digit| value.saturating_mul(256).saturating_add(digit.into())))
        }
    }

    /// The big-endian bytes of a number in the long form.
    fn digits(&mut self, first: u8) -> Checked<&'a [u8]> {
        if first >> 5 < 7 {
            return self.bytes(usize::from(first >> 5) + 2);
        }
        // Refusing a length that itself has a length bounds the recursion.
        ensure(self.rest.first().is_none_or(|&next| next < 0xf8), "a number is too long")?;
        let length = usize::try_from(self.unsigned()?).unwrap_or(usize::MAX);
        self.bytes(length.saturating_add(9))
    }

    /// The bytes of a long-form integer, without redundant sign bytes.
    fn signed_digits(&mut self, first: u8) -> Checked<&'a [u8]> {
        let mut digits = self.digits(first)?;
        while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = digits {
            digits = &digits[1..];
        }
        Ok(digits)
    }

    /// The digits of the next operand, which [`Self::operand`] reads as a big integer.
    pub fn big_integer(&mut self) -> Checked<&'a [u8]> {
        let first = self.byte()?;
        self.signed_digits(first)
    }

    /// An operand that must have the unsigned tag.
    #[inline]
    pub fn unsigned(&mut self) -> Checked<u64> {
        let first = self.byte()?;
        ensure(first & tag::MASK == tag::UNSIGNED, "expected an unsigned number")?;
        self.value(first)
    }

    /// One operand. A list gives only its length, and its items follow; a big integer gives index 0.
    #[inline(always)]
    pub fn operand(&mut self) -> Checked<Operand> {
        let first = self.byte()?;
        if first & 0x1f == 0x18 | tag::INTEGER {
            return self.long_integer(first);
        }
        let value = self.value(first)?;
        Ok(match first & tag::MASK {
            tag::UNSIGNED => Operand::Unsigned(value),
            tag::INTEGER => Operand::Integer(value as i64),
            tag::ATOM if value == 0 => Operand::Nil,
            tag::ATOM => Operand::Atom(index(value - 1)?),
            tag::X => Operand::X(register(value)?, ANY_TYPE),
            tag::Y => Operand::Y(register(value)?, ANY_TYPE),
            tag::LABEL => Operand::Label(index(value)?),
            tag::EXTENDED => return self.extended(value),
            _ => return Err("unknown operand tag"),
        })
    }

    fn long_integer(&mut self, first: u8) -> Checked<Operand> {
        Ok(match self.signed_digits(first)? {
            [high, low @ ..] if low.len() < 8 => Operand::Integer(
                low.iter().fold(i64::from(*high as i8), |value, &digit| value << 8 | i64::from(digit)),
            ),
            _ => Operand::BigInteger(0),
        })
    }

    #[inline]
    fn extended(&mut self, kind: u64) -> Checked<Operand> {
        Ok(match kind {
            1 => Operand::List(Span { start: 0, len: index(self.unsigned()?)? }),
            2 => Operand::Fr(register(self.unsigned()?)?),
            3 => Operand::Unsigned(self.allocation_words()?),
            4 => Operand::Literal(index(self.unsigned()?)?),
            5 => {
                let first = self.byte()?;
                let number = register(self.value(first)?)?;
                let type_index = index(self.unsigned()?)?;
                match first & tag::MASK {
                    tag::X => Operand::X(number, type_index),
                    tag::Y => Operand::Y(number, type_index),
                    _ => return Err("a type is attached to something other than a register"),
                }
            }
            _ => return Err("unknown extended operand tag"),
        })
    }

    fn allocation_words(&mut self) -> Checked<u64> {
        let count = self.unsigned()?;
        ensure(count <= 3, "an allocation list is too long")?;
        let mut words = 0;
        for _ in 0..count {
            let size = match self.unsigned()? {
                0 => 1,
                1 => FLOAT_WORDS,
                2 => FUN_WORDS,
                _ => return Err("unknown kind in an allocation list"),
            };
            words += size * u64::from(index(self.unsigned()?)?);
        }
        Ok(words)
    }
}

#[inline(always)]
fn index(value: u64) -> Checked<u32> {
    u32::try_from(value).map_err(|_| "an index or count is out of range")
}

#[inline(always)]
fn register(value: u64) -> Checked<u16> {
    ensure(value < REGISTERS, "register number out of range")?;
    Ok(value as u16)
}
