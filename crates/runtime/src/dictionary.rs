//! The process dictionary.

use crate::Context;
use hashbrown::HashTable;
use purlin_term::{Term, Word};

#[derive(Default)]
pub(crate) struct Dictionary {
    entries: Vec<Entry>,
    /// Indexes into `entries`, once there are too many to search in turn.
    index: Option<Box<HashTable<u32>>>,
    /// Indexes of the entries that a minor collection must visit, among some that no longer exist.
    changed: Vec<u32>,
}

struct Entry {
    key: Word,
    value: Word,
    hash: u32,
    is_changed: bool,
}

const SEARCHED_IN_TURN: usize = 8;

/// The table takes its control bits from the top of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn hash_of(key: Term) -> u32 {
    key.hash_transient() as u32
}

impl Dictionary {
    pub fn trace(&mut self, all: bool, mut visit: impl FnMut(&mut Word)) {
        let mut visit = |entry: &mut Entry| {
            if std::mem::take(&mut entry.is_changed) || all {
                visit(&mut entry.key);
                visit(&mut entry.value);
            }
        };
        if all {
            self.entries.iter_mut().for_each(&mut visit);
            self.changed.clear();
        }
        for at in self.changed.drain(..) {
            self.entries.get_mut(at as usize).into_iter().for_each(&mut visit);
        }
    }

    pub fn bytes(&self) -> usize {
        let index = self.index.as_ref().map_or(0, |index| index.allocation_size());
        self.entries.capacity() * size_of::<Entry>() + index
    }

    #[inline(always)]
    fn find(&self, cx: &Context, key: Term) -> Option<usize> {
        if self.index.is_none() && key.has_one_form() {
            self.entries.iter().position(|entry| entry.key == key.word())
        } else {
            self.find_by_hash(cx, key)
        }
    }

    fn find_by_hash(&self, cx: &Context, key: Term) -> Option<usize> {
        let hash = hash_of(key);
        let matches = |entry: &Entry| entry.hash == hash && cx.rooted(entry.key) == key;
        match &self.index {
            None => self.entries.iter().position(matches),
            Some(index) => {
                index.find(spread(hash), |&at| matches(&self.entries[at as usize])).map(|&at| at as usize)
            }
        }
    }

    fn note_change(&mut self, cx: &Context, at: usize) {
        self.entries[at].is_changed = true;
        self.changed.push(at as u32);
        // Putting and erasing immediates allocates nothing, so nothing else would empty the list.
        if self.changed.len() > 1024 + 2 * self.entries.len() {
            cx.request_collection();
        }
    }

    fn insert(&mut self, cx: &Context, key: Term, value: Term) {
        self.entries.push(Entry {
            key: key.word(),
            value: value.word(),
            hash: hash_of(key),
            is_changed: true,
        });
        self.note_change(cx, self.entries.len() - 1);
        if self.index.is_some() || self.entries.len() > SEARCHED_IN_TURN {
            let (entries, index) = (&self.entries, self.index.get_or_insert_default());
            let hash = |&at: &u32| spread(entries[at as usize].hash);
            for at in index.len() as u32..entries.len() as u32 {
                index.insert_unique(hash(&at), at, hash);
            }
        }
    }

    fn remove(&mut self, cx: &Context, at: usize) -> Word {
        let removed = self.entries.swap_remove(at);
        if let Some(index) = &mut self.index {
            _ = index
                .find_entry(spread(removed.hash), |&other| other as usize == at)
                .map(|entry| entry.remove());
            let last = self.entries.len() as u32;
            let moved = self
                .entries
                .get(at)
                .and_then(|moved| index.find_mut(spread(moved.hash), |&other| other == last));
            moved.into_iter().for_each(|place| *place = at as u32);
        }
        if self.entries.get(at).is_some_and(|moved| moved.is_changed) {
            self.note_change(cx, at);
        }
        removed.value
    }
}

impl Context {
    #[inline]
    fn dictionary(&self) -> std::cell::RefMut<'_, Dictionary> {
        self.body().dictionary.borrow_mut()
    }

    #[inline]
    pub fn dictionary_get(&self, key: Term) -> Option<Term<'_>> {
        let dictionary = self.dictionary();
        dictionary.find(self, key).map(|at| self.rooted(dictionary.entries[at].value))
    }

    /// Returns the former value. The terms must be the running process's own.
    #[inline]
    pub fn dictionary_put<'p>(&'p self, key: Term<'p>, value: Term<'p>) -> Option<Term<'p>> {
        let mut dictionary = self.dictionary();
        let Some(at) = dictionary.find(self, key) else {
            dictionary.insert(self, key, value);
            return None;
        };
        if !value.is_immediate() && !dictionary.entries[at].is_changed {
            dictionary.note_change(self, at);
        }
        Some(self.rooted(std::mem::replace(&mut dictionary.entries[at].value, value.word())))
    }

    pub fn dictionary_erase(&self, key: Term) -> Option<Term<'_>> {
        let mut dictionary = self.dictionary();
        dictionary.find(self, key).map(|at| self.rooted(dictionary.remove(self, at)))
    }

    pub fn dictionary_clear(&self) {
        *self.dictionary() = Dictionary::default();
    }

    /// Keys and values, newest first.
    pub fn dictionary_entries(&self) -> Vec<(Term<'_>, Term<'_>)> {
        self.dictionary()
            .entries
            .iter()
            .rev()
            .map(|entry| (self.rooted(entry.key), self.rooted(entry.value)))
            .collect()
    }

    /// The process dictionary as a list of pairs.
    pub fn dictionary_list(&self) -> Term<'_> {
        self.list(self.dictionary_entries())
    }
}
