//! Writes terms in one pass. Lengths that are not known ahead are filled in afterwards.
//!
//! Each function takes a place in the buffer and gives the next. One that lacks room or lies too deep
//! pauses: it and each of its callers leave what they have yet to write, and the encoder starts those anew.

use super::identifier::{pid_numbers, reference_numbers};
use super::scalars::{big_integer, float, integer, put, put_tagged, short_object};
use super::{Encoder, FLOAT_TEXT_BYTES, tag};
use crate::NATIVE_DEPTH;
use crate::layout::{
    ATOM, Kind, NIL, TAG_BITS, TAG_BOXED, TAG_CONS, TAG_FLOAT, TAG_IMMEDIATE, TAG_SMALL, TAG_TUPLE,
};
use crate::{Atom, Bits, ExternalKind, Fun, Map, NodeName, Pid, PortId, Record, Term, View, number};

const MAX_ATOM_BYTES: usize = 3 + 4 * Atom::MAX_CHARS;
/// What any term may write without asking. A fun has two atoms and some numbers.
pub(super) const ROOM: usize = 2 * MAX_ATOM_BYTES + 128;
const MAX_STRING: usize = u16::MAX as usize;
const FLOAT_TEXT_DECIMALS: u16 = 20;

/// The next place, or nothing at a pause.
type Step = Option<usize>;

/// What is left to write of a term.
pub(super) enum Pending<'p> {
    One(Term<'p>),
    Terms(&'p [Term<'p>]),
    /// The keys and the values.
    Pairs(&'p [Term<'p>], &'p [Term<'p>]),
    List {
        rest: Term<'p>,
        len: usize,
        len_at: usize,
    },
    /// The keys and values of a large map.
    Sorted(std::vec::IntoIter<Term<'p>>),
    FunSize {
        size_at: usize,
        shared_before: usize,
    },
}

