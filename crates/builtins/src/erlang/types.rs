//! Type tests.

use purlin_runtime::{Context, bif};
use purlin_term::layout::Kind;
use purlin_term::{Atom, Error, ExternalKind, Result, Term, View, atom};

#[bif(erlang:is_atom/1, effect = Pure, needs = Nothing)]
fn is_atom(term: Term) -> bool {
    term.is_atom()
}

#[bif(erlang:is_float/1, effect = Pure, needs = Nothing)]
fn is_float(term: Term) -> bool {
    term.is_float()
}

#[bif(erlang:is_integer/1, effect = Pure, needs = Nothing)]
fn is_integer(term: Term) -> bool {
    term.is_integer()
}

#[bif(erlang:is_integer/3, effect = Pure, needs = Nothing)]
fn is_integer_between(term: Term, least: Term, most: Term) -> Result<bool> {
    if !least.is_integer() || !most.is_integer() {
        return Err(Error::Badarg);
    }
    Ok(term.is_integer() && least.compare(term).is_le() && term.compare(most).is_le())
}

#[bif(erlang:is_list/1, effect = Pure, needs = Nothing)]
fn is_list(term: Term) -> bool {
    term.is_list()
}

#[bif(erlang:is_map/1, effect = Pure, needs = Nothing)]
fn is_map(term: Term) -> bool {
    term.is_map()
}

#[bif(erlang:is_number/1, effect = Pure, needs = Nothing)]
fn is_number(term: Term) -> bool {
    term.is_number()
}

#[bif(erlang:is_pid/1, effect = Pure, needs = Nothing)]
fn is_pid(term: Term) -> bool {
    term.is_pid()
}

#[bif(erlang:is_port/1, effect = Pure, needs = Nothing)]
fn is_port(term: Term) -> bool {
    term.is_port()
}

#[bif(erlang:is_reference/1, effect = Pure, needs = Nothing)]
fn is_reference(term: Term) -> bool {
    term.is_reference()
}

#[bif(erlang:is_tuple/1, effect = Pure, needs = Nothing)]
fn is_tuple(term: Term) -> bool {
    term.is_tuple()
}

#[bif(erlang:is_binary/1, effect = Pure, needs = Nothing)]
fn is_binary(term: Term) -> bool {
    term.as_binary().is_some()
}

#[bif(erlang:is_bitstring/1, effect = Pure, needs = Nothing)]
fn is_bitstring(term: Term) -> bool {
    term.as_bits().is_some()
}

#[bif(erlang:is_boolean/1, effect = Pure, needs = Nothing)]
fn is_boolean(term: Term) -> bool {
    term.as_bool().is_some()
}

#[bif(erlang:is_function/1, effect = Pure, needs = Nothing)]
fn is_function(term: Term) -> bool {
    term.as_fun().is_some()
}

#[bif(erlang:is_function/2, effect = Pure, needs = Nothing)]
fn is_function_of_arity(term: Term, arity: Term) -> Result<bool> {
    match arity.view() {
        View::Small(arity @ 0..) => Ok(term.as_fun().is_some_and(|fun| i64::from(fun.callee.arity) == arity)),
        View::Big(big) if !big.negative => Ok(false),
        _ => Err(Error::Badarg),
    }
}

#[bif(erlang:is_record/2, effect = Pure, needs = Nothing)]
fn is_record(term: Term, name: Atom) -> bool {
    matches!(term.as_tuple(), Some([first, ..]) if *first == name)
        || term.as_record().is_some_and(|record| record.definition.name() == name)
}

#[bif(erlang:is_record/1, effect = Pure, needs = Nothing)]
fn is_native_record(term: Term) -> bool {
    term.as_record().is_some()
}

/// For a native record, `name` is the module and `size` is the name.
#[bif(erlang:is_record/3, effect = Pure, needs = Nothing)]
fn is_record_of_size(cx: &Context, term: Term, name: Atom, size: Term) -> Result<bool> {
    if size.is_atom() && cx.node().config.release.native_records {
        let definition = term.as_record().map(|record| record.definition);
        return Ok(
            definition.is_some_and(|definition| definition.module() == name && definition.name() == size)
        );
    }
    let size = size.as_small().ok_or(Error::Badarg)?;
    Ok(is_record(term, name) && term.as_tuple().is_some_and(|tuple| tuple.len() as i64 == size))
}

/// How the term is held, by BEAM's name for the nearest of its own forms.
#[bif(erts_internal:term_type/1, effect = Reads, needs = Nothing)]
fn term_type(term: Term) -> Atom {
    match term.view() {
        View::Small(_) => atom!(fixnum),
        View::Big(_) => atom!(bignum),
        View::Float(_) => atom!(hfloat),
        View::Atom(_) => atom!(atom),
        View::Reference(_) => atom!(reference),
        View::Fun(fun) if fun.callee.lambda.is_some() => atom!(fun),
        View::Fun(_) => atom!(export),
        View::Port(_) => atom!(port),
        View::Pid(_) => atom!(pid),
        View::External(external) => match external.kind {
            ExternalKind::Pid => atom!(external_pid),
            ExternalKind::Port => atom!(external_port),
            ExternalKind::Reference => atom!(external_reference),
        },
        View::Record(_) => atom!(record),
        View::Tuple(_) => atom!(tuple),
        View::Map(map) if map.as_flat().is_some() => atom!(flatmap),
        View::Map(_) => atom!(hashmap),
        View::Nil => atom!(nil),
        View::Cons(..) => atom!(list),
        View::Bits(_) if term.kind() == Some(Kind::HeapBits) => atom!(heap_binary),
        View::Bits(_) => atom!(sub_binary),
    }
}
