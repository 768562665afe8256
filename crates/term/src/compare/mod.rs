//! The order of terms.

#[cfg(test)]
mod tests;
mod tries;

use crate::external::PID_NUMBER_BITS;
use crate::layout::*;
use crate::lockstep::{Pair, first_difference, first_elements_apart};
use crate::{Big, Callee, External, ExternalKind, Map, NodeName, Term, View};
use std::cmp::Ordering::{self, Equal, Greater, Less};
use tries::walk_with_tries;

impl Term<'_> {
    /// Erlang's order, in which `1` and `1.0` are equal.
    #[inline(always)]
    pub fn compare(self, other: Term) -> Ordering {
        order::<false>(self, other)
    }

    /// The order of map keys: every integer is below every float, and `-0.0` is below `0.0`.
    #[inline(always)]
    pub fn compare_exact(self, other: Term) -> Ordering {
        order::<true>(self, other)
    }

    /// As `==`.
    #[inline]
    pub fn equals(self, other: Term) -> bool {
        self.is(other) || (!self.is_atom() && !other.is_atom() && self.compare(other).is_eq())
    }
}

#[inline(always)]
fn order<'p, const EXACT: bool>(a: Term<'p>, b: Term<'p>) -> Ordering {
    if a.is(b) {
        Equal
    } else if (a.bits() | b.bits()) & TAG_MASK == TAG_SMALL {
        (a.bits() as i64).cmp(&(b.bits() as i64))
    } else if let (Some(a), Some(b)) = (a.as_atom(), b.as_atom()) {
        a.cmp(&b)
    } else {
        order_of_others::<EXACT>(a, b)
    }
}

/// The commonest keys need none of the set-up of a walk.
#[inline(never)]
fn order_of_others<'p, const EXACT: bool>(a: Term<'p>, b: Term<'p>) -> Ordering {
    flat_tuples(a, b).or_else(|| common_leaves(a, b)).unwrap_or_else(|| walk::<EXACT>(a, b))
}

/// The order of two tuples that first differ at small integers or at atoms.
#[inline(always)]
pub(crate) fn flat_tuples(a: Term, b: Term) -> Option<Ordering> {
    let Some((a, b)) = first_elements_apart(a, b)? else { return Some(Equal) };
    let integers = a.as_small().zip(b.as_small()).map(|(a, b)| a.cmp(&b));
    integers.or_else(|| a.as_atom().zip(b.as_atom()).map(|(a, b)| a.cmp(&b)))
}

#[inline(always)]
fn common_leaves(a: Term, b: Term) -> Option<Ordering> {
    if let (Some(a), Some(b)) = (a.as_atom(), b.as_atom()) {
        Some(a.cmp(&b))
    } else if let (Some(a), Some(b)) = (a.as_bits(), b.as_bits()) {
        Some(a.compare(b))
    } else if let (Some(a), Some(b)) = (a.as_big(), b.as_big()) {
        Some(big_with_digits(a, b.negative, b.digits))
    } else {
        None
    }
}

#[inline(never)]
fn walk<'p, const EXACT: bool>(a: Term<'p>, b: Term<'p>) -> Ordering {
    first_difference(a, b, examine::<EXACT>).unwrap_or(Equal)
}

#[inline(always)]
fn examine<'p, const EXACT: bool>(a: Term<'p>, b: Term<'p>) -> Pair<'p, Ordering> {
    let order = if let (Some(a), Some(b)) = (a.as_small(), b.as_small()) {
        a.cmp(&b)
    } else if let Some(order) = common_leaves(a, b) {
        order
    } else {
        match open(a, b, EXACT) {
            Opened::Settled(order) => order,
            Opened::Fields(a, b) => return Pair::Fields(a, b),
            Opened::FlatMaps(a, b) if EXACT => return Pair::Fields(a, b),
            // An exact walk starts no other, so this recursion is one level deep.
            Opened::FlatMaps(a, b) => match a[0].compare_exact(b[0]) {
                Equal => return Pair::Fields(&a[1..], &b[1..]),
                unequal => unequal,
            },
            Opened::Tries(..) => walk_with_tries(a, b, EXACT),
        }
    };
    if order.is_eq() { Pair::Alike } else { Pair::Decided(order) }
}

