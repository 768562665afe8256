//! The BIFs of `persistent_term`.

use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Map, Result, Term, atom};

#[bif(persistent_term:get/0, effect = Reads, needs = Nothing)]
fn all(cx: &Context) -> Term<'_> {
    cx.persistent_list()
}

#[bif(persistent_term:get/1, effect = Reads, needs = Nothing)]
fn get<'p>(cx: &'p Context, key: Term) -> Result<Term<'p>> {
    cx.persistent_get(key).ok_or(Error::Badarg)
}

#[bif(persistent_term:get/2, effect = Reads, needs = Nothing)]
fn get_or<'p>(cx: &'p Context, key: Term, default: Term<'p>) -> Term<'p> {
    cx.persistent_get(key).unwrap_or(default)
}

#[bif(persistent_term:put/2, effect = Writes, needs = Nothing)]
fn put(cx: &Context, key: Term, value: Term) -> Result<Atom> {
    cx.persistent_put(key, value, true).map(|()| Atom::OK)
}

#[bif(persistent_term:put_new/2, effect = Writes, needs = Nothing)]
fn put_new(cx: &Context, key: Term, value: Term) -> Result<Atom> {
    cx.persistent_put(key, value, false).map(|()| Atom::OK)
}

#[bif(persistent_term:erase/1, effect = Writes, needs = Nothing)]
fn erase(cx: &Context, key: Term) -> bool {
    cx.persistent_erase(key)
}

#[bif(persistent_term:info/0, effect = Reads, needs = Nothing)]
fn info(cx: &Context) -> Map<'_> {
    let (count, memory) = cx.persistent_totals();
    cx.map([(atom!(count), count), (atom!(memory), memory)])
}

#[bif(erts_internal:erase_persistent_terms/0, effect = Writes, needs = Node)]
fn erase_all(cx: &Context) -> bool {
    cx.persistent_clear();
    true
}
