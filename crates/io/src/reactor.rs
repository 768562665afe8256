//! Readiness and timeouts of sockets, served by the schedulers.
//!
//! A socket is registered once, edge-triggered, when it first has to wait. Events are found by
//! descriptor number, so a socket may get one that was meant for an earlier holder of its number:
//! every event is only a reason to try again.

use crate::posix::{Errno, Posix};
use parking_lot::Mutex;
use purlin_runtime::{Node, Poller, clock, read_mostly};
use rustix::event::epoll::{self, CreateFlags, EventData};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use std::collections::BTreeSet;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use rustix::event::epoll::EventFlags as Events;

/// Input, with the marks after which a short read does not mean that nothing is left.
pub const INPUT: Events = Events::IN.union(Events::RDHUP).union(Events::PRI);
pub const OUTPUT: Events = Events::OUT;
/// These come unasked, and concern both directions.
pub const TROUBLE: Events = Events::ERR.union(Events::HUP);

const EVENTS_PER_POLL: usize = 256;
const TIMER_TOKEN: u64 = u64::MAX;
const NO_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

/// What waits on a descriptor. It is called on a scheduler, between processes, and must not block.
pub trait Source: Send + Sync {
    fn ready(&self, events: Events);
    /// The time given to `Polled::set_alarm` may have come.
    fn alarm(&self) {}
}

struct Reactor {
    epoll: OwnedFd,
    wakeup: OwnedFd,
    timer: OwnedFd,
    sources: read_mostly::Lock<Vec<Option<Arc<dyn Source>>>>,
    /// Monotonic nanoseconds and descriptor numbers. The timer is set for the first, or earlier.
    alarms: Mutex<BTreeSet<(i64, usize)>>,
}

#[derive(Default)]
struct Started(OnceLock<Reactor>);

/// Serves sockets on the calling thread for as long as `is_needed` says so.
pub fn serve_while(node: &Node, is_needed: impl Fn() -> bool) {
    // A scheduler may take the event first, so the wait is short.
    let pause = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
    while let Some(reactor) = node.state::<Started>().0.get().filter(|_| is_needed()) {
        let _ = poll(&mut [PollFd::new(&reactor.epoll, PollFlags::IN)], Some(&pause));
        reactor.poll();
    }
}

impl Reactor {
    /// The node's reactor. A node that never waits on a socket has none.
    fn of(node: &'static Node) -> Posix<&'static Reactor> {
        let started = &node.state::<Started>().0;
        if let Some(reactor) = started.get() {
            return Ok(reactor);
        }
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &timer, EventData::new_u64(TIMER_TOKEN), Events::IN | Events::ET)?;
        let (sources, alarms) = Default::default();
        let reactor = started.get_or_init(|| Reactor { epoll, wakeup, timer, sources, alarms });
        node.install_poller(reactor);
        Ok(reactor)
    }

    fn source(&self, number: usize) -> Option<Arc<dyn Source>> {
        self.sources.read().get(number)?.clone()
    }

    fn set_timer(&self, deadline: i64) {
        let nanos = (deadline - clock::monotonic_nanos()).max(1);
        let it_value = Timespec { tv_sec: nanos / 1_000_000_000, tv_nsec: nanos % 1_000_000_000 };
        // It fails only for a bad descriptor or time.
        let _ = timerfd_settime(
            &self.timer,
            TimerfdTimerFlags::empty(),
            &Itimerspec { it_interval: NO_TIME, it_value },
        );
    }

    fn sound_alarms(&self) {
        let mut alarms = self.alarms.lock();
        let later = alarms.split_off(&(clock::monotonic_nanos(), usize::MAX));
        let due = std::mem::replace(&mut *alarms, later);
        alarms.first().inspect(|&&(deadline, _)| self.set_timer(deadline));
        drop(alarms);
        due.into_iter().filter_map(|(_, number)| self.source(number)).for_each(|source| source.alarm());
    }
}

