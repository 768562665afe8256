//! What a process or port keeps under its lock.

use super::exit::{Death, Owned};
use super::monitors::Details;
use super::relations::{Peer, Relations};
use super::remote::Ties;
use super::{Process, Runnable};
use crate::code::Mfa;
use crate::sync::Guard;
use crate::{Context, Node, Stored, Task};
use hashbrown::HashMap;
use parking_lot::RwLock;
use purlin_term::{Atom, Pid, Term};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const NOBODY: u64 = u64::MAX;

pub(crate) struct Signals {
    /// The packed peer while it is alive.
    id: u64,
    pub(super) relations: Relations,
    pub(super) group_leader: Stored,
    pub(super) parent: Term<'static>,
    pub(super) initial_call: Mfa,
    pub(crate) name: Option<Atom>,
    pub(super) trap_exit: bool,
    pub(super) is_system: bool,
    pub(super) rare: Option<Box<Rare>>,
}

/// What most processes never have.
#[derive(Default)]
pub(super) struct Rare {
    pub owned: HashMap<u64, Arc<dyn Owned>>,
    /// By the number of the monitor's reference.
    pub monitor_details: HashMap<u64, Details>,
    pub ties: Option<Box<Ties>>,
    /// The connections that hold back what it has sent in this time slice.
    pub unflushed: Ties,
    /// The connection of each corrupt message that has come while it was suspended.
    pub unreadable: Ties,
    /// In place of `Signals::parent`, if another node asked for the process.
    pub remote_parent: Option<Stored>,
    /// The packed peers whose exit messages have priority.
    pub priority_links: hashbrown::HashSet<u64>,
    /// Each with the priority of the process that waits for it, if any does.
    pub tasks: Vec<(Option<super::Priority>, Task)>,
    pub inspections: Vec<super::Inspection>,
    /// How many processes keep this one suspended.
    pub suspenders: usize,
    /// The hold on a suspended process.
    pub parked: Option<Runnable>,
    /// Left by a killer for the thread that runs the process.
    pub death: Option<Death>,
    pub settings: Settings,
}

/// The process flags that are seldom set. Sizes are in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub min_heap_size: usize,
    pub min_bin_vheap_size: usize,
    pub fullsweep_after: usize,
    /// Zero for no limit.
    pub max_heap_size: usize,
    pub max_heap_kills: bool,
    pub max_heap_logs: bool,
    pub max_heap_counts_binaries: bool,
    pub off_heap_messages: bool,
    pub sensitive: bool,
    pub async_dist: bool,
    pub save_calls: u16,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            min_heap_size: 233,
            min_bin_vheap_size: 46422,
            fullsweep_after: 65535,
            max_heap_size: 0,
            max_heap_kills: true,
            max_heap_logs: true,
            max_heap_counts_binaries: false,
            off_heap_messages: false,
            sensitive: false,
            async_dist: false,
            save_calls: 0,
        }
    }
}

/// BEAM's series of heap sizes, to which the least sizes of a heap are rounded up.
pub fn heap_sizes() -> impl Iterator<Item = usize> {
    const LAST_FIBONACCI: usize = 833_026;
    let next = |&(size, next): &(usize, usize)| {
        Some((next, next.checked_add(if next < LAST_FIBONACCI { size + 1 } else { next / 5 })?))
    };
    std::iter::successors(Some((12, 38)), next).map(|(size, _)| size)
}

impl Settings {
    /// Rounds the least sizes up as BEAM does.
    pub fn round_sizes(&mut self) {
        let round = |words| heap_sizes().find(|&size| size >= words).unwrap_or(words);
        (self.min_heap_size, self.min_bin_vheap_size) =
            (round(self.min_heap_size), round(self.min_bin_vheap_size));
    }

    /// Whether the heap's limit, if it has one, leaves room for its least size.
    pub fn is_consistent(&self) -> bool {
        self.max_heap_size == 0 || self.max_heap_size >= self.min_heap_size
    }
}

/// The settings that new processes start with.
#[derive(Default)]
pub(crate) struct Defaults {
    settings: RwLock<Settings>,
    /// Spares `spawn` the lock.
    is_changed: AtomicBool,
}

impl Default for Signals {
    #[inline]
    fn default() -> Signals {
        Signals {
            id: NOBODY,
            relations: Relations::default(),
            group_leader: Pid(0).into(),
            parent: Term::UNDEFINED,
            initial_call: Mfa { module: Atom::UNDEFINED, function: Atom::UNDEFINED, arity: 0 },
            name: None,
            trap_exit: false,
            is_system: false,
            rare: None,
        }
    }
}

