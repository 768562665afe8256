//! One connection to one node, from the first attempt to its loss: its state and its outgoing queue.

use crate::frames::{Packet, Reassembler};
use crate::relations::Relations;
use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};
use purlin_io::Carrier;
use purlin_runtime::process::Aftermath;
use purlin_runtime::{Context, Node, Peer, Process, Stored};
use purlin_term::external::Identifier;
use purlin_term::{Atom, Pid, Term, atom};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::mem::take;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// The most that goes to a port in one write, and that a process holds back.
const BATCH_BYTES: usize = 64 * 1024;

pub struct Connection {
    /// Itself, to tie processes to.
    this: Weak<Connection>,
    pub node: &'static Node,
    pub name: Atom,
    pub id: u32,
    /// The other node's capabilities. Zero until the handshake is done.
    pub flags: AtomicU64,
    pub input: Mutex<Reassembler>,
    state: Mutex<State>,
}

/// What carries the packets.
#[derive(Clone)]
pub enum Controller {
    Port(Carrier),
    Process(Pid),
}

#[derive(Default)]
pub enum Phase {
    #[default]
    Pending,
    Up(Controller),
    Closed,
}

#[derive(Default)]
pub struct State {
    pub phase: Phase,
    /// The local processes that have anything across the connection.
    pub processes: HashMap<Pid, Relations>,
    /// By the number of a spawn request that nobody awaits: the exit reason for a linked child.
    pub orphans: HashMap<u64, Stored>,
    /// By its reference, the process that a monitor by name found.
    pub watched_by_name: HashMap<Identifier, Pid>,
    pub aftermath: Aftermath,
    pub frames_in: u64,
    pub frames_out: u64,
    /// Who may call `dist_ctrl_put_data`.
    pub input_handler: Option<Pid>,
    /// Whether the controlling process has asked to hear of the next frame.
    pub wants_notice: bool,
    pub wants_sizes: bool,
    /// Whether the port has asked for a pause.
    pub is_port_full: bool,
    /// One thread at a time moves frames to the port, which keeps them in order.
    is_flushing: bool,
    /// The last process that has promised to flush.
    pub flusher: Option<Pid>,
    /// What was sent before the handshake ended.
    early: Vec<Packet>,
    frames: VecDeque<Vec<u8>>,
    /// In `early` and `frames`.
    pub queued_bytes: usize,
    /// From when the queue passes its limit until half of that is left.
    pub is_busy: bool,
    suspended: Vec<Pid>,
    last_number: u64,
}

impl Controller {
    pub fn peer(&self) -> Peer {
        match self {
            Controller::Port(port) => port.port().id().into(),
            Controller::Process(pid) => (*pid).into(),
        }
    }
}

impl State {
    pub fn controller(&self) -> Option<Peer> {
        if let Phase::Up(controller) = &self.phase { Some(controller.peer()) } else { None }
    }

    /// A positive number that the connection has not used before.
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn take_frame(&mut self) -> Option<Vec<u8>> {
        let frame = self.frames.pop_front()?;
        self.queued_bytes -= frame.len();
        self.frames_out += 1;
        Some(frame)
    }
}

impl Connection {
    pub fn new(node: &'static Node, name: Atom, id: u32) -> Arc<Connection> {
        let (flags, input, state) = Default::default();
        Arc::new_cyclic(|this| Connection { this: this.clone(), node, name, id, flags, input, state })
    }

    pub fn flags(&self) -> u64 {
        self.flags.load(Relaxed)
    }

