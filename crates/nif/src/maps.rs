//! Maps and their iterators.

use crate::abi::{Array, CTerm, Out, Unused};
use crate::env::Env;
use purlin_term::{Entries, Term};
use std::ffi::c_int;

const FIRST: c_int = 1;
const LAST: c_int = 2;

/// An `ErlNifMapIterator`, which has room for seven words.
#[repr(C)]
struct Cursor {
    map: CTerm,
    len: usize,
    /// From one. Zero is before the first entry, and `len + 1` after the last.
    position: usize,
    /// Absent for a flat map.
    walk: Option<Box<Walk>>,
}

/// A trie can be walked only forwards, so the entries that have been passed are kept.
struct Walk {
    passed: Vec<(Term<'static>, Term<'static>)>,
    rest: Entries<'static>,
}

impl Cursor {
    fn entry(&mut self) -> Option<(Term<'static>, Term<'static>)> {
        let at = self.position.checked_sub(1).filter(|&at| at < self.len)?;
        let Some(walk) = &mut self.walk else {
            let (keys, values) = self.map.get().as_map()?.as_flat()?;
            return Some((keys.as_tuple()?[at], values[at]));
        };
        walk.passed.extend(walk.rest.by_ref().take(self.position.saturating_sub(walk.passed.len())));
        Some(walk.passed[at])
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_new_map(env: &Env) -> CTerm {
    env.make(env.heap().empty_map())
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_map_size(_: Unused, map: CTerm, size: Out<usize>) -> c_int {
    size.give(map.get().as_map().map(|map| map.len()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_map_value(_: Unused, map: CTerm, key: CTerm, value: Out<CTerm>) -> c_int {
    value.give(map.get().as_map().and_then(|map| map.get(key.get())))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_put(
    env: &Env,
    map: CTerm,
    key: CTerm,
    value: CTerm,
    result: Out<CTerm>,
) -> c_int {
    result.give(map.get().as_map().map(|map| map.put(env.heap(), key.get(), value.get()).term()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_update(
    env: &Env,
    map: CTerm,
    key: CTerm,
    value: CTerm,
    result: Out<CTerm>,
) -> c_int {
    result
        .give(map.get().as_map().and_then(|map| Some(map.update(env.heap(), key.get(), value.get())?.term())))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_remove(env: &Env, map: CTerm, key: CTerm, result: Out<CTerm>) -> c_int {
    result.give(
        map.get().as_map().map(|map| map.take(env.heap(), key.get()).map_or(map, |(_, rest)| rest).term()),
    )
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_map_from_arrays(
    env: &Env,
    keys: Array<CTerm>,
    values: Array<CTerm>,
    count: usize,
    result: Out<CTerm>,
) -> c_int {
    let entries = keys.first(count).iter().zip(values.first(count));
    let map = env.heap().map(entries.map(|(key, value)| (key.get(), value.get())));
    result.give((map.len() == count).then_some(map.term()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_create(_: Unused, term: CTerm, cursor: Out<Cursor>, end: c_int) -> c_int {
    cursor.give(term.get().as_map().filter(|_| matches!(end, FIRST | LAST)).map(|map| Cursor {
        map: term,
        len: map.len(),
        position: if end == FIRST { 1 } else { map.len() },
        walk: map.as_flat().is_none().then(|| Box::new(Walk { passed: Vec::new(), rest: map.iter() })),
    }))
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_destroy(_: Unused, cursor: &mut Cursor) {
    cursor.walk = None;
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_is_head(_: Unused, cursor: &Cursor) -> c_int {
    (cursor.len == 0 || cursor.position == 0).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_is_tail(_: Unused, cursor: &Cursor) -> c_int {
    (cursor.len == 0 || cursor.position > cursor.len).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_next(_: Unused, cursor: &mut Cursor) -> c_int {
    cursor.position = cursor.position.min(cursor.len) + 1;
    (cursor.position <= cursor.len).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_prev(_: Unused, cursor: &mut Cursor) -> c_int {
    cursor.position = cursor.position.saturating_sub(1);
    (cursor.position > 0).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_map_iterator_get_pair(
    _: Unused,
    cursor: &mut Cursor,
    key: Out<CTerm>,
    value: Out<CTerm>,
) -> c_int {
    let Some(entry) = cursor.entry() else { return 0 };
    key.set(entry.0);
    value.give(Some(entry.1))
}