/// What looking one level into two terms shows.
enum Opened<'p> {
    Settled(Ordering),
    /// The first of these that differ decide.
    Fields(&'p [Term<'p>], &'p [Term<'p>]),
    /// The fields of two flat maps of one size.
    FlatMaps(&'p [Term<'p>], &'p [Term<'p>]),
    /// Two hash tries of one size.
    Tries(Map<'p>, Map<'p>),
}

/// Takes any two terms but a pair of cons cells.
#[inline(never)]
fn open<'p>(a: Term<'p>, b: Term<'p>, exact: bool) -> Opened<'p> {
    if a.is_map() && b.is_map() && a.header() == b.header() && a.kind() == Some(Kind::FlatMap) {
        return Opened::FlatMaps(a.fields(), b.fields());
    }
    if let (Some(a), Some(b)) = (a.as_float(), b.as_float()) {
        return Opened::Settled(if exact || a != b { a.total_cmp(&b) } else { Equal });
    }
    let (a_rank, b_rank) = (Rank::of(a), Rank::of(b));
    if a_rank != b_rank && (exact || a_rank.max(b_rank) > Rank::Float) {
        return Opened::Settled(a_rank.cmp(&b_rank));
    }
    Opened::Settled(match (a.view(), b.view()) {
        (View::Tuple(a), View::Tuple(b)) if a.len() == b.len() => return Opened::Fields(a, b),
        (View::Tuple(a), View::Tuple(b)) => a.len().cmp(&b.len()),
        (View::Map(a), View::Map(b)) if a.len() != b.len() => a.len().cmp(&b.len()),
        (View::Map(a), View::Map(b)) => return Opened::Tries(a, b),
        (View::Bits(a), View::Bits(b)) => a.compare(b),
        (View::Record(_), View::Record(_)) => return Opened::Fields(a.fields(), b.fields()),
        (View::Fun(a), View::Fun(b)) => match callees(a.callee, b.callee) {
            Equal => return Opened::Fields(a.environment, b.environment),
            unequal => unequal,
        },
        (View::Small(a), View::Small(b)) => a.cmp(&b),
        (View::Small(_), View::Big(b)) => sign(b).reverse(),
        (View::Big(a), View::Small(_)) => sign(a),
        (View::Big(a), View::Big(b)) => big_with_digits(a, b.negative, b.digits),
        (View::Small(a), View::Float(b)) => small_with_float(a, b),
        (View::Float(a), View::Small(b)) => small_with_float(b, a).reverse(),
        (View::Big(a), View::Float(b)) => big_with_float(a, b),
        (View::Float(a), View::Big(b)) => big_with_float(b, a).reverse(),
        (View::Atom(a), View::Atom(b)) => a.cmp(&b),
        (View::Reference(a), View::Reference(b)) => a.cmp(&b),
        (View::Port(a), View::Port(b)) => a.cmp(&b),
        (View::Pid(a), View::Pid(b)) => a.cmp(&b),
        (View::External(a), View::External(b)) => externals(a, b),
        (View::External(a), local) => external_to_local(a, local),
        (local, View::External(b)) => external_to_local(b, local).reverse(),
        _ => Equal,
    })
}

/// The order of types.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Integer,
    Float,
    Atom,
    Reference,
    Fun,
    Port,
    Pid,
    Tuple,
    Record,
    Map,
    Nil,
    Cons,
    Bits,
}

