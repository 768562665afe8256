//! Maps. Up to `MAX_FLAT_MAP` entries are always flat and more are always a hash trie, so equal maps
//! have the same form.

mod flat;
mod iter;
mod lookup;
mod splice;
#[cfg(test)]
mod tests;
mod trie;

pub use iter::Entries;

use crate::layout::MAX_FLAT_MAP;
use crate::{Heap, IntoTerm, Map, Term};
use flat::{Flat, FlatBuilder};
use trie::{Mode, Trie};

type Entry<'p> = (Term<'p>, Term<'p>);

enum Form<'p> {
    Flat(Flat<'p>),
    Trie(Trie<'p>),
}

impl<'p> Map<'p> {
    #[inline(always)]
    fn form(self) -> Form<'p> {
        match self.fields() {
            // A trie has its size there.
            [keys, values @ ..] if keys.is_tuple() => Form::Flat(Flat::new(self, *keys, values)),
            _ => Form::Trie(Trie(self)),
        }
    }

    /// The number of entries.
    #[inline]
    pub fn len(self) -> usize {
        match self.form() {
            Form::Flat(flat) => flat.values.len(),
            Form::Trie(trie) => trie.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The tuple of keys and the values, if the map is flat.
    #[inline]
    pub fn as_flat(self) -> Option<(Term<'p>, &'p [Term<'p>])> {
        match self.form() {
            Form::Flat(flat) => Some((flat.key_tuple, flat.values)),
            Form::Trie(_) => None,
        }
    }

    /// The value of `key`.
    #[inline(always)]
    pub fn get(self, key: Term) -> Option<Term<'p>> {
        match self.form() {
            Form::Flat(flat) => flat.values.get(flat.position(key)?).copied(),
            Form::Trie(trie) => trie.get(key),
        }
    }

    /// The map with `key` set to `value`.
    #[inline]
    pub fn put(self, heap: &'p Heap, key: Term<'p>, value: Term<'p>) -> Map<'p> {
        match self.form() {
            Form::Flat(flat) => flat.put(heap, key, value),
            Form::Trie(trie) => trie.insert(heap, key, value, Mode::Put).0,
        }
    }

    /// The map with `key` set to `value`, if it has that key.
    #[inline]
    pub fn update(self, heap: &'p Heap, key: Term<'p>, value: Term<'p>) -> Option<Map<'p>> {
        match self.form() {
            Form::Flat(flat) => Some(flat.replace(heap, flat.position(key)?, value)),
            Form::Trie(trie) => {
                let (map, found) = trie.insert(heap, key, value, Mode::Update);
                found.then_some(map)
            }
        }
    }

    /// The value of `key`, and the map without it.
    #[inline]
    pub fn take(self, heap: &'p Heap, key: Term) -> Option<(Term<'p>, Map<'p>)> {
        match self.form() {
            Form::Flat(flat) => flat.take(heap, key),
            Form::Trie(trie) => trie.take(heap, key),
        }
    }

    /// Puts each key and value of `[k, v, k, v, ...]`, in order.
    pub fn put_all(self, heap: &'p Heap, pairs: &[Term<'p>]) -> Map<'p> {
        let (pairs, _) = pairs.as_chunks::<2>();
        match (self.form(), pairs) {
            (Form::Flat(flat), [_, _, ..]) => flat.update_all(heap, pairs).unwrap_or_else(|_| {
                FlatBuilder::default()
                    .after(flat)
                    .finish_with(heap, pairs.iter().map(|&[key, value]| (key, value)))
            }),
            _ => pairs.iter().fold(self, |map, &[key, value]| map.put(heap, key, value)),
        }
    }

    /// Updates each key and value of `[k, v, k, v, ...]`, in order. The error is the first missing key.
    pub fn update_all(self, heap: &'p Heap, pairs: &[Term<'p>]) -> Result<Map<'p>, Term<'p>> {
        let (pairs, _) = pairs.as_chunks::<2>();
        match self.form() {
            Form::Flat(flat) => flat.update_all(heap, pairs),
            Form::Trie(_) => {
                pairs.iter().try_fold(self, |map, &[key, value]| map.update(heap, key, value).ok_or(key))
            }
        }
    }

    /// The entries of both maps. Where both have a key, `other`'s value wins.
    pub fn merge(self, heap: &'p Heap, other: Map<'p>) -> Map<'p> {
        if self.is_empty() {
            return other;
        }
        if other.is_empty() || self.0.is(other.0) {
            return self;
        }
        let insert_all = |from: Map<'p>, into: Map<'p>, mode| {
            from.iter().fold(into, |map, (key, value)| Trie(map).insert(heap, key, value, mode).0)
        };
        match (self.form(), other.form()) {
            (Form::Flat(left), Form::Flat(right)) => left.merge(heap, right),
            (Form::Trie(_), Form::Flat(_)) => insert_all(other, self, Mode::Put),
            (Form::Flat(_), Form::Trie(_)) => insert_all(self, other, Mode::Add),
            (Form::Trie(left), Form::Trie(right)) => left.merge(heap, right),
        }
    }
}

impl Heap {
    /// `#{}`.
    #[inline]
    pub fn empty_map(&self) -> Map<'_> {
        flat::build(self, self.tuple(&[]), &[])
    }

    /// A map of these keys and values. Of equal keys, the last wins.
    pub fn map<'p>(
        &'p self,
        entries: impl IntoIterator<Item = (impl IntoTerm<'p>, impl IntoTerm<'p>)>,
    ) -> Map<'p> {
        let entries = entries.into_iter().map(|(key, value)| (self.term(key), self.term(value)));
        if entries.size_hint().0 > MAX_FLAT_MAP {
            trie::build(self, entries.collect())
        } else {
            FlatBuilder::default().finish_with(self, entries)
        }
    }
}
