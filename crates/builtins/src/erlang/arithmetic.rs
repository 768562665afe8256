//! The arithmetic and bit operators as functions, and conversion between integers and floats.

use crate::bulk;
use purlin_runtime::{Context, bif};
use purlin_term::{Error, Result, Term, number};

macro_rules! operators {
    ($($name:literal $function:ident $arity:tt ($($argument:ident),*);)*) => {$(
        #[bif(erlang:$name/$arity, effect = Pure, needs = Nothing)]
        fn $function<'p>(cx: &'p Context, $($argument: Term<'p>),*) -> Result<Term<'p>> {
            number::$function(cx, $($argument),*)
        }
    )*};
}

operators! {
    "+" add 2 (a, b);
    "-" subtract 2 (a, b);
    "/" divide 2 (a, b);
    "band" band 2 (a, b);
    "bor" bor 2 (a, b);
    "bxor" bxor 2 (a, b);
    "bsl" bsl 2 (a, b);
    "bsr" bsr 2 (a, b);
    "-" negate 1 (a);
    "bnot" bnot 1 (a);
    "abs" abs 1 (a);
}

/// Declares operators whose time grows with the product of their operands' lengths.
macro_rules! quadratic_operators {
    ($($name:literal $function:ident;)*) => {$(
        #[bif(erlang:$name/2, effect = Pure, needs = Nothing)]
        fn $function<'p>(cx: &'p Context, a: Term<'p>, b: Term<'p>) -> Result<Term<'p>> {
            let work = move || number::$function(cx, a, b);
            if bulk::is_long_integer(b) && bulk::is_long_integer(a) { bulk::long(cx, work) } else { work() }
        }
    )*};
}

quadratic_operators! {
    "*" multiply;
    "div" div;
    "rem" rem;
}

#[bif(erlang:"+"/1, effect = Pure, needs = Nothing)]
fn plus(value: Term) -> Result<Term> {
    if value.is_number() { Ok(value) } else { Err(Error::Badarith) }
}

#[bif(erlang:float/1, effect = Pure, needs = Nothing)]
fn float(value: Term) -> Result<f64> {
    number::to_float(value).ok_or(Error::Badarg)
}

#[bif(erlang:trunc/1, effect = Pure, needs = Nothing)]
fn trunc<'p>(cx: &'p Context, value: Term<'p>) -> Result<Term<'p>> {
    to_integer(cx, value, |float| float)
}

#[bif(erlang:round/1, effect = Pure, needs = Nothing)]
fn round<'p>(cx: &'p Context, value: Term<'p>) -> Result<Term<'p>> {
    to_integer(cx, value, f64::round)
}

#[bif(erlang:ceil/1, effect = Pure, needs = Nothing)]
fn ceil<'p>(cx: &'p Context, value: Term<'p>) -> Result<Term<'p>> {
    to_integer(cx, value, f64::ceil)
}

#[bif(erlang:floor/1, effect = Pure, needs = Nothing)]
fn floor<'p>(cx: &'p Context, value: Term<'p>) -> Result<Term<'p>> {
    to_integer(cx, value, f64::floor)
}

#[inline]
fn to_integer<'p>(cx: &'p Context, value: Term<'p>, round: impl Fn(f64) -> f64) -> Result<Term<'p>> {
    match value.as_float() {
        Some(float) => Ok(number::from_float(cx, round(float))),
        None if value.is_integer() => Ok(value),
        None => Err(Error::Badarg),
    }
}
