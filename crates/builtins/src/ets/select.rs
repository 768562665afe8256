//! The BIFs that search a table with a pattern or a match specification.

use super::options::Kind;
use super::scan::{Goal, Scan};
use super::table::{Access, Table, open};
use super::traverse::end_of_table;
use crate::match_spec::{self, Compiled, Dialect, Program};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Handle, Result, Term, atom};

/// What a search was given.
#[derive(Clone, Copy)]
enum Query<'p> {
    Spec(Term<'p>),
    /// A head, and the variable to return.
    Pattern(Term<'p>, Atom),
}

/// A search that goes on in chunks. As a term it has the shape that `ets:repair_continuation/2` knows for
/// its kind of table.
#[derive(Clone, Copy)]
struct Continuation<'p> {
    /// Not its name, which may pass to another table.
    table: Term<'p>,
    /// The last key that was examined.
    after: Option<Term<'p>>,
    /// Whether there may be keys to examine.
    more: bool,
    limit: usize,
    spec: Term<'p>,
    /// Results from the last key that did not fit in the chunk, newest first.
    left_over: Term<'p>,
    reverse: bool,
}

impl<'p> Query<'p> {
    fn compile(self, cx: &'p Context) -> Result<Program<'p>> {
        let program = match self {
            Query::Spec(spec) if spec.is_nil() => Ok(Program::default()),
            Query::Spec(spec) => match_spec::compile(cx, spec, Dialect::Table),
            Query::Pattern(head, result) => match_spec::compile_pattern(cx, head, result.into()),
        };
        program.map_err(|_| Error::Badarg)
    }
}

impl<'p> Continuation<'p> {
    fn decode(term: Term<'p>) -> Option<Self> {
        let [table, after, more, limit, spec, left_over, _, reverse] = term.as_array().or_else(|| {
            let [table, zero, limit, spec, state, _] = term.as_array()?;
            let (after, state) = state.as_cons()?;
            let (more, left_over) = state.as_cons()?;
            Some([table, after, more, limit, spec, left_over, zero, zero])
        })?;
        let (more, limit, reverse) = (more.as_bool()?, decode_limit(limit).ok()?, reverse.as_small()? != 0);
        Some(Continuation { table, after: Some(after), more, limit, spec, left_over, reverse })
    }

    fn encode(self, cx: &'p Context, is_ordered: bool) -> Term<'p> {
        if !self.more && !self.left_over.is_cons() {
            return end_of_table();
        }
        let [limit, unused, reverse] = [self.limit, 0, self.reverse.into()].map(|number| cx.term(number));
        let after = self.after.unwrap_or(Term::NIL);
        if !is_ordered {
            let state = cx.cons(after, cx.cons(self.more.into(), self.left_over));
            return cx.tuple(&[self.table, unused, limit, self.spec, state, unused]);
        }
        cx.tuple(&[self.table, after, self.more.into(), limit, self.spec, self.left_over, unused, reverse])
    }

    /// `{Results, Continuation}`, or `'$end_of_table'` if there are none.
    fn next_chunk(mut self, cx: &'p Context, table: &Table) -> Result<Term<'p>> {
        let spec = self.spec.as_resource::<Compiled>().ok_or(Error::Badarg)?.spec();
        let mut scan = Scan::new(cx, table, spec, Goal::Collect { limit: self.limit }, self.reverse);
        let mut left_over = self.left_over.elements();
        scan.results.extend(left_over.by_ref().take(self.limit));
        scan.results.reverse();
        self.left_over = left_over.rest();
        if self.more && scan.results.len() < self.limit {
            self.after = scan.run(self.after)?;
            self.more = self.after.is_some();
            // A key that does not fit gives its newest objects first. Elixir's module attributes rely on it.
            let excess = scan.results.len().saturating_sub(self.limit);
            self.left_over =
                cx.list(scan.results.drain(scan.last_key_start..scan.last_key_start + excess).rev());
        }
        Ok(if scan.results.is_empty() {
            end_of_table()
        } else {
            cx.term((scan.results, self.encode(cx, table.store.keys.ordered)))
        })
    }
}

fn decode_limit(limit: Term) -> Result<usize> {
    limit.as_small().filter(|&limit| limit > 0).map(|limit| limit as usize).ok_or(Error::Badarg)
}

fn collect<'p>(cx: &'p Context, id: Term<'p>, query: Query<'p>, reverse: bool) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Read)?;
    let program = query.compile(cx)?;
    let mut scan = Scan::new(cx, &table, program.spec(), Goal::Collect { limit: usize::MAX }, reverse);
    scan.run(None)?;
    Ok(cx.list(scan.results))
}

fn first_chunk<'p>(
    cx: &'p Context,
    id: Term<'p>,
    query: Query<'p>,
    limit: Term,
    reverse: bool,
) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Read)?;
    let limit = decode_limit(limit)?;
    let spec = cx.term(Handle::new(query.compile(cx)?.into_owned()));
    let id = if id.is_atom() { cx.term(table.handle(cx)?) } else { id };
    Continuation { table: id, after: None, more: true, limit, spec, left_over: Term::NIL, reverse }
        .next_chunk(cx, &table)
}

