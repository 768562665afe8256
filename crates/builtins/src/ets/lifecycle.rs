//! Making, naming, fixing, handing over and deleting tables.

use super::LONG_WORK_OBJECTS;
use super::options::{self, Options};
use super::registry::Registry;
use super::store::Stripe;
use super::table::{Access, Fixation, State, Table, find, open};
use parking_lot::MutexGuard;
use purlin_runtime::{Context, Node, Owned, bif, clock};
use purlin_term::{Atom, Error, Handle, Heap, List, Pid, Reference, Result, Term, atom};
use std::collections::btree_map::Entry;
use std::sync::Arc;

/// Passes a table to its heir, or deletes it, when its owner exits.
struct Ownership(Handle<Table>);

/// Releases a table when a process that fixed it exits.
struct Fixer(Handle<Table>);

impl Owned for Ownership {
    fn owner_exited(self: Arc<Self>, node: &'static Node, owner: Pid) {
        let table = &self.0;
        let state = table.state.lock();
        if table.is_deleted() || table.owner() != owner {
            return;
        }
        match &state.heir {
            Some((heir, data)) if *heir != owner && take_over(node, table, *heir) => {
                let Some(data) = data else { return };
                let (heap, heir) = (Heap::new(), *heir);
                let message = transfer_message(&heap, table, owner, data.copy_to(&heap));
                drop(state);
                node.send(heir, message);
            }
            _ => drop(destroy(node, table, state)),
        }
    }
}

impl Owned for Fixer {
    fn owner_exited(self: Arc<Self>, _: &'static Node, owner: Pid) {
        self.0.state.lock().fixers.remove(&owner);
    }
}

/// Makes `owner` the table's owner, if it is alive. The table's state must be locked.
fn take_over(node: &'static Node, table: &Handle<Table>, owner: Pid) -> bool {
    let alive = node.own(owner, table.number, Arc::new(Ownership(table.clone())));
    if alive {
        table.set_owner(owner);
    }
    alive
}

/// A named table goes by its name.
fn identifier<'h>(heap: &'h Heap, table: &Handle<Table>) -> Term<'h> {
    if table.settings.named { table.name().into() } else { heap.term(table.clone()) }
}

fn transfer_message<'h>(heap: &'h Heap, table: &Handle<Table>, from: Pid, data: Term<'h>) -> Term<'h> {
    heap.term((atom!("ETS-TRANSFER"), identifier(heap, table), from, data))
}

/// Deletes a live table, and returns its rows for the caller to free.
fn destroy(node: &'static Node, table: &Table, mut state: MutexGuard<State>) -> Vec<Stripe> {
    table.registry().remove(table);
    let fixers = std::mem::take(&mut *state).fixers;
    drop(state);
    node.disown(table.owner(), table.number);
    for (pid, fixation) in fixers {
        node.disown(pid, fixation.number);
    }
    table.store.clear()
}

/// Frees rows that no table holds, and returns their number.
fn free(cx: &Context, stripes: Vec<Stripe>) -> usize {
    let objects = stripes.iter().map(Stripe::objects).sum();
    cx.charge(objects / 4);
    if objects > LONG_WORK_OBJECTS {
        cx.long_work(|| drop(stripes));
    }
    objects
}

/// Locks the state of a table that is still alive.
fn state_of<'t>(cx: &Context, table: &'t Table) -> Result<MutexGuard<'t, State>> {
    let state = table.state.lock();
    table.check_alive(cx).map(|()| state)
}

#[bif(ets:new/2, effect = Writes, needs = Nothing)]
fn new<'p>(cx: &'p Context, name: Atom, options: List<'p>) -> Result<Term<'p>> {
    let Options { settings, protection, heir } = Options::parse(options)?;
    heir.check(cx.node().config.release)?;
    let table = Handle::new(Table::new(cx, name, settings, protection));
    let mut state = table.state.lock();
    if !table.registry().add(&table) {
        return Err(cx.badarg(atom!(already_exists)));
    }
    state.set_heir(cx, heir);
    // The caller may have been killed while it ran.
    if !take_over(cx.node(), &table, cx.pid()) {
        destroy(cx.node(), &table, state);
    }
    Ok(identifier(cx, &table))
}

#[bif(ets:delete/1, effect = Writes, needs = Nothing)]
fn delete<'p>(cx: &'p Context, id: Term<'p>) -> Result<bool> {
    let table = open(cx, id, Access::Write)?;
    free(cx, destroy(cx.node(), &table, state_of(cx, &table)?));
    Ok(true)
}

