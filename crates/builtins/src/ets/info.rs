//! What `ets:info` tells about a table.

use super::options::WriteConcurrency;
use super::store::{Cut, Reader, Row};
use super::table::{Access, Table, find, open};
use super::traverse::slot_count;
use purlin_runtime::{Context, bif, clock};
use purlin_term::{Atom, Error, Host, ListBuilder, Result, Term, atom};
use std::ops::ControlFlow;

/// The items of `ets:info/1`, in order.
const ITEMS: [&str; 15] = [
    "id",
    "decentralized_counters",
    "read_concurrency",
    "write_concurrency",
    "compressed",
    "memory",
    "owner",
    "heir",
    "name",
    "size",
    "node",
    "named_table",
    "type",
    "keypos",
    "protection",
];

fn item<'p>(cx: &'p Context, table: &Table, name: &str) -> Result<Term<'p>> {
    let settings = &table.settings;
    Ok(match name {
        "id" => table.registry().get(table.number).map_or(Term::UNDEFINED, |handle| cx.term(handle)),
        "decentralized_counters" => settings.decentralized_counters.into(),
        "read_concurrency" => settings.read_concurrency.into(),
        "write_concurrency" => match settings.write_concurrency {
            WriteConcurrency::Off => Term::FALSE,
            WriteConcurrency::On => Term::TRUE,
            WriteConcurrency::Auto => atom!(auto).into(),
            WriteConcurrency::Locks(_) => {
                cx.term((atom!(debug_hash_fixed_number_of_locks), table.store.stripe_count()))
            }
        },
        "compressed" => settings.compressed.into(),
        "memory" => cx.term(table.bytes().div_ceil(8)),
        "owner" => table.owner().into(),
        "heir" => table.state.lock().heir.as_ref().map_or(atom!(none).into(), |&(pid, _)| pid.into()),
        "name" => table.name().into(),
        "size" => cx.term(table.store.objects()),
        "node" => cx.node().node_name().name.into(),
        "named_table" => settings.named.into(),
        "type" => settings.kind.name().into(),
        "keypos" => cx.term(settings.key_index + 1),
        "protection" => table.protection().into(),
        "fixed" => (!table.state.lock().fixers.is_empty()).into(),
        "safe_fixed_monotonic_time" => fixation(cx, table, |time| cx.term(time)),
        "safe_fixed" => fixation(cx, table, |time| {
            let micro = (time + clock::time_offset()) / 1000;
            cx.term((micro / 1_000_000_000_000, micro / 1_000_000 % 1_000_000, micro % 1_000_000))
        }),
        "binary" => {
            let mut binaries = ListBuilder::new(cx);
            table.store.visit::<()>(Cut::FIRST, false, |_, row| {
                cx.charge(1);
                push_binaries(row, &mut binaries);
                ControlFlow::Continue(())
            });
            binaries.finish()
        }
        "stats" if table.store.keys.ordered => Term::FALSE,
        "stats" => slot_statistics(cx, table),
        _ => return Err(Error::Badarg),
    })
}

/// How evenly a hashed table's objects fill its slots: their number; the mean, standard deviation, expected
/// deviation, least and most of objects in one; deleted objects that are kept, which is none; and locks.
fn slot_statistics<'p>(cx: &'p Context, table: &Table) -> Term<'p> {
    let mut lengths = vec![0usize; slot_count(table)];
    let shift = u128::BITS - lengths.len().ilog2();
    table.store.visit::<()>(Cut::FIRST, false, |position, row| {
        cx.charge(1);
        lengths[(position >> shift) as usize] += row.count();
        ControlFlow::Continue(())
    });
    let slots = lengths.len() as f64;
    let mean = lengths.iter().sum::<usize>() as f64 / slots;
    let variance = lengths.iter().map(|&length| (length as f64 - mean).powi(2)).sum::<f64>() / slots;
    let [mean, deviation, expected] =
        [mean, variance.sqrt(), (mean * (1.0 - 1.0 / slots)).sqrt()].map(|value| cx.float(value));
    let [least, most] = [lengths.iter().min(), lengths.iter().max()].map(|length| length.map_or(0, |&n| n));
    let [slots, least, most, kept, locks] =
        [lengths.len(), least, most, 0, table.store.stripe_count()].map(|count| cx.term(count));
    cx.tuple(&[slots, mean, deviation, expected, least, most, kept, locks])
}

/// `{Time, [{Pid, Count}]}`, or `false`.
fn fixation<'p>(cx: &'p Context, table: &Table, time: impl FnOnce(i64) -> Term<'p>) -> Term<'p> {
    let state = table.state.lock();
    if state.fixers.is_empty() {
        return Term::FALSE;
    }
    cx.term((
        time(state.fixed_at),
        cx.list(state.fixers.iter().map(|(&pid, fixation)| (pid, fixation.count))),
    ))
}

fn push_binaries(first: &Row, list: &mut ListBuilder) {
    for binary in first.iter().flat_map(Row::elements).flat_map(|element| element.shared_binaries()) {
        list.push((binary.address, binary.bytes, binary.holders));
    }
}

/// A table that is deleted while it is being described does not exist.
fn describe<'p>(
    cx: &'p Context,
    id: Term<'p>,
    describe: impl FnOnce(&Table) -> Result<Term<'p>>,
) -> Result<Term<'p>> {
    let Some(table) = find(cx, id)? else { return Ok(Term::UNDEFINED) };
    cx.charge(table.store.stripe_count());
    describe(&table).map(|value| if table.is_deleted() { Term::UNDEFINED } else { value })
}

#[bif(ets:info/1, effect = Reads, needs = Nothing)]
fn info<'p>(cx: &'p Context, id: Term<'p>) -> Result<Term<'p>> {
    describe(cx, id, |table| {
        let pairs = ITEMS.iter().map(|name| Ok((Atom::builtin(name), item(cx, table, name)?)));
        Ok(cx.list(pairs.collect::<Result<Vec<_>>>()?))
    })
}

#[bif(ets:info/2, effect = Reads, needs = Nothing)]
fn info_item<'p>(cx: &'p Context, id: Term<'p>, name: Term<'p>) -> Result<Term<'p>> {
    describe(cx, id, |table| item(cx, table, name.atom_name().ok_or(Error::Badarg)?))
}

#[bif(erts_internal:ets_lookup_binary_info/2, effect = Reads, needs = Nothing)]
fn lookup_binary_info<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Read)?;
    let (stripe, probe) = table.lock::<Reader>(cx, key)?;
    let mut binaries = ListBuilder::new(cx);
    stripe.get(&probe).inspect(|row| push_binaries(row, &mut binaries));
    Ok(binaries.finish())
}
