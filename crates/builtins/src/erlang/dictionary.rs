//! The process dictionary.

use purlin_runtime::{Context, bif};
use purlin_term::Term;

#[bif(erlang:get/0, effect = Reads, needs = Nothing)]
fn all(cx: &Context) -> Term<'_> {
    cx.dictionary_list()
}

#[bif(erlang:get/1, effect = Reads, needs = Nothing)]
fn get<'p>(cx: &'p Context, key: Term) -> Term<'p> {
    cx.dictionary_get(key).unwrap_or(Term::UNDEFINED)
}

#[bif(erlang:put/2, effect = Writes, needs = Nothing)]
fn put<'p>(cx: &'p Context, key: Term<'p>, value: Term<'p>) -> Term<'p> {
    cx.dictionary_put(key, value).unwrap_or(Term::UNDEFINED)
}

#[bif(erlang:erase/0, effect = Writes, needs = Nothing)]
fn erase_all(cx: &Context) -> Term<'_> {
    let entries = cx.dictionary_list();
    cx.dictionary_clear();
    entries
}

#[bif(erlang:erase/1, effect = Writes, needs = Nothing)]
fn erase<'p>(cx: &'p Context, key: Term) -> Term<'p> {
    cx.dictionary_erase(key).unwrap_or(Term::UNDEFINED)
}

#[bif(erlang:get_keys/0, effect = Reads, needs = Nothing)]
fn keys(cx: &Context) -> Term<'_> {
    cx.list(cx.dictionary_entries().into_iter().map(|(key, _)| key))
}

#[bif(erlang:get_keys/1, effect = Reads, needs = Nothing)]
fn keys_of<'p>(cx: &'p Context, wanted: Term) -> Term<'p> {
    cx.list(cx.dictionary_entries().into_iter().filter(|&(_, value)| value == wanted).map(|(key, _)| key))
}
