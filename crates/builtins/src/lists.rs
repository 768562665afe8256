//! The BIFs of `lists`.

use purlin_runtime::{Context, bif};
use purlin_term::layout::TAG_IMMEDIATE;
use purlin_term::{Error, Result, Term, atom};

/// Cells that are walked or built for one reduction.
pub(crate) const CELLS_PER_REDUCTION: usize = 16;

#[bif(lists:reverse/2, effect = Pure, needs = Nothing)]
fn reverse<'p>(cx: &'p Context, list: Term<'p>, tail: Term<'p>) -> Result<Term<'p>> {
    let mut elements = list.elements();
    let (reversed, len) =
        elements.by_ref().fold((tail, 0), |(tail, len), head| (cx.cons(head, tail), len + 1));
    cx.charge(len / CELLS_PER_REDUCTION);
    elements.finish()?;
    Ok(reversed)
}

/// The first element that `matches`. The list need be proper only if there is none.
#[inline]
fn search<'p>(cx: &Context, list: Term<'p>, matches: impl Fn(Term<'p>) -> bool) -> Result<Option<Term<'p>>> {
    let (mut elements, mut walked) = (list.elements(), 0);
    let found = elements.find(|&element| {
        walked += 1;
        matches(element)
    });
    cx.charge(walked / CELLS_PER_REDUCTION);
    if found.is_none() {
        elements.finish()?;
    }
    Ok(found)
}

#[bif(lists:member/2, effect = Pure, needs = Nothing)]
fn member<'p>(cx: &'p Context, wanted: Term<'p>, list: Term<'p>) -> Result<bool> {
    let found = if wanted.has_one_form() {
        search(cx, list, |element| element.is(wanted))
    } else {
        search(cx, list, |element| element == wanted)
    };
    Ok(found?.is_some())
}

/// The first tuple whose element at `position` compares equal to `key`, as with `==`.
#[inline]
fn search_key<'p>(cx: &Context, key: Term<'p>, position: Term, list: Term<'p>) -> Result<Option<Term<'p>>> {
    let index =
        position.as_small().and_then(|position| usize::try_from(position - 1).ok()).ok_or(Error::Badarg)?;
    let key_of = |element: Term<'p>| element.as_tuple()?.get(index).copied();
    if key.tag() == TAG_IMMEDIATE && key.has_one_form() {
        search(cx, list, |element| key_of(element).is_some_and(|other| other.is(key)))
    } else {
        search(cx, list, |element| key_of(element).is_some_and(|other| other.equals(key)))
    }
}

#[bif(lists:keyfind/3, effect = Pure, needs = Nothing)]
fn keyfind<'p>(cx: &'p Context, key: Term<'p>, position: Term<'p>, list: Term<'p>) -> Result<Term<'p>> {
    Ok(search_key(cx, key, position, list)?.unwrap_or(Term::FALSE))
}

#[bif(lists:keymember/3, effect = Pure, needs = Nothing)]
fn keymember<'p>(cx: &'p Context, key: Term<'p>, position: Term<'p>, list: Term<'p>) -> Result<bool> {
    Ok(search_key(cx, key, position, list)?.is_some())
}

#[bif(lists:keysearch/3, effect = Pure, needs = Nothing)]
fn keysearch<'p>(cx: &'p Context, key: Term<'p>, position: Term<'p>, list: Term<'p>) -> Result<Term<'p>> {
    Ok(search_key(cx, key, position, list)?.map_or(Term::FALSE, |tuple| cx.term((atom!(value), tuple))))
}
