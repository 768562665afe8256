//! The events of sending and receiving.

use super::sequential::Enclosure;
use super::{Direction, Event, Flags, Saved, SessionId, Site, Spec, Trace, Verdict, Watch};
use crate::process::{Messages, alias_owner};
use crate::{Context, Node, Peer};
use purlin_term::{Atom, Host, Term, atom};

impl Node {
    /// Which messages a session traces in this direction, if any.
    pub(super) fn message_spec(&self, session: SessionId, direction: Direction) -> Option<Spec> {
        self.tracing.state.read().session(session)?.messages[direction as usize].clone()
    }
}

impl Context {
    fn trace_message(&self, trace: &Trace, direction: Direction, subject: &[Term], event: Event) {
        let node = self.node();
        let Some(spec) = node.message_spec(trace.session, direction) else { return };
        let site = Site { session: trace.session, own_frames: 0 };
        let subject = if spec.is_some() { self.list(subject) } else { Term::NIL };
        let event = Verdict::of(&spec, self, subject, site).apply_to(event);
        let is_silent = |trace: Trace| trace.flags.has(Flags::SILENT);
        if spec.is_none() || !node.trace_of(self.pid(), trace.session).is_some_and(is_silent) {
            event.inspect(|&event| node.emit(trace, self.pid(), event));
        }
    }

    /// The process or port of this node that a message goes to.
    fn receiver(&self, destination: Term) -> Option<Peer> {
        let local = || {
            destination.decode::<(Atom, Atom)>().ok().filter(|name| name.1 == self.node().node_name().name)
        };
        match destination.as_atom().or_else(|| local().map(|(name, _)| name)) {
            Some(name) => self.subnode().whereis(name),
            None => {
                destination.as_reference().and_then(alias_owner).map(Peer::from).or(destination.decode().ok())
            }
        }
    }

    /// The running process is about to send a message.
    #[cold]
    pub fn trace_send(&self, destination: Term, message: Term) {
        let (node, receiver) = (self.node(), self.receiver(destination));
        let is_named = destination.is_atom() || destination.decode::<(Atom, Atom)>().is_ok();
        if receiver.is_none()
            && !is_named
            && !destination.is_reference()
            && destination.as_external().is_none()
        {
            return;
        }
        self.save(Saved::Action(atom!(send)));
        let is_dead = destination.as_pid().is_some_and(|pid| !node.is_alive(pid));
        let tag = if is_dead { atom!(send_to_non_existing_process) } else { atom!(send) };
        for trace in node.traces_with(self.pid(), Flags::SEND) {
            let event = Event::new(tag, message).with(destination);
            self.trace_message(&trace, Direction::Send, &[destination, message], event);
        }
        let Some(receiver) = receiver else { return };
        let shown = if destination.is_reference() { destination } else { receiver.term() };
        let token = self.send_token(shown, message);
        if let Peer::Process(receiver) = receiver {
            node.enclose_sender(receiver, message, node.node_name().name, self.pid().into());
            token.into_iter().for_each(|token| node.enclose(receiver, message, Enclosure::Token(token)));
        }
    }

    #[cold]
    pub(crate) fn trace_arrivals(&self, messages: &Messages) {
        let node = self.node();
        let traces = node.traces_with(self.pid(), Flags::RECEIVE);
        messages.inspect_all(|message| {
            if !message.header().is_note() {
                self.meter_message(|| -(message.words() as i64));
                if !traces.is_empty() {
                    let sender = self.take_sender(message.get());
                    let (from, sender) = sender.unwrap_or((node.node_name().name, Atom::UNDEFINED.into()));
                    self.trace_receive(&traces, [from.into(), sender.get(), message.get()]);
                }
            } else if let Ok((tag, other)) = message.get().decode::<(Atom, Term)>() {
                node.trace_relation(self.pid().into(), tag, other);
            }
        });
    }

    #[cold]
    pub(crate) fn trace_timeout(&self) {
        self.save(Saved::Action(atom!(timeout)));
        let traces = self.node().traces_with(self.pid(), Flags::RECEIVE);
        self.trace_receive(&traces, [atom!(clock_service).into(), Term::UNDEFINED, atom!(timeout).into()]);
    }

    fn trace_receive(&self, traces: &[Trace], subject: [Term; 3]) {
        for trace in traces {
            self.trace_message(trace, Direction::Receive, &subject, Event::new(atom!(receive), subject[2]));
        }
    }

    /// The running process takes the message that a `receive` has matched.
    #[cold]
    pub(crate) fn take_traced(&self) {
        self.save(Saved::Action(atom!(receive)));
        self.matched_message().inspect(|message| self.meter_message(|| message.flat_size() as i64));
        self.take_token();
        self.end_receive(true);
        self.monitor_queue(|| self.message_count());
    }
}

impl crate::Process {
    /// Whether the messages that it sends must go to `Context::trace_send`.
    #[inline]
    pub fn are_sends_watched(&self) -> bool {
        self.is_watched(Watch::SENDS)
    }
}
