//! Changing some elements of an object.

use super::options;
use super::store::{Row, Writer};
use super::table::{Access, Open, Table, open};
use purlin_runtime::{Context, bif};
use purlin_term::{Error, ListBuilder, Result, Term, atom, number};
use smallvec::{SmallVec, smallvec};

/// Changes a row in place while each value takes exactly the room of the old one, and otherwise builds it anew once.
struct Editor<'r, 'p> {
    cx: &'p Context,
    row: &'r mut Row,
    key_index: usize,
    /// Empty, or for each element its new value, if it has one.
    changes: SmallVec<[Option<Term<'p>>; 8]>,
}

impl<'p> Editor<'_, 'p> {
    /// The index of an element that may change.
    #[inline]
    fn index(&self, position: Term) -> Result<usize> {
        position.as_small().ok_or(Error::Badarg)?;
        match options::index(position) {
            Some(index) if index == self.key_index => Err(self.cx.badarg(atom!(keypos))),
            Some(index) if index < self.row.elements().len() => Ok(index),
            _ => Err(self.cx.badarg(atom!(position))),
        }
    }

    #[inline]
    fn get(&self, index: usize) -> Term<'p> {
        self.changes.get(index).copied().flatten().unwrap_or_else(|| self.cx.copy(self.row.elements()[index]))
    }

    #[inline]
    fn set(&mut self, index: usize, value: Term<'p>) {
        if !self.changes.is_empty() || !self.row.overwrite(index, value) {
            self.changes.resize(self.row.elements().len(), None);
            self.changes[index] = Some(value);
        }
    }

    #[inline]
    fn finish(&mut self) {
        if !self.changes.is_empty() {
            let mut object = self.cx.draft_tuple_from(&[self.row.elements()]);
            object
                .iter_mut()
                .zip(&self.changes)
                .for_each(|(element, new)| *element = new.unwrap_or(*element));
            *self.row = Row::new(object.finish());
        }
    }
}

/// The table, unless it is a bag.
#[inline(always)]
fn open_set<'p>(cx: &'p Context, id: Term<'p>, default: Option<Term<'p>>) -> Result<Option<Open<'p>>> {
    let table = open(cx, id, Access::Write)?;
    if default.is_some_and(|default| !default.is_tuple()) {
        return Err(if cx.node().config.release.blames_ets_default {
            cx.badarg(atom!(default))
        } else {
            Error::Badarg
        });
    }
    Ok(table.settings.kind.is_set().then_some(table))
}

/// Runs `change` on the object of `key`, or else on `default`, which is then stored.
/// `change` must check its arguments before it sets anything.
#[inline(always)]
fn update<'p, T>(
    cx: &'p Context,
    table: &Table,
    key: Term<'p>,
    default: Option<Term<'p>>,
    change: impl Fn(&mut Editor<'_, 'p>) -> Result<T>,
) -> Result<Option<T>> {
    let key_index = table.settings.key_index;
    let edit = |row: &mut Row| {
        if row.is_packed() {
            *row = Row::new(row.copy_to(cx));
        }
        let mut editor = Editor { cx, row, key_index, changes: SmallVec::new() };
        let result = change(&mut editor).inspect(|_| editor.finish());
        if table.settings.compressed {
            *row = table.row(row.object(cx));
        }
        result
    };
    let (mut stripe, probe) = table.lock::<Writer>(cx, key)?;
    if let Some(result) = stripe.update(&probe, edit) {
        return result.map(Some);
    }
    let Some(default) = default.and_then(Term::as_tuple) else { return Ok(None) };
    let mut object = cx.draft_tuple_from(&[default]);
    *object.get_mut(key_index).ok_or_else(|| cx.badarg(atom!(position)))? = key;
    let mut row = Row::new(object.finish());
    let result = edit(&mut row)?;
    stripe.replace(&probe, row);
    Ok(Some(result))
}

/// Checks each of a list of operations, or the one that is not in a list.
#[inline]
fn check_each<'p, T>(
    operations: Term<'p>,
    check: impl Fn(Term<'p>) -> Result<T>,
) -> Result<SmallVec<[T; 4]>> {
    if !operations.is_list() {
        return Ok(smallvec![check(operations)?]);
    }
    let mut list = operations.elements();
    let checked = list.by_ref().map(check).collect::<Result<_>>()?;
    list.finish().map(|()| checked)
}

struct Increment<'p> {
    index: usize,
    by: Term<'p>,
    /// The threshold, and the value to take past it.
    wrap: Option<(Term<'p>, Term<'p>)>,
}

impl<'p> Increment<'p> {
    #[inline]
    fn check(editor: &Editor<'_, 'p>, operation: Term<'p>) -> Result<Self> {
        let (position, by, wrap) = match operation.as_tuple() {
            Some(&[position, by]) => (position, by, None),
            Some(&[position, by, threshold, value]) if threshold.is_integer() && value.is_integer() => {
                (position, by, Some((threshold, value)))
            }
            _ => return Err(Error::Badarg),
        };
        Increment::new(editor, position, by, wrap)
    }

