//! Rust values to terms and back. BIFs declare their arguments and results in these types.

use crate::{Atom, Bits, Error, Fun, Heap, List, Map, Pid, PortId, Reference, Result, Term};

pub trait FromTerm<'p>: Sized {
    fn from_term(term: Term<'p>) -> Option<Self>;
}

pub trait IntoTerm<'p> {
    fn into_term(self, heap: &'p Heap) -> Term<'p>;
}

impl<'p> Term<'p> {
    /// The value as a `T`, or `Badarg`.
    #[inline]
    pub fn decode<T: FromTerm<'p>>(self) -> Result<T> {
        T::from_term(self).ok_or(Error::Badarg)
    }
}

impl Heap {
    /// Builds a term: `heap.term((Atom::OK, 1, vec![2.0]))` is `{ok, 1, [2.0]}`.
    #[inline(always)]
    pub fn term<'p>(&'p self, value: impl IntoTerm<'p>) -> Term<'p> {
        value.into_term(self)
    }
}

macro_rules! from_term {
    ($($type:ty: $decode:expr;)*) => {$(
        impl<'p> FromTerm<'p> for $type {
            #[inline]
            fn from_term(term: Term<'p>) -> Option<Self> {
                $decode(term)
            }
        }
    )*};
}

from_term! {
    Term<'p>: Some;
    Atom: Term::as_atom;
    bool: Term::as_bool;
    f64: Term::as_float;
    char: |term| char::from_u32(u32::from_term(term)?);
    Pid: Term::as_pid;
    PortId: Term::as_port;
    Reference: Term::as_reference;
    List<'p>: Term::as_list;
    Map<'p>: Term::as_map;
    Fun<'p>: Term::as_fun;
    Bits<'p>: Term::as_bits;
    &'p [Term<'p>]: Term::as_tuple;
    std::borrow::Cow<'p, [u8]>: Term::as_bytes;
}

macro_rules! into_term {
    ($($type:ty: |$value:pat_param, $heap:pat_param| $build:expr;)*) => {$(
        impl<'p> IntoTerm<'p> for $type {
            #[inline]
            fn into_term(self, $heap: &'p Heap) -> Term<'p> {
                let $value = self;
                $build
            }
        }
    )*};
}

into_term! {
    Term<'p>: |term, _| term;
    &Term<'p>: |term, _| *term;
    Atom: |atom, _| atom.into();
    bool: |value, _| value.into();
    char: |value, _| Term::small(value as i64);
    Pid: |pid, _| pid.into();
    PortId: |port, _| port.into();
    List<'p>: |list, _| list.term();
    Map<'p>: |map, _| map.term();
    Bits<'p>: |bits, heap| heap.sub_bits(bits);
    f64: |value, heap| heap.float(value);
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl<'p> FromTerm<'p> for $type {
            #[inline]
            fn from_term(term: Term<'p>) -> Option<Self> {
                match term.as_small() {
                    Some(value) => value.try_into().ok(),
                    None => wide_from_term(term)?.try_into().ok(),
                }
            }
        }

        impl<'p> IntoTerm<'p> for $type {
            #[inline]
            fn into_term(self, heap: &'p Heap) -> Term<'p> {
                let small = i64::try_from(self).ok().and_then(Term::try_small);
                small.unwrap_or_else(|| wide_into_term(self as i128, heap))
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize i128);

#[cold]
fn wide_from_term(term: Term) -> Option<i128> {
    let big = term.as_big()?;
    let magnitude = match *big.digits {
        [low] => low.into(),
        [low, high] => u128::from(high) << 64 | u128::from(low),
        _ => return None,
    };
    if big.negative { 0i128.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cold]
fn wide_into_term(value: i128, heap: &Heap) -> Term<'_> {
    let magnitude = value.unsigned_abs();
    heap.integer(value < 0, &[magnitude as u64, (magnitude >> 64) as u64])
}

macro_rules! tuples {
    ($(($($name:ident $type:ident),+))*) => {$(
        impl<'p, $($type: FromTerm<'p>),+> FromTerm<'p> for ($($type,)+) {
            #[inline]
            fn from_term(term: Term<'p>) -> Option<Self> {
                let [$($name),+] = term.as_array()?;
                Some(($($type::from_term($name)?,)+))
            }
        }

        impl<'p, $($type: IntoTerm<'p>),+> IntoTerm<'p> for ($($type,)+) {
            #[inline(always)]
            fn into_term(self, heap: &'p Heap) -> Term<'p> {
                let ($($name,)+) = self;
                heap.tuple(&[$($name.into_term(heap)),+])
            }
        }
    )*};
}

tuples! {
    (a A)
    (a A, b B)
    (a A, b B, c C)
    (a A, b B, c C, d D)
    (a A, b B, c C, d D, e E)
    (a A, b B, c C, d D, e E, f F)
    (a A, b B, c C, d D, e E, f F, g G)
}

/// A proper list.
impl<'p, T: FromTerm<'p>> FromTerm<'p> for Vec<T> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_list()?.iter().map(T::from_term).collect()
    }
}

impl<'p, T: IntoTerm<'p>> IntoTerm<'p> for Vec<T> {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        heap.list(self)
    }
}
