//! `erlang:phash2`.

use super::{PortableHash, as_byte, float_halves, halves, identifier, trailing_bits};
use crate::{Entries, ExternalKind, Map, NATIVE_DEPTH, Term, View};
use smallvec::SmallVec;
use std::num::Wrapping;

impl Term<'_> {
    /// All 32 bits of `erlang:phash2`.
    #[inline(always)]
    pub fn phash2(self) -> PortableHash {
        let mut hasher = Phash2 { hash: 0, steps: 0 };
        match (self.as_atom(), self.as_small()) {
            (Some(atom), _) => hasher.hash = atom.portable_hash(),
            (_, Some(value @ 0..WORD_LIMIT)) => hasher.mix(Salt::Plain, (value as u32, 0)),
            _ if self.as_bits().is_some() => hasher = hasher.bitstring(self),
            _ => hasher = hasher.whole(self),
        }
        PortableHash { value: hasher.hash, steps: hasher.steps }
    }
}

const GOLDEN_RATIO: u32 = 0x9E37_79B9;
/// From here on, an integer hashes as a bignum.
const WORD_LIMIT: i64 = 1 << 27;

/// Each type is mixed in with its own multiple of the golden ratio.
#[derive(Clone, Copy)]
enum Salt {
    Plain = 1,
    Nil = 2,
    Atom = 3,
    String = 4,
    Pid = 5,
    Port = 6,
    Reference = 7,
    Tuple = 9,
    Negative = 10,
    Positive = 11,
    Float = 12,
    Binary = 13,
    Function = 14,
    TrailingBits = 15,
    MapSize = 16,
    MapEntries = 19,
    Record = 23,
}

impl Salt {
    fn value(self) -> u32 {
        GOLDEN_RATIO.wrapping_mul(self as u32)
    }
}

/// The mixing step of Bob Jenkins's `lookup2`.
#[inline(always)]
fn jenkins([mut a, mut b, mut c]: [Wrapping<u32>; 3]) -> [Wrapping<u32>; 3] {
    for (first, second, third) in [(13, 8, 13), (12, 16, 5), (3, 10, 15)] {
        a = (early(a - b) - c) ^ (c >> first);
        b = (early(b - c) - a) ^ (a << second);
        c = (early(c - a) - b) ^ (b >> third);
    }
    [a, b, c]
}

/// Each step waits for the one before. This keeps the compiler from putting what is known early behind that.
#[inline(always)]
#[allow(unsafe_code)]
fn early(Wrapping(mut value): Wrapping<u32>) -> Wrapping<u32> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0:e} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    Wrapping(value)
}

#[inline(always)]
fn lookup2(bytes: &[u8], seed: u32) -> u32 {
    let absorb = |state: [Wrapping<u32>; 3], block: &[u8; 12]| {
        let (words, _) = block.as_chunks();
        jenkins(std::array::from_fn(|at| state[at] + Wrapping(u32::from_le_bytes(words[at]))))
    };
    let (blocks, rest) = bytes.as_chunks();
    let mut state = blocks.iter().fold([GOLDEN_RATIO, GOLDEN_RATIO, seed].map(Wrapping), absorb);
    state[2] += bytes.len() as u32;
    // The last block leaves the low byte of its third word to the length.
    let little = |bytes: &[u8]| match bytes.first_chunk().zip(bytes.last_chunk()) {
        Some((&low, &high)) => {
            u64::from(u32::from_le_bytes(low))
                | u64::from(u32::from_le_bytes(high)) << (8 * (bytes.len() - 4))
        }
        None => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let (first, third) = rest.split_at(rest.len().min(8));
    let (a, b) = halves(little(first));
    jenkins([
        state[0] + Wrapping(a),
        state[1] + Wrapping(b),
        state[2] + Wrapping((little(third) as u32) << 8),
    ])[2]
        .0
}

#[derive(Clone, Copy)]
struct Phash2 {
    hash: u32,
    steps: usize,
}

/// What is left to hash of a term.
#[derive(Clone, Copy)]
enum Inside<'p> {
    Terms(&'p [Term<'p>]),
    Map(Map<'p>),
}

/// Each entry of a map is hashed from zero and the results are combined, so their order is of no account.
struct OpenMap<'p> {
    entries: Entries<'p>,
    outer: u32,
    combined: u32,
}