impl Rank {
    #[inline]
    fn of(term: Term) -> Rank {
        match term.tag() {
            TAG_SMALL => Rank::Integer,
            TAG_CONS => Rank::Cons,
            TAG_TUPLE => Rank::Tuple,
            TAG_FLOAT => Rank::Float,
            TAG_MAP => Rank::Map,
            TAG_BOXED => match term.kind() {
                Some(Kind::PositiveBig | Kind::NegativeBig) => Rank::Integer,
                Some(Kind::Float) => Rank::Float,
                Some(Kind::Fun) => Rank::Fun,
                Some(Kind::Record) => Rank::Record,
                Some(Kind::ExternalPort) => Rank::Port,
                Some(Kind::ExternalPid) => Rank::Pid,
                Some(Kind::HeapBits | Kind::Slice | Kind::Match) => Rank::Bits,
                _ => Rank::Reference,
            },
            _ => match term.bits() as u8 {
                ATOM => Rank::Atom,
                REFERENCE => Rank::Reference,
                PORT => Rank::Port,
                PID => Rank::Pid,
                _ => Rank::Nil,
            },
        }
    }
}

fn sign(big: Big) -> Ordering {
    if big.negative { Less } else { Greater }
}

#[inline]
fn big_with_digits(a: Big, negative: bool, digits: &[u64]) -> Ordering {
    if a.negative != negative {
        return sign(a);
    }
    let magnitude =
        a.digits.len().cmp(&digits.len()).then_with(|| a.digits.iter().rev().cmp(digits.iter().rev()));
    if negative { magnitude.reverse() } else { magnitude }
}

fn small_with_float(a: i64, b: f64) -> Ordering {
    // The cast saturates far outside the small range, so it ties only when it is exact.
    a.cmp(&(b as i64)).then_with(|| (a as f64).partial_cmp(&b).unwrap_or(Equal))
}

fn big_with_float(a: Big, b: f64) -> Ordering {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let exponent = (b.abs().to_bits() >> FRACTION_BITS) as usize;
    let Some(shift) = exponent.checked_sub(1023 + FRACTION_BITS as usize) else { return sign(a) };
    let mantissa = b.to_bits() & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let shifted = u128::from(mantissa) << (shift % 64);
    let mut digits = [0; 17];
    let (low, high) = (shift / 64, (shifted >> 64) as u64);
    (digits[low], digits[low + 1]) = (shifted as u64, high);
    big_with_digits(a, b < 0.0, &digits[..low + 1 + usize::from(high != 0)])
}

/// Lambdas come before named functions.
#[inline]
pub(crate) fn callees(a: &Callee, b: &Callee) -> Ordering {
    if std::ptr::eq(a, b) {
        return Equal;
    }
    match (a.lambda, b.lambda) {
        (Some(x), Some(y)) => {
            (a.module, x.index, x.old_uniq, x.free).cmp(&(b.module, y.index, y.old_uniq, y.free))
        }
        (None, None) => (a.module, a.name(), a.arity).cmp(&(b.module, b.name(), b.arity)),
        (Some(_), None) => Less,
        (None, Some(_)) => Greater,
    }
}

fn externals(a: External, b: External) -> Ordering {
    let nodes = (a.node.name, a.node.creation).cmp(&(b.node.name, b.node.creation));
    let (a_len, b_len) = (a.numbers().len(), b.numbers().len());
    let padded = |external: External, len: usize| {
        let zeros = std::iter::repeat_n(0, a_len.max(b_len) - len);
        zeros.chain(external.numbers().rev()).collect::<smallvec::SmallVec<[u32; 8]>>()
    };
    let numbers = padded(a, a_len).cmp(&padded(b, b_len));
    if a.kind == ExternalKind::Pid { numbers.then(nodes) } else { nodes.then(numbers) }
}

/// As `externals` on any other node would order them.
#[cold]
fn external_to_local(external: External, local: View) -> Ordering {
    let here = NodeName::current();
    let nodes = (external.node.name, external.node.creation).cmp(&(here.name, here.creation)).then(Greater);
    let View::Pid(pid) = local else { return nodes };
    let own = [(pid.0 >> PID_NUMBER_BITS) as u32, pid.0 as u32 % (1 << PID_NUMBER_BITS)];
    external.numbers().rev().cmp(own).then(nodes)
}
