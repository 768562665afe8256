//! The atom table, one per OS process. Reading and looking up take no lock.
#![allow(unsafe_code)]

use crate::{Error, Result};
use parking_lot::Mutex;
use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use std::{fmt, ptr};

/// An interned name. Atoms order by their text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Atom(pub(crate) u32);

/// The atom with this name, interned on first use: `atom!(ok)`, `atom!("DOWN")`.
#[macro_export]
macro_rules! atom {
    ($name:ident) => {{
        static ATOM: $crate::LazyAtom = $crate::LazyAtom::new(stringify!($name));
        ATOM.get()
    }};
    ($name:literal) => {{
        static ATOM: $crate::LazyAtom = $crate::LazyAtom::new($name);
        ATOM.get()
    }};
}

/// What `atom!` expands to.
pub struct LazyAtom {
    name: &'static str,
    index: AtomicU32,
}

impl LazyAtom {
    pub const fn new(name: &'static str) -> Self {
        LazyAtom { name, index: AtomicU32::new(VACANT) }
    }

    #[inline]
    pub fn get(&self) -> Atom {
        match self.index.load(Acquire) {
            VACANT => self.intern(),
            index => Atom(index),
        }
    }

    #[cold]
    fn intern(&self) -> Atom {
        let atom = Atom::builtin(self.name);
        self.index.store(atom.0, Release);
        atom
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    /// The first eight bytes, big-endian, which settle most comparisons.
    order: u64,
    hash: u64,
    /// The name's address and length, which leave room for another hash.
    text: usize,
    len: u32,
    portable_hash: u32,
}

/// An open-addressed index. Outgrown tables are left in place for readers that still hold them.
struct Index {
    slots: Box<[AtomicU32]>,
}

struct Writer {
    capacity: usize,
    text_bytes: usize,
}

const VACANT: u32 = u32::MAX;
const FIRST_CAPACITY: usize = 1 << 14;

static FIXED: [&str; 5] = ["false", "true", "ok", "error", "undefined"];
static ENTRIES: AtomicPtr<Entry> = AtomicPtr::new(ptr::null_mut());
static INDEX: AtomicPtr<Index> = AtomicPtr::new(ptr::null_mut());
static COUNT: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(1 << 20);
static WRITER: Mutex<Writer> = Mutex::new(Writer { capacity: 0, text_bytes: 0 });

impl Atom {
    pub const FALSE: Atom = Atom(0);
    pub const TRUE: Atom = Atom(1);
    pub const OK: Atom = Atom(2);
    pub const ERROR: Atom = Atom(3);
    pub const UNDEFINED: Atom = Atom(4);
    pub const ORDER_STRIDE: usize = size_of::<Entry>();
    /// The most characters in a name.
    pub const MAX_CHARS: usize = 255;

    /// Interns `name`. Fails with `SystemLimit` if it is too long or the table is full.
    pub fn new(name: &str) -> Result<Atom> {
        let hash = hash_name(name);
        if let Some(atom) = find(name, hash) {
            return Ok(atom);
        }
        let too_long = name.len() > Self::MAX_CHARS && name.chars().count() > Self::MAX_CHARS;
        if too_long || Self::count() >= Self::limit() {
            return Err(Error::SystemLimit);
        }
        Ok(WRITER.lock().intern(name, hash))
    }

    /// Interns a name from Purlin's own source, which a full table does not refuse.
    pub fn builtin(name: &'static str) -> Atom {
        let hash = hash_name(name);
        find(name, hash).unwrap_or_else(|| WRITER.lock().intern(name, hash))
    }

    /// The atom called `name`, if there is one.
    pub fn existing(name: &str) -> Option<Atom> {
        Atom::spelled(name.as_bytes())
    }

    /// As `existing`, for bytes that need not be text.
    #[inline]
    pub(crate) fn spelled(name: &[u8]) -> Option<Atom> {
        find(name, hash_name(name))
    }

    /// The start of the name, padded with zeros.
    #[inline]
    pub(crate) fn first_bytes(self) -> [u8; 8] {
        self.entry().order.to_be_bytes()
    }

    /// The atom that `index` came from.
    #[inline]
    pub fn at(index: u32) -> Option<Atom> {
        ((index as usize) < COUNT.load(Acquire).max(FIXED.len())).then_some(Atom(index))
    }

    /// The position in the table, which differs from run to run.
    #[inline]
    pub const fn index(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn name(self) -> &'static str {
        self.entry().name()
    }

    /// A well-mixed hash of the name, the same on every run.
    #[inline]
    pub fn stable_hash(self) -> u64 {
        self.entry().hash
    }

    /// What `erlang:phash2` makes of the name.
    #[inline]
    pub(crate) fn portable_hash(self) -> u32 {
        self.entry().portable_hash
    }

    /// For compiled code: the address of a pointer to an array with an entry of `ORDER_STRIDE` bytes for
    /// each atom. Where the first words of two entries differ, they give the atoms' order.
    pub fn order_table() -> usize {
        start_table();
        ENTRIES.as_ptr() as usize
    }

    pub fn count() -> usize {
        COUNT.load(Relaxed)
    }

    pub fn limit() -> usize {
        LIMIT.load(Relaxed)
    }

    pub fn set_limit(limit: usize) {
        LIMIT.store(limit.min(i32::MAX as usize), Relaxed);
    }

    /// Bytes that the table has reserved, and bytes in use.
    pub fn memory() -> (usize, usize) {
        let writer = WRITER.lock();
        let each = size_of::<Entry>() + 2 * size_of::<AtomicU32>();
        (writer.capacity * each + writer.text_bytes, Self::count() * each + writer.text_bytes)
    }

