//! The list BIFs of `erlang`.

use crate::lists::CELLS_PER_REDUCTION;
use hashbrown::HashMap;
use purlin_runtime::{Context, bif};
use purlin_term::{Error, List, ListBuilder, Result, Term};
use smallvec::SmallVec;

/// Up to this many elements to remove, scanning them is quicker than hashing.
const SCAN_LIMIT: usize = 16;

#[bif(erlang:hd/1, effect = Pure, needs = Nothing)]
fn hd<'p>(list: Term<'p>) -> Result<Term<'p>> {
    list.as_cons().map(|(head, _)| head).ok_or(Error::Badarg)
}

#[bif(erlang:tl/1, effect = Pure, needs = Nothing)]
fn tl<'p>(list: Term<'p>) -> Result<Term<'p>> {
    list.as_cons().map(|(_, tail)| tail).ok_or(Error::Badarg)
}

#[bif(erlang:length/1, effect = Pure, needs = Nothing)]
fn length(cx: &Context, list: List) -> usize {
    cx.charge(list.len() / CELLS_PER_REDUCTION);
    list.len()
}

#[bif(erlang:"++"/2, effect = Pure, needs = Nothing)]
#[bif(erlang:append/2, effect = Pure, needs = Nothing)]
fn append<'p>(cx: &'p Context, left: Term<'p>, right: Term<'p>) -> Result<Term<'p>> {
    let (mut elements, mut len) = (left.elements(), 0);
    let counted = elements.by_ref().inspect(|_| len += 1);
    let joined = if right.is_nil() {
        counted.for_each(drop);
        left
    } else {
        cx.list_with_tail(counted, right)
    };
    cx.charge(len / CELLS_PER_REDUCTION);
    elements.finish()?;
    Ok(joined)
}

#[bif(erlang:"--"/2, effect = Pure, needs = Nothing)]
#[bif(erlang:subtract/2, effect = Pure, needs = Nothing)]
fn subtract<'p>(cx: &'p Context, left: List<'p>, right: List<'p>) -> Term<'p> {
    cx.charge((left.len() + right.len()) / 4);
    if left.len().min(right.len()) <= SCAN_LIMIT {
        let mut unwanted: SmallVec<[Term; SCAN_LIMIT]> = right.iter().collect();
        without(cx, left, right.len(), |element| {
            unwanted.iter().position(|other| *other == element).map(|at| unwanted.swap_remove(at)).is_some()
        })
    } else {
        let mut counts = HashMap::<Term, usize>::with_capacity(right.len());
        right.iter().for_each(|element| *counts.entry(element).or_default() += 1);
        without(cx, left, right.len(), |element| {
            counts.get_mut(&element).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
        })
    }
}

/// `list` less the first `count` elements that `remove` accepts. What follows the last is shared.
fn without<'p>(
    cx: &'p Context,
    list: List<'p>,
    mut count: usize,
    mut remove: impl FnMut(Term<'p>) -> bool,
) -> Term<'p> {
    let (mut elements, mut kept) = (list.iter(), ListBuilder::new(cx));
    while count > 0
        && let Some(element) = elements.next()
    {
        if remove(element) {
            count -= 1;
        } else {
            kept.push(element);
        }
    }
    kept.finish_with(elements.rest())
}
