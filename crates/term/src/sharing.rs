//! Sizing, and copying that keeps shared subterms shared, for `erts_debug`.

use crate::bits::heap_bits_size;
use crate::layout::{Kind, MAX_HEAP_BITS, size_in};
use crate::literal::Shareable;
use crate::{Heap, Term};
use hashbrown::{HashMap, HashSet};

impl Term<'_> {
    /// Words that a copy of the term takes, with nothing shared.
    pub fn flat_size(self) -> usize {
        self.size_of_objects(|_| true)
    }

    /// The words of all the distinct objects that it leads to, but for literals.
    pub fn shared_size(self) -> usize {
        let mut seen = HashSet::new();
        self.size_of_objects(|term| !Shareable::all().contains(term.bits()) && seen.insert(term.bits()))
    }

    fn size_of_objects(self, mut counts: impl FnMut(Term) -> bool) -> usize {
        let (mut size, mut pending) = (0, vec![self]);
        while let Some(term) = pending.pop() {
            if term.is_immediate() || !counts(term) {
                continue;
            }
            // A short slice is copied by value.
            if let Some(bits) = term.as_bits().filter(|bits| bits.bit_len() <= MAX_HEAP_BITS) {
                size += 1 + heap_bits_size(bits.bit_len());
                continue;
            }
            size += term.header().map_or(2, |header| 1 + size_in(header));
            pending.extend(term.as_cons().into_iter().flat_map(|(head, tail)| [tail, head]));
            pending.extend(term.fields());
        }
        size
    }
}

impl Heap {
    /// A copy with the same sharing. Literals are copied too only if `literals` is set.
    pub fn copy_shared<'p>(&'p self, root: Term<'p>, literals: bool) -> Term<'p> {
        let stays = |term: Term| term.is_immediate() || (!literals && Shareable::all().contains(term.bits()));
        let mut copies = HashMap::new();
        // Each object is met twice: before its parts are copied, and after.
        let mut pending = vec![(root, false)];
        while let Some((term, parts_done)) = pending.pop() {
            if stays(term) || copies.contains_key(&term.bits()) {
                continue;
            }
            let cell = term.as_cons().map(<[Term; 2]>::from);
            let parts = cell.as_ref().map_or(term.fields(), |cell| cell);
            let copy = if term.as_bits().is_some() || parts.is_empty() {
                self.copy(term)
            } else if parts_done {
                let parts: Vec<_> =
                    parts.iter().map(|part| *copies.get(&part.bits()).unwrap_or(part)).collect();
                match (term.kind(), term.as_fun()) {
                    (None, _) => self.cons(parts[0], parts[1]),
                    (Some(Kind::Fun), Some(fun)) => self.fun(fun.callee, &parts[1..]),
                    (Some(kind), _) => self.draft_from(kind, &[&parts]).finish(),
                }
            } else {
                pending.push((term, true));
                pending.extend(parts.iter().map(|&part| (part, false)));
                continue;
            };
            copies.insert(term.bits(), copy);
        }
        *copies.get(&root.bits()).unwrap_or(&root)
    }
}