impl<'p> Encoder<'_, 'p> {
    /// False if it has paused.
    pub(super) fn start(&mut self, term: Term<'p>) -> bool {
        let step = self.term(self.written, term, NATIVE_DEPTH);
        self.stop(step, 0)
    }

    /// False if it has paused again.
    pub(super) fn resume(&mut self, pending: Pending<'p>) -> bool {
        let (at, older, depth) = (self.written, self.pending.len(), NATIVE_DEPTH);
        let step = match pending {
            Pending::One(term) => self.term(at, term, depth),
            Pending::Terms(terms) => self.terms(at, terms, depth),
            Pending::Pairs(keys, values) => self.pairs(at, keys, values, depth),
            Pending::List { rest, len, len_at } => self.elements(at, rest, len, len_at, depth),
            Pending::Sorted(terms) => self.sorted(at, terms, depth),
            Pending::FunSize { size_at, shared_before } => self.end_fun(at, size_at, shared_before),
        };
        self.stop(step, older)
    }

    /// At a pause the innermost term has left its rest first, and must be taken up first.
    #[inline(always)]
    fn stop(&mut self, step: Step, older: usize) -> bool {
        match step {
            Some(end) => self.written = end,
            None => self.pending[older..].reverse(),
        }
        step.is_some()
    }

    /// Pauses before `term`, which needs `wanted` bytes more than any term.
    #[cold]
    fn pause(&mut self, at: usize, term: Term<'p>, wanted: usize) -> Step {
        (self.written, self.wanted) = (at, wanted);
        self.leave(Pending::One(term))
    }

    #[cold]
    fn leave(&mut self, pending: Pending<'p>) -> Step {
        self.pending.push(pending);
        None
    }

    #[inline(always)]
    fn lacks(&self, at: usize, wanted: usize) -> bool {
        at + wanted + ROOM > self.buffer.len()
    }

    #[inline(always)]
    fn term(&mut self, at: usize, term: Term<'p>, depth: u32) -> Step {
        let Some(room) = self.buffer.get_mut(at..at + ROOM) else { return self.pause(at, term, 0) };
        match term.tag() {
            TAG_SMALL => Some(at + integer(room, term.bits() as i64 >> TAG_BITS)),
            TAG_IMMEDIATE if term.bits() as u8 == ATOM => Some(self.atom(at, term.as_atom()?)),
            TAG_IMMEDIATE if term.bits() as u8 == NIL => Some(at + put(room, [tag::NIL])),
            TAG_FLOAT if self.options.minor_version > 0 => Some(at + float(room, term.as_float()?)),
            TAG_TUPLE if let Some(elements) = term.as_tuple().filter(|_| depth > 0) => {
                let header = match u8::try_from(elements.len()) {
                    Ok(arity) => put(room, [tag::SMALL_TUPLE, arity]),
                    Err(_) => put_tagged(room, tag::TUPLE, elements.len() as u32),
                };
                self.terms(at + header, elements, depth - 1)
            }
            TAG_CONS if depth > 0 => self.list(at, term, depth - 1),
            TAG_BOXED if let Some(size) = short_object(room, term) => Some(at + size),
            TAG_BOXED if let Some(bits) = term.as_bits() => self.bits(at, term, bits),
            _ if depth > 0 => self.other(at, term, depth - 1),
            _ => self.pause(at, term, 0),
        }
    }

    #[inline(never)]
    fn other(&mut self, at: usize, term: Term<'p>, depth: u32) -> Step {
        if let Some(map) = term.as_map() {
            self.map(at, map, depth)
        } else if let Some(pid) = term.as_pid() {
            Some(self.pid(at, pid))
        } else if let Some(reference) = term.as_reference() {
            if !term.is_immediate() {
                term.publish();
            }
            let (node, (numbers, count)) = (self.own_node(), reference_numbers(reference));
            Some(self.identifier(at, ExternalKind::Reference, node, numbers.into_iter().take(count)))
        } else if let Some(big) = term.as_big() {
            if self.lacks(at, 8 * big.digits.len()) {
                return self.pause(at, term, 8 * big.digits.len());
            }
            Some(at + big_integer(&mut self.buffer[at..], big.negative, big.digits))
        } else if let (Some(Kind::HashNode), [_bitmap, slots @ ..]) = (term.boxed_kind(), term.fields()) {
            self.terms(at, slots, depth)
        } else {
            self.rare(at, term, depth)
        }
    }

    #[inline(never)]
    fn rare(&mut self, at: usize, term: Term<'p>, depth: u32) -> Step {
        Some(match term.view() {
            View::Fun(fun) => return self.fun(at, fun, depth),
            View::Record(record) => return self.record(at, term, record, depth),
            View::External(other) => self.identifier(at, other.kind, Some(other.node), other.numbers()),
            View::Port(PortId(number)) => {
                let node = self.own_node();
                self.identifier(
                    at,
                    ExternalKind::Port,
                    node,
                    [number as u32, (number >> 32) as u32].into_iter(),
                )
            }
            View::Float(value) if self.options.minor_version > 0 => at + float(&mut self.buffer[at..], value),
            View::Float(value) => {
                let (text, mut bytes) =
                    (number::scientific(value, FLOAT_TEXT_DECIMALS), [0; FLOAT_TEXT_BYTES]);
                bytes.iter_mut().zip(text).for_each(|(place, byte)| *place = byte);
                let at = self.put(at, [tag::FLOAT_TEXT]);
                self.put(at, bytes)
            }
            _ => unreachable!("its callers write the other kinds"),
        })
    }

    #[inline(never)]
    fn terms(&mut self, mut at: usize, mut terms: &'p [Term<'p>], depth: u32) -> Step {
        while let Some(&term) = terms.split_off_first() {
            let Some(next) = self.term(at, term, depth) else { return self.leave(Pending::Terms(terms)) };
            at = next;
        }
        Some(at)
    }

    #[inline(always)]
    fn list(&mut self, at: usize, list: Term<'p>, depth: u32) -> Step {
        if list.as_cons().is_some_and(|(head, _)| byte(head).is_some()) {
            return self.string(at, list, depth);
        }
        self.buffer[at] = tag::LIST;
        self.elements(at + 5, list, 0, at + 1, depth)
    }

    /// Writes a list that starts with a byte, as a string if it is short, proper and all bytes.
    #[inline(never)]
    fn string(&mut self, at: usize, list: Term<'p>, depth: u32) -> Step {
        let (room, mut rest, mut len) = (&mut self.buffer[at + 3..], list, 0);
        let most = room.len().min(MAX_STRING);
        while let Some((head, tail)) = rest.as_cons()
            && let Some(byte) = byte(head)
            && len < most
        {
            (room[len], rest, len) = (byte, tail, len + 1);
        }
        if rest.is_nil() {
            let [high, low] = (len as u16).to_be_bytes();
            Some(self.put(at, [tag::STRING, high, low]) + len)
        } else if len == most && most < MAX_STRING {
            self.pause(at, list, MAX_STRING)
        } else {
            self.buffer[at] = tag::LIST;
            self.elements(at + 5, list, 0, at + 1, depth)
        }
    }

    #[inline(never)]
    fn elements(
        &mut self,
        mut at: usize,
        mut rest: Term<'p>,
        mut len: usize,
        len_at: usize,
        depth: u32,
    ) -> Step {
        while let Some((head, tail)) = rest.as_cons() {
            (rest, len) = (tail, len + 1);
            let Some(next) = self.term(at, head, depth) else {
                return self.leave(Pending::List { rest, len, len_at });
            };
            at = next;
        }
        self.fill(len_at, len);
        match self.buffer.get_mut(at) {
            Some(place) if rest.is_nil() => Some(at + put(std::slice::from_mut(place), [tag::NIL])),
            _ => self.pause(at, rest, 0),
        }
    }

    #[inline(always)]
    fn map(&mut self, at: usize, map: Map<'p>, depth: u32) -> Step {
        self.buffer[at] = tag::MAP;
        self.fill(at + 1, map.len());
        match (map.as_flat(), map.term().fields()) {
            (Some((keys, values)), _) => {
                self.pairs(at + 5, keys.as_tuple().unwrap_or_default(), values, depth)
            }
            // The slots of a trie hold keys and values in turn, and inner nodes.
            (None, [_len, _bitmap, slots @ ..]) if !self.options.deterministic => {
                self.terms(at + 5, slots, depth)
            }
            _ => self.sort(at, map, depth),
        }
    }

    #[inline(never)]
    fn pairs(
        &mut self,
        mut at: usize,
        mut keys: &'p [Term<'p>],
        mut values: &'p [Term<'p>],
        depth: u32,
    ) -> Step {
        while let (Some(&key), Some(&value)) = (keys.split_off_first(), values.split_off_first()) {
            let Some(middle) = self.term(at, key, depth) else {
                self.leave(Pending::One(value));
                return self.leave(Pending::Pairs(keys, values));
            };
            let Some(next) = self.term(middle, value, depth) else {
                return self.leave(Pending::Pairs(keys, values));
            };
            at = next;
        }
        Some(at)
    }

    #[inline(never)]
    fn sort(&mut self, at: usize, map: Map<'p>, depth: u32) -> Step {
        // Asking for the room first lets a long sort count as long work.
        if self.lacks(at, 4 * map.len()) {
            return self.pause(at, map.term(), 4 * map.len());
        }
        let mut pairs: Vec<_> = map.iter().map(<[Term; 2]>::from).collect();
        pairs.sort_unstable_by(|[a, _], [b, _]| a.compare_exact(*b));
        self.sorted(at + 5, pairs.into_flattened().into_iter(), depth)
    }

    fn sorted(&mut self, mut at: usize, mut terms: std::vec::IntoIter<Term<'p>>, depth: u32) -> Step {
        while let Some(term) = terms.next() {
            let Some(next) = self.term(at, term, depth) else { return self.leave(Pending::Sorted(terms)) };
            at = next;
        }
        Some(at)
    }

    #[inline(always)]
    pub(super) fn put<const N: usize>(&mut self, at: usize, bytes: [u8; N]) -> usize {
        at + put(&mut self.buffer[at..], bytes)
    }

    #[inline(always)]
    fn fill(&mut self, at: usize, len: usize) {
        self.is_too_large |= len > u32::MAX as usize;
        self.put(at, (len as u32).to_be_bytes());
    }

    #[inline(always)]
    fn atom(&mut self, at: usize, atom: Atom) -> usize {
        if let Some(position) = self.atoms.as_mut().and_then(|atoms| atoms.position(atom)) {
            return self.put(at, [tag::CACHED_ATOM, position]);
        }
        let name = atom.name();
        match (self.buffer.get_mut(at..at + 18), name.len()) {
            (Some(room), len @ ..=16) if self.options.minor_version == 2 => {
                put(room, [tag::SMALL_ATOM, len as u8]);
                put(&mut room[2..], atom.first_bytes());
                if let Some(&last) = name.as_bytes().last_chunk::<8>() {
                    put(&mut room[len - 6..], last);
                }
                at + 2 + len
            }
            _ => self.any_atom(at, name),
        }
    }

    #[inline(never)]
    fn any_atom(&mut self, at: usize, name: &str) -> usize {
        if self.options.minor_version < 2 && name.chars().all(|char| u8::try_from(char).is_ok()) {
            let at = self.put(at, [tag::LATIN1_ATOM, 0, name.chars().count() as u8]);
            return name.chars().fold(at, |at, char| self.put(at, [char as u8]));
        }
        let at = match (name.len() as u16).to_be_bytes() {
            [0, len] => self.put(at, [tag::SMALL_ATOM, len]),
            [high, low] => self.put(at, [tag::ATOM, high, low]),
        };
        self.buffer[at..][..name.len()].copy_from_slice(name.as_bytes());
        at + name.len()
    }

    #[inline(never)]
    fn bits(&mut self, at: usize, term: Term<'p>, bits: Bits<'p>) -> Step {
        let ((bytes, offset), len) = (bits.storage(), bits.byte_len());
        match self.buffer.get_mut(at..at + 5 + len) {
            Some(room) if offset == 0 && bits.is_binary() && len < self.shares_from.min(MAX_STRING) => {
                put_tagged(room, tag::BINARY, len as u32);
                room[5..].copy_from_slice(bytes);
                Some(at + 5 + len)
            }
            _ => self.any_bits(at, term),
        }
    }

    #[inline(never)]
    fn any_bits(&mut self, at: usize, term: Term<'p>) -> Step {
        let bits = term.as_bits()?;
        let (len, last_bits) = (bits.byte_len(), bits.bit_len() % 8);
        self.buffer[at] = if last_bits == 0 { tag::BINARY } else { tag::BITSTRING };
        self.fill(at + 1, len);
        if self.is_too_large {
            return None;
        }
        if last_bits == 0 && bits.storage().1 == 0 && len >= self.shares_from {
            self.shared.push((at + 5, bits));
            self.shared_bytes += len;
            return Some(at + 5);
        }
        if self.lacks(at, len) {
            return self.pause(at, term, len);
        }
        let start = if last_bits == 0 { at + 5 } else { self.put(at + 5, [last_bits as u8]) };
        let target = &mut self.buffer[start..][..len];
        target.last_mut().into_iter().for_each(|last| *last = 0);
        bits.copy_to(target, 0);
        Some(start + len)
    }

    fn record(&mut self, at: usize, term: Term<'p>, record: Record<'p>, depth: u32) -> Step {
        let Record { definition, values } = record;
        let front = [definition.module(), definition.name()];
        let names = front.iter().chain(definition.fields()).filter_map(|name| name.as_atom());
        let wanted = names.clone().map(|name| 3 + name.name().len()).sum();
        if self.lacks(at, wanted) {
            return self.pause(at, term, wanted);
        }
        let at = at + put_tagged(&mut self.buffer[at..], tag::RECORD, values.len() as u32);
        let at = self.put(at, [definition.is_exported().into()]);
        let at = names.fold(at, |at, name| self.atom(at, name));
        self.terms(at, values, depth)
    }

    fn fun(&mut self, at: usize, Fun { callee, environment }: Fun<'p>, depth: u32) -> Step {
        let Some(lambda) = callee.lambda else {
            let at = self.put(at, [tag::EXPORT]);
            let at = [callee.module, callee.name()].into_iter().fold(at, |at, name| self.atom(at, name));
            return Some(self.put(at, [tag::BYTE, callee.arity]));
        };
        let (size_at, shared_before, room) = (at + 1, self.shared_bytes, &mut self.buffer[at..at + 30]);
        put(room, [tag::LAMBDA, 0, 0, 0, 0, callee.arity]);
        put(&mut room[6..], lambda.md5);
        put(&mut room[22..], lambda.index.to_be_bytes());
        put(&mut room[26..], u32::from(lambda.free).to_be_bytes());
        let mut at = self.atom(at + 30, callee.module);
        at += integer(&mut self.buffer[at..], lambda.index.into());
        at += integer(&mut self.buffer[at..], (lambda.old_uniq as i32).into());
        // The creator is always given as the first process.
        let at = self.pid(at, Pid(0));
        match self.terms(at, environment, depth) {
            Some(end) => self.end_fun(end, size_at, shared_before),
            None => self.leave(Pending::FunSize { size_at, shared_before }),
        }
    }

    #[inline]
    fn end_fun(&mut self, end: usize, size_at: usize, shared_before: usize) -> Step {
        self.fill(size_at, end - size_at + self.shared_bytes - shared_before);
        Some(end)
    }

    /// The name that local identifiers get, which the `local` form leaves out.
    #[inline(always)]
    fn own_node(&mut self) -> Option<NodeName> {
        (!self.options.local).then(|| *self.this_node.get_or_insert_with(|| self.host.node_name()))
    }

    #[inline(always)]
    fn pid(&mut self, at: usize, pid: Pid) -> usize {
        let node = self.own_node();
        self.identifier(at, ExternalKind::Pid, node, pid_numbers(pid).into_iter())
    }

    #[inline(always)]
    fn identifier(
        &mut self,
        at: usize,
        kind: ExternalKind,
        node: Option<NodeName>,
        mut numbers: impl ExactSizeIterator<Item = u32>,
    ) -> usize {
        let at = match kind {
            ExternalKind::Pid => self.put(at, [tag::PID]),
            ExternalKind::Port => self.put(at, [tag::PORT]),
            ExternalKind::Reference => self.put(at, [tag::REFERENCE, 0, numbers.len() as u8]),
        };
        let (at, creation) = match node {
            Some(node) => (self.atom(at, node.name), node.creation),
            None => (self.put(at, [tag::NIL]), 0),
        };
        let (count, mut next) = (numbers.len(), || numbers.next().unwrap_or(0));
        let words = match kind {
            ExternalKind::Pid => [next(), next(), creation, 0, 0, 0],
            ExternalKind::Port => {
                let (low, high) = (next(), next());
                [high, low, creation, 0, 0, 0]
            }
            ExternalKind::Reference => [creation, next(), next(), next(), next(), next()],
        };
        let room = &mut self.buffer[at..at + 24];
        room.as_chunks_mut().0.iter_mut().zip(words).for_each(|(place, word)| *place = word.to_be_bytes());
        at + 4 + 4 * count
    }
}

#[inline(always)]
fn byte(term: Term) -> Option<u8> {
    (term.bits() & !(0xFF << TAG_BITS) == 0).then_some((term.bits() >> TAG_BITS) as u8)
}
