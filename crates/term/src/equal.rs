//! Exact equality, `=:=`.
//!
//! Maps are canonical, so equal maps have equal fields and need no case of their own.

use crate::Term;
use crate::layout::*;
use crate::lockstep::{Pair, first_difference, first_elements_apart};

impl<'b> PartialEq<Term<'b>> for Term<'_> {
    #[inline(always)]
    fn eq(&self, other: &Term<'b>) -> bool {
        self.is(*other) || (may_be_equal(*self, *other) && !objects_differ(*self, *other))
    }
}

impl Eq for Term<'_> {}

impl Term<'_> {
    /// As `!=`, for a caller that has settled the cases which need no look at an object.
    #[inline(always)]
    pub fn object_differs(self, other: Term) -> bool {
        // Flat tuples and bitstrings are the commonest keys, and need none of the set-up of a walk.
        match (first_elements_apart(self, other), self.as_bits()) {
            (Some(None), _) => false,
            (Some(Some((a, b))), _) if !may_be_equal(a, b) => true,
            (_, Some(bits)) => other.as_bits().is_none_or(|other| bits != other),
            _ => differ(self, other),
        }
    }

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

#[inline(never)]
fn objects_differ(a: Term, b: Term) -> bool {
    a.object_differs(b)
}

#[inline(never)]
fn differ<'p>(a: Term<'p>, b: Term<'p>) -> bool {
    first_difference(a, b, examine).is_some()
}

#[inline(always)]
fn examine<'p>(a: Term<'p>, b: Term<'p>) -> Pair<'p, ()> {
    let alike_if = |equal| if equal { Pair::Alike } else { Pair::Decided(()) };
    if !may_be_equal(a, b) {
        Pair::Decided(())
    } else if a.is_map() && b.is_map() && a.header() == b.header() {
        Pair::Fields(a.fields(), b.fields())
    } else if let Some(a) = a.as_bits() {
        alike_if(b.as_bits().is_some_and(|b| a == b))
    } else if let (Some(a), Some(b)) = (a.as_big(), b.as_big()) {
        alike_if(a.negative == b.negative && a.digits.iter().eq(b.digits))
    } else {
        match rare_parts(a, b) {
            Ok((a, b)) if a.len() == b.len() => Pair::Fields(a, b),
            Ok(_) => Pair::Decided(()),
            Err(equal) => alike_if(equal),
        }
    }
}

/// The terms inside two objects that settle their equality, or else the answer.
#[inline(never)]
fn rare_parts<'p>(a: Term<'p>, b: Term<'p>) -> Result<(&'p [Term<'p>], &'p [Term<'p>]), bool> {
    if let Some(a) = a.as_reference() {
        return Err(b.as_reference() == Some(a));
    }
    if let (Some(a), Some(b)) = (a.as_fun(), b.as_fun()) {
        let same_code = crate::compare::callees(a.callee, b.callee).is_eq();
        return if same_code { Ok((a.environment, b.environment)) } else { Err(false) };
    }
    match (a.header(), b.header()) {
        (Some(header), Some(other)) if header == other && is_raw(header) => Err(a.words() == b.words()),
        (Some(header), Some(other)) if header == other => Ok((a.fields(), b.fields())),
        _ => a.external_reference_fields().zip(b.external_reference_fields()).ok_or(false),
    }
}
