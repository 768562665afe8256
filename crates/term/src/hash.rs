//! The hash that maps and tables use. Terms that are exactly equal hash alike.

use crate::layout::*;
use crate::{Bits, Callee, NATIVE_DEPTH, Term};
use std::hash::BuildHasher;

const SEED: u64 = 0x243F_6A88_85A3_08D3;
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

impl Term<'_> {
    /// A well-mixed hash that is the same on every run.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        if let Some(value) = self.as_small() {
            small(value)
        } else if let Some(atom) = self.as_atom() {
            atom.stable_hash()
        } else {
            whole::<true>(self)
        }
    }

    /// A cheaper hash that holds only within this OS process.
    #[inline(always)]
    pub fn hash_transient(self) -> u64 {
        if self.is_immediate() { finish(mix(SEED, self.bits())) } else { whole::<false>(self) }
    }
}

impl std::hash::Hash for Term<'_> {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash_transient());
    }
}

/// MurmurHash3's finaliser over the word that BEAM holds the integer in. This gives large maps with
/// integer keys BEAM's order, which shows in the output of programs.
#[inline]
fn small(value: i64) -> u64 {
    let spread = |word: u64| word ^ word >> 33;
    let word = spread((value as u64) << 4 | 0xF).wrapping_mul(0xFF51_AFD7_ED55_8CCD);
    spread(spread(word).wrapping_mul(0xC4CE_B9FE_1A85_EC53))
}

#[inline(always)]
fn mix(state: u64, word: u64) -> u64 {
    let product = u128::from(state ^ word) * u128::from(MULTIPLIER);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn finish(state: u64) -> u64 {
    mix(state, SEED)
}

/// Binaries and flat tuples are the commonest keys, and need none of the set-up of a walk.
#[inline(never)]
fn whole<const STABLE: bool>(term: Term) -> u64 {
    if let Some(bits) = term.as_bits() {
        return finish(bitstring(SEED, bits));
    }
    let flat = |state, &field: &Term| field.is_immediate().then(|| mix(state, immediate::<STABLE>(field)));
    let tuple = term
        .as_tuple()
        .and_then(|fields| fields.iter().try_fold(mix(SEED, Kind::Tuple.header(fields.len())), flat));
    finish(tuple.unwrap_or_else(|| nested::<STABLE>(term)))
}

/// What lies too deep is put off until the end, which happens alike in equal terms.
#[inline(never)]
fn nested<const STABLE: bool>(term: Term) -> u64 {
    let mut deferred = Vec::new();
    let mut state = child::<STABLE>(SEED, term, NATIVE_DEPTH, &mut deferred);
    while let Some(term) = deferred.pop() {
        state = walk::<STABLE>(state, term, NATIVE_DEPTH, &mut deferred);
    }
    state
}

#[inline(always)]
fn immediate<const STABLE: bool>(term: Term) -> u64 {
    match term.as_atom() {
        Some(atom) if STABLE => atom.stable_hash(),
        _ => term.bits(),
    }
}

#[inline(always)]
fn child<'p, const STABLE: bool>(
    state: u64,
    term: Term<'p>,
    depth: u32,
    deferred: &mut Vec<Term<'p>>,
) -> u64 {
    if term.is_immediate() {
        mix(state, immediate::<STABLE>(term))
    } else {
        walk::<STABLE>(state, term, depth - 1, deferred)
    }
}

fn walk<'p, const STABLE: bool>(
    mut state: u64,
    mut term: Term<'p>,
    depth: u32,
    deferred: &mut Vec<Term<'p>>,
) -> u64 {
    if depth == 0 {
        deferred.push(term);
        return state;
    }
    loop {
        if let Some((head, tail)) = term.as_cons() {
            state = child::<STABLE>(state.wrapping_add(MULTIPLIER), head, depth, deferred);
            term = tail;
            continue;
        }
        let Some(mut header) = term.header() else { return mix(state, immediate::<STABLE>(term)) };
        let mut fields = term.fields();
        if term.tag() == TAG_BOXED {
            if let Some(bits) = term.as_bits() {
                return bitstring(state, bits);
            } else if let Some(reference) = term.as_reference() {
                return mix(state, Term::immediate(REFERENCE, reference.number()).bits());
            } else if let Some(fun) = term.as_fun() {
                (state, fields) = (callee(state, fun.callee), fun.environment);
            } else if let Some(significant) = term.external_reference_fields() {
                (header, fields) = (Kind::ExternalReference.header(0), significant);
            } else if is_raw(header) {
                return term.words().iter().fold(mix(state, header), |state, &word| mix(state, word));
            }
        }
        // A fun's arity takes no part in equality.
        state = mix(state, header & !(0xFF << ARITY_SHIFT));
        let [rest @ .., last] = fields else { return state };
        for &field in rest {
            state = child::<STABLE>(state, field, depth, deferred);
        }
        term = *last;
    }
}

#[inline(always)]
fn bitstring(state: u64, bits: Bits) -> u64 {
    let (len, state) = (bits.bit_len(), mix(state, Kind::HeapBits.header(bits.bit_len())));
    if let Some(word) = bits.read(len) {
        return mix(state, word);
    }
    let part = |at| bits.slice(at, 56).and_then(|part| part.read(56)).unwrap_or(0);
    if len <= 3 * 56 {
        mix(mix(state, part(0)) ^ mix(SEED, part(len / 2 - 28)), part(len - 56))
    } else {
        mix(state, long_bitstring(bits))
    }
}

#[inline(never)]
fn long_bitstring(bits: Bits) -> u64 {
    foldhash::fast::FixedState::default().hash_one(&*bits.bytes())
}

fn callee(state: u64, callee: &Callee) -> u64 {
    let identity = match callee.lambda {
        Some(lambda) => u64::from(lambda.index) << 32 | u64::from(lambda.old_uniq),
        None => callee.name().stable_hash() ^ u64::from(callee.arity),
    };
    mix(mix(state, callee.module.stable_hash()), identity)
}