#[bif(ets:internal_delete_all/2, effect = Writes, needs = Nothing)]
fn delete_all<'p>(cx: &'p Context, id: Term<'p>, _: Term<'p>) -> Result<usize> {
    Ok(free(cx, open(cx, id, Access::Write)?.store.clear()))
}

#[bif(ets:rename/2, effect = Writes, needs = Nothing)]
fn rename<'p>(cx: &'p Context, id: Term<'p>, name: Term<'p>) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Write)?;
    let _state = state_of(cx, &table)?;
    if !table.registry().rename(&table, name.decode()?) {
        return Err(Error::Badarg);
    }
    Ok(if table.settings.named { name } else { id })
}

#[bif(ets:whereis/1, effect = Reads, needs = Nothing)]
fn whereis(cx: &Context, name: Atom) -> Result<Term<'_>> {
    let handle = find(cx, name.into())?.and_then(|table| table.registry().get(table.number));
    Ok(handle.map_or(Term::UNDEFINED, |handle| cx.term(handle)))
}

#[bif(ets:give_away/3, effect = Writes, needs = Nothing)]
fn give_away<'p>(cx: &'p Context, id: Term<'p>, to: Term<'p>, gift: Term<'p>) -> Result<bool> {
    let table = open(cx, id, Access::Write)?.handle(cx)?;
    let to = to.as_pid().filter(|&to| cx.node().is_alive(to)).ok_or(Error::Badarg)?;
    let state = state_of(cx, &table)?;
    if table.owner() != cx.pid() {
        return Err(cx.badarg(atom!(not_owner)));
    } else if to == cx.pid() {
        return Err(cx.badarg(atom!(owner)));
    } else if !take_over(cx.node(), &table, to) {
        return Err(Error::Badarg);
    }
    cx.node().disown(cx.pid(), table.number);
    drop(state);
    cx.send_to(to, transfer_message(cx, &table, cx.pid(), gift));
    Ok(true)
}

#[bif(ets:setopts/2, effect = Writes, needs = Nothing)]
fn setopts<'p>(cx: &'p Context, id: Term<'p>, options: Term<'p>) -> Result<bool> {
    let table = open(cx, id, Access::Write)?;
    let (heir, protection) = options::parse_changes(options)?;
    heir.map(|heir| heir.check(cx.node().config.release)).transpose()?;
    let mut state = state_of(cx, &table)?;
    if table.owner() != cx.pid() {
        return Err(Error::Badarg);
    }
    heir.inspect(|&heir| state.set_heir(cx, heir));
    protection.inspect(|&protection| table.set_protection(protection));
    Ok(true)
}

/// Traversal order never changes, so fixing only lets `ets:next/2` go on from a deleted key.
#[bif(ets:safe_fixtable/2, effect = Writes, needs = Nothing)]
fn safe_fixtable<'p>(cx: &'p Context, id: Term<'p>, fix: Term<'p>) -> Result<bool> {
    let table = open(cx, id, Access::Read)?;
    let mut state = state_of(cx, &table)?;
    if state.fixers.is_empty() {
        state.fixed_at = clock::monotonic_nanos();
    }
    match (state.fixers.entry(cx.pid()), fix.decode()?) {
        (Entry::Vacant(entry), true) => {
            let number = Reference::unique().number();
            if cx.node().own(cx.pid(), number, Arc::new(Fixer(table.handle(cx)?))) {
                entry.insert(Fixation { count: 1, number });
            }
        }
        (Entry::Vacant(_), false) => {}
        (Entry::Occupied(mut entry), true) => entry.get_mut().count += 1,
        (Entry::Occupied(mut entry), false) if entry.get().count > 1 => entry.get_mut().count -= 1,
        (Entry::Occupied(entry), false) => cx.node().disown(cx.pid(), entry.remove().number),
    }
    Ok(true)
}

/// `ets:all/0` waits for one reply for each scheduler.
#[bif(ets:internal_request_all/0, effect = Writes, needs = Nothing)]
fn request_all(cx: &Context) -> Reference {
    let tables = cx.subnode().state::<Registry>().all();
    cx.charge(tables.len());
    let (reference, mut reply) =
        (Reference::unique(), cx.list(tables.iter().map(|table| identifier(cx, table))));
    for _ in 0..cx.node().config.schedulers {
        cx.send_to(cx.pid(), cx.term((reference, std::mem::replace(&mut reply, Term::NIL))));
    }
    reference
}

#[bif(erts_internal:ets_super_user/1, effect = Writes, needs = Nothing)]
fn super_user(cx: &Context, on: bool) -> Atom {
    cx.subnode().state::<Registry>().set_super_user(cx.pid(), on);
    Atom::OK
}
