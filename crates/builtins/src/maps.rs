//! The BIFs of `maps`, and those of `erlang` and `erts_internal` that work on maps.

use purlin_runtime::{Context, bif};
use purlin_term::layout::MAX_FLAT_MAP;
use purlin_term::{Atom, Error, List, Map, Result, Term, atom};
use smallvec::SmallVec;
use std::ops::ControlFlow;

const ENTRIES_PER_REDUCTION: usize = 16;
/// Entries that an iterator yields at a time. Its first batch is small, as many callers want only one.
const FIRST_BATCH: usize = MAX_FLAT_MAP;
const BATCH: usize = 128;

type Batch<'p> = SmallVec<[(Term<'p>, Term<'p>); BATCH]>;

#[inline(always)]
fn as_map<'p>(cx: &'p Context, term: Term<'p>) -> Result<Map<'p>> {
    term.as_map().ok_or_else(|| failure(cx, atom!(badmap), term))
}

#[cold]
fn failure<'p>(cx: &'p Context, reason: Atom, culprit: Term<'p>) -> Error {
    cx.error((reason, culprit))
}

#[bif(erlang:map_size/1, effect = Pure, needs = Nothing)]
fn map_size<'p>(cx: &'p Context, map: Term<'p>) -> Result<usize> {
    Ok(as_map(cx, map)?.len())
}

#[bif(erlang:map_get/2, effect = Pure, needs = Nothing)]
#[bif(maps:get/2, effect = Pure, needs = Nothing)]
fn get<'p>(cx: &'p Context, key: Term<'p>, map: Term<'p>) -> Result<Term<'p>> {
    as_map(cx, map)?.get(key).ok_or_else(|| failure(cx, atom!(badkey), key))
}

#[bif(erlang:is_map_key/2, effect = Pure, needs = Nothing)]
#[bif(maps:is_key/2, effect = Pure, needs = Nothing)]
fn is_key<'p>(cx: &'p Context, key: Term<'p>, map: Term<'p>) -> Result<bool> {
    Ok(as_map(cx, map)?.get(key).is_some())
}

#[bif(maps:find/2, effect = Pure, needs = Nothing)]
fn find<'p>(cx: &'p Context, key: Term<'p>, map: Term<'p>) -> Result<Term<'p>> {
    Ok(as_map(cx, map)?.get(key).map_or(Atom::ERROR.into(), |value| cx.term((Atom::OK, value))))
}

#[bif(maps:put/3, effect = Pure, needs = Nothing)]
fn put<'p>(cx: &'p Context, key: Term<'p>, value: Term<'p>, map: Term<'p>) -> Result<Map<'p>> {
    Ok(as_map(cx, map)?.put(cx, key, value))
}

#[bif(maps:update/3, effect = Pure, needs = Nothing)]
fn update<'p>(cx: &'p Context, key: Term<'p>, value: Term<'p>, map: Term<'p>) -> Result<Map<'p>> {
    as_map(cx, map)?.update(cx, key, value).ok_or_else(|| failure(cx, atom!(badkey), key))
}

#[bif(maps:remove/2, effect = Pure, needs = Nothing)]
fn remove<'p>(cx: &'p Context, key: Term<'p>, map: Term<'p>) -> Result<Map<'p>> {
    let map = as_map(cx, map)?;
    Ok(map.take(cx, key).map_or(map, |(_, rest)| rest))
}

#[bif(maps:take/2, effect = Pure, needs = Nothing)]
fn take<'p>(cx: &'p Context, key: Term<'p>, map: Term<'p>) -> Result<Term<'p>> {
    Ok(as_map(cx, map)?.take(cx, key).map_or(Atom::ERROR.into(), |taken| cx.term(taken)))
}

#[bif(maps:merge/2, effect = Pure, needs = Nothing)]
fn merge<'p>(cx: &'p Context, left: Term<'p>, right: Term<'p>) -> Result<Map<'p>> {
    let (left, right) = (as_map(cx, left)?, as_map(cx, right)?);
    cx.charge(left.len().min(right.len()) / 4);
    Ok(left.merge(cx, right))
}

#[bif(maps:from_list/1, effect = Pure, needs = Nothing)]
fn from_list<'p>(cx: &'p Context, list: Term<'p>) -> Result<Map<'p>> {
    let (mut elements, mut entries) = (list.elements(), Batch::new());
    for element in elements.by_ref() {
        entries.push(element.decode()?);
    }
    elements.finish()?;
    cx.charge(entries.len() / 4);
    Ok(cx.map(entries.iter().copied()))
}

#[bif(maps:from_keys/2, effect = Pure, needs = Nothing)]
fn from_keys<'p>(cx: &'p Context, keys: List<'p>, value: Term<'p>) -> Map<'p> {
    cx.charge(keys.len() / 4);
    cx.map(keys.iter().map(|key| (key, value)))
}

