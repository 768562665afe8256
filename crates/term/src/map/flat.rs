//! Small maps: a tuple of sorted keys, which versions of a map share, and the values in that order.

use super::{Entry, trie};
use crate::compare::flat_tuples;
use crate::layout::{Kind, MAX_FLAT_MAP};
use crate::{Draft, Heap, Map, Term};
use arrayvec::ArrayVec;
use std::cmp::Ordering;

/// Up to this many keys, testing each for equality is quicker than a binary search.
const SCAN_LIMIT: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Flat<'p> {
    map: Map<'p>,
    pub key_tuple: Term<'p>,
    pub values: &'p [Term<'p>],
}

#[inline]
pub(super) fn build<'p>(heap: &'p Heap, key_tuple: Term<'p>, values: &[Term<'p>]) -> Map<'p> {
    Map(heap.draft_from(Kind::FlatMap, &[&[key_tuple], values]).finish())
}

/// Where `key` is, or where it belongs. Which half comes next cannot be predicted, so it is no branch.
#[inline(always)]
fn search_by(keys: &[Term], order: impl Fn(Term) -> Ordering) -> Result<usize, usize> {
    keys.binary_search_by(
        #[inline(always)]
        |&other| order(other),
    )
}

#[inline(never)]
fn search(keys: &[Term], key: Term) -> Result<usize, usize> {
    if key.is_tuple() {
        search_by(keys, |other| flat_tuples(other, key).unwrap_or_else(|| other.compare_exact(key)))
    } else {
        search_by(keys, |other| other.compare_exact(key))
    }
}

#[inline(never)]
fn position_of_object(keys: &[Term], key: Term) -> Option<usize> {
    if let Some(bits) = key.as_bits() {
        // Most keys are told apart by their size alone.
        keys.iter().position(|other| other.as_bits().is_some_and(|other| other == bits))
    } else if let Some(&[first, last]) = key.as_tuple()
        && first.has_one_form()
        && last.has_one_form()
    {
        let is_same = |[a, b]: [Term; 2]| (a.bits() ^ first.bits()) | (b.bits() ^ last.bits()) == 0;
        keys.iter().position(|other| other.as_array().is_some_and(is_same))
    } else if keys.len() <= SCAN_LIMIT {
        keys.iter().position(|other| *other == key)
    } else {
        search(keys, key).ok()
    }
}

