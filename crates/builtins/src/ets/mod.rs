//! Erlang term storage.
//!
//! A table identifier is a resource that points at its table, so using one needs no lookup. Locks
//! are taken in this order: a table's `state`, its subnode's registry, its stripes from first to last.

mod info;
mod lifecycle;
mod objects;
mod options;
mod registry;
mod scan;
mod select;
mod store;
mod table;
mod traverse;
mod update;

use purlin_runtime::{Context, Subnode};
use purlin_term::Term;
use registry::Registry;

/// Inserting, examining or freeing more objects than this leaves the scheduler.
const LONG_WORK_OBJECTS: usize = 20_000;

/// The bytes that a subnode's tables take, apart from the binaries that they share.
pub(crate) fn memory(subnode: &Subnode) -> usize {
    subnode.state::<Registry>().all().iter().map(|table| table.bytes()).sum()
}

/// The number of a subnode's tables.
pub(crate) fn table_count(subnode: &Subnode) -> usize {
    subnode.state::<Registry>().count()
}

/// The identifiers of the running process's subnode's tables.
pub(crate) fn tables(cx: &Context) -> Vec<Term<'_>> {
    cx.subnode().state::<Registry>().all().into_iter().map(|table| cx.term(table)).collect()
}
