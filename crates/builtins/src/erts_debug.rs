//! The BIFs of `erts_debug` that look at how terms are held. None is pure, as equal terms can differ in that.

use purlin_runtime::{Context, bif};
use purlin_term::{Error, Map, Result, Term, Work, atom};

#[bif(erts_debug:same/2, effect = Reads, needs = Nothing)]
fn same(a: Term, b: Term) -> bool {
    a.is(b)
}

fn charged(cx: &Context, words: usize) -> usize {
    cx.charge(Work::Trace.reductions(words));
    words
}

#[bif(erts_debug:flat_size/1, effect = Reads, needs = Nothing)]
fn flat_size(cx: &Context, term: Term) -> usize {
    charged(cx, term.flat_size())
}

#[bif(erts_debug:size_shared/1, effect = Reads, needs = Nothing)]
fn size_shared(cx: &Context, term: Term) -> usize {
    charged(cx, term.shared_size())
}

#[bif(erts_debug:copy_shared/2, effect = Reads, needs = Nothing)]
fn copy_shared<'p>(cx: &'p Context, term: Term<'p>, literals: bool) -> Term<'p> {
    let before = cx.used_words();
    let copy = cx.copy_shared(term, literals);
    charged(cx, cx.used_words() - before);
    copy
}

/// An equal bitstring that starts `offset` bits into a byte.
#[bif(erts_debug:unaligned_bitstring/2, effect = Reads, needs = Nothing)]
fn unaligned_bitstring<'p>(cx: &'p Context, term: Term<'p>, offset: u8) -> Result<Term<'p>> {
    let (bits, offset) = (term.as_bits().filter(|_| offset < 8).ok_or(Error::Badarg)?, offset.into());
    let padded = cx.bits_with(offset + bits.bit_len(), |target| bits.copy_to(target, offset));
    Ok(padded
        .as_bits()
        .and_then(|padded| padded.slice(offset, bits.bit_len()))
        .map_or(term, |part| cx.sub_bits(part)))
}

/// The shape of a large map. Each node has a bitmap.
#[bif(erts_debug:map_info/1, effect = Reads, needs = Nothing)]
fn map_info<'p>(cx: &'p Context, map: Map<'p>) -> Result<Term<'p>> {
    let counts = Some(map.node_counts()).filter(|counts| !counts.is_empty()).ok_or(Error::Badarg)?;
    Ok(cx.list([
        (atom!(depth), counts.len()),
        (atom!(bitmaps), counts.iter().sum()),
        (atom!(leafs), map.len()),
    ]))
}
