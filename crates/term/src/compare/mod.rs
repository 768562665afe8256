//! The order of terms.
//!
//! Shallow terms are compared by recursion. Deep ones and hash tries go on with a stack on the heap.

#[cfg(test)]
mod tests;

use crate::equal::NATIVE_DEPTH;
use crate::external::PID_NUMBER_BITS;
use crate::layout::*;
use crate::{Big, Bits, Callee, External, ExternalKind, Map, NodeName, Term, View};
use std::cmp::Ordering::{self, Equal, Greater, Less};

impl Term<'_> {
    /// Erlang's order, in which `1` and `1.0` are equal.
    #[inline]
    pub fn compare(self, other: Term) -> Ordering {
        order::<false>(self, other, NATIVE_DEPTH)
    }

    /// The order of map keys: every integer is below every float, and `-0.0` is below `0.0`.
    #[inline]
    pub fn compare_exact(self, other: Term) -> Ordering {
        order::<true>(self, other, NATIVE_DEPTH)
    }

    /// As `==`.
    #[inline]
    pub fn equals(self, other: Term) -> bool {
        self.is(other) || (!self.is_atom() && !other.is_atom() && self.compare(other).is_eq())
    }
}

#[inline(always)]
fn order<'p, const EXACT: bool>(a: Term<'p>, b: Term<'p>, depth: u32) -> Ordering {
    if a.is(b) {
        Equal
    } else if (a.bits() | b.bits()) & TAG_MASK == TAG_SMALL {
        (a.bits() as i64).cmp(&(b.bits() as i64))
    } else {
        walk::<EXACT>(a, b, depth)
    }
}

/// Compares two different words.
fn walk<'p, const EXACT: bool>(mut a: Term<'p>, mut b: Term<'p>, depth: u32) -> Ordering {
    let Some(depth) = depth.checked_sub(1) else { return walk_on_heap(a, b, EXACT) };
    loop {
        if let (Some((a_head, a_tail)), Some((b_head, b_tail))) = (a.as_cons(), b.as_cons()) {
            match order::<EXACT>(a_head, b_head, depth) {
                Equal => (a, b) = (a_tail, b_tail),
                unequal => return unequal,
            }
        } else if let (Some(a_fields), Some(b_fields)) = (a.as_tuple(), b.as_tuple()) {
            if a_fields.len() != b_fields.len() {
                return a_fields.len().cmp(&b_fields.len());
            }
            let ([a_rest @ .., a_last], [b_rest @ .., b_last]) = (a_fields, b_fields) else { return Equal };
            match slices::<EXACT>(a_rest, b_rest, depth) {
                Equal => (a, b) = (*a_last, *b_last),
                unequal => return unequal,
            }
        } else if let (Some(a), Some(b)) = (a.as_atom(), b.as_atom()) {
            return a.cmp(&b);
        } else if let (Some(a), Some(b)) = (a.as_small(), b.as_small()) {
            return a.cmp(&b);
        } else {
            return walk_other::<EXACT>(a, b, depth);
        }
        if a.is(b) {
            return Equal;
        }
    }
}

#[inline(always)]
fn slices<'p, const EXACT: bool>(a: &[Term<'p>], b: &[Term<'p>], depth: u32) -> Ordering {
    a.iter().zip(b).map(|(&a, &b)| order::<EXACT>(a, b, depth)).find(|order| order.is_ne()).unwrap_or(Equal)
}