impl Signals {
    #[inline]
    pub(crate) fn of(peer: Peer) -> Signals {
        Signals { id: peer.pack(), ..Signals::default() }
    }

    /// Whether they belong to `peer`, and it is alive.
    #[inline]
    pub(crate) fn is(&self, peer: impl Into<Peer>) -> bool {
        self.id == peer.into().pack()
    }

    #[inline]
    pub(super) fn mark_dead(&mut self) {
        self.id = NOBODY;
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.suspenders > 0)
    }
}

impl Process {
    pub fn name(&self) -> Option<Atom> {
        self.lock().name
    }

    pub fn traps_exits(&self) -> bool {
        self.lock().trap_exit
    }

    /// Returns the former value.
    pub fn set_trap_exit(&self, trap: bool) -> bool {
        std::mem::replace(&mut self.lock().trap_exit, trap)
    }

    /// A pid of any node.
    pub fn group_leader(&self) -> Stored {
        self.lock().group_leader.clone()
    }

    pub fn parent(&self) -> Option<Pid> {
        self.lock().parent.as_pid()
    }

    /// Its parent, if that is on another node.
    pub fn remote_parent(&self) -> Option<Stored> {
        self.lock().rare.as_ref()?.remote_parent.clone()
    }

    pub fn initial_call(&self) -> Mfa {
        self.lock().initial_call
    }

    /// Whether the node cannot go on without it.
    pub fn is_system(&self) -> bool {
        self.lock().is_system
    }

    pub fn settings(&self) -> Settings {
        self.lock().rare.as_ref().map(|rare| rare.settings).unwrap_or_default()
    }

    /// Bytes of the signal half, without waiting messages.
    pub fn bytes(&self) -> usize {
        let signals = self.lock();
        size_of::<Process>()
            + signals.relations.bytes()
            + signals.rare.as_ref().map_or(0, |_| size_of::<Rare>())
    }
}

impl Node {
    /// Locks a living process.
    #[inline]
    pub(super) fn lock_process(&self, pid: Pid) -> Option<(&'static Process, Guard<'static, Signals>)> {
        let process = self.process(pid)?;
        let signals = process.lock();
        signals.is(pid).then_some((process, signals))
    }

    /// Calls `with` under the lock of a living process or port.
    #[inline]
    pub(super) fn with_signals<T>(&self, peer: Peer, with: impl FnOnce(&mut Signals) -> T) -> Option<T> {
        let port;
        let mut signals = match peer {
            Peer::Process(pid) => self.process(pid)?.lock(),
            Peer::Port(id) => {
                port = self.port(id)?;
                port.lock()
            }
        };
        signals.is(peer).then(|| with(&mut signals))
    }

    /// Returns whether the process is alive.
    pub fn set_group_leader(&self, pid: Pid, leader: Term) -> bool {
        let leader = Stored::new(leader);
        self.with_signals(pid.into(), |signals| signals.group_leader = leader).is_some()
    }

    /// The settings that new processes start with.
    pub fn process_defaults(&self) -> Settings {
        self.changed_defaults().unwrap_or_default()
    }

    #[inline]
    pub(super) fn changed_defaults(&self) -> Option<Settings> {
        self.defaults.is_changed.load(Relaxed).then(|| *self.defaults.settings.read())
    }

    pub fn change_process_defaults<T>(&self, change: impl FnOnce(&mut Settings) -> T) -> T {
        let mut settings = self.defaults.settings.write();
        let result = change(&mut settings);
        self.defaults.is_changed.store(*settings != Settings::default(), Relaxed);
        result
    }

    /// Changes the settings of a living process.
    pub fn change_settings<T>(&self, pid: Pid, change: impl FnOnce(&mut Settings) -> T) -> Option<T> {
        self.with_signals(pid.into(), |signals| change(&mut signals.rare().settings))
    }
}

impl Context {
    /// Replaces the settings of the running process.
    pub fn set_settings(&self, settings: Settings) {
        self.node().change_settings(self.pid(), |own| *own = settings);
        self.body().follow(&settings);
    }

    /// Locks the running process, unless it has been killed.
    #[inline]
    pub(super) fn own_signals(&self) -> Option<Guard<'static, Signals>> {
        let signals = self.process().lock();
        (signals.id != NOBODY).then_some(signals)
    }
}
