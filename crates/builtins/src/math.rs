//! The BIFs of `math`. They call the C library, as BEAM does, so the last digit agrees.
#![allow(unsafe_code)]

use purlin_runtime::{Context, bif};
use purlin_term::{Error, Result, Term, number};

fn to_float(term: Term) -> Result<f64> {
    number::to_float(term).ok_or_else(|| if term.is_number() { Error::Badarith } else { Error::Badarg })
}

macro_rules! from_c {
    ($arity:tt $arguments:tt: $($name:ident)*) => { $(from_c!($arity $arguments $name);)* };
    ($arity:tt ($($argument:ident),*) $name:ident) => {
        #[bif(math:$name/$arity, effect = Pure, needs = Nothing)]
        fn $name<'p>(cx: &'p Context, $($argument: Term<'p>),*) -> Result<Term<'p>> {
            // SAFETY: this is the function's signature in C, where it is defined for every argument.
            unsafe extern "C" {
                safe fn $name($($argument: f64),*) -> f64;
            }
            number::finite(cx, $name($(to_float($argument)?),*))
        }
    };
}

from_c!(1 (x): sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh);
from_c!(1 (x): exp log log2 log10 sqrt erf erfc ceil floor);
from_c!(2 (x, y): atan2 pow fmod);
