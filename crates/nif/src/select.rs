//! `enif_select`. Libraries' descriptors have an epoll set of their own, which the node's poller watches.

use crate::abi::CTerm;
use crate::env::{Env, Independent};
use crate::node;
use crate::resources::{Data, Object};
use parking_lot::Mutex;
use purlin_io::{READABLE, Watch};
use purlin_runtime::process::with_scratch;
use purlin_runtime::{Process, Stored};
use purlin_term::{Atom, Handle, Pid, atom};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, LazyLock};

const STOP: c_int = 1 << 2;
const CANCEL: c_int = 1 << 3;
const CUSTOM_MESSAGE: c_int = 1 << 4;

const STOP_CALLED: c_int = 1;
const INVALID_EVENT: c_int = c_int::MIN | 1 << 2;
const FAILED: c_int = c_int::MIN | 1 << 3;

/// Something to wait for.
struct Condition {
    mode: c_int,
    /// The bit of the result that says it was cancelled.
    cancelled: c_int,
    events: EventFlags,
    name: &'static str,
}

const CONDITIONS: [Condition; 3] = [
    Condition { mode: 1, cancelled: 1 << 4, events: EventFlags::IN, name: "ready_input" },
    Condition { mode: 2, cancelled: 1 << 5, events: EventFlags::OUT, name: "ready_output" },
    Condition { mode: 1 << 5, cancelled: 1 << 6, events: EventFlags::ERR, name: "ready_error" },
];

/// A descriptor that a resource uses, until it says stop.
struct Selected {
    object: Handle<Object>,
    /// The message for each condition.
    waiting: [Option<(Pid, Stored)>; 3],
}

struct Set {
    epoll: Arc<OwnedFd>,
    watch: Watch,
}

static SELECTED: Mutex<BTreeMap<c_int, Selected>> = Mutex::new(BTreeMap::new());

static SET: LazyLock<Result<Set, Errno>> = LazyLock::new(|| {
    let epoll = Arc::new(epoll::create(CreateFlags::CLOEXEC)?);
    Ok(Set { watch: Watch::new(node(), epoll.clone(), READABLE, deliver)?, epoll })
});

pub fn borrowed<'a>(fd: c_int) -> BorrowedFd<'a> {
    // SAFETY: it is not negative, and only the kernel is given it, which checks that it is open.
    unsafe { BorrowedFd::borrow_raw(fd) }
}

impl Selected {
    /// Asks for one report of what is still waited for.
    fn arm(&mut self, fd: c_int) -> Result<(), Errno> {
        let wanted = CONDITIONS.iter().zip(&self.waiting).filter(|(_, waiting)| waiting.is_some());
        let events: EventFlags = wanted.map(|(condition, _)| condition.events).collect();
        if events.is_empty() {
            return Ok(());
        }
        let set = &SET.as_ref().map_err(|&error| error)?.epoll;
        let (data, events) = (EventData::new_u64(fd as u64), events | EventFlags::ONESHOT);
        match epoll::modify(set, borrowed(fd), data, events) {
            Err(Errno::NOENT) => epoll::add(set, borrowed(fd), data, events),
            // A regular file cannot be polled, and is always ready.
            Err(Errno::PERM) => {
                self.fire(EventFlags::IN | EventFlags::OUT);
                Ok(())
            }
            result => result,
        }
    }

    fn fire(&mut self, mut events: EventFlags) {
        if events.intersects(EventFlags::ERR | EventFlags::HUP) {
            events |= EventFlags::IN | EventFlags::OUT | EventFlags::ERR;
        }
        for (condition, waiting) in CONDITIONS.iter().zip(&mut self.waiting) {
            if let Some((pid, message)) = waiting.take_if(|_| events.contains(condition.events)) {
                node().send(pid, message.get());
            }
        }
    }

    /// Returns the bits of the conditions in `mode` that were waited for.
    fn cancel(&mut self, mode: c_int) -> c_int {
        let asked =
            CONDITIONS.iter().zip(&mut self.waiting).filter(|(condition, _)| mode & condition.mode != 0);
        asked.filter_map(|(condition, waiting)| waiting.take().and(Some(condition.cancelled))).sum()
    }
}

fn deliver() {
    let Ok(set) = &*SET else { return };
    let mut events = Vec::with_capacity(64);
    // Under the lock, so that no report is of a descriptor that has since been stopped and reused.
    let mut all = SELECTED.lock();
    _ = epoll::wait(&set.epoll, spare_capacity(&mut events), Some(&Timespec::default()));
    for event in events {
        let fd = event.data.u64() as c_int;
        if let Some(selected) = all.get_mut(&fd) {
            selected.fire(event.flags);
            // It fails only if the library has closed the descriptor too early.
            _ = selected.arm(fd);
        }
    }
    drop(all);
    set.watch.arm();
}

fn stop(fd: c_int, data: Data) -> c_int {
    let mut all = SELECTED.lock();
    let mut selected = all.remove(&fd);
    if let (Some(_), Ok(set)) = (&selected, &*SET) {
        _ = epoll::delete(&set.epoll, borrowed(fd));
    }
    drop(all);
    let (cancelled, owner) = (selected.as_mut().map_or(0, |selected| selected.cancel(!0)), data.owner());
    if let Some(stop) = owner.callbacks.stop {
        owner.library.call_back(|env| stop(env, data, fd, 1));
    }
    cancelled | STOP_CALLED
}

#[unsafe(no_mangle)]
extern "C" fn enif_select_x(
    env: Option<&Env>,
    fd: c_int,
    mode: c_int,
    data: Data,
    to: Option<&CTerm>,
    message: CTerm,
    source: Independent,
) -> c_int {
    if fd < 0 {
        return INVALID_EVENT;
    } else if mode & STOP != 0 {
        return stop(fd, data);
    } else if mode & CANCEL != 0 {
        return SELECTED.lock().get_mut(&fd).map_or(0, |selected| selected.cancel(mode));
    }
    let to = to.map_or_else(|| env?.process.map(Process::pid), |to| to.pid());
    let (Some(to), Some(object)) = (to, data.header().object.upgrade()) else { return FAILED };
    let mut all = SELECTED.lock();
    if all.get(&fd).is_none_or(|selected| selected.object.0 != data) {
        all.insert(fd, Selected { object: object.clone(), waiting: Default::default() });
    }
    let Some(selected) = all.get_mut(&fd) else { return FAILED };
    for (condition, waiting) in CONDITIONS.iter().zip(&mut selected.waiting) {
        if mode & condition.mode != 0 {
            let standard = (atom!(select), object.clone(), message.get(), Atom::builtin(condition.name));
            let message = match mode & CUSTOM_MESSAGE {
                0 => with_scratch(|heap| Stored::new(heap.term(standard))),
                _ => Stored::new(message.get()),
            };
            *waiting = Some((to, message));
        }
    }
    if selected.arm(fd).is_err() {
        all.remove(&fd);
        return FAILED;
    }
    source.clear();
    0
}

#[unsafe(no_mangle)]
extern "C" fn enif_select(
    env: Option<&Env>,
    fd: c_int,
    mode: c_int,
    data: Data,
    to: Option<&CTerm>,
    reference: CTerm,
) -> c_int {
    enif_select_x(env, fd, mode, data, to, reference, Independent::NONE)
}
