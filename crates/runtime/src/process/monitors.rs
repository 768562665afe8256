//! Monitors and aliases.
//!
//! The watcher's half decides: a `'DOWN'` message is delivered under the watcher's lock, by whoever
//! removes that half. So after `demonitor` the message is either in the inbox or never comes.

use super::relations::{Kind, Peer};
use super::send::{ranked_copy, with_scratch};
use super::{Process, Signals, Tie};
use crate::{Context, Node, Stored};
use purlin_term::{Atom, Heap, Pid, Reference, Term, atom};
use std::sync::Arc;

/// The flags of an alias that does not end with a monitor.
const ALIAS_ENDS_AT_REPLY: u64 = 1;
pub(super) const PRIORITY_ALIAS: u64 = 2;

/// When an alias ends, besides by `unalias/1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unalias {
    Explicit,
    /// With its monitor.
    Demonitor,
    /// With its monitor or at the first message, which also ends the monitor.
    Reply,
}

#[derive(Clone, Copy, Default)]
pub struct MonitorOptions<'p> {
    pub alias: Option<Unalias>,
    /// In place of `'DOWN'`.
    pub tag: Option<Term<'p>>,
    /// Whether its message is a priority message, which the watcher must accept.
    pub has_priority: bool,
}

/// What a monitor watches.
#[derive(Clone, Copy)]
pub struct Watched<'p> {
    /// `process`, `port` or `time_offset`.
    pub kind: Atom,
    /// Absent if there is no such process or port here.
    pub peer: Option<Peer>,
    /// How messages name it: the pid or port, or `{Name, Node}`.
    pub item: Term<'p>,
}

/// What a monitor's message holds, when its target does not say it all.
pub(super) struct Details {
    tag: Stored,
    kind: Atom,
    item: Stored,
    /// The connection that has the other half, if the target is on another node.
    pub tie: Option<Arc<dyn Tie>>,
}

/// Where the other half of a monitor is.
pub(super) enum OtherHalf {
    Nowhere,
    Local(Peer),
    Remote(Arc<dyn Tie>),
}

impl OtherHalf {
    #[inline]
    fn of((monitor, details): (Monitor, Option<Details>)) -> OtherHalf {
        match monitor.target() {
            Some(peer) => OtherHalf::Local(peer),
            None => details.and_then(|details| details.tie).map_or(OtherHalf::Nowhere, OtherHalf::Remote),
        }
    }

    #[inline]
    pub fn remove(self, node: &Node, watcher: Pid, number: u64) {
        match self {
            OtherHalf::Nowhere => {}
            OtherHalf::Local(target) => node.remove_watcher(target, number),
            OtherHalf::Remote(tie) => tie.demonitor(watcher, number),
        }
    }
}

/// The watcher's half: the packed target above some flags.
#[derive(Clone, Copy)]
pub(super) struct Monitor(pub u64);

impl Monitor {
    const HAS_TARGET: u64 = 1;
    const HAS_DETAILS: u64 = 2;
    /// The reference was made as an alias, so it has a hint.
    const HINTED: u64 = 4;
    const ALIAS: u64 = 8;
    const ENDS_AT_REPLY: u64 = 16;
    const PRIORITY: u64 = 32;
    const FLAG_BITS: u32 = 6;

    pub fn has_priority(self) -> bool {
        self.has(Self::PRIORITY)
    }

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    pub fn target(self) -> Option<Peer> {
        self.has(Self::HAS_TARGET).then(|| Peer::unpack(self.0 >> Self::FLAG_BITS))
    }
}

/// An alias's hint is its pid and a set bit. A timer's has that bit clear.
#[inline]
fn as_alias(reference: Reference, owner: Pid) -> Reference {
    reference.with_hint(owner.0 << 1 | 1)
}

#[inline]
pub(crate) fn alias_owner(reference: Reference) -> Option<Pid> {
    (reference.hint() & 1 == 1).then(|| Pid(reference.hint() >> 1))
}

fn kind_of(peer: Peer) -> Atom {
    match peer {
        Peer::Process(_) => atom!(process),
        Peer::Port(_) => atom!(port),
    }
}

impl From<Peer> for Watched<'_> {
    #[inline]
    fn from(peer: Peer) -> Self {
        Watched { kind: kind_of(peer), peer: Some(peer), item: peer.term() }
    }
}

impl MonitorOptions<'_> {
    /// A new reference for a monitor with these options.
    #[inline]
    pub fn reference(&self, watcher: Pid) -> Reference {
        if self.alias.is_some() { as_alias(Reference::unique(), watcher) } else { Reference::unique() }
    }
}