impl Poller for Reactor {
    fn poll(&self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); EVENTS_PER_POLL];
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut buffer, Some(&NO_TIME)) else { return false };
        for event in &*events {
            match event.data.u64() {
                TIMER_TOKEN => self.sound_alarms(),
                number => drop(self.source(number as usize).inspect(|source| source.ready(event.flags))),
            }
        }
        !events.is_empty()
    }

    fn wait(&self, timeout: Option<Duration>) {
        let mut watched = [&self.epoll, &self.wakeup].map(|fd| PollFd::new(fd, PollFlags::IN));
        // Unlike `epoll_wait`, this keeps time to less than a millisecond. An early return is harmless.
        let _ = poll(&mut watched, timeout.and_then(|timeout| timeout.try_into().ok()).as_ref());
        if !watched[1].revents().is_empty() {
            let _ = rustix::io::read(&self.wakeup, &mut [0; 8]);
        }
    }

    fn wake(&self) {
        let _ = rustix::io::write(&self.wakeup, &1u64.to_ne_bytes());
    }
}

/// A non-blocking descriptor, with its place in the reactor.
pub struct Polled {
    fd: OwnedFd,
    reactor: Option<&'static Reactor>,
    interest: Events,
    alarm: Option<i64>,
}

impl Polled {
    pub fn new(fd: OwnedFd) -> Polled {
        Polled { fd, reactor: None, interest: Events::empty(), alarm: None }
    }

    fn number(&self) -> usize {
        self.fd.as_raw_fd() as usize
    }

    /// Asks for these events too, from now on. What is ready already counts as one.
    #[inline]
    pub fn watch(
        &mut self,
        node: &'static Node,
        events: Events,
        source: impl FnOnce() -> Option<Arc<dyn Source>>,
    ) -> Posix<()> {
        if self.interest.contains(events) {
            return Ok(());
        }
        if self.reactor.is_none() {
            self.register(Reactor::of(node)?, events, source().ok_or(Errno::BADF)?)?;
            self.interest = events;
        } else {
            self.interest |= events;
            self.renew();
        }
        Ok(())
    }

    fn register(&mut self, reactor: &'static Reactor, events: Events, source: Arc<dyn Source>) -> Posix<()> {
        let mut sources = reactor.sources.write();
        if sources.len() <= self.number() {
            sources.resize(self.number() + 1, None);
        }
        sources[self.number()] = Some(source);
        drop(sources);
        self.reactor = Some(reactor);
        epoll::add(&reactor.epoll, &self.fd, EventData::new_u64(self.number() as u64), events | Events::ET)
            .inspect_err(|_| self.unregister())
    }

    fn unregister(&mut self) {
        self.clear_alarm();
        if let Some(reactor) = self.reactor.take() {
            let _ = epoll::delete(&reactor.epoll, &self.fd);
            let source = reactor.sources.write()[self.number()].take();
            drop(source);
        }
    }

    /// Has whatever is still ready reported again.
    pub fn renew(&self) {
        if let Some(reactor) = self.reactor {
            let token = EventData::new_u64(self.number() as u64);
            // Changing a registration that exists allocates nothing, so it does not fail.
            let _ = epoll::modify(&reactor.epoll, &self.fd, token, self.interest | Events::ET);
        }
    }

    /// Has the watching source's `alarm` called at `deadline` or before. An earlier alarm is left as
    /// it is, so a run of calls with the same timeout sets only one.
    pub fn set_alarm(&mut self, deadline: i64) {
        let Some(reactor) = self.reactor else { return };
        if self.alarm.is_none_or(|alarm| deadline < alarm) {
            self.clear_alarm();
            self.alarm = Some(deadline);
            let mut alarms = reactor.alarms.lock();
            if alarms.first().is_none_or(|&(first, _)| deadline < first) {
                reactor.set_timer(deadline);
            }
            alarms.insert((deadline, self.number()));
        }
    }

    /// The source calls this when its alarm has sounded.
    pub fn clear_alarm(&mut self) {
        if let (Some(reactor), Some(alarm)) = (self.reactor, self.alarm.take()) {
            reactor.alarms.lock().remove(&(alarm, self.number()));
        }
    }

    /// Closes it on a thread of its own, for a socket whose `SO_LINGER` makes closing block.
    pub fn close_slowly(mut self) {
        self.unregister();
        // If no thread can be had, the closure is dropped, which closes it here.
        drop(std::thread::Builder::new().name("linger".into()).spawn(move || drop(self)));
    }
}

impl AsFd for Polled {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Polled {
    fn drop(&mut self) {
        self.unregister();
    }
}
