//! The rows under one lock.

use super::hash::HashIndex;
use super::tree::{Leaf, Tree};
use super::{Cut, Edit, Keys, Probe, Row};
use std::ops::ControlFlow;

/// The rows of one range of positions.
pub struct Stripe {
    keys: Keys,
    index: Index,
    objects: usize,
    row_bytes: usize,
}

enum Index {
    Hash(HashIndex),
    Tree(Tree),
}

macro_rules! each_index {
    ($index:expr, $name:ident => $body:expr) => {
        match $index {
            Index::Hash($name) => $body,
            Index::Tree($name) => $body,
        }
    };
}

impl Stripe {
    /// An empty stripe, one of `1 << stripe_bits`.
    pub(super) fn new(keys: Keys, stripe_bits: u32) -> Stripe {
        let index = if keys.ordered {
            Index::Tree(Tree::default())
        } else {
            Index::Hash(HashIndex::new(stripe_bits))
        };
        Stripe { keys, index, objects: 0, row_bytes: 0 }
    }

    pub(super) fn from_leaves(keys: Keys, leaves: Vec<Leaf>) -> Stripe {
        let rows = || leaves.iter().flat_map(Leaf::rows);
        let (objects, row_bytes) = (rows().count(), rows().map(Row::bytes).sum());
        Stripe { keys, index: Index::Tree(Tree::from_leaves(keys, leaves)), objects, row_bytes }
    }

    pub(super) fn into_leaves(self, leaves: &mut Vec<Leaf>) {
        if let Index::Tree(tree) = self.index {
            tree.into_leaves(leaves);
        }
    }

    pub fn objects(&self) -> usize {
        self.objects
    }

    pub fn bytes(&self) -> usize {
        self.row_bytes + each_index!(&self.index, index => index.bytes())
    }

    #[inline(always)]
    pub fn get(&self, probe: &Probe) -> Option<&Row> {
        each_index!(&self.index, index => index.get(self.keys, probe))
    }

    /// The row at `index` of an ordered table's stripe.
    pub fn nth(&self, index: usize) -> Option<&Row> {
        match &self.index {
            Index::Tree(tree) => tree.nth(index),
            Index::Hash(_) => None,
        }
    }

    /// Makes `row` all that its key holds, and returns what it held.
    #[inline]
    pub fn replace(&mut self, probe: &Probe, row: Row) -> Option<Row> {
        self.objects += row.count();
        self.row_bytes += row.bytes();
        let old = each_index!(&mut self.index, index => index.insert(self.keys, probe, row));
        old.inspect(|old| self.forget(old))
    }

    /// Adds `row` to those of its key, unless it must be `distinct` and is not.
    pub fn append(&mut self, probe: &Probe, row: Row, distinct: bool) {
        match each_index!(&mut self.index, index => index.get_mut(self.keys, probe)) {
            Some(first) if distinct && first.has_object_of(&row) => {}
            Some(first) => {
                self.row_bytes += first.push(row);
                self.objects += 1;
            }
            None => drop(self.replace(probe, row)),
        }
    }

    #[inline]
    pub fn remove(&mut self, probe: &Probe) -> Option<Row> {
        let old = each_index!(&mut self.index, index => index.remove(self.keys, probe));
        old.inspect(|old| self.forget(old))
    }

    #[inline]
    fn forget(&mut self, row: &Row) {
        self.objects -= row.count();
        self.row_bytes -= row.bytes();
    }

    /// Edits each row of a key, oldest first.
    pub fn edit(&mut self, probe: &Probe, edit: impl FnMut(&Row) -> Edit) {
        if let Some(left) = self.remove(probe).and_then(|row| row.edit(edit)) {
            self.replace(probe, left);
        }
    }

    /// Lets `update` change the one row of a key in any way that keeps the key.
    #[inline(always)]
    pub fn update<T>(&mut self, probe: &Probe, update: impl FnOnce(&mut Row) -> T) -> Option<T> {
        let row = each_index!(&mut self.index, index => index.get_mut(self.keys, probe))?;
        self.row_bytes -= row.bytes();
        let result = update(row);
        self.row_bytes += row.bytes();
        Some(result)
    }

    /// Visits the keys after `from`, or in an ordered table those before it in `reverse`.
    #[inline]
    pub fn visit<'s, T>(
        &'s self,
        from: &Cut,
        reverse: bool,
        mut visit: impl FnMut(u128, &'s Row) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        match &self.index {
            Index::Hash(hash) => hash.visit(self.keys, from, &mut visit),
            Index::Tree(tree) => tree.visit(self.keys, from, reverse, &mut visit),
        }
    }
}
