//! Timers and receive timeouts, in one ordered shard for each scheduler.
//!
//! Time is counted in ticks of 1024 nanoseconds since the node started, with deadlines rounded up.

use crate::process::{Link, Message, Peer};
use crate::scheduler::{MAX_SCHEDULERS, Scheduler};
use crate::sync::Lock;
use crate::{Context, Node, Subnode, clock};
use purlin_term::{Atom, Pid, Reference, Term};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const TICK_BITS: u32 = 10;
const LAST_TICK: u64 = i64::MAX as u64 >> TICK_BITS;
const NEVER: u64 = u64::MAX;
const NANOS_PER_MILLI: i64 = 1_000_000;
/// Set in the key of a receive timeout, which is a pid where a timer's is a reference's number.
const TIMEOUT_KEY: u64 = 1 << 63;
/// Timers to dead processes are looked for when a shard has doubled, from this size on.
const FIRST_SWEEP: usize = 1024;
/// Timers that fire before processes get to run again.
const MAX_FIRED: u64 = 1024;

pub(crate) struct Timers {
    shard: Lock<Shard>,
    /// No later than the first entry's tick.
    next: AtomicU64,
}

#[derive(Default)]
struct Shard {
    /// By tick, and then by a number of the entry's own.
    entries: BTreeMap<(u64, u64), Entry>,
    size_after_sweep: usize,
}

enum Entry {
    Timeout(Pid),
    ToPid(Pid, Message),
    ToName(Box<(&'static Subnode, Atom, Message)>),
}

/// Where a timer's message goes. A name is looked up when the timer fires.
#[derive(Clone, Copy)]
pub enum Recipient {
    Pid(Pid),
    Name(Atom),
}

/// An entry's tick above its shard, above a clear bit. It is the hint of a timer's reference.
#[derive(Clone, Copy)]
struct Place(u64);

/// A process's receive timeout, which only its own thread uses.
///
/// Most timeouts are cancelled, so that changes no shard. The process keeps one entry, for no later
/// than its deadline, and makes another if it is still waiting when that one fires.
#[derive(Default)]
pub(crate) struct Timeout {
    /// `UNSET`, `EXPIRED` or a tick.
    deadline: AtomicU64,
    /// The place of the process's entry, or zero.
    entry: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeoutState {
    None,
    Running,
    Expired,
}

#[inline]
fn tick_after(nanos: i64) -> u64 {
    ((nanos.max(0) as u64 >> TICK_BITS) + 2).min(LAST_TICK)
}

#[inline]
fn tick_at(nanos: i64) -> u64 {
    nanos as u64 >> TICK_BITS
}

impl Place {
    const SHARDS: u64 = MAX_SCHEDULERS as u64;

    fn new(tick: u64, scheduler: &Scheduler) -> Place {
        Place((tick * Self::SHARDS + scheduler.index() as u64) << 1)
    }

    #[inline]
    fn tick(self) -> u64 {
        (self.0 >> 1) / Self::SHARDS
    }

    fn timers(self, node: &Node) -> Option<&Timers> {
        let scheduler = node.schedulers.get(((self.0 >> 1) % Self::SHARDS) as usize)?;
        (self.0 != 0 && self.0.is_multiple_of(2)).then_some(&scheduler.timers)
    }
}

impl Entry {
    fn is_wanted(&self, node: &Node) -> bool {
        match *self {
            Entry::Timeout(pid) | Entry::ToPid(pid, _) => node.is_alive(pid),
            Entry::ToName(_) => true,
        }
    }

    fn fire(self, node: &'static Node) -> Option<()> {
        match self {
            Entry::Timeout(pid) => node.schedule_woken(node.process(pid)?.notify()),
            Entry::ToPid(pid, message) => node.post(node.process(pid)?, message),
            Entry::ToName(named) => {
                let (subnode, name, mut message) = *named;
                let Peer::Process(pid) = subnode.whereis(name)? else { return None };
                *message.header_mut() = Link::to(pid);
                node.post(node.process(pid)?, message);
            }
        }
        Some(())
    }
}

impl Default for Timers {
    fn default() -> Timers {
        Timers { shard: Lock::default(), next: AtomicU64::new(NEVER) }
    }
}

impl Timers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.next.load(Relaxed) == NEVER
    }

    pub fn time_to_next(&self, now: i64) -> Option<Duration> {
        let next = self.next.load(Relaxed);
        (next != NEVER).then(|| Duration::from_nanos((next << TICK_BITS).saturating_sub(now as u64)))
    }

    /// Fires the entries that are due, and returns how many.
    pub fn fire(&self, node: &'static Node, now: i64) -> u64 {
        let mut fired = 0;
        while self.next.load(Relaxed) <= tick_at(now) && fired < MAX_FIRED {
            let mut shard = self.shard.lock();
            match shard.entries.first_entry() {
                // Under the lock, so that a timer that is not found has delivered its message.
                Some(first) if first.key().0 <= tick_at(now) => {
                    first.remove().fire(node);
                    fired += 1;
                }
                first => self.next.store(first.map_or(NEVER, |first| first.key().0), Relaxed),
            }
        }
        fired
    }

    fn remove(&self, key: (u64, u64)) -> Option<Entry> {
        self.shard.lock().entries.remove(&key)
    }
}

impl Timeout {
    const UNSET: u64 = 0;
    const EXPIRED: u64 = 1;