    #[inline]
    fn new(
        editor: &Editor,
        position: Term,
        by: Term<'p>,
        wrap: Option<(Term<'p>, Term<'p>)>,
    ) -> Result<Self> {
        by.is_integer().then_some(()).ok_or(Error::Badarg)?;
        let index = editor.index(position)?;
        editor.row.elements()[index]
            .is_integer()
            .then_some(Increment { index, by, wrap })
            .ok_or(Error::Badarg)
    }

    #[inline]
    fn apply(&self, editor: &mut Editor<'_, 'p>) -> Result<Term<'p>> {
        let old = editor.get(self.index);
        let small = old.as_small().zip(self.by.as_small()).and_then(|(old, by)| Term::try_small(old + by));
        let sum = small.map_or_else(|| number::add(editor.cx, old, self.by), Ok)?;
        let passed = |threshold| match self.by.compare(Term::small(0)).is_lt() {
            true => sum.compare(threshold).is_lt(),
            false => sum.compare(threshold).is_gt(),
        };
        let new = self.wrap.filter(|&(threshold, _)| passed(threshold)).map_or(sum, |(_, value)| value);
        editor.set(self.index, new);
        Ok(new)
    }
}

/// The usual update: one small integer is added to another. For any other it changes nothing.
#[inline(always)]
fn add_in_place<'p>(cx: &Context, table: &Table, key: Term, operation: Term) -> Option<Term<'p>> {
    let key_index = table.settings.key_index;
    let (index, by) = match operation.as_array() {
        Some([position, by]) => {
            (options::index(position).filter(|&index| index != key_index)?, by.as_small()?)
        }
        None => (key_index + 1, operation.as_small()?),
    };
    let (mut stripe, probe) = table.lock::<Writer>(cx, key).ok()?;
    stripe.update(&probe, |row| {
        let sum = Term::try_small(row.elements().get(index)?.as_small()? + by)?;
        row.overwrite(index, sum).then_some(sum)
    })?
}

#[inline]
fn count<'p>(
    cx: &'p Context,
    id: Term<'p>,
    key: Term<'p>,
    operations: Term<'p>,
    default: Option<Term<'p>>,
) -> Result<Term<'p>> {
    let table = open_set(cx, id, default)?.ok_or_else(|| cx.badarg(atom!(table_type)))?;
    if let Some(sum) = add_in_place(cx, &table, key, operations) {
        return Ok(sum);
    }
    let result = update(cx, &table, key, default, |editor| {
        if operations.is_tuple() {
            Increment::check(editor, operations)?.apply(editor)
        } else if operations.is_list() {
            let mut results = ListBuilder::new(cx);
            for increment in check_each(operations, |operation| Increment::check(editor, operation))? {
                results.push(increment.apply(editor)?);
            }
            Ok(results.finish())
        } else {
            Increment::new(editor, cx.term(editor.key_index + 2), operations, None)?.apply(editor)
        }
    });
    result?.ok_or_else(|| cx.badarg(atom!(badkey)))
}

#[bif(ets:update_counter/3, effect = Writes, needs = Nothing)]
fn update_counter<'p>(
    cx: &'p Context,
    id: Term<'p>,
    key: Term<'p>,
    operations: Term<'p>,
) -> Result<Term<'p>> {
    count(cx, id, key, operations, None)
}

#[bif(ets:update_counter/4, effect = Writes, needs = Nothing)]
fn update_counter_or<'p>(
    cx: &'p Context,
    id: Term<'p>,
    key: Term<'p>,
    operations: Term<'p>,
    default: Term<'p>,
) -> Result<Term<'p>> {
    count(cx, id, key, operations, Some(default))
}

fn set_elements<'p>(
    cx: &'p Context,
    id: Term<'p>,
    key: Term<'p>,
    changes: Term<'p>,
    default: Option<Term<'p>>,
) -> Result<bool> {
    let table = open_set(cx, id, default)?.ok_or(Error::Badarg)?;
    let updated = update(cx, &table, key, default, |editor| {
        let check = |change: Term<'p>| {
            let (position, value): (Term, Term) = change.decode()?;
            Ok((editor.index(position)?, value))
        };
        if changes.is_tuple() {
            return check(changes).map(|(index, value)| editor.set(index, value));
        }
        check_each(changes, check)
            .map(|checked| checked.into_iter().for_each(|(index, value)| editor.set(index, value)))
    });
    Ok(updated?.is_some())
}

#[bif(ets:update_element/3, effect = Writes, needs = Nothing)]
fn update_element<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>, changes: Term<'p>) -> Result<bool> {
    set_elements(cx, id, key, changes, None)
}

#[bif(ets:update_element/4, effect = Writes, needs = Nothing)]
fn update_element_or<'p>(
    cx: &'p Context,
    id: Term<'p>,
    key: Term<'p>,
    changes: Term<'p>,
    default: Term<'p>,
) -> Result<bool> {
    set_elements(cx, id, key, changes, Some(default))
}
