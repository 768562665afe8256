//! What patterns compile to, remembered by each thread so that a match takes no lock.

use super::pcre::{CompileError, Regex, Settings};
use hashbrown::{DefaultHashBuilder, HashTable};
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

/// When the patterns in use outgrow this, those not used since the last time are dropped.
const GENERATION_BYTES: usize = 4 << 20;
/// Machine code is about this many times the size of bytecode.
const JIT_FACTOR: usize = 10;

struct Entry {
    hash: u64,
    settings: Settings,
    source: Box<[u8]>,
    regex: Rc<Regex>,
}

#[derive(Default)]
struct Cache {
    hasher: DefaultHashBuilder,
    recent: HashTable<Entry>,
    recent_bytes: usize,
    older: HashTable<Entry>,
}

thread_local!(static CACHE: RefCell<Cache> = RefCell::default());

/// Compiles a pattern, unless this thread has lately done so.
pub fn compiled(source: &[u8], settings: Settings) -> Result<Rc<Regex>, CompileError> {
    CACHE.with_borrow_mut(|cache| {
        let hash = cache.hasher.hash_one((settings, source));
        let is_wanted = |entry: &Entry| entry.settings == settings && *entry.source == *source;
        if let Some(entry) = cache.recent.find(hash, is_wanted) {
            return Ok(entry.regex.clone());
        }
        let entry = match cache.older.find_entry(hash, is_wanted) {
            Ok(found) => found.remove().0,
            Err(_) => {
                Entry { hash, settings, source: source.into(), regex: Regex::new(source, settings)?.into() }
            }
        };
        if cache.recent_bytes > GENERATION_BYTES {
            (cache.older, cache.recent_bytes) = (std::mem::take(&mut cache.recent), 0);
        }
        cache.recent_bytes += source.len() + entry.regex.size() * JIT_FACTOR;
        Ok(cache.recent.insert_unique(hash, entry, |entry| entry.hash).get().regex.clone())
    })
}