    #[inline]
    fn arm(&self, cx: &Context, deadline: u64) {
        let entry = Place(self.entry.load(Relaxed));
        if entry.0 == 0 || entry.tick() > deadline {
            self.replace_entry(cx, deadline);
        }
    }

    fn replace_entry(&self, cx: &Context, deadline: u64) {
        let pid = cx.pid();
        self.remove_entry(cx.node(), pid);
        let place = cx.add_entry(deadline, TIMEOUT_KEY | pid.0, |_| Entry::Timeout(pid));
        self.entry.store(place.0, Relaxed);
    }

    #[inline]
    fn remove_entry(&self, node: &Node, pid: Pid) {
        let entry = Place(self.entry.load(Relaxed));
        if let Some(timers) = entry.timers(node) {
            timers.remove((entry.tick(), TIMEOUT_KEY | pid.0));
            self.entry.store(0, Relaxed);
        }
    }

    /// Called for each notice, since one may mean that the entry has fired.
    pub fn check(&self, cx: &Context) {
        let entry = Place(self.entry.load(Relaxed));
        if entry.0 == 0 {
            return;
        }
        let now = tick_at(clock::monotonic_nanos());
        if entry.tick() <= now {
            self.entry.store(0, Relaxed);
            match self.deadline.load(Relaxed) {
                Self::UNSET | Self::EXPIRED => {}
                deadline if deadline <= now => self.deadline.store(Self::EXPIRED, Relaxed),
                deadline => self.arm(cx, deadline),
            }
        }
    }

    /// Called when the process ends.
    #[inline]
    pub fn disarm(&self, node: &Node, pid: Pid) {
        self.deadline.store(Self::UNSET, Relaxed);
        self.remove_entry(node, pid);
    }
}

impl Node {
    /// Shows `visit` each timer's recipient, message and milliseconds left.
    pub fn each_timer(&self, mut visit: impl FnMut(Recipient, Term, u64)) {
        for scheduler in (0..).map_while(|index| self.schedulers.get(index)) {
            let shard = scheduler.timers.shard.lock();
            for (&(tick, _), entry) in shard.entries.iter().filter(|(_, entry)| entry.is_wanted(self)) {
                let left = millis_left(Place::new(tick, scheduler));
                match entry {
                    Entry::Timeout(_) => {}
                    Entry::ToPid(pid, message) => visit(Recipient::Pid(*pid), message.get(), left),
                    Entry::ToName(named) => visit(Recipient::Name(named.1), named.2.get(), left),
                }
            }
        }
    }
}

impl Context {
    /// Starts the timeout of a `receive`.
    #[inline]
    pub fn start_timeout(&self, millis: u64) {
        let timeout = &self.process().timeout;
        if millis == 0 {
            return timeout.deadline.store(Timeout::EXPIRED, Relaxed);
        }
        let nanos = i64::try_from(millis).unwrap_or(i64::MAX).saturating_mul(NANOS_PER_MILLI);
        let deadline = tick_after(clock::monotonic_nanos().saturating_add(nanos));
        timeout.deadline.store(deadline, Relaxed);
        timeout.arm(self, deadline);
    }

