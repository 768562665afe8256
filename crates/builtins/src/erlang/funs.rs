//! Calling and inspecting functions.

use purlin_runtime::bif::Bif;
use purlin_runtime::code::Mfa;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Fun, List, Pid, Result, Term, atom};

#[bif(erlang:apply/2, effect = Control, needs = Nothing)]
fn apply_fun<'p>(cx: &'p Context, fun: Term<'p>, arguments: List<'p>) -> Result<Term<'p>> {
    Err(cx.apply_fun(fun, arguments.term()))
}

#[bif(erlang:apply/3, effect = Control, needs = Nothing)]
fn apply<'p>(cx: &'p Context, module: Atom, function: Atom, arguments: List<'p>) -> Result<Term<'p>> {
    Err(cx.apply(module, function, arguments))
}

#[bif(erlang:hibernate/3, effect = Control, needs = Nothing)]
fn hibernate<'p>(cx: &'p Context, module: Atom, function: Atom, arguments: List<'p>) -> Result<Term<'p>> {
    u8::try_from(arguments.len()).or(Err(Error::SystemLimit))?;
    Err(cx.hibernate(module, function, arguments.term()))
}

#[bif(erlang:hibernate/0, effect = Control, needs = Nothing)]
fn hibernate_in_place(cx: &Context) -> Result<Atom> {
    cx.hibernate_in_place().map(|()| Atom::OK)
}

#[bif(erlang:make_fun/3, effect = Pure, needs = Nothing)]
fn make_fun(cx: &Context, module: Atom, function: Atom, arity: u8) -> Result<Term<'_>> {
    Ok(cx.fun(cx.export(Mfa { module, function, arity })?, &[]))
}

fn name_of(module: Atom, function: Atom, arity: i64) -> Option<Mfa> {
    Some(Mfa { module, function, arity: arity.try_into().ok()? })
}

#[bif(erlang:function_exported/3, effect = Reads, needs = Nothing)]
fn function_exported(cx: &Context, module: Atom, function: Atom, arity: i64) -> bool {
    name_of(module, function, arity).is_some_and(|mfa| cx.subnode().is_exported(mfa))
        || is_builtin(cx, module, function, arity)
}

#[bif(erlang:is_builtin/3, effect = Pure, needs = Nothing)]
fn is_builtin(cx: &Context, module: Atom, function: Atom, arity: i64) -> bool {
    let declared = name_of(module, function, arity).filter(|&mfa| cx.node().is_builtin(mfa));
    let bif = declared.and_then(|mfa| Bif::find(module.name(), function.name(), mfa.arity));
    bif.is_some_and(is_builtin_on_beam)
}

/// The others are NIFs there, or written in Erlang.
pub fn is_builtin_on_beam(bif: &Bif) -> bool {
    let is_nif = bif.module.starts_with("prim_") || matches!(bif.module, "zlib" | "zstd" | "erl_tracer");
    !is_nif && (bif.module, bif.function) != ("erlang", "memory")
}

/// The name of a lambda whose code is not loaded is `[]`.
fn function_name<'p>(cx: &Context, fun: Fun) -> Term<'p> {
    cx.subnode().name_of(cx.node(), fun.callee).map_or(Term::NIL, Term::atom)
}

#[bif(erlang:fun_info/2, effect = Reads, needs = Nothing)]
fn fun_info<'p>(cx: &'p Context, fun: Fun<'p>, item: Atom) -> Result<(Atom, Term<'p>)> {
    let value = match (item.name(), fun.callee.lambda) {
        ("type", Some(_)) => atom!(local).into(),
        ("type", None) => atom!(external).into(),
        ("module", _) => fun.callee.module.into(),
        ("name", _) => function_name(cx, fun),
        ("arity", _) => cx.term(fun.callee.arity),
        ("env", _) => cx.list(fun.environment),
        // Funs do not record their creator; OTP 27 answers with `init` too.
        ("pid", Some(_)) => Pid(0).into(),
        ("index" | "new_index", Some(lambda)) => cx.term(lambda.index),
        ("uniq", Some(lambda)) => cx.term(lambda.old_uniq),
        ("new_uniq", Some(lambda)) => cx.binary(&lambda.md5),
        ("pid" | "index" | "new_index" | "uniq" | "new_uniq" | "refc", None) => Term::UNDEFINED,
        ("refc", Some(_)) => return Err(cx.not_implemented((atom!(fun_info), item))),
        _ => return Err(Error::Badarg),
    };
    Ok((item, value))
}

#[bif(erlang:fun_info_mfa/1, effect = Reads, needs = Nothing)]
fn fun_info_mfa<'p>(cx: &'p Context, fun: Fun<'p>) -> (Atom, Term<'p>, u8) {
    (fun.callee.module, function_name(cx, fun), fun.callee.arity)
}
