//! Exact equality, `=:=`.
//!
//! Maps are canonical, so equal maps have equal fields and need no case of their own.

use crate::layout::*;
use crate::{Bits, Term};

/// How deep comparing and hashing recurse on the native stack before they use one on the heap.
pub(crate) const NATIVE_DEPTH: u32 = 48;

/// Pairs that lay too deep to look at yet.
type Deferred<'p> = Vec<(Term<'p>, Term<'p>)>;

impl<'b> PartialEq<Term<'b>> for Term<'_> {
    #[inline]
    fn eq(&self, other: &Term<'b>) -> bool {
        self.is(*other) || (may_be_equal(*self, *other) && objects_equal(*self, *other))
    }
}

impl Eq for Term<'_> {}

impl Term<'_> {
    /// Whether only the same word can be exactly equal to it. A reference may also be held as a resource.
    #[inline]
    pub fn has_one_form(self) -> bool {
        self.is_immediate() && self.payload(REFERENCE).is_none()
    }
}

/// Whether two different words can be one value: pointers with the same tag, or a resource and an
/// immediate reference, whose tags are each other's complement.
#[inline(always)]
fn may_be_equal(a: Term, b: Term) -> bool {
    const { assert!(TAG_BOXED ^ TAG_IMMEDIATE == TAG_MASK) };
    (a.bits() | b.bits()) & POINTER_BIT != 0 && (a.bits() ^ b.bits()).wrapping_add(1) & 6 == 0
}

fn objects_equal<'p>(mut a: Term<'p>, mut b: Term<'p>) -> bool {
    let mut deferred = Deferred::new();
    while walk(a, b, NATIVE_DEPTH, &mut deferred) {
        let Some(pair) = deferred.pop() else { return true };
        (a, b) = pair;
    }
    false
}

#[inline(always)]
fn child<'p>(a: Term<'p>, b: Term<'p>, depth: u32, deferred: &mut Deferred<'p>) -> bool {
    a.is(b) || (may_be_equal(a, b) && walk(a, b, depth - 1, deferred))
}

/// Compares two different words that `may_be_equal`.
fn walk<'p>(mut a: Term<'p>, mut b: Term<'p>, depth: u32, deferred: &mut Deferred<'p>) -> bool {
    if depth == 0 {
        defer(a, b, deferred);
        return true;
    }
    loop {
        if let (Some((a_head, a_tail)), Some((b_head, b_tail))) = (a.as_cons(), b.as_cons()) {
            if !child(a_head, b_head, depth, deferred) {
                return false;
            }
            (a, b) = (a_tail, b_tail);
        } else {
            let (a_fields, b_fields) = match (a.as_tuple(), b.as_tuple()) {
                (Some(a_fields), Some(b_fields)) => (a_fields, b_fields),
                _ => match parts(a, b) {
                    Ok(fields) => fields,
                    Err(equal) => return equal,
                },
            };
            if a_fields.len() != b_fields.len() {
                return false;
            }
            let ([a_rest @ .., a_last], [b_rest @ .., b_last]) = (a_fields, b_fields) else { return true };
            if !a_rest.iter().zip(b_rest).all(|(&a, &b)| child(a, b, depth, deferred)) {
                return false;
            }
            (a, b) = (*a_last, *b_last);
        }
        if a.is(b) {
            return true;
        }
        if !may_be_equal(a, b) {
            return false;
        }
    }
}

#[cold]
fn defer<'p>(a: Term<'p>, b: Term<'p>, deferred: &mut Deferred<'p>) {
    deferred.push((a, b));
}

/// The terms inside two objects that settle their equality, or else the answer.
#[inline]
fn parts<'p>(a: Term<'p>, b: Term<'p>) -> Result<(&'p [Term<'p>], &'p [Term<'p>]), bool> {
    if let Some(a) = a.as_bits() {
        return Err(b.as_bits().is_some_and(|b| bits_equal(a, b)));
    }
    if let Some(a) = a.as_reference() {
        return Err(b.as_reference() == Some(a));
    }
    if let (Some(a), Some(b)) = (a.as_fun(), b.as_fun()) {
        let same_code = crate::compare::callees(a.callee, b.callee).is_eq();
        return if same_code { Ok((a.environment, b.environment)) } else { Err(false) };
    }
    match (a.header(), b.header()) {
        (Some(header), Some(other)) if header == other => {
            if is_raw(header) {
                Err(a.words() == b.words())
            } else {
                Ok((a.fields(), b.fields()))
            }
        }
        _ => a.external_reference_fields().zip(b.external_reference_fields()).ok_or(false),
    }
}

#[inline]
fn bits_equal(a: Bits, b: Bits) -> bool {
    a.bit_len() == b.bit_len() && crate::compare::bitstrings(a, b).is_eq()
}