fn count<'p>(cx: &'p Context, table: &Table, spec: Term<'p>, goal: Goal) -> Result<usize> {
    let program = Query::Spec(spec).compile(cx)?;
    let mut scan = Scan::new(cx, table, program.spec(), goal, false);
    scan.run(None)?;
    Ok(scan.count)
}

#[bif(ets:select/1, effect = Reads, needs = Nothing)]
#[bif(ets:select_reverse/1, effect = Reads, needs = Nothing)]
#[bif(ets:match/1, effect = Reads, needs = Nothing)]
#[bif(ets:match_object/1, effect = Reads, needs = Nothing)]
fn resume<'p>(cx: &'p Context, continuation: Term<'p>) -> Result<Term<'p>> {
    if continuation.is(end_of_table()) {
        return Ok(continuation);
    }
    let id = *continuation.as_tuple().and_then(<[_]>::first).ok_or(Error::Badarg)?;
    let table = open(cx, id, Access::Read)?;
    Continuation::decode(continuation).ok_or(Error::Badarg)?.next_chunk(cx, &table)
}

#[bif(ets:select/2, effect = Reads, needs = Nothing)]
fn select<'p>(cx: &'p Context, id: Term<'p>, spec: Term<'p>) -> Result<Term<'p>> {
    collect(cx, id, Query::Spec(spec), false)
}

#[bif(ets:select/3, effect = Reads, needs = Nothing)]
fn select_chunk<'p>(cx: &'p Context, id: Term<'p>, spec: Term<'p>, limit: Term<'p>) -> Result<Term<'p>> {
    first_chunk(cx, id, Query::Spec(spec), limit, false)
}

#[bif(ets:select_reverse/2, effect = Reads, needs = Nothing)]
fn select_reverse<'p>(cx: &'p Context, id: Term<'p>, spec: Term<'p>) -> Result<Term<'p>> {
    collect(cx, id, Query::Spec(spec), true)
}

#[bif(ets:select_reverse/3, effect = Reads, needs = Nothing)]
fn select_reverse_chunk<'p>(
    cx: &'p Context,
    id: Term<'p>,
    spec: Term<'p>,
    limit: Term<'p>,
) -> Result<Term<'p>> {
    first_chunk(cx, id, Query::Spec(spec), limit, true)
}

#[bif(ets:match/2, effect = Reads, needs = Nothing)]
fn bindings<'p>(cx: &'p Context, id: Term<'p>, pattern: Term<'p>) -> Result<Term<'p>> {
    collect(cx, id, Query::Pattern(pattern, atom!("$$")), false)
}

#[bif(ets:match/3, effect = Reads, needs = Nothing)]
fn bindings_chunk<'p>(cx: &'p Context, id: Term<'p>, pattern: Term<'p>, limit: Term<'p>) -> Result<Term<'p>> {
    first_chunk(cx, id, Query::Pattern(pattern, atom!("$$")), limit, false)
}

#[bif(ets:match_object/2, effect = Reads, needs = Nothing)]
fn objects<'p>(cx: &'p Context, id: Term<'p>, pattern: Term<'p>) -> Result<Term<'p>> {
    collect(cx, id, Query::Pattern(pattern, atom!("$_")), false)
}

#[bif(ets:match_object/3, effect = Reads, needs = Nothing)]
fn objects_chunk<'p>(cx: &'p Context, id: Term<'p>, pattern: Term<'p>, limit: Term<'p>) -> Result<Term<'p>> {
    first_chunk(cx, id, Query::Pattern(pattern, atom!("$_")), limit, false)
}

#[bif(ets:select_count/2, effect = Reads, needs = Nothing)]
fn select_count<'p>(cx: &'p Context, id: Term<'p>, spec: Term<'p>) -> Result<usize> {
    count(cx, &*open(cx, id, Access::Read)?, spec, Goal::Count)
}

#[bif(ets:internal_select_delete/2, effect = Writes, needs = Nothing)]
fn select_delete<'p>(cx: &'p Context, id: Term<'p>, spec: Term<'p>) -> Result<usize> {
    count(cx, &*open(cx, id, Access::Write)?, spec, Goal::Delete)
}

#[bif(ets:select_replace/2, effect = Writes, needs = Nothing)]
fn select_replace<'p>(cx: &'p Context, id: Term<'p>, spec: Term<'p>) -> Result<usize> {
    let table = open(cx, id, Access::Write)?;
    if table.settings.kind == Kind::Bag {
        return Err(cx.badarg(atom!(table_type)));
    }
    if !spec.elements().all(|clause| match_spec::keeps_key(clause, table.settings.key_index)) {
        return Err(Error::Badarg);
    }
    count(cx, &table, spec, Goal::Replace)
}
