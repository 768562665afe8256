//! `erlang:phash2` and the older `erlang:phash`, whose values are the same on every Erlang system.

use crate::external::{FIRST_NUMBER_BITS, PID_NUMBER_BITS};
use crate::{Bits, Entries, ExternalKind, Map, Term, View};
use smallvec::SmallVec;
use std::num::Wrapping;

/// A portable hash, and what it took.
#[derive(Clone, Copy)]
pub struct PortableHash {
    pub value: u32,
    /// Terms and words visited.
    pub steps: usize,
}

impl Term<'_> {
    /// All 32 bits of `erlang:phash2`.
    #[inline]
    pub fn phash2(self) -> PortableHash {
        let mut hasher = Phash2 { hash: 0, steps: 0 };
        if let Some(inside) = hasher.visit(self) {
            hasher = hasher.descend(inside);
        }
        PortableHash { value: hasher.hash, steps: hasher.steps }
    }

    /// All 32 bits of `erlang:phash`, before one is added.
    pub fn phash(self) -> PortableHash {
        let mut hasher = Phash { hash: 0, steps: 0, tasks: SmallVec::new() };
        hasher.run(self);
        PortableHash { value: hasher.hash, steps: hasher.steps }
    }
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

fn as_byte(term: Term) -> Option<u8> {
    term.as_small()?.try_into().ok()
}

/// The count and the value of the bits after the last whole byte, if there are any.
fn trailing_bits(bits: Bits) -> Option<(u32, u32)> {
    let count = bits.bit_len() % 8;
    let value = bits.slice(bits.bit_len() - count, count)?.read(count)?;
    (count > 0).then_some((count as u32, value as u32))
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

const GOLDEN_RATIO: u32 = 0x9E37_79B9;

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
#[inline]
fn jenkins([mut a, mut b, mut c]: [Wrapping<u32>; 3]) -> [Wrapping<u32>; 3] {
    for (first, second, third) in [(13, 8, 13), (12, 16, 5), (3, 10, 15)] {
        a = (a - b - c) ^ (c >> first);
        b = (b - c - a) ^ (a << second);
        c = (c - a - b) ^ (b >> third);
    }
    [a, b, c]
}

fn lookup2(bytes: &[u8], seed: u32) -> u32 {
    let absorb = |state: [Wrapping<u32>; 3], block: &[u8; 12]| {
        let (words, _) = block.as_chunks();
        jenkins(std::array::from_fn(|at| state[at] + Wrapping(u32::from_le_bytes(words[at]))))
    };
    let (blocks, rest) = bytes.as_chunks();
    let mut state = blocks.iter().fold([GOLDEN_RATIO, GOLDEN_RATIO, seed].map(Wrapping), absorb);
    state[2] += bytes.len() as u32;
    // The last block leaves the low byte of its third word to the length.
    let little = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let (first, third) = rest.split_at(rest.len().min(8));
    let (a, b) = halves(little(first));
    jenkins([
        state[0] + Wrapping(a),
        state[1] + Wrapping(b),
        state[2] + Wrapping((little(third) as u32) << 8),
    ])[2]
        .0
}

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

enum Task2<'p> {
    Terms(&'p [Term<'p>]),
    Term(Term<'p>),
    /// The next entry of the newest open map.
    Entry,
}

/// Each entry of a map is hashed from zero and the results are combined, so their order is of no account.
struct OpenMap<'p> {
    entries: Entries<'p>,
    outer: u32,
    combined: u32,
}

