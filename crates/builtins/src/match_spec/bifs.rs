//! The BIFs that use a match specification without a table.

use super::{Compiled, Dialect, Matcher, compile};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Handle, List, Result, Term, atom};

#[bif(ets:match_spec_compile/1, effect = Reads, needs = Nothing)]
fn match_spec_compile<'p>(cx: &'p Context, spec: Term<'p>) -> Result<Handle<Compiled>> {
    let program = compile(cx, spec, Dialect::Table).map_err(|_| Error::Badarg)?;
    Ok(Handle::new(program.into_owned()))
}

#[bif(ets:is_compiled_ms/1, effect = Pure, needs = Nothing)]
fn is_compiled_ms(term: Term) -> bool {
    term.as_resource::<Compiled>().is_some()
}

#[bif(ets:match_spec_run_r/3, effect = Reads, needs = Nothing)]
fn match_spec_run_r<'p>(
    cx: &'p Context,
    subjects: List<'p>,
    spec: Term<'p>,
    tail: Term<'p>,
) -> Result<Term<'p>> {
    let mut matcher = Matcher::new(cx, spec.as_resource::<Compiled>().ok_or(Error::Badarg)?.spec());
    cx.charge(subjects.len());
    Ok(subjects.iter().fold(tail, |tail, subject| match matcher.run(subject) {
        Some(result) if result.is(subject) => cx.cons(subject, tail),
        Some(result) => cx.cons(cx.copy(result), tail),
        None => tail,
    }))
}

#[bif(erlang:match_spec_test/3, effect = Reads, needs = Nothing)]
fn match_spec_test<'p>(
    cx: &'p Context,
    subject: Term<'p>,
    spec: Term<'p>,
    dialect: Atom,
) -> Result<Term<'p>> {
    let (dialect, subject) = match dialect.name() {
        "table" => (Dialect::Table, subject),
        "trace" if subject.is_list() => (Dialect::Trace, cx.list(subject.elements())),
        _ => return Err(Error::Badarg),
    };
    let program = match compile(cx, spec, dialect) {
        Ok(program) => program,
        Err(problem) => return Ok(cx.term((Atom::ERROR, cx.list([(Atom::ERROR, cx.string(&problem))])))),
    };
    let mut matcher = Matcher::new(cx, program.spec());
    let result = matcher.run(subject).unwrap_or(Term::FALSE);
    let actions = &matcher.actions;
    let flags = cx.list(
        [atom!(return_trace), atom!(exception_trace)].into_iter().filter(|flag| actions.flags.contains(flag)),
    );
    Ok(cx.term((Atom::OK, cx.copy(actions.message.unwrap_or(result)), flags, Term::NIL)))
}