    #[inline]
    pub fn timeout_state(&self) -> TimeoutState {
        match self.process().timeout.deadline.load(Relaxed) {
            Timeout::UNSET => TimeoutState::None,
            Timeout::EXPIRED => TimeoutState::Expired,
            _ => TimeoutState::Running,
        }
    }

    #[inline]
    pub fn cancel_timeout(&self) {
        self.process().timeout.deadline.store(Timeout::UNSET, Relaxed);
    }

    /// Sends what `message` makes of the timer's reference, at the monotonic time `deadline` in
    /// nanoseconds.
    pub fn start_timer<'p>(
        &'p self,
        deadline: i64,
        recipient: Recipient,
        message: impl FnOnce(Reference) -> Term<'p>,
    ) -> Reference {
        let reference = Reference::unique();
        let place = self.add_entry(tick_after(deadline), reference.number(), |place| {
            let copy = |pid| Message::with_header(Link::to(pid), message(reference.with_hint(place.0)));
            match recipient {
                Recipient::Pid(pid) => Entry::ToPid(pid, copy(pid)),
                Recipient::Name(name) => Entry::ToName(Box::new((self.subnode(), name, copy(self.pid())))),
            }
        });
        reference.with_hint(place.0)
    }

    /// The milliseconds left of a timer that has neither fired nor been cancelled.
    pub fn read_timer(&self, timer: Reference) -> Option<u64> {
        let (node, place) = (self.node(), Place(timer.hint()));
        let is_wanted =
            place.timers(node)?.shard.lock().entries.get(&(place.tick(), timer.number()))?.is_wanted(node);
        is_wanted.then(|| millis_left(place))
    }

    /// Cancels a timer, and returns what `read_timer` would have.
    pub fn cancel_timer(&self, timer: Reference) -> Option<u64> {
        let (node, place) = (self.node(), Place(timer.hint()));
        place
            .timers(node)?
            .remove((place.tick(), timer.number()))?
            .is_wanted(node)
            .then(|| millis_left(place))
    }

    /// Gives the running process a notice at this monotonic time.
    pub(crate) fn notify_at(&self, nanos: i64) {
        self.add_entry(tick_after(nanos), Reference::unique().number(), |_| Entry::Timeout(self.pid()));
    }

    fn add_entry(&self, tick: u64, number: u64, entry: impl FnOnce(Place) -> Entry) -> Place {
        let node = self.node();
        let Some(scheduler) = node.schedulers.get(self.process().home()) else { return Place(0) };
        let (timers, place) = (&scheduler.timers, Place::new(tick, scheduler));
        let entry = entry(place);
        let mut shard = timers.shard.lock();
        if shard.entries.len() >= FIRST_SWEEP.max(2 * shard.size_after_sweep) {
            shard.entries.retain(|_, entry| entry.is_wanted(node));
            shard.size_after_sweep = shard.entries.len();
        }
        shard.entries.insert((tick, number), entry);
        if tick < timers.next.load(Relaxed) {
            timers.next.store(tick, Relaxed);
            drop(shard);
            if node.schedulers.attached().is_none() {
                scheduler.nudge();
            }
        }
        place
    }
}

/// Rounded up, but for the ticks that rounding added to the deadline.
fn millis_left(place: Place) -> u64 {
    let deadline = place.tick().saturating_sub(2) << TICK_BITS;
    deadline.saturating_sub(clock::monotonic_nanos() as u64).div_ceil(NANOS_PER_MILLI as u64)
}
