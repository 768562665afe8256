//! One connection to one node, from the first attempt to its loss: its state and its outgoing queue.

use crate::cluster::Cluster;
use crate::outbox::Outbox;
use crate::packet::{Frame, Packet, Signal};
use crate::protocol::{flag, op};
use crate::reassembly::Reassembler;
use crate::relations::Relations;
use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};
use purlin_io::Carrier;
use purlin_runtime::process::Aftermath;
use purlin_runtime::{Context, Node, Peer, Process, Stored};
use purlin_term::external::Identifier;
use purlin_term::{Atom, Pid, Term, atom};
use smallvec::SmallVec;
use std::mem::take;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// The most that a process holds back.
const HELD_BYTES: usize = 64 * 1024;
/// About the most that goes to a port in one write.
const BATCH_BYTES: usize = 256 * 1024;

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
    pub outbox: Outbox,
    /// Whether a signal that must arrive could not be encoded.
    is_broken: bool,
    /// From when the queue passes its limit until half of that is left.
    is_busy: bool,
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

    fn holds_up(&self, sender: Pid) -> bool {
        self.is_busy || self.outbox.has_bulk_of(sender)
    }

    /// Whether some sender has to wait.
    pub fn is_congested(&self) -> bool {
        self.is_busy || self.outbox.bytes() > self.outbox.ordinary_bytes()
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
            _ if state.outbox.bytes() == 0 => {}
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
        let has_room =
            state.is_busy && state.outbox.ordinary_bytes() <= self.node.config.dist_buffer_limit / 2;
        state.is_busy &= !has_room;
        if take(&mut state.outbox.has_freed_sender) || has_room {
            self.resume_senders(&mut state);
        }
        let is_broken = take(&mut state.is_broken);
        drop(state);
        aftermath.finish(self.node);
        if is_broken {
            Cluster::of(self.node).kill(self, atom!(killed).into());
        }
        Some(result)
    }

    /// As `update`, for the running process, which then waits if the queue is too long.
    /// A killed process changes nothing, since its exit signals may have left already.
    pub fn update_as<T>(&self, cx: &Context, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        let mut is_held_up = false;
        let result = self.update_for(Some(cx.process()), |state| {
            let result = cx.process().is_alive().then(|| change(state));
            is_held_up = state.holds_up(cx.pid());
            result
        });
        if is_held_up && !cx.process().settings().async_dist {
            let mut state = self.state.lock();
            if self.report_if_held_up(&state, cx.pid()) {
                cx.suspend_self();
                state.suspended.push(cx.pid());
            }
        }
        result.flatten()
    }

    /// Whether the signals of `sender` have to wait, which the system monitors are then told.
    pub fn report_if_held_up(&self, state: &State, sender: Pid) -> bool {
        let is_held_up = state.holds_up(sender);
        if let Some(controller) = state.controller().filter(|_| is_held_up) {
            self.node.monitor_busy_controller(sender, controller.term());
        }
        is_held_up
    }

    fn holds_back(&self, sender: &'static Process, state: &mut State) -> bool {
        state.outbox.bytes() < HELD_BYTES
            && !state.is_congested()
            && (state.flusher.replace(sender.pid()) == Some(sender.pid())
                || self.this.upgrade().is_some_and(|this| sender.flush_later(this)))
    }

    fn write(&self, port: &Carrier, state: &mut MutexGuard<State>) {
        state.is_flushing = true;
        while !state.is_port_full && state.outbox.bytes() > 0 {
            let (mut batch, before) = (SmallVec::<[Frame; 4]>::new(), state.outbox.bytes());
            while before < state.outbox.bytes() + BATCH_BYTES
                && let Some(frame) = state.outbox.take(self.flags())
            {
                batch.push(frame);
            }
            // Set first, so that word of room which comes during the write is not lost.
            state.is_port_full = true;
            if !MutexGuard::unlocked(state, || port.send(batch.iter().map(Frame::pieces))) {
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
            let port = port.clone();
            let frames: Vec<_> = std::iter::from_fn(|| state.outbox.take(self.flags())).collect();
            port.send(frames.iter().map(Frame::pieces));
        }
    }

    fn resume_senders(&self, state: &mut State) {
        let mut waiting = take(&mut state.suspended);
        waiting
            .extract_if(.., |&mut pid| !state.holds_up(pid))
            .for_each(|pid| self.node.release_suspended(pid));
        state.suspended = waiting;
    }

    /// Signals with the same `sender` keep their order. Others may pass a large one if that `gives_way`.
    pub fn enqueue(&self, state: &mut State, sender: Option<Pid>, packet: Packet, gives_way: bool) {
        let limit = self.node.config.dist_buffer_limit;
        let is_bulk = gives_way && packet.size() > limit;
        state.outbox.push(sender, packet, is_bulk);
        state.is_busy |= state.outbox.ordinary_bytes() >= limit;
    }

    /// Within `update_as`. Once a send has returned, nothing passes its message.
    pub fn enqueue_as(&self, cx: &Context, state: &mut State, packet: Packet) {
        let waits = packet.size() > self.node.config.dist_buffer_limit && !cx.process().settings().async_dist;
        self.enqueue(state, Some(cx.pid()), packet, waits);
    }

    fn enqueue_or_break(
        &self,
        state: &mut State,
        sender: Option<Pid>,
        signal: Signal,
        encoded: Option<Term>,
    ) {
        let packet = match encoded.filter(|_| signal.payload.is_some()) {
            Some(payload) => Packet::around(self.node, self.flags(), signal, payload),
            None => Packet::new(self.node, self.flags(), signal, &|work| work()),
        };
        match packet {
            Ok(packet) => self.enqueue(state, sender, packet, signal.payload.is_some()),
            Err(_) => state.is_broken = true,
        }
    }

    /// Queues a control message of identifiers and numbers.
    pub fn control(&self, state: &mut State, sender: Option<Pid>, operation: u8, fields: &[Term]) {
        self.enqueue_or_break(state, sender, Signal { operation, fields, payload: None }, None);
    }

    /// Queues an exit or down signal. A reason that is too large to encode ends the connection.
    /// `encoded` is a binary of the reason's bytes, if there is one to share.
    pub fn report_end(
        &self,
        state: &mut State,
        sender: Option<Pid>,
        operation: u8,
        fields: &[Term],
        reason: Term,
        encoded: Option<Term>,
    ) {
        self.with_reason(operation, fields, reason, |signal| {
            self.enqueue_or_break(state, sender, signal, encoded)
        });
    }

    /// Lends an exit or down signal. Where it can be, its reason is a payload, which can be fragmented.
    pub fn with_reason<T>(
        &self,
        operation: u8,
        fields: &[Term],
        reason: Term,
        with: impl FnOnce(Signal) -> T,
    ) -> T {
        let token = (operation != op::DOWN).then(|| self.node.parting_token(fields[0], fields[1])).flatten();
        let traced = token.as_ref().map(|token| [fields, &[token.get()]].concat());
        let fields = traced.as_deref().unwrap_or(fields);
        let form = |operation| if token.is_some() { op::traced(operation) } else { operation };
        if self.flags() & flag::EXIT_PAYLOAD == 0 {
            let operation = form(operation);
            return with(Signal { operation, fields: &[fields, &[reason]].concat(), payload: None });
        }
        let operation = match operation {
            op::EXIT => op::PAYLOAD_EXIT,
            op::EXIT2 => op::PAYLOAD_EXIT2,
            _ => op::PAYLOAD_DOWN,
        };
        with(Signal { operation: form(operation), fields, payload: Some(reason) })
    }

    /// Ends the handshake. What was sent during it leaves at the next `update`.
    pub fn open(&self, state: &mut State, controller: Controller, flags: u64) {
        self.flags.store(flags, Relaxed);
        if let Controller::Process(pid) = controller {
            state.input_handler = Some(pid);
        }
        state.phase = Phase::Up(controller);
    }

    /// Drops the queue, and breaks all that crosses the connection with `noconnection`.
    pub fn shut(&self) -> Aftermath {
        let mut state = self.state.lock();
        let mut old = std::mem::replace(&mut *state, State { phase: Phase::Closed, ..State::default() });
        for (pid, relations) in take(&mut old.processes) {
            self.break_relations(pid, relations, &mut old.aftermath);
        }
        old.suspended.into_iter().for_each(|pid| self.node.release_suspended(pid));
        old.aftermath
    }
}