/// Out of line, so that `walk` keeps a small frame.
#[inline(never)]
fn walk_other<'p, const EXACT: bool>(a: Term<'p>, b: Term<'p>, depth: u32) -> Ordering {
    match open(a, b, EXACT) {
        Opened::Settled(order) => order,
        Opened::Fields(a, b) => slices::<EXACT>(a, b, depth),
        Opened::FlatMaps([a_keys, a @ ..], [b_keys, b @ ..]) => {
            order::<true>(*a_keys, *b_keys, depth).then_with(|| slices::<EXACT>(a, b, depth))
        }
        _ => walk_on_heap(a, b, EXACT),
    }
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
#[inline(always)]
fn open<'p>(a: Term<'p>, b: Term<'p>, exact: bool) -> Opened<'p> {
    if let (Some(a), Some(b)) = (a.as_bits(), b.as_bits()) {
        return Opened::Settled(bitstrings(a, b));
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
        (View::Map(a), View::Map(b)) if a.len() > MAX_FLAT_MAP => return Opened::Tries(a, b),
        (View::Map(_), View::Map(_)) => return Opened::FlatMaps(a.fields(), b.fields()),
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

/// The first 56 bits settle most comparisons without a call.
#[inline]
pub(crate) fn bitstrings(a: Bits, b: Bits) -> Ordering {
    let common = a.bit_len().min(b.bit_len());
    let first = common.min(56);
    a.read(first)
        .cmp(&b.read(first))
        .then_with(|| if common > first { long_bitstrings(a, b, common) } else { Equal })
        .then(a.bit_len().cmp(&b.bit_len()))
}

fn long_bitstrings(a: Bits, b: Bits, common: usize) -> Ordering {
    let (mut done, mut order) = (56, Equal);
    if let ((a, 0), (b, 0)) = (a.storage(), b.storage())
        && common > 2 * 56
    {
        (done, order) = (common / 8 * 8, a[..common / 8].cmp(&b[..common / 8]));
    }
    while order.is_eq() && done < common {
        let len = (common - done).min(56);
        let read = |bits: Bits| bits.slice(done, len)?.read(len);
        (done, order) = (done + len, read(a).cmp(&read(b)));
    }
    order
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

/// Two terms, and whether to compare them exactly.
type Question<'p> = (Term<'p>, Term<'p>, bool);

enum Frame<'p> {
    Pair(Question<'p>),
    Fields(&'p [Term<'p>], &'p [Term<'p>], bool),
    Search(Box<Search<'p>>),
}

#[cold]
fn walk_on_heap<'p>(a: Term<'p>, b: Term<'p>, exact: bool) -> Ordering {
    let mut stack = vec![Frame::Pair((a, b, exact))];
    let mut answer = Equal;
    while let Some(frame) = stack.pop() {
        let (a, b, exact) = match frame {
            Frame::Search(mut search) => match search.resume(answer) {
                Some(question) => {
                    stack.push(Frame::Search(search));
                    question
                }
                None => {
                    answer = search.best.map_or(Equal, |(_, order)| order);
                    continue;
                }
            },
            _ if answer.is_ne() => continue,
            Frame::Pair(question) => question,
            Frame::Fields([a, a_rest @ ..], [b, b_rest @ ..], exact) => {
                if !a_rest.is_empty() {
                    stack.push(Frame::Fields(a_rest, b_rest, exact));
                }
                (*a, *b, exact)
            }
            Frame::Fields(..) => continue,
        };
        answer = Equal;
        if a.is(b) {
            continue;
        }
        if let (Some(a), Some(b)) = (a.as_cons(), b.as_cons()) {
            stack.extend([Frame::Pair((a.1, b.1, exact)), Frame::Pair((a.0, b.0, exact))]);
            continue;
        }
        match open(a, b, exact) {
            Opened::Settled(order) => answer = order,
            Opened::Fields(a, b) => stack.push(Frame::Fields(a, b, exact)),
            Opened::FlatMaps(a, b) => {
                stack.extend([Frame::Fields(&a[1..], &b[1..], exact), Frame::Pair((a[0], b[0], true))]);
            }
            Opened::Tries(a, b) => stack.push(Frame::Search(Box::new(Search::new(a, b, exact)))),
        }
    }
    answer
}

/// Orders two tries without sorting them, by finding the least key at which they differ.
struct Search<'p> {
    /// Keys not yet looked at, each with its two values.
    candidates: Vec<[Term<'p>; 3]>,
    /// The least key so far whose values differ, and their order.
    best: Option<(Term<'p>, Ordering)>,
    asked: Asked<'p>,
    exact: bool,
}

#[derive(Clone, Copy)]
enum Asked<'p> {
    Nothing,
    /// Whether this candidate's key is below the best.
    Key([Term<'p>; 3]),
    /// The order of this key's values.
    Values(Term<'p>),
}

impl<'p> Search<'p> {
    fn new(a: Map<'p>, b: Map<'p>, exact: bool) -> Self {
        let same_keys = a.iter().zip(b.iter()).all(|((a, _), (b, _))| a == b);
        let candidates = if same_keys {
            let entries = a.iter().zip(b.iter()).map(|((key, a), (_, b))| [key, a, b]);
            entries.filter(|[_, a, b]| !a.is(*b)).collect()
        } else {
            // Keys come before values: the map with the least key that the other lacks is the lesser.
            let only_in = |map: Map<'p>, other: Map<'p>, order: Ordering| {
                let lacking = map.iter().filter(move |(key, _)| other.get(*key).is_none());
                lacking.map(move |(key, _)| [key, Term::small(order as i64), Term::small(0)])
            };
            only_in(a, b, Less).chain(only_in(b, a, Greater)).collect()
        };
        Search { candidates, best: None, asked: Asked::Nothing, exact }
    }

    /// Takes the answer to the last question, and asks the next.
    fn resume(&mut self, answer: Ordering) -> Option<Question<'p>> {
        match self.asked {
            Asked::Key(candidate) if answer.is_lt() => return Some(self.ask_values(candidate)),
            Asked::Values(key) if answer.is_ne() => self.best = Some((key, answer)),
            _ => {}
        }
        let candidate = self.candidates.pop()?;
        let Some((best, _)) = self.best else { return Some(self.ask_values(candidate)) };
        self.asked = Asked::Key(candidate);
        Some((candidate[0], best, true))
    }

    fn ask_values(&mut self, [key, a, b]: [Term<'p>; 3]) -> Question<'p> {
        self.asked = Asked::Values(key);
        (a, b, self.exact)
    }
}