impl<'p> Flat<'p> {
    #[inline]
    pub fn new(map: Map<'p>, key_tuple: Term<'p>, values: &'p [Term<'p>]) -> Self {
        Flat { map, key_tuple, values }
    }

    #[inline]
    pub fn keys(self) -> &'p [Term<'p>] {
        self.key_tuple.as_tuple().unwrap_or_default()
    }

    #[inline(always)]
    pub fn position(self, key: Term) -> Option<usize> {
        let keys = self.keys();
        if key.has_one_form() {
            keys.iter().position(|other| other.is(key))
        } else {
            position_of_object(keys, key)
        }
    }

    #[inline]
    fn copy(self, heap: &'p Heap) -> Draft<'p> {
        heap.draft_from(Kind::FlatMap, &[self.map.fields()])
    }

    #[inline]
    pub fn replace(self, heap: &'p Heap, at: usize, value: Term<'p>) -> Map<'p> {
        if self.values[at].is(value) {
            return self.map;
        }
        let mut copy = self.copy(heap);
        copy[1 + at] = value;
        Map(copy.finish())
    }

    pub fn put(self, heap: &'p Heap, key: Term<'p>, value: Term<'p>) -> Map<'p> {
        let (keys, values) = (self.keys(), self.values);
        let identical = if key.is_atom() { keys.iter().position(|other| other.is(key)) } else { None };
        match identical.map_or_else(|| search(keys, key), Ok) {
            Ok(at) => self.replace(heap, at, value),
            Err(_) if keys.len() == MAX_FLAT_MAP => {
                trie::build(heap, self.map.iter().chain([(key, value)]).collect())
            }
            Err(at) => heap.spliced_flat_map(keys, values, at..at, Some((key, value))),
        }
    }

    pub fn take(self, heap: &'p Heap, key: Term) -> Option<(Term<'p>, Map<'p>)> {
        let at = self.position(key)?;
        Some((self.values[at], heap.spliced_flat_map(self.keys(), self.values, at..at + 1, None)))
    }

    pub fn update_all(self, heap: &'p Heap, pairs: &[[Term<'p>; 2]]) -> Result<Map<'p>, Term<'p>> {
        let mut copy = None;
        for &[key, value] in pairs {
            let at = self.position(key).ok_or(key)?;
            if copy.is_some() || !self.values[at].is(value) {
                copy.get_or_insert_with(|| self.copy(heap))[1 + at] = value;
            }
        }
        Ok(copy.map_or(self.map, |copy| Map(copy.finish())))
    }

    pub fn merge(self, heap: &'p Heap, other: Flat<'p>) -> Map<'p> {
        if self.key_tuple.is(other.key_tuple) {
            return other.map;
        }
        let (left, right) = (self.keys(), other.keys());
        let mut merged = FlatBuilder::default();
        let (mut l, mut r) = (0, 0);
        while let (Some(&left_key), Some(&right_key)) = (left.get(l), right.get(r)) {
            let order = left_key.compare_exact(right_key);
            merged.push(if order.is_lt() {
                (left_key, self.values[l])
            } else {
                (right_key, other.values[r])
            });
            (l, r) = (l + usize::from(order.is_le()), r + usize::from(order.is_ge()));
        }
        for (flat, from) in [(self, l), (other, r)] {
            flat.keys()
                .iter()
                .zip(flat.values)
                .skip(from)
                .for_each(|(&key, &value)| merged.push((key, value)));
        }
        match merged.keys.len() {
            len if len == right.len() => other.map,
            len if len == left.len() => build(heap, self.key_tuple, &merged.values),
            len if len <= MAX_FLAT_MAP => merged.finish(heap),
            _ => trie::build(heap, merged.entries().collect()),
        }
    }
}

/// Sorted keys and their values. There is room for two flat maps.
#[derive(Default)]
pub(super) struct FlatBuilder<'p> {
    keys: ArrayVec<Term<'p>, { 2 * MAX_FLAT_MAP }>,
    values: ArrayVec<Term<'p>, { 2 * MAX_FLAT_MAP }>,
}

impl<'p> FlatBuilder<'p> {
    /// Starts an empty builder with the entries of `flat`.
    #[inline]
    pub fn after(&mut self, flat: Flat<'p>) -> &mut Self {
        self.keys.extend(flat.keys().iter().copied());
        self.values.extend(flat.values.iter().copied());
        self
    }

    /// The map with `entries` put in too, flat or not.
    #[inline]
    pub fn finish_with(&mut self, heap: &'p Heap, mut entries: impl Iterator<Item = Entry<'p>>) -> Map<'p> {
        match entries.find(|&entry| !self.put(entry)) {
            None => self.finish(heap),
            Some(entry) => trie::build(heap, self.entries().chain([entry]).chain(entries).collect()),
        }
    }

    /// False if there is no room.
    #[inline(always)]
    fn put(&mut self, (key, value): Entry<'p>) -> bool {
        // Keys often arrive sorted.
        let is_greatest = self.keys.last().is_none_or(|last| last.compare_exact(key).is_lt());
        match if is_greatest { Err(self.keys.len()) } else { search(&self.keys, key) } {
            Ok(at) => self.values[at] = value,
            Err(_) if self.keys.len() == MAX_FLAT_MAP => return false,
            Err(_) if is_greatest => self.push((key, value)),
            Err(at) => {
                self.keys.insert(at, key);
                self.values.insert(at, value);
            }
        }
        true
    }

    #[inline(always)]
    fn push(&mut self, (key, value): Entry<'p>) {
        self.keys.push(key);
        self.values.push(value);
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'p>> {
        self.keys.iter().copied().zip(self.values.iter().copied())
    }

    fn finish(&self, heap: &'p Heap) -> Map<'p> {
        build(heap, heap.tuple(&self.keys), &self.values)
    }
}
