//! Types, numbers, lists, comparison and hashing.

use crate::abi::{Array, CTerm, Out, Unused};
use crate::env::Env;
use purlin_term::{ExternalKind, Reference, Term, View};
use std::ffi::{c_int, c_long, c_uint, c_ulong};
use std::hash::{DefaultHasher, Hasher};

const INTERNAL_HASH: c_int = 1;
const PHASH2: c_int = 2;

macro_rules! tests {
    ($($name:ident: $test:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: Unused, term: CTerm) -> c_int {
            let test: fn(Term) -> bool = $test;
            test(term.get()).into()
        }
    )*};
}

tests! {
    enif_is_atom: |term| term.is_atom();
    enif_is_binary: |term| term.as_binary().is_some();
    enif_is_empty_list: |term| term.is_nil();
    enif_is_fun: |term| term.as_fun().is_some();
    enif_is_list: |term| term.is_list();
    enif_is_map: |term| term.is_map();
    enif_is_number: |term| term.is_number();
    enif_is_pid: |term| term.is_pid();
    enif_is_port: |term| term.is_port();
    enif_is_ref: |term| term.is_reference();
    enif_is_tuple: |term| term.is_tuple();
}

// The functions for 64-bit integers are macros for those for `long`.
macro_rules! integers {
    ($($type:ty: $get:ident $make:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $get(_: Unused, term: CTerm, value: Out<$type>) -> c_int {
            value.give(term.get().decode::<$type>().ok())
        }

        #[unsafe(no_mangle)]
        extern "C" fn $make(env: Option<&Env>, value: $type) -> CTerm {
            // BEAM needs no environment for a small integer, and libraries rely on that.
            let small = i64::try_from(i128::from(value)).ok().and_then(Term::try_small);
            small.map(CTerm::from).or_else(|| Some(env?.make(value))).unwrap_or(CTerm::NONE)
        }
    )*};
}

integers! {
    c_int: enif_get_int enif_make_int;
    c_uint: enif_get_uint enif_make_uint;
    c_long: enif_get_long enif_make_long;
    c_ulong: enif_get_ulong enif_make_ulong;
}

#[unsafe(no_mangle)]
extern "C" fn enif_term_type(_: Unused, term: CTerm) -> c_int {
    match term.get().view() {
        View::Atom(_) => 1,
        View::Bits(_) => 2,
        View::Float(_) => 3,
        View::Fun(_) => 4,
        View::Small(_) | View::Big(_) => 5,
        View::Nil | View::Cons(..) => 6,
        View::Map(_) => 7,
        View::Pid(_) => 8,
        View::Port(_) => 9,
        View::Reference(_) => 10,
        View::Tuple(_) => 11,
        View::Record(_) => 12,
        View::External(external) => match external.kind {
            ExternalKind::Pid => 8,
            ExternalKind::Port => 9,
            ExternalKind::Reference => 10,
        },
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_term_size(term: CTerm) -> usize {
    term.get().flat_size() * size_of::<Term>()
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_double(_: Unused, term: CTerm, value: Out<f64>) -> c_int {
    value.give(term.get().as_float())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_double(env: &Env, value: f64) -> CTerm {
    if value.is_finite() { env.make(value) } else { env.badarg() }
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_ref(env: &Env) -> CTerm {
    env.make(Reference::unique())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_list_from_array(env: Option<&Env>, elements: Array<CTerm>, count: c_uint) -> CTerm {
    let elements = elements.first(count as usize).iter().map(|element| element.get());
    env.map_or(Term::NIL, |env| env.heap().list(elements)).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_list_cell(env: &Env, head: CTerm, tail: CTerm) -> CTerm {
    env.heap().cons(head.get(), tail.get()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_list_cell(_: Unused, list: CTerm, head: Out<CTerm>, tail: Out<CTerm>) -> c_int {
    let Some(cell) = list.get().as_cons() else { return 0 };
    head.set(cell.0);
    tail.give(Some(cell.1))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_list_length(_: Unused, list: CTerm, length: Out<c_uint>) -> c_int {
    length.give(list.get().as_list().and_then(|list| c_uint::try_from(list.len()).ok()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_reverse_list(env: &Env, list: CTerm, reversed: Out<CTerm>) -> c_int {
    let mut elements = list.get().elements();
    let result = elements.by_ref().fold(Term::NIL, |tail, head| env.heap().cons(head, tail));
    reversed.give(elements.finish().ok().map(|()| result))
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_identical(left: CTerm, right: CTerm) -> c_int {
    (left.get() == right.get()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_compare(left: CTerm, right: CTerm) -> c_int {
    left.get().compare(right.get()) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn enif_hash(kind: c_int, term: CTerm, salt: u64) -> u64 {
    match kind {
        INTERNAL_HASH => {
            let mut hasher = DefaultHasher::new();
            hasher.write_u128(u128::from(salt) << 64 | u128::from(term.get().hash()));
            hasher.finish()
        }
        PHASH2 => u64::from(term.get().phash2().value) % (1 << 27),
        _ => 0,
    }
}