impl Signals {
    #[inline]
    pub(super) fn add_monitor(&mut self, number: u64, watched: Watched, options: MonitorOptions) {
        let mut monitor =
            watched.peer.map_or(0, |peer| peer.pack() << Monitor::FLAG_BITS | Monitor::HAS_TARGET);
        monitor |= if options.has_priority { Monitor::PRIORITY } else { 0 };
        monitor |= match options.alias {
            None => 0,
            Some(Unalias::Explicit) => {
                self.relations.add(Kind::Alias, number, false.into());
                Monitor::HINTED
            }
            Some(Unalias::Demonitor) => Monitor::HINTED | Monitor::ALIAS,
            Some(Unalias::Reply) => Monitor::HINTED | Monitor::ALIAS | Monitor::ENDS_AT_REPLY,
        };
        if options.tag.is_some() || !watched.peer.is_some_and(|peer| peer.term().is(watched.item)) {
            let tag = options.tag.map_or(atom!("DOWN").into(), Stored::new);
            let details = Details { tag, kind: watched.kind, item: Stored::new(watched.item), tie: None };
            self.rare().monitor_details.insert(number, details);
            monitor |= Monitor::HAS_DETAILS;
        }
        self.relations.add(Kind::Monitor, number, monitor);
    }

    #[inline]
    fn remove_monitor(&mut self, number: u64) -> Option<(Monitor, Option<Details>)> {
        let monitor = Monitor(self.relations.remove(Kind::Monitor, number)?);
        let details = monitor.has(Monitor::HAS_DETAILS).then(|| self.rare().monitor_details.remove(&number));
        Some((monitor, details.flatten()))
    }

    /// Accepts a message to an alias if it is active, and gives the other half of a monitor that this ended.
    #[inline]
    pub(super) fn use_alias(&mut self, number: u64) -> Option<OtherHalf> {
        match self.relations.get(Kind::Monitor, number).map(|monitor| Monitor(*monitor)) {
            Some(monitor) if monitor.has(Monitor::ALIAS) => {
                let ended = monitor.has(Monitor::ENDS_AT_REPLY).then(|| self.remove_monitor(number));
                Some(ended.flatten().map_or(OtherHalf::Nowhere, OtherHalf::of))
            }
            _ => {
                if *self.relations.get(Kind::Alias, number)? & ALIAS_ENDS_AT_REPLY != 0 {
                    self.relations.remove(Kind::Alias, number);
                }
                Some(OtherHalf::Nowhere)
            }
        }
    }

    pub(crate) fn watchers(&self) -> Vec<Pid> {
        self.relations.all(Kind::Watcher).map(|(_, pid)| Pid(pid)).collect()
    }
}

impl Process {
    /// The processes that monitor it, once for each monitor.
    pub fn monitored_by(&self) -> Vec<Pid> {
        self.lock().watchers()
    }

    /// The resources that monitor it, once for each monitor.
    pub fn watched_by<'p>(&self, heap: &'p Heap) -> Vec<Term<'p>> {
        let signals = self.lock();
        signals
            .rare
            .iter()
            .flat_map(|rare| rare.owned.values())
            .filter_map(|owned| owned.watcher(heap))
            .collect()
    }

    /// The kind and the item of each of its monitors.
    pub fn monitors<'p>(&self, heap: &'p Heap) -> Vec<(Atom, Term<'p>)> {
        let signals = self.lock();
        let describe = |(number, monitor)| match signals
            .rare
            .as_ref()
            .and_then(|rare| rare.monitor_details.get(&number))
        {
            Some(details) => Some((details.kind, details.item.copy_to(heap))),
            None => Monitor(monitor).target().map(|peer| (kind_of(peer), peer.term())),
        };
        signals.relations.all(Kind::Monitor).filter_map(describe).collect()
    }
}

impl Node {
    #[inline]
    pub(super) fn remove_watcher(&self, target: Peer, number: u64) {
        self.with_signals(target, |signals| signals.relations.remove(Kind::Watcher, number));
    }

    /// Delivers a monitor's message, unless the watcher has dropped the monitor.
    pub fn fire_monitor(&'static self, watcher: Pid, number: u64, reason: Term) {
        let Some((process, mut signals)) = self.lock_process(watcher) else { return };
        let Some((monitor, details)) = signals.remove_monitor(number) else { return };
        let woken = self.deliver_news(process, number, (monitor, details.as_ref()), reason);
        drop(signals);
        self.schedule_woken(woken);
    }

