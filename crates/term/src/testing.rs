//! Seeded random terms for tests. The same seed gives equal terms.

use crate::{Atom, Callee, ExternalKind, Heap, Lambda, NodeName, Pid, PortId, Reference, Term};
use std::sync::{LazyLock, OnceLock};

/// SplitMix64.
#[derive(Clone)]
pub(crate) struct Random {
    state: u64,
    /// Chooses how bitstrings are stored, without changing their value.
    form: u64,
    /// Whether to make funs and identifiers, which mean something only to a node.
    identifiers: bool,
}

impl Random {
    pub fn new(seed: u64) -> Random {
        Random { state: seed, form: 0, identifiers: true }
    }

    /// Makes the same values in other representations.
    pub fn in_form(self, form: u64) -> Random {
        Random { form, ..self }
    }

    /// Makes no funs, pids, ports or references.
    #[allow(dead_code)]
    pub fn data_only(self) -> Random {
        Random { identifiers: false, ..self }
    }

    pub fn word(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let word = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        word ^ word >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.word() % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A term of any type, nested at most `depth` deep. Values are few, so that ties are common.
    pub fn term<'p>(&mut self, heap: &'p Heap, depth: u32) -> Term<'p> {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(heap) };
        let len = self.below(4);
        match self.below(12) {
            0..3 => heap.tuple(&self.terms(heap, depth, len)),
            3..5 => heap.list(self.terms(heap, depth, len)),
            5 => heap.cons(self.term(heap, depth), self.term(heap, depth)),
            6 | 7 => heap.map((0..len).map(|_| (self.term(heap, depth), self.term(heap, depth)))).term(),
            8 => {
                let extra = (self.term(heap, depth), self.term(heap, depth));
                let entries = (0..32).map(|key| (Term::small(100 + key), Term::NIL));
                heap.map(entries.chain([extra, (Term::OK, self.leaf(heap))])).term()
            }
            9 if self.identifiers => heap.fun(&CALLEES[1 + len % 2], &[self.term(heap, depth)]),
            _ => self.leaf(heap),
        }
    }

    pub fn terms<'p>(&mut self, heap: &'p Heap, depth: u32, len: usize) -> Vec<Term<'p>> {
        (0..len).map(|_| self.term(heap, depth)).collect()
    }

    fn leaf<'p>(&mut self, heap: &'p Heap) -> Term<'p> {
        let sign = self.pick(&[1, -1]);
        let number = self.below(3) as u64;
        match self.below(if self.identifiers { 12 } else { 10 }) {
            0..3 => Term::small(sign * number as i64),
            3 => {
                heap.term(i128::from(sign) * ((1 << self.pick(&[53, 60, 64, 100])) + i128::from(number) - 1))
            }
            4 | 5 => {
                let magnitude =
                    self.pick(&[0.0, 1.0, 1.5, 2f64.powi(53), 2f64.powi(60), 2f64.powi(100), 1e-300]);
                heap.float(sign as f64 * magnitude)
            }
            6 => Atom::builtin(self.pick(&["", "b", "a", "long_prefix_b", "long_prefix_a", "é"])).into(),
            7 => Term::NIL,
            8 | 9 => self.bitstring(heap),
            _ => self.identifier(heap, number),
        }
    }

    fn identifier<'p>(&mut self, heap: &'p Heap, number: u64) -> Term<'p> {
        let node = NodeName { name: Atom::builtin(self.pick(&["a@host", "b@host"])), creation: 1 };
        match self.below(5) {
            0 => Pid(number).into(),
            1 => PortId(number).into(),
            2 => heap.term(Reference::from_parts(number, self.pick(&[0, 7]))),
            3 => heap.fun(&CALLEES[0], &[]),
            _ => {
                let kind = self.pick(&[ExternalKind::Pid, ExternalKind::Port, ExternalKind::Reference]);
                heap.external(kind, node, &[number as u32, self.pick(&[0, 1])])
            }
        }
    }

    fn bitstring<'p>(&mut self, heap: &'p Heap) -> Term<'p> {
        let len: usize = self.pick(&[0, 3, 8, 56, 61, 64, 112, 131, 800, 803]);
        let mut bytes = vec![0xA5; len.div_ceil(8)];
        if let Some(byte) = bytes.get_mut(self.pick(&[0, 7, 16, 99, 200])) {
            *byte = self.pick(&[0, 0xFF]);
        }
        // What surrounds the bits differs from form to form.
        let offset = self.form as usize % 11;
        let mut padded = vec![(self.form * 37) as u8; bytes.len() + 100];
        crate::copy_bits(&bytes, 0, &mut padded, offset, len);
        heap.term(heap.binary(&padded).as_bits().unwrap().slice(offset, len).unwrap())
    }
}

/// A named function, then two lambdas with one free variable each.
static CALLEES: LazyLock<[Callee; 3]> = LazyLock::new(|| {
    [0, 1, 2].map(|index| Callee {
        address: 0.into(),
        module: Atom::builtin("lists"),
        function: OnceLock::from(Atom::builtin("sort")),
        arity: 1,
        lambda: (index > 0).then_some(Lambda { md5: [0; 16], index, old_uniq: 0, free: 1 }),
    })
});