/// Conses something of each entry onto `tail`: a flat map in the order of its iterator, and
/// a trie in that order or in reverse, by release.
#[inline]
fn listed<'p>(
    cx: &'p Context,
    map: Map<'p>,
    tail: Term<'p>,
    element: impl Fn((Term<'p>, Term<'p>)) -> Term<'p>,
) -> Term<'p> {
    cx.charge(map.len() / ENTRIES_PER_REDUCTION);
    let elements = map.iter().map(element);
    if map.len() <= MAX_FLAT_MAP || cx.node().config.release.maps_list_forwards {
        cx.list_with_tail(elements, tail)
    } else {
        elements.fold(tail, |tail, head| cx.cons(head, tail))
    }
}

#[bif(maps:keys/1, effect = Pure, needs = Nothing)]
fn keys<'p>(cx: &'p Context, map: Term<'p>) -> Result<Term<'p>> {
    Ok(listed(cx, as_map(cx, map)?, Term::NIL, |(key, _)| key))
}

#[bif(maps:values/1, effect = Pure, needs = Nothing)]
fn values<'p>(cx: &'p Context, map: Term<'p>) -> Result<Term<'p>> {
    Ok(listed(cx, as_map(cx, map)?, Term::NIL, |(_, value)| value))
}

/// The next entries from `path`, which is a list of keys or the hash of the key to go on from. They come
/// as `{K, V, Next}` if `into` is `iterator`, and otherwise consed onto that list.
#[bif(erts_internal:map_next/3, effect = Pure, needs = Nothing)]
fn map_next<'p>(cx: &'p Context, path: Term<'p>, map: Map<'p>, into: Term<'p>) -> Result<Term<'p>> {
    let is_iterator = into == atom!(iterator);
    if !is_iterator && !into.is_list() {
        return Err(Error::Badarg);
    }
    let pair = |entry| cx.term(entry);
    let mut batch = Batch::new();
    let rest = if is_iterator && path.is_list() {
        batch_of_keys(map, path, &mut batch)?
    } else if let Some((keys, values)) = map.as_flat() {
        if path.decode::<usize>()? > values.len() {
            return Err(Error::Badarg);
        }
        if !is_iterator {
            return Ok(listed(cx, map, into, pair));
        }
        let entries = keys.decode::<&[Term]>()?.iter().copied().zip(values.iter().copied());
        return Ok(chained(cx, entries, atom!(none).into()));
    } else if !is_iterator && cx.node().config.release.maps_list_forwards {
        return path.decode::<u64>().map(|_| listed(cx, map, into, pair));
    } else {
        batch_of_trie(map, path.decode()?, &mut batch).map(|hash| cx.term(hash))
    };
    cx.charge(batch.len());
    let entries = batch.iter().copied();
    Ok(if is_iterator {
        chained(cx, entries, rest.map_or(atom!(none).into(), |path| cx.cons(path, map.term())))
    } else {
        let list = entries.fold(into, |tail, entry| cx.cons(pair(entry), tail));
        rest.map_or(list, |path| cx.cons(path, cx.cons(map.term(), list)))
    })
}

fn chained<'p>(
    cx: &'p Context,
    entries: impl DoubleEndedIterator<Item = (Term<'p>, Term<'p>)>,
    last: Term<'p>,
) -> Term<'p> {
    entries.rfold(last, |next, (key, value)| cx.term((key, value, next)))
}

/// Returns the keys that are left, if any.
fn batch_of_keys<'p>(map: Map<'p>, keys: Term<'p>, batch: &mut Batch<'p>) -> Result<Option<Term<'p>>> {
    let mut keys = keys.elements();
    for key in keys.by_ref().take(BATCH) {
        batch.push((key, map.get(key).ok_or(Error::Badarg)?));
    }
    if keys.rest().is_cons() { Ok(Some(keys.rest())) } else { keys.finish().map(|()| None) }
}

/// Returns the hash to go on from, if entries are left.
fn batch_of_trie<'p>(map: Map<'p>, from: u64, batch: &mut Batch<'p>) -> Option<u64> {
    let size = if from == 0 { FIRST_BATCH } else { BATCH };
    let add = |entry: (Term<'p>, Term<'p>)| match batch.last() {
        // A hash cannot point between keys that share it.
        Some(last) if batch.len() >= size && last.0.hash() != entry.0.hash() => {
            ControlFlow::Break(entry.0.hash())
        }
        _ => {
            batch.push(entry);
            ControlFlow::Continue(())
        }
    };
    map.visit_from(from, add).break_value()
}

#[bif(erts_internal:map_to_tuple_keys/1, effect = Pure, needs = Nothing)]
fn map_to_tuple_keys<'p>(cx: &'p Context, map: Term<'p>) -> Result<Term<'p>> {
    as_map(cx, map)?.as_flat().map(|(keys, _)| keys).ok_or(Error::Badarg)
}

/// Inner nodes are not terms, so every entry counts as a child of the root, as `[Key | Value]`.
#[bif(erts_internal:map_hashmap_children/1, effect = Pure, needs = Nothing)]
fn map_hashmap_children<'p>(cx: &'p Context, map: Term<'p>) -> Result<Term<'p>> {
    let map = as_map(cx, map)?;
    if map.len() <= MAX_FLAT_MAP {
        return Err(Error::Badarg);
    }
    Ok(listed(cx, map, Term::NIL, |(key, value)| cx.cons(key, value)))
}
