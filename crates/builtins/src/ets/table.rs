//! A table, and who may use it.

use super::options::{HeirOption, Kind, Protection, Settings};
use super::registry::{self, Registry};
use super::store::{Guard, Keys, Probe, Row, Store};
use parking_lot::Mutex;
use purlin_runtime::{Context, Subnode};
use purlin_term::{Atom, Error, Handle, OwnedTerm, Pid, Reference, Resource, Result, Term, atom};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// The protection of a table that is gone.
const DELETED: u8 = 0;

pub struct Table {
    pub store: Store,
    pub settings: Settings,
    pub subnode: &'static Subnode,
    /// Stands for the table in the registry and among what its owner owns.
    pub number: u64,
    // These three are read without a lock, and changed only under `state`'s.
    protection: AtomicU8,
    owner: AtomicU64,
    name: AtomicU32,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub heir: Option<(Pid, Option<OwnedTerm>)>,
    /// How often each process has fixed the table.
    pub fixers: BTreeMap<Pid, Fixation>,
    /// The monotonic time when it last went from no fixers to one.
    pub fixed_at: i64,
}

pub struct Fixation {
    pub count: u64,
    /// Stands for the fixation among what the process owns.
    pub number: u64,
}

/// What a caller wants to do: each needs the protection of the same value, unless it is the owner.
#[derive(Clone, Copy)]
pub enum Access {
    Read = Protection::Protected as isize,
    Write = Protection::Public as isize,
}

/// A table that the running process has been allowed to use.
pub enum Open<'p> {
    Identified(&'p Table),
    Named(registry::Lent),
}

impl Resource for Table {}

impl Deref for Open<'_> {
    type Target = Table;

    #[inline]
    fn deref(&self) -> &Table {
        match self {
            Open::Identified(table) => table,
            Open::Named(table) => table,
        }
    }
}

/// The table that `id` stands for, unless it does not exist.
#[inline(always)]
pub fn find<'p>(cx: &'p Context, id: Term<'p>) -> Result<Option<Open<'p>>> {
    match id.as_atom() {
        Some(name) => Ok(registry::find(cx.subnode(), name).map(Open::Named)),
        None => match id.as_resource::<Table>() {
            Some(table) => Ok((!table.is_deleted()).then_some(Open::Identified(table))),
            None => Err(no_table(cx)),
        },
    }
}

#[inline(always)]
pub fn open<'p>(cx: &'p Context, id: Term<'p>, access: Access) -> Result<Open<'p>> {
    let table = find(cx, id)?.ok_or_else(|| gone(cx))?;
    if table.protection.load(Relaxed) < access as u8 && table.owner() != cx.pid() {
        table.check_super_user(cx)?;
    }
    Ok(table)
}

#[cold]
fn no_table(cx: &Context) -> Error {
    cx.badarg(atom!(type))
}

#[cold]
pub fn gone(cx: &Context) -> Error {
    cx.badarg(atom!(id))
}

impl Table {
    pub fn new(cx: &Context, name: Atom, settings: Settings, protection: Protection) -> Table {
        let keys = Keys { index: settings.key_index, ordered: settings.kind == Kind::OrderedSet };
        Table {
            store: Store::new(keys, settings.stripes(cx.node().config.schedulers)),
            settings,
            subnode: cx.subnode(),
            number: Reference::unique().number(),
            protection: AtomicU8::new(protection as u8),
            owner: AtomicU64::new(cx.pid().0),
            name: AtomicU32::new(name.index()),
            state: Mutex::default(),
        }
    }

    #[cold]
    fn check_super_user(&self, cx: &Context) -> Result<()> {
        self.check_alive(cx)?;
        if self.registry().is_super_user(cx.pid()) { Ok(()) } else { Err(cx.badarg(atom!(access))) }
    }

    pub fn registry(&self) -> &'static Registry {
        self.subnode.state()
    }

    /// The table as a resource, unless it is deleted.
    pub fn handle(&self, cx: &Context) -> Result<Handle<Table>> {
        self.registry().get(self.number).ok_or_else(|| gone(cx))
    }

    #[inline]
    pub fn is_deleted(&self) -> bool {
        self.protection.load(Acquire) == DELETED
    }

    pub fn mark_deleted(&self) {
        self.protection.store(DELETED, Release);
    }

    /// Called once a lock is held, so that no operation sees the emptied rows of a deleted table.
    #[inline]
    pub fn check_alive(&self, cx: &Context) -> Result<()> {
        if self.is_deleted() { Err(gone(cx)) } else { Ok(()) }
    }

    pub fn protection(&self) -> Atom {
        match self.protection.load(Relaxed) {
            level if level == Protection::Public as u8 => atom!(public),
            level if level == Protection::Protected as u8 => atom!(protected),
            _ => atom!(private),
        }
    }

    pub fn set_protection(&self, protection: Protection) {
        self.protection.store(protection as u8, Relaxed);
    }

    #[inline]
    pub fn owner(&self) -> Pid {
        Pid(self.owner.load(Relaxed))
    }

    pub fn set_owner(&self, owner: Pid) {
        self.owner.store(owner.0, Relaxed);
    }

    pub fn name(&self) -> Atom {
        Atom::at(self.name.load(Acquire)).unwrap_or(Atom::UNDEFINED)
    }

    #[inline]
    pub fn is_called(&self, name: Atom) -> bool {
        self.name.load(Relaxed) == name.index()
    }

    pub fn set_name(&self, name: Atom) {
        self.name.store(name.index(), Release);
    }

    /// Locks the stripe of `key`.
    #[inline(always)]
    pub fn lock<'t, 'k, G: Guard<'t>>(&'t self, cx: &Context, key: Term<'k>) -> Result<(G, Probe<'k>)> {
        let probe = self.store.keys.probe(key);
        let guard = self.store.lock(probe.position);
        self.check_alive(cx)?;
        Ok((guard, probe))
    }

    /// The key of `object`, which must be a tuple that has one.
    #[inline]
    pub fn key_of<'k>(&self, object: Term<'k>) -> Result<Term<'k>> {
        object
            .as_tuple()
            .and_then(|elements| elements.get(self.settings.key_index).copied())
            .ok_or(Error::Badarg)
    }

    /// The row that stores `object`.
    #[inline]
    pub fn row(&self, object: Term) -> Row {
        if self.settings.compressed {
            Row::compressed(object, self.settings.key_index)
        } else {
            Row::new(object)
        }
    }

    /// All memory of the table, apart from the binaries that its rows share.
    pub fn bytes(&self) -> usize {
        let heir =
            self.state.lock().heir.as_ref().and_then(|(_, data)| data.as_ref()).map_or(0, OwnedTerm::bytes);
        size_of::<Table>() + heir + self.store.bytes()
    }
}

impl State {
    /// A dead heir counts as none.
    pub fn set_heir(&mut self, cx: &Context, HeirOption(heir): HeirOption) {
        self.heir = heir
            .filter(|&(pid, _)| cx.node().is_alive(pid))
            .map(|(pid, data)| (pid, data.map(OwnedTerm::new)));
    }
}
