//! Persistent terms: literals that are looked up by key.
#![allow(unsafe_code)]

use crate::Context;
use hashbrown::HashTable;
use parking_lot::RwLock;
use purlin_term::literal::LiteralArea;
use purlin_term::{OwnedTerm, Result, Term, Word};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

const CACHED: usize = 64;

#[derive(Default)]
pub(crate) struct PersistentTerms {
    table: RwLock<HashTable<Entry>>,
    /// Changes whenever an entry is replaced or erased.
    version: AtomicU64,
}

struct Entry {
    hash: u64,
    key: OwnedTerm,
    value: Word,
    /// An immediate needs none, so replacing it disturbs no process.
    area: Option<Arc<LiteralArea>>,
}

/// One thread's recent lookups, which spare it the table's lock.
pub(crate) struct PersistentCache(RefCell<[Option<Cached>; CACHED]>);

struct Cached {
    owner: *const PersistentTerms,
    version: u64,
    key: OwnedTerm,
    value: Word,
}

impl Default for PersistentCache {
    fn default() -> Self {
        PersistentCache(RefCell::new([const { None }; CACHED]))
    }
}

impl Context {
    fn persistent_terms(&self) -> &'static PersistentTerms {
        &self.subnode().persistent
    }

    /// The value of an entry that was in the table at some time during this BIF call.
    fn persistent_value(&self, value: Word) -> Term<'_> {
        // SAFETY: a removed entry's area is freed only after this process has let go of it.
        unsafe { value.term() }
    }

    pub fn persistent_get(&self, key: Term) -> Option<Term<'_>> {
        let (terms, hash) = (self.persistent_terms(), key.hash_transient());
        let version = terms.version.load(Acquire);
        let cached = &mut self.persistent_cache.0.borrow_mut()[hash as usize % CACHED];
        if let Some(cached) = cached
            && (cached.owner, cached.version) == (terms, version)
            && cached.key.get() == key
        {
            return Some(self.persistent_value(cached.value));
        }
        let table = terms.table.read();
        let entry = table.find(hash, |entry| entry.key.get() == key)?;
        // A key that holds a binary or a resource must not outlive its entry in a cache.
        if !entry.key.holds_shared() {
            *cached = Some(Cached { owner: terms, version, key: entry.key.clone(), value: entry.value });
        }
        Some(self.persistent_value(entry.value))
    }

    /// Unless it `may_replace` another value, finding one is a `Badarg`.
    pub fn persistent_put(&self, key: Term, value: Term, may_replace: bool) -> Result<()> {
        if self.persistent_get(key) == Some(value) {
            return Ok(());
        }
        let area =
            (!value.is_immediate()).then(|| LiteralArea::with_sharing(value)).transpose()?.map(Arc::new);
        let value = area.as_ref().map_or(value.word(), |area| area.get().word());
        let entry = Entry { hash: key.hash_transient(), key: OwnedTerm::new(key), value, area };
        let mut table = self.persistent_terms().table.write();
        let replaced = match table.find_mut(entry.hash, |other| other.key.get() == key) {
            Some(place) if !may_replace => {
                return (self.persistent_value(place.value) == self.persistent_value(entry.value))
                    .then_some(())
                    .ok_or(purlin_term::Error::Badarg);
            }
            Some(place) => Some(std::mem::replace(place, entry)),
            None => {
                table.insert_unique(entry.hash, entry, |entry| entry.hash);
                None
            }
        };
        drop(table);
        self.release_persistent(replaced);
        Ok(())
    }

    pub fn persistent_erase(&self, key: Term) -> bool {
        let mut table = self.persistent_terms().table.write();
        let erased = table.find_entry(key.hash_transient(), |entry| entry.key.get() == key).ok();
        let erased = erased.map(|entry| entry.remove().0);
        drop(table);
        let existed = erased.is_some();
        self.release_persistent(erased);
        existed
    }

    pub fn persistent_clear(&self) {
        let all = std::mem::take(&mut *self.persistent_terms().table.write());
        self.release_persistent(all);
    }

    fn release_persistent(&self, removed: impl IntoIterator<Item = Entry>) {
        for entry in removed {
            self.persistent_terms().version.fetch_add(1, Release);
            entry.area.into_iter().for_each(|area| self.node().release_area(area));
        }
    }

    /// All entries as a list of pairs.
    pub fn persistent_list(&self) -> Term<'_> {
        let table = self.persistent_terms().table.read();
        self.list(table.iter().map(|entry| (entry.key.copy_to(self), self.persistent_value(entry.value))))
    }

    /// The number of entries and their bytes.
    pub fn persistent_totals(&self) -> (usize, usize) {
        let table = self.persistent_terms().table.read();
        let bytes = |entry: &Entry| {
            size_of::<Entry>() + entry.key.bytes() + entry.area.as_ref().map_or(0, |area| area.bytes())
        };
        (table.len(), table.iter().map(bytes).sum())
    }
}
