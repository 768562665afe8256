//! Helpers that match and build bitstrings.
#![allow(unsafe_code)]

use super::errors;
use crate::Context;
use crate::bif::Outcome;
use purlin_compiler::SegmentShape;
use purlin_term::segment::{self, Segment};
use purlin_term::{Bits, Term, atom, number};

/// The size is only a hint, and is often far too large for a comprehension with a filter.
const MOST_RESERVED_BYTES: usize = 1 << 24;

/// # Safety
/// `segments` must be what `Environment::keep` returned for `len` segments.
pub unsafe extern "C" fn build(cx: &Context, segments: *const Segment, len: Term, count: Term) -> Outcome {
    // SAFETY: the module keeps the segments for as long as the code that passes them.
    let segments = unsafe { std::slice::from_raw_parts(segments, len.decode().unwrap_or(0)) };
    match segment::build(cx, segments, cx.counted_arguments(count)) {
        Ok(bits) => bits.into(),
        Err(failure) => {
            let (error, cause) = failure.describe(cx);
            let explainer =
                [(atom!(function), atom!(format_bs_fail)), (atom!(module), atom!(erl_erts_errors))];
            let info = cx.map(explainer).put(cx, atom!(cause).into(), cause);
            let reason = Context::reason_of(error).unwrap_or(atom!(badarg));
            // The instructions of OTP 24 do not number their segments, and explain nothing.
            let is_numbered = segments.iter().any(|segment| segment.number > 0);
            let location = cx.list(is_numbered.then_some((atom!(error_info), info)));
            cx.error_in_caller(reason.into(), Term::FALSE, location);
            Outcome::FAILED
        }
    }
}

pub extern "C" fn new_appendable(cx: &Context, bytes: Term) -> Outcome {
    cx.appendable(bytes.decode().unwrap_or(0).min(MOST_RESERVED_BYTES)).into()
}

/// The trampoline makes the match of any bitstring.
pub extern "C" fn refuse_match(cx: &Context) -> Outcome {
    errors::error(cx, atom!(badarg).into())
}

#[inline]
fn shape_of(packed: Term) -> SegmentShape {
    SegmentShape::unpack(packed.as_small().unwrap_or(0))
}

/// Gives `read` the next `size` units, and advances the match if it makes a term of them.
#[inline]
fn sized<'p>(
    context: Term<'p>,
    size: Term,
    shape: Term,
    read: impl FnOnce(Bits<'p>, SegmentShape) -> Option<Term<'p>>,
) -> Outcome {
    let shape = shape_of(shape);
    let take = || {
        let bits = usize::try_from(size.as_small()?).ok()?.checked_mul(shape.unit.into())?;
        let term = read(context.as_bits()?.slice(0, bits)?, shape)?;
        context.advance_match(bits);
        Some(term)
    };
    take().into()
}

pub extern "C" fn get_integer<'p>(cx: &'p Context, context: Term<'p>, size: Term, shape: Term) -> Outcome {
    sized(context, size, shape, |bits, shape| {
        segment::read_integer(cx, bits, shape.signed, shape.little).ok()
    })
}

pub extern "C" fn get_float<'p>(cx: &'p Context, context: Term<'p>, size: Term, shape: Term) -> Outcome {
    sized(context, size, shape, |bits, shape| {
        segment::read_float(bits, shape.little).map(|value| cx.float(value))
    })
}

#[inline]
fn character(context: Term, read: impl FnOnce(Bits) -> Option<(u32, usize)>) -> Outcome {
    let found = context.as_bits().and_then(read).inspect(|&(_, bits)| context.advance_match(bits));
    found.map(|(character, _)| Term::small(character.into())).into()
}

pub extern "C" fn get_utf8(_: &Context, context: Term) -> Outcome {
    character(context, segment::read_utf8)
}

pub extern "C" fn get_utf16(_: &Context, context: Term, shape: Term) -> Outcome {
    character(context, |bits| segment::read_utf16(bits, shape_of(shape).little))
}

pub extern "C" fn get_utf32(_: &Context, context: Term, shape: Term) -> Outcome {
    character(context, |bits| segment::read_utf32(bits, shape_of(shape).little))
}

pub extern "C" fn add_sizes<'p>(cx: &'p Context, a: Term<'p>, b: Term<'p>, unit: Term<'p>) -> Outcome {
    let sum = number::multiply(cx, b, unit).and_then(|b| number::add(cx, a, b)).unwrap_or(Term::small(0));
    match sum.as_big() {
        Some(big) if !big.negative => errors::error(cx, atom!(system_limit).into()),
        _ => sum.into(),
    }
}
