//! The BIFs of `erts_debug` that look at how terms are held. None is pure, as equal terms can differ in that.

use purlin_runtime::{Context, bif};
use purlin_term::Term;

const WORDS_PER_REDUCTION: usize = 32;

#[bif(erts_debug:same/2, effect = Reads, needs = Nothing)]
fn same(a: Term, b: Term) -> bool {
    a.is(b)
}

fn charged(cx: &Context, words: usize) -> usize {
    cx.charge(words / WORDS_PER_REDUCTION);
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
fn unaligned_bitstring<'p>(cx: &'p Context, term: Term<'p>, offset: u8) -> purlin_term::Result<Term<'p>> {
    let (bits, offset) =
        (term.as_bits().filter(|_| offset < 8).ok_or(purlin_term::Error::Badarg)?, offset.into());
    let padded = cx.bits_with(offset + bits.bit_len(), |target| bits.copy_to(target, offset));
    Ok(padded
        .as_bits()
        .and_then(|padded| padded.slice(offset, bits.bit_len()))
        .map_or(term, |part| cx.sub_bits(part)))
}
