//! Helpers that raise and catch.

use crate::bif::{Bif, Outcome};
use crate::machine::failure::Top;
use crate::{Class, Context};
use purlin_term::{Error, Term, atom};
use std::borrow::Cow;

pub extern "C" fn caught(cx: &Context) -> Outcome {
    cx.caught().into()
}

pub extern "C" fn build_stacktrace<'p>(cx: &'p Context, raw: Term<'p>) -> Outcome {
    cx.stack_trace(raw).into()
}

pub extern "C" fn error<'p>(cx: &'p Context, reason: Term<'p>) -> Outcome {
    cx.raise_in_caller(Class::Error, reason);
    Outcome::FAILED
}

pub extern "C" fn tagged_error<'p>(cx: &'p Context, tag: Term<'p>, value: Term<'p>) -> Outcome {
    error(cx, cx.term((tag, value)))
}

pub extern "C" fn badarith(cx: &Context) -> Outcome {
    error(cx, atom!(badarith).into())
}

pub extern "C" fn function_clause(cx: &Context, count: Term) -> Outcome {
    cx.error_in_caller(atom!(function_clause).into(), cx.list(cx.counted_arguments(count)), Term::NIL);
    Outcome::FAILED
}

pub extern "C" fn bad_call<'p>(cx: &'p Context, called: Term<'p>, count: Term) -> Outcome {
    cx.bad_call(called, cx.list(cx.counted_arguments(count)));
    Outcome::FAILED
}

pub extern "C" fn check_apply<'p>(cx: &'p Context, called: Term<'p>, arguments: Term<'p>) -> Outcome {
    let arity = called.as_fun().map(|fun| usize::from(fun.callee.arity));
    if arguments.as_list().is_some_and(|list| Some(list.iter().count()) != arity) {
        cx.bad_call(called, arguments);
        return Outcome::FAILED;
    }
    Term::NIL.into()
}

pub extern "C" fn bad_apply<'p>(
    cx: &'p Context,
    module: Term<'p>,
    function: Term<'p>,
    count: Term,
) -> Outcome {
    let error = if module.is_atom() && function.is_atom() { Error::SystemLimit } else { Error::Badarg };
    fail_as(cx, "apply", error, &[module, function, cx.list(cx.counted_arguments(count))])
}

pub extern "C" fn raise_applied<'p>(cx: &'p Context, mut function: Term<'p>, count: Term) -> Outcome {
    let mut arguments = Cow::Borrowed(cx.counted_arguments(count));
    loop {
        match (function.atom_name(), &*arguments) {
            (Some("apply"), &[module, inner, list])
                if module == atom!(erlang)
                    && let Some(list) = list.as_list() =>
            {
                (function, arguments) = (inner, list.iter().collect());
            }
            (Some(name @ "error"), [_] | [_, _] | [_, _, _]) | (Some(name @ ("exit" | "throw")), [_]) => {
                let bif = Bif::find("erlang", name, arguments.len() as u8).expect("the BIF is declared");
                return cx.trace_native(
                    || crate::machine::traced::name_of(bif),
                    |at| arguments[at],
                    || bif.call(cx, &arguments).ok().into(),
                );
            }
            _ => return Term::NIL.into(),
        }
    }
}

/// Fails as the BIF of `erlang` that the instruction stands for.
#[cold]
pub fn fail_as(cx: &Context, function: &'static str, error: Error, arguments: &[Term]) -> Outcome {
    let bif = Bif::find("erlang", function, arguments.len() as u8).expect("the BIF is declared");
    cx.bif_failed(bif, error, arguments);
    Outcome::FAILED
}

pub extern "C" fn reraise<'p>(cx: &'p Context, raw: Term<'p>, reason: Term<'p>) -> Outcome {
    let class = raw.as_tuple().and_then(|raw| Class::of(*raw.first()?));
    cx.fail(class.unwrap_or(Class::Error), reason, Top::Raw(raw.word()));
    Outcome::FAILED
}

pub extern "C" fn raise_as<'p>(cx: &'p Context, class: Term<'p>, reason: Term<'p>, raw: Term<'p>) -> Outcome {
    let Some(class) = Class::of(class) else { return Term::atom(atom!(badarg)).into() };
    cx.fail(class, reason, Top::Raw(raw.word()));
    Outcome::FAILED
}
