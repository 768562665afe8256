//! The tuple BIFs of `erlang`.

use crate::lists::CELLS_PER_REDUCTION;
use purlin_runtime::{Context, bif};
use purlin_term::layout::MAX_TUPLE_ARITY;
use purlin_term::{Draft, Error, List, Result, Term, Work};

/// The index for a position from 1 to `last`.
#[inline]
fn index(position: usize, last: usize) -> Result<usize> {
    position.checked_sub(1).filter(|&index| index < last).ok_or(Error::Badarg)
}

#[inline]
fn reserve(cx: &Context, arity: usize) -> Result<()> {
    if arity > MAX_TUPLE_ARITY {
        return Err(Error::Badarg);
    }
    cx.charge(Work::Fill.reductions(arity));
    Ok(())
}

#[inline]
fn joined<'p>(cx: &'p Context, parts: &[&[Term<'p>]]) -> Result<Draft<'p>> {
    reserve(cx, parts.iter().map(|part| part.len()).sum())?;
    Ok(cx.draft_tuple_from(parts))
}

#[bif(erlang:tuple_size/1, effect = Pure, needs = Nothing)]
fn tuple_size(tuple: &[Term]) -> usize {
    tuple.len()
}

#[bif(erlang:size/1, effect = Pure, needs = Nothing)]
fn size(term: Term) -> Result<usize> {
    let bytes = || Some(term.as_bits()?.bit_len() / 8);
    term.as_tuple().map(<[Term]>::len).or_else(bytes).ok_or(Error::Badarg)
}

#[bif(erlang:element/2, effect = Pure, needs = Nothing)]
fn element<'p>(position: usize, tuple: &[Term<'p>]) -> Result<Term<'p>> {
    Ok(tuple[index(position, tuple.len())?])
}

/// Always copies, because `set_tuple_element` may go on to change the result in place.
#[bif(erlang:setelement/3, effect = Pure, needs = Nothing)]
fn setelement<'p>(cx: &'p Context, position: usize, tuple: &[Term<'p>], value: Term<'p>) -> Result<Term<'p>> {
    let index = index(position, tuple.len())?;
    let mut copy = joined(cx, &[tuple])?;
    copy[index] = value;
    Ok(copy.finish())
}

#[bif(erlang:append_element/2, effect = Pure, needs = Nothing)]
fn append_element<'p>(cx: &'p Context, tuple: &[Term<'p>], value: Term<'p>) -> Result<Term<'p>> {
    Ok(joined(cx, &[tuple, &[value]])?.finish())
}

#[bif(erlang:insert_element/3, effect = Pure, needs = Nothing)]
fn insert_element<'p>(
    cx: &'p Context,
    position: usize,
    tuple: &[Term<'p>],
    value: Term<'p>,
) -> Result<Term<'p>> {
    let (before, after) = tuple.split_at(index(position, tuple.len() + 1)?);
    Ok(joined(cx, &[before, &[value], after])?.finish())
}

#[bif(erlang:delete_element/2, effect = Pure, needs = Nothing)]
fn delete_element<'p>(cx: &'p Context, position: usize, tuple: &[Term<'p>]) -> Result<Term<'p>> {
    let index = index(position, tuple.len())?;
    Ok(joined(cx, &[&tuple[..index], &tuple[index + 1..]])?.finish())
}

#[bif(erlang:make_tuple/2, effect = Pure, needs = Nothing)]
fn make_tuple<'p>(cx: &'p Context, arity: usize, fill: Term<'p>) -> Result<Term<'p>> {
    reserve(cx, arity)?;
    Ok(cx.draft_tuple(arity, fill).finish())
}

#[bif(erlang:make_tuple/3, effect = Pure, needs = Nothing)]
fn make_tuple_with<'p>(
    cx: &'p Context,
    arity: usize,
    fill: Term<'p>,
    settings: List<'p>,
) -> Result<Term<'p>> {
    reserve(cx, arity)?;
    cx.charge(settings.len() / CELLS_PER_REDUCTION);
    let mut tuple = cx.draft_tuple(arity, fill);
    for setting in settings {
        let (position, value) = setting.decode()?;
        tuple[index(position, arity)?] = value;
    }
    Ok(tuple.finish())
}

#[bif(erlang:list_to_tuple/1, effect = Pure, needs = Nothing)]
fn list_to_tuple<'p>(cx: &'p Context, list: List<'p>) -> Result<Term<'p>> {
    reserve(cx, list.len())?;
    let mut tuple = cx.draft_tuple(list.len(), Term::NIL);
    tuple.iter_mut().zip(list).for_each(|(field, element)| *field = element);
    Ok(tuple.finish())
}

#[bif(erlang:tuple_to_list/1, effect = Pure, needs = Nothing)]
fn tuple_to_list<'p>(cx: &'p Context, tuple: &[Term<'p>]) -> Term<'p> {
    cx.charge(tuple.len() / CELLS_PER_REDUCTION);
    cx.list(tuple.iter().copied())
}
