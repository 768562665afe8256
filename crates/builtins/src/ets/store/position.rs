//! Where keys lie in a table's order.
//!
//! Each key has a 128-bit position. Keys are ordered by position, and by their terms where positions
//! tie. In a hashed table the position is the hash; in an ordered one it is the start of an encoding
//! that keeps term order. So most steps of a search compare integers and touch no row.

use super::Row;
use crate::match_spec::is_wildcard;
use purlin_term::{Term, View};
use smallvec::{SmallVec, smallvec};
use std::cmp::Ordering;

/// How a table finds and orders the keys of its rows.
#[derive(Clone, Copy)]
pub struct Keys {
    /// The key's place in an object, from zero.
    pub index: usize,
    pub ordered: bool,
}

/// A key to search for.
#[derive(Clone, Copy)]
pub struct Probe<'k> {
    pub position: u128,
    pub key: Term<'k>,
    /// Whether no other key has this position.
    unique: bool,
}

/// A point between keys.
#[derive(Clone, Copy)]
pub struct Cut<'k> {
    pub position: u128,
    tie: Tie<'k>,
    /// Whether keys that `tie` does not tell apart lie before the cut.
    past: bool,
}

/// What keys at a cut's own position are compared with.
#[derive(Clone, Copy)]
enum Tie<'k> {
    Nothing,
    Key(Term<'k>),
    Pattern(Term<'k>),
}

impl Keys {
    #[inline(always)]
    pub fn probe(self, key: Term<'_>) -> Probe<'_> {
        if self.ordered {
            let (position, unique) = ordered_position(key);
            Probe { position, key, unique }
        } else {
            Probe { position: hashed(key.hash_transient()), key, unique: false }
        }
    }

    #[inline]
    pub fn of(self, row: &Row) -> Term<'_> {
        row.key(self.index)
    }

    #[inline]
    pub fn compare(self, left: Term, right: Term) -> Ordering {
        if self.ordered { left.compare(right) } else { left.compare_exact(right) }
    }
}

#[inline(never)]
fn ordered_position(key: Term) -> (u128, bool) {
    let (position, _, unique) = encode::<false>(key);
    (position, unique)
}

/// The position of a hash.
#[inline]
pub fn hashed(hash: u64) -> u128 {
    u128::from(hash) << 64
}

/// The hash at a position.
#[inline]
pub fn hash_at(position: u128) -> u64 {
    (position >> 64) as u64
}

impl<'k> Probe<'k> {
    /// How a key of an ordered table at the same position compares with this one.
    #[inline]
    pub fn settle<'t>(&self, other: impl FnOnce() -> Term<'t>) -> Ordering {
        if self.unique { Ordering::Equal } else { other().compare(self.key) }
    }

    /// The cut next to the key: after it if `past`, else before it.
    #[inline]
    pub fn cut(&self, past: bool) -> Cut<'k> {
        Cut {
            position: self.position,
            tie: if self.unique { Tie::Nothing } else { Tie::Key(self.key) },
            past,
        }
    }
}

impl<'k> Cut<'k> {
    pub const FIRST: Self = Cut::before(0);
    pub const LAST: Self = Cut::after(u128::MAX);

    pub const fn before(position: u128) -> Self {
        Cut { position, tie: Tie::Nothing, past: false }
    }

    pub const fn after(position: u128) -> Self {
        Cut { position, tie: Tie::Nothing, past: true }
    }

    /// The cuts around all keys of an ordered table that can match `pattern`.
    pub fn around(pattern: Term<'k>) -> [Self; 2] {
        let (low, high, _) = encode::<true>(pattern);
        let tie = Tie::Pattern(pattern);
        [Cut { position: low, tie, past: false }, Cut { position: high, tie, past: true }]
    }

    /// Whether the key at `position` lies before the cut.
    #[inline]
    pub fn follows<'t>(&self, keys: Keys, position: u128, key: impl FnOnce() -> Term<'t>) -> bool {
        if position != self.position {
            return position < self.position;
        }
        let order = match self.tie {
            Tie::Nothing => Ordering::Equal,
            Tie::Key(own) => keys.compare(key(), own),
            Tie::Pattern(pattern) => compare_with_pattern(key(), pattern),
        };
        order.is_lt() || (order.is_eq() && self.past)
    }
}