    #[inline]
    fn entry(self) -> &'static Entry {
        let mut entries = ENTRIES.load(Acquire);
        if entries.is_null() {
            entries = start_table();
        }
        // SAFETY: an `Atom` exists only after its entry is written, every later array holds a copy of
        // it, and no array is freed.
        unsafe { &*entries.add(self.0 as usize) }
    }
}

#[cold]
fn start_table() -> *mut Entry {
    WRITER.lock().start();
    ENTRIES.load(Acquire)
}

#[inline]
fn hash_name(name: impl AsRef<[u8]>) -> u64 {
    foldhash::quality::FixedState::default().hash_one(name.as_ref())
}

#[inline]
fn index() -> &'static Index {
    if INDEX.load(Acquire).is_null() {
        start_table();
    }
    // SAFETY: the table is started, and an index is never freed.
    unsafe { &*INDEX.load(Acquire) }
}

#[inline]
fn find(name: impl AsRef<[u8]>, hash: u64) -> Option<Atom> {
    index().probe(name.as_ref(), hash).ok()
}

impl Index {
    /// The atom, or the vacant slot where it belongs.
    #[inline]
    fn probe(&self, name: &[u8], hash: u64) -> std::result::Result<Atom, &AtomicU32> {
        let mut at = hash as usize;
        loop {
            let slot = &self.slots[at & (self.slots.len() - 1)];
            let atom = Atom(slot.load(Acquire));
            if atom.0 == VACANT {
                return Err(slot);
            }
            let entry = atom.entry();
            if entry.hash == hash && entry.name().as_bytes() == name {
                return Ok(atom);
            }
            at = at.wrapping_add(1);
        }
    }
}

impl Entry {
    fn new(name: &'static str, hash: u64) -> Entry {
        let mut prefix = [0; 8];
        prefix.iter_mut().zip(name.bytes()).for_each(|(slot, byte)| *slot = byte);
        let (text, len, portable_hash) =
            (name.as_ptr() as usize, name.len() as u32, crate::phash::of_name(name));
        Entry { order: u64::from_be_bytes(prefix), hash, text, len, portable_hash }
    }

    #[inline]
    fn name(&self) -> &'static str {
        // SAFETY: these are the parts of a `&'static str`.
        unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(self.text as *const u8, self.len as usize))
        }
    }
}

impl Writer {
    fn start(&mut self) {
        if self.capacity == 0 {
            self.publish(FIXED.iter().map(|name| Entry::new(name, hash_name(name))), FIRST_CAPACITY);
        }
    }

    fn publish(&mut self, known: impl Iterator<Item = Entry>, capacity: usize) {
        let mut entries = Vec::with_capacity(capacity);
        entries.extend(known);
        let entries = entries.leak();
        ENTRIES.store(entries.as_mut_ptr(), Release);
        let index = Index { slots: (0..2 * capacity).map(|_| AtomicU32::new(VACANT)).collect() };
        for (at, entry) in entries.iter().enumerate() {
            if let Err(slot) = index.probe(entry.name().as_bytes(), entry.hash) {
                slot.store(at as u32, Relaxed);
            }
        }
        COUNT.store(entries.len(), Release);
        INDEX.store(Box::into_raw(Box::new(index)), Release);
        self.capacity = capacity;
    }

    fn intern(&mut self, name: &str, hash: u64) -> Atom {
        let count = Atom::count();
        if count == self.capacity {
            self.publish((0..count as u32).map(|at| *Atom(at).entry()), 2 * count);
        }
        index().probe(name.as_bytes(), hash).unwrap_or_else(|slot| {
            self.text_bytes += name.len();
            let entry = Entry::new(String::leak(name.into()), hash);
            // SAFETY: `count` is below the array's capacity, and no reader knows this atom yet.
            unsafe { ENTRIES.load(Relaxed).add(count).write(entry) };
            COUNT.store(count + 1, Release);
            slot.store(count as u32, Release);
            Atom(count as u32)
        })
    }
}

impl Ord for Atom {
    #[inline(always)]
    fn cmp(&self, other: &Atom) -> Ordering {
        #[inline(never)]
        fn by_name(left: &Entry, right: &Entry) -> Ordering {
            left.name().cmp(right.name())
        }
        let (left, right) = (self.entry(), other.entry());
        if left.order == right.order { by_name(left, right) } else { left.order.cmp(&right.order) }
    }
}

impl PartialOrd for Atom {
    #[inline]
    fn partial_cmp(&self, other: &Atom) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<bool> for Atom {
    #[inline]
    fn from(value: bool) -> Atom {
        Atom(value.into())
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Atom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_growth_on_many_threads() {
        let intern = || (0..40_000).map(|n| Atom::new(&format!("grown_{n}")).unwrap()).collect::<Vec<_>>();
        let (first, second) = std::thread::scope(|scope| {
            let other = scope.spawn(intern);
            (intern(), other.join().unwrap())
        });
        assert_eq!(first, second);
        assert_eq!(first[39_999].name(), "grown_39999");
        assert_eq!(Atom::existing("true"), Some(Atom::TRUE));
    }

    #[test]
    fn length_is_limited_in_characters() {
        assert!(Atom::new(&"é".repeat(255)).is_ok());
        assert_eq!(Atom::new(&"a".repeat(256)), Err(Error::SystemLimit));
    }

    #[test]
    fn order_is_by_text() {
        assert!(atom!(long_prefix_a) < atom!(long_prefix_b));
        assert!(atom!(a) < atom!("a\0"));
    }
}
