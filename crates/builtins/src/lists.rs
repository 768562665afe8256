//! The BIFs of `lists`.

use purlin_runtime::{Context, bif};
use purlin_term::{Result, Term};

#[bif(lists:reverse/2, effect = Pure, needs = Nothing)]
fn reverse<'p>(cx: &'p Context, list: Term<'p>, tail: Term<'p>) -> Result<Term<'p>> {
    let mut elements = list.elements();
    let reversed = elements.by_ref().fold(tail, |tail, head| cx.cons(head, tail));
    elements.finish()?;
    Ok(reversed)
}