impl<'p> Phash2 {
    #[inline(never)]
    fn whole(self, term: Term<'p>) -> Self {
        self.part(term, NATIVE_DEPTH)
    }

    #[inline(always)]
    fn part(mut self, term: Term<'p>, depth: u32) -> Self {
        match self.visit(term) {
            Some(inside) => self.within(inside, depth - 1),
            None => self,
        }
    }

    #[inline(always)]
    fn within(self, inside: Inside<'p>, depth: u32) -> Self {
        match inside {
            Inside::Terms(terms) => self.terms(terms, depth),
            Inside::Map(map) => self.entries(map, depth),
        }
    }

    #[inline(never)]
    fn terms(mut self, mut terms: &'p [Term<'p>], depth: u32) -> Self {
        if depth == 0 {
            return self.descend(Inside::Terms(terms));
        }
        while let Some(&term) = terms.split_off_first() {
            match self.visit(term) {
                Some(Inside::Terms(last)) if terms.is_empty() => terms = last,
                Some(inside) => self = self.within(inside, depth - 1),
                None => {}
            }
        }
        self
    }

    #[inline(never)]
    fn entries(mut self, map: Map<'p>, depth: u32) -> Self {
        if depth == 0 {
            return self.descend(Inside::Map(map));
        }
        let (mut combined, mut steps) = (0, 0);
        let mut add = |(key, value): (Term<'p>, Term<'p>)| {
            let entry = Phash2 { hash: 0, steps }.part(key, depth).part(value, depth);
            (combined, steps) = (combined ^ entry.hash, entry.steps);
        };
        match map.as_flat() {
            Some((keys, values)) => keys
                .as_tuple()
                .unwrap_or_default()
                .iter()
                .zip(values)
                .for_each(|(&key, &value)| add((key, value))),
            None => map.iter().for_each(add),
        }
        self.steps += steps;
        self.mix(Salt::MapEntries, (combined, 0));
        self
    }

    /// As `within`, with its stack on the heap.
    #[cold]
    fn descend(mut self, first: Inside<'p>) -> Self {
        // An empty run stands for the next entry of the newest open map.
        let (mut waiting, mut maps) = (SmallVec::<[&[Term]; 16]>::new(), SmallVec::<[OpenMap; 4]>::new());
        let (mut inside, mut terms) = (Some(first), &[][..]);
        loop {
            if let Some(inside) = inside.take() {
                if !terms.is_empty() {
                    waiting.push(terms);
                }
                terms = match inside {
                    Inside::Terms(terms) => terms,
                    Inside::Map(map) => {
                        maps.push(OpenMap {
                            entries: map.iter(),
                            outer: std::mem::take(&mut self.hash),
                            combined: 0,
                        });
                        waiting.push(&[]);
                        &[]
                    }
                };
            }
            while terms.is_empty() {
                let Some(run) = waiting.pop() else { return self };
                terms = run;
                if let (true, Some(map)) = (run.is_empty(), maps.last_mut()) {
                    map.combined ^= std::mem::take(&mut self.hash);
                    if let Some((key, value)) = map.entries.next_in_place() {
                        waiting.push(&[]);
                        waiting.push(std::slice::from_ref(value));
                        terms = std::slice::from_ref(key);
                    } else {
                        self.hash = map.outer;
                        self.mix(Salt::MapEntries, (map.combined, 0));
                        maps.truncate(maps.len() - 1);
                    }
                }
            }
            inside = terms.split_off_first().and_then(|&term| self.visit(term));
        }
    }

    #[inline(always)]
    fn mix(&mut self, salt: Salt, (a, b): (u32, u32)) {
        self.steps += 1;
        let salt = salt.value();
        self.hash = jenkins([salt.wrapping_add(a), salt.wrapping_add(b), self.hash].map(Wrapping))[2].0;
    }

    #[inline(always)]
    fn visit(&mut self, term: Term<'p>) -> Option<Inside<'p>> {
        if let Some(value @ 0..WORD_LIMIT) = term.as_small() {
            self.mix(Salt::Plain, (value as u32, 0));
        } else if let Some(atom) = term.as_atom() {
            let hash = atom.portable_hash();
            self.mix_unless_first(hash, Salt::Atom, hash);
        } else if term.is_cons() {
            return Some(Inside::Terms(self.list(term)));
        } else if let Some(elements) = term.as_tuple() {
            self.mix(Salt::Tuple, (elements.len() as u32, 0));
            return Some(Inside::Terms(elements));
        } else if term.is_nil() {
            self.mix_unless_first(3_468_870_702, Salt::Nil, 2);
        } else if term.as_bits().is_some() {
            *self = self.bitstring(term);
        } else if let Some(map) = term.as_map() {
            self.mix(Salt::MapSize, (map.len() as u32, 0));
            return (!map.is_empty()).then_some(Inside::Map(map));
        } else {
            let mut copy = *self;
            let inside = copy.visit_rare(term);
            *self = copy;
            return inside;
        }
        None
    }

    #[inline(always)]
    fn mix_unless_first(&mut self, first: u32, salt: Salt, value: u32) {
        if self.hash == 0 { self.hash = first } else { self.mix(salt, (value, 0)) }
    }

    #[inline(never)]
    fn visit_rare(&mut self, term: Term<'p>) -> Option<Inside<'p>> {
        match term.view() {
            View::Small(value) if (-WORD_LIMIT..0).contains(&value) => {
                self.mix(Salt::Plain, (-value as u32, 0));
                self.mix(Salt::Plain, (value as u32, 0));
            }
            View::Small(value) => self.digits(value < 0, &[value.unsigned_abs()]),
            View::Big(big) => self.digits(big.negative, big.digits),
            View::Float(value) => {
                let (low, high) = float_halves(value);
                self.mix(Salt::Float, (high, low));
            }
            View::Record(record) => {
                self.mix(Salt::Record, (record.values.len() as u32, record.definition.portable_hash()));
                return Some(Inside::Terms(record.values));
            }
            View::Fun(fun) => {
                let module = fun.callee.module.portable_hash();
                if let Some(lambda) = fun.callee.lambda {
                    self.mix(Salt::Plain, (lambda.free.into(), module));
                    self.mix(Salt::Plain, (lambda.index, lambda.old_uniq));
                    return Some(Inside::Terms(fun.environment));
                } else {
                    self.mix(Salt::Plain, (fun.callee.arity.into(), module));
                    self.mix(Salt::Function, (fun.callee.name().portable_hash(), 0));
                }
            }
            view => match identifier(view) {
                Some((ExternalKind::Pid, (low, _))) => self.mix(Salt::Pid, (low, 0)),
                Some((ExternalKind::Port, number)) => self.mix(Salt::Port, number),
                Some((ExternalKind::Reference, (low, _))) => self.mix(Salt::Reference, (low, 0)),
                None => {}
            },
        }
        None
    }

    #[inline(always)]
    fn digits(&mut self, negative: bool, digits: &[u64]) {
        let salt = if negative { Salt::Negative } else { Salt::Positive };
        digits.iter().for_each(|&digit| self.mix(salt, halves(digit)));
    }

    /// A run of bytes at the front goes in four at a time. Returns what follows it.
    #[inline(always)]
    fn list(&mut self, list: Term<'p>) -> &'p [Term<'p>] {
        let Some(mut cell) = list.as_cell() else { return &[] };
        loop {
            let mut packed = 0;
            for count in 0..4 {
                let Some(byte) = as_byte(cell[0]) else {
                    if count > 0 {
                        self.mix(Salt::String, (packed, 0));
                    }
                    return cell;
                };
                packed = packed << 8 | u32::from(byte);
                if !cell[1].is_cons() {
                    self.mix(Salt::String, (packed, 0));
                    return &cell[1..];
                }
                cell = cell[1].as_cell().unwrap_or(cell);
            }
            self.mix(Salt::String, (packed, 0));
        }
    }

    #[inline(never)]
    fn bitstring(mut self, term: Term) -> Self {
        let Some(bits) = term.as_bits() else { return self };
        self.hash = self.hash.wrapping_add(Salt::Binary.value());
        if bits.bit_len() > 0 {
            // The definition cuts the size to 32 bits.
            let whole = (bits.bit_len() / 8) as u32 as usize;
            self.hash = lookup2(&bits.bytes()[..whole], self.hash);
            self.steps += whole / 12;
        }
        if let Some(trailing) = trailing_bits(bits) {
            self.mix(Salt::TrailingBits, trailing);
        }
        self
    }
}
