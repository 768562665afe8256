//! The bytes that a port has yet to write. Adding to them never blocks.

use super::options::Limits;
use crate::poller::{WRITABLE, Watch};
use crate::posix::{Errno, Posix};
use crate::transfer;
use parking_lot::{Condvar, Mutex};
use purlin_runtime::{Node, Port};
use purlin_term::PortId;
use std::collections::{HashMap, VecDeque};
use std::io::IoSlice;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

/// Who writes what cannot be written at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drain {
    /// The descriptor is ours and non-blocking.
    Poller,
    /// The descriptor is shared with other programs, as standard error is, and has to stay blocking.
    Thread,
}

pub struct Output {
    node: &'static Node,
    port: PortId,
    drain: Drain,
    limits: Limits,
    state: Mutex<State>,
    changed: Condvar,
    on_failure: Box<dyn Fn(Errno) + Send + Sync>,
}

#[derive(Default)]
struct State {
    /// Gone once a write has failed, or the port is closed and all is written.
    fd: Option<Arc<OwnedFd>>,
    queue: VecDeque<u8>,
    /// Bytes that the thread has taken from the queue and is writing.
    in_flight: usize,
    watch: Option<Watch>,
    has_thread: bool,
    closing: bool,
    busy: bool,
}

/// The outputs whose descriptors are open, by address.
#[derive(Default)]
struct Open(Mutex<HashMap<usize, Arc<Output>>>);

/// Waits until every port, open or closed, has written what it was given.
pub fn flush_all(node: &Node) {
    for port in node.ports() {
        // There is nobody left to tell of a failure.
        _ = port.driver().and_then(super::Endpoint::trace_file).map(super::TraceFile::flush);
    }
    let outputs: Vec<_> = node.state::<Open>().0.lock().values().cloned().collect();
    for output in outputs {
        output.changed.wait_while(&mut output.state.lock(), |state| state.size() > 0);
    }
}

impl State {
    fn size(&self) -> usize {
        self.queue.len() + self.in_flight
    }
}

impl Output {
    /// `on_failure` is called, with no lock held, if a write fails.
    pub fn new(
        port: &Port,
        fd: OwnedFd,
        drain: Drain,
        limits: Limits,
        on_failure: impl Fn(Errno) + Send + Sync + 'static,
    ) -> Arc<Output> {
        let state = Mutex::new(State { fd: Some(Arc::new(fd)), ..State::default() });
        let (node, port, on_failure) = (port.node(), port.id(), Box::new(on_failure));
        let output =
            Arc::new(Output { node, port, drain, limits, state, changed: Condvar::new(), on_failure });
        node.state::<Open>().0.lock().insert(Arc::as_ptr(&output).addr(), output.clone());
        output
    }

    pub fn fd(&self) -> Option<Arc<OwnedFd>> {
        self.state.lock().fd.clone()
    }

    pub fn size(&self) -> usize {
        self.state.lock().size()
    }

    pub fn write(self: &Arc<Self>, bytes: Vec<u8>) {
        self.update(|state| {
            if state.fd.is_none() || state.closing {
                return Ok(());
            }
            if !state.queue.is_empty() {
                state.queue.extend(&bytes);
                return Ok(());
            }
            state.queue = bytes.into();
            match self.drain {
                Drain::Poller => self.write_without_blocking(state),
                Drain::Thread => self.start_thread(state),
            }
        });
    }

    /// Closes the descriptor once all is written, or else drops what is queued.
    pub fn close(&self, flushes: bool) {
        self.update(|state| {
            if !flushes {
                state.queue.clear();
            }
            state.closing = true;
            Ok(())
        });
    }

    /// Makes a change, and tells everyone who waits for what it brings about.
    fn update(&self, change: impl FnOnce(&mut State) -> Posix<()>) {
        let mut state = self.state.lock();
        let result = change(&mut state);
        if result.is_err() {
            (state.queue, state.closing) = (VecDeque::new(), true);
        }
        let (closing, size) = (state.closing, state.size());
        if closing && size == 0 {
            (state.fd, state.watch) = (None, None);
            self.node.state::<Open>().0.lock().remove(&(&raw const *self).addr());
        }
        let busy = !closing && size >= if state.busy { self.limits.0 } else { self.limits.1 };
        if std::mem::replace(&mut state.busy, busy) != busy {
            self.node.port(self.port).inspect(|port| port.set_busy(busy));
        }
        drop(state);
        self.changed.notify_all();
        if let Err(errno) = result {
            (self.on_failure)(errno);
        }
    }

    fn write_without_blocking(self: &Arc<Self>, state: &mut State) -> Posix<()> {
        let Some(fd) = &state.fd else { return Ok(()) };
        let (front, back) = state.queue.as_slices();
        match rustix::io::writev(fd, &[IoSlice::new(front), IoSlice::new(back)]) {
            Ok(count) => drop(state.queue.drain(..count)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(errno) => return Err(errno),
        }
        match &state.watch {
            _ if state.queue.is_empty() => state.queue = VecDeque::new(),
            Some(watch) => watch.arm(),
            None => {
                let output = self.clone();
                let resume = move || output.update(|state| output.write_without_blocking(state));
                state.watch = Some(Watch::new(self.node, fd.clone(), WRITABLE, resume)?);
            }
        }
        Ok(())
    }

    fn start_thread(self: &Arc<Self>, state: &mut State) -> Posix<()> {
        if !std::mem::replace(&mut state.has_thread, true) {
            let output = self.clone();
            let thread = std::thread::Builder::new().name("port writer".into());
            thread.spawn(move || output.write_until_closed()).map_err(|_| Errno::AGAIN)?;
        }
        Ok(())
    }

    fn write_until_closed(&self) {
        loop {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.queue.is_empty() && state.fd.is_some());
            let Some(fd) = state.fd.clone() else { return };
            let bytes = Vec::from(std::mem::take(&mut state.queue));
            state.in_flight = bytes.len();
            drop(state);
            let result = transfer::write(fd.as_fd(), None, &[bytes]);
            self.update(|state| {
                state.in_flight = 0;
                result
            });
        }
    }
}
