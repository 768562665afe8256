//! `erlang:phash`.

use super::{PortableHash, as_byte, float_halves, identifier, trailing_bits};
use crate::{ExternalKind, Term, View};
use smallvec::SmallVec;

impl Term<'_> {
    /// All 32 bits of `erlang:phash`, before one is added.
    pub fn phash(self) -> PortableHash {
        let mut hasher = Phash { hash: 0, steps: 0, tasks: SmallVec::new() };
        hasher.run(self);
        PortableHash { value: hasher.hash, steps: hasher.steps }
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