    /// Looks at the state, and sets nothing going.
    pub fn peek<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        look(&mut self.state.lock())
    }

    /// Changes the state, unless the connection is closed. Then it sends what was queued.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        self.update_for(None, change)
    }

    /// As `update`, but a running `sender` may hold the queue back until it has no more to add.
    pub fn update_for<T>(
        &self,
        sender: Option<&'static Process>,
        change: impl FnOnce(&mut State) -> T,
    ) -> Option<T> {
        let mut state = self.state.lock();
        if matches!(state.phase, Phase::Closed) {
            return None;
        }
        let result = change(&mut state);
        let aftermath = take(&mut state.aftermath);
        match &state.phase {
            _ if state.frames.is_empty() => {}
            Phase::Up(Controller::Port(port)) if !state.is_flushing => {
                let port = port.clone();
                if !sender.is_some_and(|sender| self.holds_back(sender, &mut state)) {
                    self.write(&port, &mut state);
                }
            }
            &Phase::Up(Controller::Process(pid)) if state.wants_notice => {
                state.wants_notice = false;
                self.node.send(pid, atom!(dist_data).into());
            }
            _ => {}
        }
        if state.is_busy && state.queued_bytes < self.node.config.dist_buffer_limit / 2 {
            self.resume_senders(&mut state);
        }
        drop(state);
        aftermath.finish(self.node);
        Some(result)
    }

    /// As `update`, for the running process, which then waits if the queue is too long.
    /// A killed process changes nothing, since its exit signals may have left already.
    pub fn update_as<T>(&self, cx: &Context, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        let change = |state: &mut State| {
            let result = cx.process().is_alive().then(|| change(state));
            if state.is_busy && !cx.process().settings().async_dist {
                cx.suspend_self();
                state.controller().inspect(|controller| cx.monitor_busy_controller(controller.term()));
                state.suspended.push(cx.pid());
            }
            result
        };
        self.update_for(Some(cx.process()), change).flatten()
    }

    fn holds_back(&self, sender: &'static Process, state: &mut State) -> bool {
        state.queued_bytes < BATCH_BYTES
            && !state.is_busy
            && (state.flusher.replace(sender.pid()) == Some(sender.pid())
                || self.this.upgrade().is_some_and(|this| sender.flush_later(this)))
    }

    fn write(&self, port: &Carrier, state: &mut MutexGuard<State>) {
        state.is_flushing = true;
        while !state.is_port_full && !state.frames.is_empty() {
            let (mut batch, before) = (SmallVec::<[Vec<u8>; 4]>::new(), state.queued_bytes);
            while before - state.queued_bytes < BATCH_BYTES
                && let Some(frame) = state.take_frame()
            {
                batch.push(frame);
            }
            // Set first, so that word of room which comes during the write is not lost.
            state.is_port_full = true;
            if !MutexGuard::unlocked(state, || port.send(batch.iter().map(Vec::as_slice))) {
                state.is_port_full = false;
            }
        }
        state.is_flushing = false;
    }

    /// Hands the whole queue to the port, however full that is.
    pub fn drain(&self) {
        let mut state = self.state.lock();
        while state.is_flushing {
            MutexGuard::unlocked(&mut state, std::thread::yield_now);
        }
        if let Phase::Up(Controller::Port(port)) = &state.phase {
            port.send(state.frames.iter().map(Vec::as_slice));
        }
        while state.take_frame().is_some() {}
    }

    fn resume_senders(&self, state: &mut State) {
        state.is_busy = false;
        take(&mut state.suspended).into_iter().for_each(|pid| self.node.release_suspended(pid));
    }

    pub fn enqueue(&self, state: &mut State, packet: Packet) {
        if matches!(state.phase, Phase::Pending) {
            state.queued_bytes += packet.size();
            state.early.push(packet);
        } else {
            packet.into_frames(self.flags(), state.next_number(), |frame| {
                state.queued_bytes += frame.len();
                state.frames.push_back(frame);
            });
        }
        state.is_busy |= state.queued_bytes >= self.node.config.dist_buffer_limit;
    }

    /// Queues a control message of identifiers and numbers, which can always be encoded.
    pub fn control(&self, state: &mut State, operation: u8, fields: &[Term]) {
        if let Ok(packet) = Packet::new(self.node, operation, fields, None) {
            self.enqueue(state, packet);
        }
    }

    /// Queues an exit or down signal. A reason that is too large to encode becomes `system_limit`.
    pub fn report_end(&self, state: &mut State, operation: u8, fields: &[Term], reason: Term) {
        let encode = |reason: Term| Packet::with_reason(self.node, self.flags(), operation, fields, reason);
        if let Ok(packet) = encode(reason).or_else(|_| encode(atom!(system_limit).into())) {
            self.enqueue(state, packet);
        }
    }

    /// Ends the handshake. What was sent during it leaves at the next `update`.
    pub fn open(&self, state: &mut State, controller: Controller, flags: u64) {
        self.flags.store(flags, Relaxed);
        if let Controller::Process(pid) = controller {
            state.input_handler = Some(pid);
        }
        (state.phase, state.queued_bytes) = (Phase::Up(controller), 0);
        take(&mut state.early).into_iter().for_each(|packet| self.enqueue(state, packet));
    }

    /// Drops the queue, and breaks all that crosses the connection with `noconnection`.
    pub fn shut(&self) -> Aftermath {
        let mut state = self.state.lock();
        let mut old = std::mem::replace(&mut *state, State { phase: Phase::Closed, ..State::default() });
        for (pid, relations) in take(&mut old.processes) {
            self.break_relations(pid, relations, &mut old.aftermath);
        }
        self.resume_senders(&mut old);
        old.aftermath
    }
}
