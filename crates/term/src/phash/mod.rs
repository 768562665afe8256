//! `erlang:phash2` and the older `erlang:phash`, whose values are the same on every Erlang system.

mod first;
mod second;

use crate::external::{FIRST_NUMBER_BITS, PID_NUMBER_BITS};
use crate::layout::TAG_BITS;
use crate::{Bits, ExternalKind, Term, View};

/// A portable hash, and what it took.
#[derive(Clone, Copy)]
pub struct PortableHash {
    pub value: u32,
    /// Terms and words visited.
    pub steps: usize,
}

/// Weinberger's hash of the name, in which a Latin-1 character counts as one byte.
pub(crate) fn of_name(name: &str) -> u32 {
    let step = |hash: u32, byte: u8| {
        let hash = (hash << 4).wrapping_add(byte.into());
        let top = hash & 0xF000_0000;
        hash ^ top >> 24 ^ top
    };
    name.chars().fold(0, |hash, character| match u8::try_from(character) {
        Ok(byte) => step(hash, byte),
        Err(_) => character.encode_utf8(&mut [0; 4]).bytes().fold(hash, step),
    })
}

/// The low and the high half.
fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

/// Both zeros hash as the positive one.
fn float_halves(value: f64) -> (u32, u32) {
    halves((value + 0.0).to_bits())
}

#[inline]
fn as_byte(term: Term) -> Option<u8> {
    (term.bits() & !Term::small(0xFF).bits() == 0).then_some((term.bits() >> TAG_BITS) as u8)
}

/// The count and the value of the bits after the last whole byte, if there are any.
#[inline]
fn trailing_bits(bits: Bits) -> Option<(u32, u32)> {
    let count = Some(bits.bit_len() % 8).filter(|&count| count > 0)?;
    let value = bits.slice(bits.bit_len() - count, count)?.read(count)?;
    Some((count as u32, value as u32))
}

/// The kind of an identifier of any node, and the low half of its number and the high.
fn identifier(view: View) -> Option<(ExternalKind, (u32, u32))> {
    match view {
        View::Pid(pid) => Some((ExternalKind::Pid, (pid.0 as u32 % (1 << PID_NUMBER_BITS), 0))),
        View::Port(port) => Some((ExternalKind::Port, halves(port.0))),
        View::Reference(reference) => {
            Some((ExternalKind::Reference, (reference.number() as u32 % (1 << FIRST_NUMBER_BITS), 0)))
        }
        View::External(external) => {
            let mut numbers = external.numbers();
            Some((external.kind, (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))))
        }
        _ => None,
    }
}
