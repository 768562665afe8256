//! The tables of one subnode.

use super::table::Table;
use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use purlin_runtime::Subnode;
use purlin_term::{Atom, Handle, Pid};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Deref;

const CACHE_SLOTS: usize = 512;

thread_local! {
    /// Named tables that this thread has used, so that finding one again writes no shared memory.
    /// An entry is checked against the table itself, so nothing has to clear it.
    static CACHE: [Cell<Option<Handle<Table>>>; CACHE_SLOTS] = const { [const { Cell::new(None) }; CACHE_SLOTS] };
}

#[derive(Default)]
pub struct Registry {
    tables: RwLock<Tables>,
    /// Processes that may use any table, for debugging.
    super_users: Mutex<HashSet<Pid>>,
}

#[derive(Default)]
struct Tables {
    by_number: BTreeMap<u64, Handle<Table>>,
    by_name: HashMap<Atom, Handle<Table>>,
}

/// A table taken out of the thread's cache, which goes back when this is dropped.
pub struct Lent {
    table: Option<Handle<Table>>,
    slot: usize,
}

/// The table with this name.
#[inline(always)]
pub fn find(subnode: &'static Subnode, name: Atom) -> Option<Lent> {
    let slot = name.index() as usize % CACHE_SLOTS;
    let current = |table: &Handle<Table>| {
        table.is_called(name) && !table.is_deleted() && std::ptr::eq(table.subnode, subnode)
    };
    let table = match CACHE.with(|cache| cache[slot].take()) {
        Some(table) if current(&table) => table,
        stale => look_up(subnode, name, stale)?,
    };
    Some(Lent { table: Some(table), slot })
}

#[cold]
fn look_up(subnode: &'static Subnode, name: Atom, _stale: Option<Handle<Table>>) -> Option<Handle<Table>> {
    subnode.state::<Registry>().tables.read().by_name.get(&name).cloned()
}

impl Deref for Lent {
    type Target = Table;

    #[inline]
    fn deref(&self) -> &Table {
        self.table.as_ref().expect("it is taken only by `drop`")
    }
}

impl Drop for Lent {
    #[inline]
    fn drop(&mut self) {
        CACHE.with(|cache| cache[self.slot].set(self.table.take()));
    }
}

impl Registry {
    pub fn get(&self, number: u64) -> Option<Handle<Table>> {
        self.tables.read().by_number.get(&number).cloned()
    }

    pub fn all(&self) -> Vec<Handle<Table>> {
        self.tables.read().by_number.values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.tables.read().by_number.len()
    }

    /// Fails if the table is named and its name is taken.
    pub fn add(&self, table: &Handle<Table>) -> bool {
        let mut tables = self.tables.write();
        if table.settings.named {
            if tables.by_name.contains_key(&table.name()) {
                return false;
            }
            tables.by_name.insert(table.name(), table.clone());
        }
        tables.by_number.insert(table.number, table.clone());
        true
    }

    /// Marks the table as deleted and frees its name.
    pub fn remove(&self, table: &Table) {
        let mut tables = self.tables.write();
        table.mark_deleted();
        tables.by_number.remove(&table.number);
        if table.settings.named {
            tables.by_name.remove(&table.name());
        }
    }

    /// Fails if the table is named and `name` is taken.
    pub fn rename(&self, table: &Table, name: Atom) -> bool {
        let by_name = &mut self.tables.write().by_name;
        if table.settings.named {
            if by_name.contains_key(&name) {
                return false;
            }
            let handle = by_name.remove(&table.name());
            by_name.extend(handle.map(|handle| (name, handle)));
        }
        table.set_name(name);
        true
    }

    pub fn is_super_user(&self, pid: Pid) -> bool {
        self.super_users.lock().contains(&pid)
    }

    pub fn set_super_user(&self, pid: Pid, on: bool) {
        let mut users = self.super_users.lock();
        if on {
            users.insert(pid);
        } else {
            users.remove(&pid);
        }
    }
}