    /// Delivers a message for each monitor of this kind, and keeps the monitors.
    pub(crate) fn tell_monitors(&'static self, kind: Atom, news: Term) {
        for (process, signals) in self.pids().into_iter().filter_map(|pid| self.lock_process(pid)) {
            let Some(rare) = &signals.rare else { continue };
            let tell = |(number, monitor)| {
                let details = rare.monitor_details.get(&number).filter(|details| details.kind == kind)?;
                self.deliver_news(process, number, (Monitor(monitor), Some(details)), news)
            };
            let woken: Vec<_> = signals.relations.all(Kind::Monitor).filter_map(tell).collect();
            drop(signals);
            woken.into_iter().for_each(|woken| self.schedule(woken));
        }
    }

    /// The watcher must be locked.
    #[inline]
    fn deliver_news(
        &'static self,
        process: &'static Process,
        number: u64,
        (monitor, details): (Monitor, Option<&Details>),
        reason: Term,
    ) -> Option<super::Runnable> {
        let (tag, kind, item) = match (details, monitor.target()) {
            (Some(details), _) => (details.tag.get(), details.kind, details.item.get()),
            (None, Some(peer)) => (atom!("DOWN").into(), kind_of(peer), peer.term()),
            (None, None) => return None,
        };
        let watcher = process.pid();
        let plain = Reference::from_parts(number, 0);
        let reference = if monitor.has(Monitor::HINTED) { as_alias(plain, watcher) } else { plain };
        let message = with_scratch(|heap| {
            ranked_copy(watcher, heap.term((tag, reference, kind, item, reason)), monitor.has_priority())
        });
        self.trace_runtime_message(process, message.get());
        process.deliver(message)
    }
}

impl Context {
    /// Starts a monitor. If its target is dead it fires at once, with `noproc`.
    #[inline]
    pub fn monitor(&self, watched: Watched, options: MonitorOptions) -> Reference {
        let (node, pid) = (self.node(), self.pid());
        let reference = self.add_monitor(watched, options);
        let watch = |signals: &mut Signals| signals.relations.add(Kind::Watcher, reference.number(), pid.0);
        if self.process().is_alive() && watched.peer.and_then(|peer| node.with_signals(peer, watch)).is_none()
        {
            self.fire_monitor(reference, atom!(noproc));
        }
        reference
    }

    /// Starts a monitor that only `fire_monitor` fires.
    #[inline]
    pub fn add_monitor(&self, watched: Watched, options: MonitorOptions) -> Reference {
        let reference = options.reference(self.pid());
        if let Some(mut signals) = self.own_signals() {
            signals.add_monitor(reference.number(), watched, options);
        }
        reference
    }

    /// Fires one of the running process's own monitors.
    pub fn fire_monitor(&self, reference: Reference, reason: Atom) {
        self.node().fire_monitor(self.pid(), reference.number(), reason.into());
    }

    /// Nothing if the monitor was gone. Otherwise whether it may have delivered messages all the same.
    #[inline]
    pub fn demonitor(&self, reference: Reference) -> Option<bool> {
        let removed = self.process().lock().remove_monitor(reference.number())?;
        let recurs = removed.1.as_ref().is_some_and(|details| details.kind == atom!(time_offset));
        OtherHalf::of(removed).remove(self.node(), self.pid(), reference.number());
        Some(recurs)
    }

    /// A new alias of the running process.
    pub fn alias(&self, ends_at_reply: bool, has_priority: bool) -> Reference {
        let mut flags = if ends_at_reply { ALIAS_ENDS_AT_REPLY } else { 0 };
        if has_priority {
            flags |= PRIORITY_ALIAS;
            self.accept_priority_messages();
        }
        let alias = as_alias(Reference::unique(), self.pid());
        if let Some(mut signals) = self.own_signals() {
            signals.relations.add(Kind::Alias, alias.number(), flags);
        }
        alias
    }

    /// Returns whether it was an active alias of the running process.
    pub fn unalias(&self, alias: Reference) -> bool {
        let mut signals = self.process().lock();
        match signals.relations.get(Kind::Monitor, alias.number()) {
            Some(monitor) if Monitor(*monitor).has(Monitor::ALIAS) => {
                *monitor &= !Monitor::ALIAS;
                true
            }
            _ => signals.relations.remove(Kind::Alias, alias.number()).is_some(),
        }
    }
}