/// Term order, as far as the first part of `pattern` that matches more than one term.
fn compare_with_pattern<'a>(key: Term<'a>, pattern: Term<'a>) -> Ordering {
    let mut pending: SmallVec<[(Term, Term); 8]> = smallvec![(key, pattern)];
    while let Some((key, pattern)) = pending.pop() {
        let order = match (key.view(), pattern.view()) {
            _ if is_wildcard(pattern) || pattern.is_map() => break,
            (View::Tuple(keys), View::Tuple(patterns)) if keys.len() == patterns.len() => {
                pending.extend(keys.iter().copied().zip(patterns.iter().copied()).rev());
                continue;
            }
            (View::Cons(head, tail), View::Cons(head_pattern, tail_pattern)) => {
                pending.extend([(tail, tail_pattern), (head, head_pattern)]);
                continue;
            }
            _ => key.compare(pattern),
        };
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// The first byte of each kind of term. None is 0 or 0xFF, which are left for the ends of texts.
mod tag {
    pub const END: u8 = 0x01;
    pub const BELOW_INTEGERS: u8 = 0x10;
    /// Less the number of bytes that follow.
    pub const NEGATIVE: u8 = 0x1F;
    /// Plus the number of bytes that follow.
    pub const POSITIVE: u8 = 0x20;
    pub const ABOVE_INTEGERS: u8 = 0x2F;
    pub const ATOM: u8 = 0x30;
    pub const REFERENCE: u8 = 0x31;
    pub const FUN: u8 = 0x32;
    pub const PORT: u8 = 0x33;
    pub const PID: u8 = 0x34;
    /// Plus the arity.
    pub const TUPLE: u8 = 0x40;
    pub const LARGE_TUPLE: u8 = 0xBE;
    pub const RECORD: u8 = 0xBF;
    pub const MAP: u8 = 0xC0;
    pub const NIL: u8 = 0xC1;
    pub const CONS: u8 = 0xC2;
    pub const BITS: u8 = 0xC3;
}

/// Why an encoding ends early, and so what fills the rest of the position.
enum Rest {
    Zeros,
    Ones,
    /// A wildcard: anything may follow.
    Any,
}

struct Encoder<const PATTERN: bool> {
    written: u128,
    /// Bytes left.
    room: u32,
}

/// The lowest and highest position of what `term` stands for, and whether all of it fitted.
#[inline]
fn encode<const PATTERN: bool>(term: Term) -> (u128, u128, bool) {
    let mut encoder = Encoder::<PATTERN> { written: 0, room: 16 };
    let outcome = encoder.term(term).and_then(|()| encoder.byte(tag::END));
    let low = encoder.written.unbounded_shl(8 * encoder.room);
    let high = low | u128::MAX.unbounded_shr(128 - 8 * encoder.room);
    match outcome {
        Ok(()) => (low, low, true),
        Err(Rest::Zeros) => (low, low, false),
        Err(Rest::Ones) => (high, high, false),
        Err(Rest::Any) => (low, high, false),
    }
}

impl<const PATTERN: bool> Encoder<PATTERN> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) -> Result<(), Rest> {
        self.room = self.room.checked_sub(1).ok_or(Rest::Zeros)?;
        self.written = self.written << 8 | u128::from(byte);
        Ok(())
    }

    /// Ends with a tag that leaves the order within its kind to the terms.
    fn only(&mut self, tag: u8) -> Result<(), Rest> {
        self.byte(tag).and(Err(Rest::Zeros))
    }

    #[inline(always)]
    fn term(&mut self, term: Term) -> Result<(), Rest> {
        if PATTERN && (is_wildcard(term) || term.is_map()) {
            Err(Rest::Any)
        } else if let Some(value) = term.as_small() {
            self.integer(value)
        } else if let Some(name) = term.atom_name() {
            self.byte(tag::ATOM)?;
            self.text(name.as_bytes())?;
            self.byte(0)
        } else {
            self.compound(term)
        }
    }

    /// Each level of nesting writes a byte, which bounds the recursion.
    fn compound(&mut self, term: Term) -> Result<(), Rest> {
        match term.view() {
            View::Tuple(elements) if elements.len() < usize::from(tag::LARGE_TUPLE - tag::TUPLE) => {
                self.byte(tag::TUPLE + elements.len() as u8)?;
                elements.iter().try_for_each(|&element| self.term(element))
            }
            View::Tuple(_) if PATTERN => self.byte(tag::LARGE_TUPLE).and(Err(Rest::Any)),
            View::Tuple(_) => self.only(tag::LARGE_TUPLE),
            View::Cons(head, tail) => {
                self.byte(tag::CONS)?;
                [head, tail].into_iter().try_for_each(|part| self.term(part))
            }
            View::Nil => self.byte(tag::NIL),
            View::Bits(bits) => {
                self.byte(tag::BITS)?;
                let (mut start, len) = ([0; 16], bits.bit_len().min(128));
                bits.slice(0, len).unwrap_or(bits).copy_to(&mut start, 0);
                self.text(&start[..len.div_ceil(8)])?;
                if bits.is_binary() { self.byte(0) } else { Err(Rest::Zeros) }
            }
            View::Big(big) => match term.decode() {
                Ok(value) => self.integer(value),
                Err(_) => self.huge(big.negative),
            },
            View::Float(value) if !(i64::MIN as f64..-(i64::MIN as f64)).contains(&value) => {
                self.huge(value < 0.0)
            }
            View::Float(value) => {
                self.integer(value.floor() as i64)?;
                if value.fract() == 0.0 { Ok(()) } else { Err(Rest::Ones) }
            }
            View::Record(_) => self.only(tag::RECORD),
            View::Map(_) => self.only(tag::MAP),
            View::Fun(_) => self.only(tag::FUN),
            _ if term.is_pid() => self.only(tag::PID),
            _ if term.is_port() => self.only(tag::PORT),
            _ => self.only(tag::REFERENCE),
        }
    }

    fn huge(&mut self, negative: bool) -> Result<(), Rest> {
        self.only(if negative { tag::BELOW_INTEGERS } else { tag::ABOVE_INTEGERS })
    }

    #[inline(always)]
    fn integer(&mut self, value: i64) -> Result<(), Rest> {
        let len = 8 - (value ^ (value >> 63)).leading_zeros() / 8;
        self.byte(if value < 0 { tag::NEGATIVE - len as u8 } else { tag::POSITIVE + len as u8 })?;
        (0..len).rev().try_for_each(|at| self.byte((value >> (8 * at)) as u8))
    }

    /// A zero is followed by 0xFF, so that it sorts above the zero that ends a text.
    #[inline(always)]
    fn text(&mut self, bytes: &[u8]) -> Result<(), Rest> {
        bytes.iter().try_for_each(|&byte| {
            self.byte(byte)?;
            if byte == 0 { self.byte(0xFF) } else { Ok(()) }
        })
    }
}
