//! The one thread that waits for descriptors: those of ports, the terminal, children and signals.

use crate::posix::{Errno, Posix};
use parking_lot::Mutex;
use purlin_runtime::Node;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub const READABLE: EventFlags = EventFlags::IN;
pub const WRITABLE: EventFlags = EventFlags::OUT;

type Handler = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct Poller {
    epoll: OnceLock<OwnedFd>,
    handlers: Mutex<HashMap<u64, Handler>>,
    next_token: AtomicU64,
}

/// Starts the node's poller thread.
pub fn start(node: &'static Node) -> std::io::Result<()> {
    let poller = node.state::<Poller>();
    let created = epoll::create(CreateFlags::CLOEXEC)?;
    let epoll = poller.epoll.get_or_init(|| created);
    std::thread::Builder::new().name("poller".into()).spawn(move || {
        let mut events = Vec::with_capacity(64);
        while let Ok(_) | Err(Errno::INTR) = epoll::wait(epoll, spare_capacity(&mut events), None) {
            for event in events.drain(..) {
                let handler = poller.handlers.lock().get(&event.data.u64()).cloned();
                handler.inspect(|handler| handler());
            }
        }
    })?;
    Ok(())
}

/// Runs a handler on the poller thread when a descriptor is ready, once for each call of `arm`.
/// The handler must not block. It may still run once while the watch is being dropped.
pub struct Watch {
    poller: &'static Poller,
    epoll: &'static OwnedFd,
    token: u64,
    interest: EventFlags,
    fd: Arc<OwnedFd>,
}

impl Watch {
    /// An armed watch. A descriptor can have only one.
    pub fn new(
        node: &'static Node,
        fd: Arc<OwnedFd>,
        interest: EventFlags,
        handler: impl Fn() + Send + Sync + 'static,
    ) -> Posix<Watch> {
        let poller = node.state::<Poller>();
        let epoll = poller.epoll.get().ok_or(Errno::NOTSUP)?;
        let (token, interest) = (poller.next_token.fetch_add(1, Relaxed), interest | EventFlags::ONESHOT);
        poller.handlers.lock().insert(token, Arc::new(handler));
        let mut watch = Watch { poller, epoll, token, interest, fd };
        let add = |fd: &OwnedFd| epoll::add(epoll, fd, EventData::new_u64(token), interest);
        match add(&watch.fd) {
            // A regular file is always ready and cannot be polled, so a counter that is too stands in.
            Err(Errno::PERM) => {
                watch.fd = Arc::new(eventfd(1, EventfdFlags::CLOEXEC)?);
                add(&watch.fd)?;
            }
            result => result?,
        }
        Ok(watch)
    }

    /// Asks for one more run of the handler.
    pub fn arm(&self) {
        // Changing a registration that exists allocates nothing, so it does not fail.
        let _ = epoll::modify(self.epoll, &self.fd, EventData::new_u64(self.token), self.interest);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = epoll::delete(self.epoll, &self.fd);
        // The handler may own other watches, so it is dropped after the lock is released.
        let handler = self.poller.handlers.lock().remove(&self.token);
        drop(handler);
    }
}