impl<'p> Phash2 {
    #[inline(never)]
    fn descend(mut self, first: Inside<'p>) -> Self {
        let (mut tasks, mut maps) = (SmallVec::<[Task2; 16]>::new(), SmallVec::<[OpenMap; 4]>::new());
        let (mut inside, mut terms) = (Some(first), &[][..]);
        loop {
            if let Some(inside) = inside.take() {
                if !terms.is_empty() {
                    tasks.push(Task2::Terms(terms));
                }
                terms = match inside {
                    Inside::Terms(terms) => terms,
                    Inside::Map(map) => {
                        maps.push(OpenMap {
                            entries: map.iter(),
                            outer: std::mem::take(&mut self.hash),
                            combined: 0,
                        });
                        tasks.push(Task2::Entry);
                        &[]
                    }
                };
            }
            let next = match terms.split_off_first() {
                Some(&term) => term,
                None => match (tasks.pop(), maps.last_mut()) {
                    (Some(Task2::Term(term)), _) => term,
                    (Some(Task2::Terms(waiting)), _) => {
                        terms = waiting;
                        continue;
                    }
                    (Some(Task2::Entry), Some(map)) => {
                        map.combined ^= std::mem::take(&mut self.hash);
                        let Some((key, value)) = map.entries.next() else {
                            self.hash = map.outer;
                            self.mix(Salt::MapEntries, (map.combined, 0));
                            maps.truncate(maps.len() - 1);
                            continue;
                        };
                        tasks.push(Task2::Entry);
                        tasks.push(Task2::Term(value));
                        key
                    }
                    _ => return self,
                },
            };
            inside = self.visit(next);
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
        match term.view() {
            View::Small(value) if (-1 << 27..1 << 27).contains(&value) => {
                if value < 0 {
                    self.mix(Salt::Plain, (-value as u32, 0));
                }
                self.mix(Salt::Plain, (value as u32, 0));
            }
            View::Small(value) => self.digits(value < 0, &[value.unsigned_abs()]),
            View::Big(big) => self.digits(big.negative, big.digits),
            View::Float(value) => {
                let (low, high) = float_halves(value);
                self.mix(Salt::Float, (high, low));
            }
            View::Atom(atom) if self.hash == 0 => self.hash = atom.portable_hash(),
            View::Atom(atom) => self.mix(Salt::Atom, (atom.portable_hash(), 0)),
            View::Nil if self.hash == 0 => self.hash = 3_468_870_702,
            View::Nil => self.mix(Salt::Nil, (2, 0)),
            View::Cons(..) => return Some(Inside::Terms(self.list(term))),
            View::Tuple(elements) => {
                self.mix(Salt::Tuple, (elements.len() as u32, 0));
                return Some(Inside::Terms(elements));
            }
            View::Record(record) => {
                self.mix(Salt::Record, (record.values.len() as u32, record.definition.portable_hash()));
                return Some(Inside::Terms(record.values));
            }
            View::Map(map) => {
                self.mix(Salt::MapSize, (map.len() as u32, 0));
                return (!map.is_empty()).then_some(Inside::Map(map));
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
            View::Bits(bits) => self.bitstring(bits),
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
        let (mut packed, mut count) = (0, 0);
        let mut rest = list.as_cell().map_or(&[][..], |cell| cell);
        while let [head, tail] = rest
            && let Some(byte) = as_byte(*head)
        {
            (packed, count, rest) =
                (packed << 8 | u32::from(byte), count + 1, tail.as_cell().map_or(&rest[1..], |cell| cell));
            if count == 4 {
                self.mix(Salt::String, (packed, 0));
                (packed, count) = (0, 0);
            }
        }
        if count > 0 {
            self.mix(Salt::String, (packed, 0));
        }
        rest
    }

    #[inline(always)]
    fn bitstring(&mut self, bits: Bits) {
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
    }
}

/// The primes that `phash` multiplies by, as its definition numbers them.
const PRIME: [u32; 15] = [
    0, 268440163, 268439161, 268435459, 268436141, 268438633, 268437017, 268438039, 268437511, 268439627,
    268440479, 268440577, 268440581, 268440593, 268440611,
];

struct Phash<'p> {
    hash: u32,
    steps: usize,
    tasks: SmallVec<[Task<'p>; 8]>,
}

enum Task<'p> {
    Terms(&'p [Term<'p>]),
    Term(Term<'p>),
    /// What is left of a list.
    Tail(Term<'p>),
    /// Multiply by this prime, and add.
    Step(usize, u32),
}

impl<'p> Phash<'p> {
    fn run(&mut self, term: Term<'p>) {
        self.visit(term);
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Term(term) => self.visit(term),
                Task::Terms([]) => {}
                Task::Terms([first, rest @ ..]) => {
                    self.tasks.push(Task::Terms(rest));
                    self.visit(*first);
                }
                Task::Tail(list) => self.list(list),
                Task::Step(prime, value) => self.step(prime, value),
            }
        }
    }

    fn step(&mut self, prime: usize, value: u32) {
        self.steps += 1;
        self.hash = self.hash.wrapping_mul(PRIME[prime]).wrapping_add(value);
    }

    fn bytes(&mut self, prime: usize, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.step(prime, byte.into()));
    }

    fn visit(&mut self, term: Term<'p>) {
        match term.view() {
            View::Small(value) => self.digits(value < 0, &[value.unsigned_abs()]),
            View::Big(big) => self.digits(big.negative, big.digits),
            View::Float(value) => {
                let (low, high) = float_halves(value);
                self.step(6, low ^ high);
            }
            View::Atom(atom) => self.step(1, atom.portable_hash()),
            View::Nil => self.step(3, 1),
            View::Cons(..) => self.list(term),
            View::Tuple(elements) => {
                self.tasks.extend([Task::Step(9, elements.len() as u32), Task::Terms(elements)])
            }
            View::Map(_) | View::Record(_) => {
                let inner = term.phash2();
                self.steps += inner.steps;
                self.step(13, PRIME[14].wrapping_add(inner.value));
            }
            View::Fun(fun) => {
                let module = fun.callee.module.portable_hash();
                if let Some(lambda) = fun.callee.lambda {
                    self.step(10, lambda.free.into());
                    self.step(1, module);
                    self.step(2, lambda.index);
                    self.step(2, lambda.old_uniq);
                    self.tasks.push(Task::Terms(fun.environment));
                } else {
                    self.step(11, fun.callee.arity.into());
                    self.step(1, module);
                    self.step(1, fun.callee.name().portable_hash());
                }
            }
            View::Bits(bits) => {
                let whole = bits.bit_len() / 8;
                self.bytes(1, &bits.bytes()[..whole]);
                if let Some((count, value)) = trailing_bits(bits) {
                    self.step(1, value);
                    self.step(12, count);
                }
                self.step(4, whole as u32);
            }
            view => {
                let Some((kind, (low, high))) = identifier(view) else { return };
                if kind == ExternalKind::Port && high != 0 {
                    self.bytes(11, &high.to_le_bytes());
                }
                let prime = if kind == ExternalKind::Pid { 5 } else { 9 };
                self.bytes(prime, &low.to_le_bytes());
                self.step(prime + 1, 0);
            }
        }
    }

    /// The magnitude goes in as a whole number of 32-bit words.
    fn digits(&mut self, negative: bool, digits: &[u64]) {
        for (at, digit) in digits.iter().enumerate() {
            let is_short = at + 1 == digits.len() && digit >> 32 == 0;
            self.bytes(2, &digit.to_le_bytes()[..if is_short { 4 } else { 8 }]);
        }
        self.step(if negative { 4 } else { 3 }, 0);
    }

    fn list(&mut self, mut list: Term<'p>) {
        while let Some((head, tail)) = list.as_cons() {
            let Some(byte) = as_byte(head) else {
                return self.tasks.extend([Task::Tail(tail), Task::Term(head)]);
            };
            self.step(2, byte.into());
            list = tail;
        }
        self.tasks.extend([Task::Step(8, 0), Task::Term(list)]);
    }
}
