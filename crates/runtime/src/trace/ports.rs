//! The events of a port. Each function here tests one flag of the node while no port is traced.

use super::profile::Activity;
use super::sessions::Traces;
use super::{Direction, Event, Flags, Watch};
use crate::process::Process;
use crate::{Node, Port, clock};
use purlin_term::{Atom, Heap, Pid, PortId, Term, atom};
use std::sync::atomic::Ordering::Relaxed;

impl Node {
    /// Whether any port may cause an event.
    #[inline]
    pub fn watches_ports(&self) -> bool {
        self.tracing.watches_ports.load(Relaxed)
    }

    /// A port has ended.
    #[inline]
    pub(crate) fn trace_port_end(&'static self, port: PortId, reason: Term, name: Option<Atom>) {
        if self.watches_ports() {
            let traces = self.change_tracing(|state| state.take_traces(port.into()));
            for trace in traces.iter().filter(|trace| trace.flags.has(Flags::PORTS)) {
                self.emit(trace, port, Event::new(atom!(closed), reason));
                name.inspect(|&name| self.emit(trace, port, Event::new(atom!(unregister), name)));
            }
        }
    }

    /// Reports a message unless its session traces none in that direction. A port runs no match specification.
    fn trace_port_message(&'static self, port: PortId, direction: Direction, event: Event) {
        let flag = if direction == Direction::Send { Flags::SEND } else { Flags::RECEIVE };
        for trace in self.traces_with(port, flag) {
            if self.message_spec(trace.session, direction).is_some() {
                self.emit(&trace, port, event);
            }
        }
    }
}

impl Port {
    /// The port has been opened by its owner, for the driver or the command of this name.
    pub fn trace_open(&self, name: &[u8]) {
        let (node, id, owner) = (self.node(), self.id(), self.connected());
        if node.watches_ports() {
            node.change_tracing(|state| {
                let for_new: Traces = state.sessions.iter().filter_map(|it| it.new_ports.clone()).collect();
                state.change_traces(node, id.into(), |traces| *traces = for_new);
            });
            if !node.traces_with(id, Flags::PORTS).is_empty() {
                let name: String = name.iter().take(255).map(|&byte| char::from(byte)).collect();
                let name = Atom::new(&name).unwrap_or(Atom::UNDEFINED);
                node.emit_all(id, Flags::PORTS, Event::new(atom!(open), owner).with(name));
            }
            for tag in [atom!("in"), atom!(out)] {
                node.emit_all(id, Flags::RUNNING_PORTS, Event::new(tag, atom!(open)));
            }
            node.trace_relation(id.into(), atom!(getting_linked), owner.into());
        }
        if Process::current().is_some_and(|process| process.is_watched(Watch::LIFE)) {
            node.trace_relation(owner.into(), atom!(link), id.into());
        }
    }

    /// Does `work` for a request of `caller`. That is the tag alone, or has what `argument` builds.
    #[inline]
    pub fn trace_request<T>(
        &self,
        caller: Pid,
        tag: Atom,
        argument: impl for<'h> FnOnce(&'h Heap) -> Option<Term<'h>>,
        work: impl FnOnce() -> T,
    ) -> T {
        if !self.node().watches_ports() {
            return work();
        }
        self.trace_work(tag, || {
            if !self.node().traces_with(self.id(), Flags::RECEIVE).is_empty() {
                let heap = Heap::new();
                let request = argument(&heap).map_or(tag.into(), |argument| heap.term((tag, argument)));
                let event = Event::new(atom!(receive), heap.term((caller, request)));
                self.node().trace_port_message(self.id(), Direction::Receive, event);
            }
            work()
        })
    }

    /// The port is about to send a message.
    #[inline]
    pub fn trace_send(&self, receiver: Pid, message: Term) {
        let node = self.node();
        if node.watches_ports() {
            let tag = if node.is_alive(receiver) { atom!(send) } else { atom!(send_to_non_existing_process) };
            node.trace_port_message(self.id(), Direction::Send, Event::new(tag, message).with(receiver));
        }
    }

    /// Does `work` for an event, such as `input`.
    #[inline]
    pub fn trace_task<T>(&self, task: Atom, work: impl FnOnce() -> T) -> T {
        if self.node().watches_ports() { self.trace_work(task, work) } else { work() }
    }

    fn trace_work<T>(&self, task: Atom, work: impl FnOnce() -> T) -> T {
        let (node, id) = (self.node(), self.id());
        let caller = Process::current().filter(|_| node.profile().is_some_and(|it| it.is_exclusive));
        caller.inspect(|caller| node.profile_process(caller.pid(), Activity::Inactive, || None));
        node.profile_port(id, Activity::Active);
        node.emit_all(id, Flags::RUNNING_PORTS, Event::new(atom!("in"), task));
        let started = clock::monotonic_nanos();
        let result = work();
        node.monitor_port_task(id, task, started);
        node.emit_all(id, Flags::RUNNING_PORTS, Event::new(atom!(out), task));
        node.profile_port(id, Activity::Inactive);
        caller.inspect(|caller| node.profile_wake(caller.pid()));
        result
    }
}
