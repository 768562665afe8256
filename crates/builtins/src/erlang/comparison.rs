//! Comparing and hashing terms, and the Boolean operators.

use purlin_runtime::{Context, bif};
use purlin_term::{Error, PortableHash, Result, Term};

const HASH_STEPS_PER_REDUCTION: usize = 64;

#[bif(erlang:"=:="/2, effect = Pure, needs = Nothing)]
fn exactly_equal(a: Term, b: Term) -> bool {
    a == b
}

#[bif(erlang:"=/="/2, effect = Pure, needs = Nothing)]
fn exactly_unequal(a: Term, b: Term) -> bool {
    a != b
}

#[bif(erlang:"=="/2, effect = Pure, needs = Nothing)]
fn equal(a: Term, b: Term) -> bool {
    a.equals(b)
}

#[bif(erlang:"/="/2, effect = Pure, needs = Nothing)]
fn unequal(a: Term, b: Term) -> bool {
    !a.equals(b)
}

#[bif(erlang:"<"/2, effect = Pure, needs = Nothing)]
fn less(a: Term, b: Term) -> bool {
    a.compare(b).is_lt()
}

#[bif(erlang:"=<"/2, effect = Pure, needs = Nothing)]
fn less_or_equal(a: Term, b: Term) -> bool {
    a.compare(b).is_le()
}

#[bif(erlang:">"/2, effect = Pure, needs = Nothing)]
fn greater(a: Term, b: Term) -> bool {
    a.compare(b).is_gt()
}

#[bif(erlang:">="/2, effect = Pure, needs = Nothing)]
fn greater_or_equal(a: Term, b: Term) -> bool {
    a.compare(b).is_ge()
}

#[bif(erlang:min/2, effect = Pure, needs = Nothing)]
fn min<'p>(a: Term<'p>, b: Term<'p>) -> Term<'p> {
    if a.compare(b).is_le() { a } else { b }
}

#[bif(erlang:max/2, effect = Pure, needs = Nothing)]
fn max<'p>(a: Term<'p>, b: Term<'p>) -> Term<'p> {
    if a.compare(b).is_ge() { a } else { b }
}

#[bif(erts_internal:cmp_term/2, effect = Pure, needs = Nothing)]
fn cmp_term(a: Term, b: Term) -> i8 {
    a.compare_exact(b) as i8
}

#[bif(erlang:and/2, effect = Pure, needs = Nothing)]
fn and(a: bool, b: bool) -> bool {
    a & b
}

#[bif(erlang:or/2, effect = Pure, needs = Nothing)]
fn or(a: bool, b: bool) -> bool {
    a | b
}

#[bif(erlang:xor/2, effect = Pure, needs = Nothing)]
fn xor(a: bool, b: bool) -> bool {
    a ^ b
}

#[bif(erlang:not/1, effect = Pure, needs = Nothing)]
fn not(a: bool) -> bool {
    !a
}

/// The hash, brought below a `range` from 1 to 2^32.
#[inline]
fn in_range(cx: &Context, hash: PortableHash, range: u64) -> Result<u64> {
    cx.charge(hash.steps / HASH_STEPS_PER_REDUCTION);
    match range {
        1..=0x1_0000_0000 if range.is_power_of_two() => Ok(u64::from(hash.value) & (range - 1)),
        1..=0xFFFF_FFFF => Ok((hash.value % range as u32).into()),
        _ => Err(Error::Badarg),
    }
}

#[bif(erlang:phash2/1, effect = Pure, needs = Nothing)]
fn phash2(cx: &Context, term: Term) -> Result<u64> {
    in_range(cx, term.phash2(), 1 << 27)
}

#[bif(erlang:phash2/2, effect = Pure, needs = Nothing)]
fn phash2_in_range(cx: &Context, term: Term, range: u64) -> Result<u64> {
    in_range(cx, term.phash2(), range)
}

#[bif(erlang:phash/2, effect = Pure, needs = Nothing)]
fn phash(cx: &Context, term: Term, range: u64) -> Result<u64> {
    Ok(1 + in_range(cx, term.phash(), range)?)
}
