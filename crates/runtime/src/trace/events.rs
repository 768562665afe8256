//! The events of a process: messages, its life, scheduling and collections.

use super::sessions::{Traces, merge};
use super::{Direction, Flags, Site, Trace, Verdict, Watch};
use crate::process::{Messages, alias_owner, with_scratch};
use crate::{Context, Node, Peer, SLICE, clock};
use purlin_term::{Atom, Heap, Host, Pid, Term, atom};

/// Module, function and arguments.
type Call<'a> = (Atom, Atom, Term<'a>);

const ON_SPAWN: (Flags, Flags) = (Flags::SET_ON_SPAWN, Flags::SET_ON_FIRST_SPAWN);
const ON_LINK: (Flags, Flags) = (Flags::SET_ON_LINK, Flags::SET_ON_FIRST_LINK);

impl Node {
    /// The traces that have any of `flags`. A sensitive process has none.
    fn traces_with(&self, pid: Pid, flags: Flags) -> Traces {
        let mut traces = self.traces(pid);
        traces.retain(|trace| trace.flags.has(flags));
        if !traces.is_empty() && self.process(pid).is_none_or(|process| process.settings().sensitive) {
            traces.clear();
        }
        traces
    }

    fn emit_all(&'static self, pid: Pid, flags: Flags, event: &[Term]) {
        self.traces_with(pid, flags).into_iter().for_each(|trace| self.emit(trace, pid, event));
    }

    /// Tells of a change in a link or a name, if `subject` is a process with the `procs` flag.
    pub(crate) fn trace_relation(&'static self, subject: Peer, tag: Atom, other: Term) {
        if let Peer::Process(pid) = subject
            && self.process(pid).is_some_and(|process| process.is_watched(Watch::LIFE))
        {
            self.emit_all(pid, Flags::PROCS, &[tag.into(), other]);
        }
    }

    #[cold]
    pub(crate) fn trace_exit(&'static self, pid: Pid, reason: Term, name: Option<Atom>, is_sensitive: bool) {
        let envelopes = self.tracing.envelopes.lock().remove(&pid);
        drop(envelopes);
        let traces = self.tracing.state.write().tracees.remove(&pid);
        for trace in traces.into_iter().flatten().filter(|_| !is_sensitive) {
            if trace.flags.has(Flags::PROCS) {
                self.emit(trace, pid, &[atom!(exit).into(), reason]);
                name.into_iter()
                    .for_each(|name| self.emit(trace, pid, &[atom!(unregister).into(), name.into()]));
            }
            if trace.flags.has(Flags::EXITING) {
                self.emit(trace, pid, &[atom!(out_exited).into(), Term::small(0)]);
            }
        }
    }

    /// Gives a process what is set for all new ones.
    fn trace_as_new(&self, pid: Pid) {
        let mut state = self.tracing.state.write();
        let for_new: Traces = state.sessions.iter().filter_map(|session| session.new_processes).collect();
        state.change_traces(self, pid, |traces| *traces = for_new);
    }

    fn emit_spawn(
        &'static self,
        pid: Pid,
        [spawn, link]: [Atom; 2],
        other: Term,
        call: Call,
        is_linked: bool,
    ) {
        self.emit_all(pid, Flags::PROCS, &[spawn.into(), other, Heap::new().term(call)]);
        if is_linked {
            self.emit_all(pid, Flags::PROCS, &[link.into(), other]);
        }
    }

    /// A process of another node has made `child`, which cannot run yet.
    pub(crate) fn trace_remote_spawn(&'static self, child: Pid, parent: Term, call: Call, is_linked: bool) {
        if self.tracing.state.read().everyone != Watch::NONE {
            self.trace_as_new(child);
            self.emit_spawn(child, [atom!(spawned), atom!(getting_linked)], parent, call, is_linked);
        }
    }

    /// Gives `heir` the traces of `pid` that have the flag for always or the one for the first time.
    fn bequeath(&self, pid: Pid, heir: Pid, (always, once): (Flags, Flags)) {
        for trace in self.traces(pid).into_iter().filter(|trace| trace.flags.has(always | once)) {
            let spent = if trace.flags.has(once) { always | once } else { Flags::NONE };
            let inherited = Trace { flags: trace.flags.without(spent), ..trace };
            self.tracing.state.write().change_traces(self, heir, |traces| merge(traces, inherited));
            self.stop_trace(pid, trace.session, spent);
        }
    }
}

impl Context {
    /// Sends an event with the `message` of a verdict.
    pub(super) fn emit_filtered(&self, trace: Trace, event: &[Term], message: Term) {
        match message.as_bool() {
            Some(false) => {}
            Some(true) => self.node().emit(trace, self.pid(), event),
            None => self.node().emit(trace, self.pid(), &[event, &[message]].concat()),
        }
    }

    fn trace_message(&self, trace: Trace, direction: Direction, subject: &[Term], event: &[Term]) {
        let state = self.node().tracing.state.read();
        let spec =
            state.session(trace.session).and_then(|session| session.messages[direction as usize].clone());
        drop(state);
        let Some(spec) = spec else { return };
        let site = Site { session: trace.session, own_frames: 0 };
        let subject = if spec.is_some() { self.list(subject) } else { Term::NIL };
        let verdict = Verdict::of(&spec, self, subject, site);
        let is_silent = |trace: Trace| trace.flags.has(Flags::SILENT);
        if spec.is_none() || !self.node().trace_of(self.pid(), trace.session).is_some_and(is_silent) {
            self.emit_filtered(trace, event, verdict.message);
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

    #[cold]
    pub(crate) fn trace_send(&self, destination: Term, message: Term) {
        let (node, receiver) = (self.node(), self.receiver(destination));
        let is_named = destination.is_atom() || destination.decode::<(Atom, Atom)>().is_ok();
        if receiver.is_none()
            && !is_named
            && !destination.is_reference()
            && destination.as_external().is_none()
        {
            return;
        }
        let is_dead = destination.as_pid().is_some_and(|pid| !node.is_alive(pid));
        let tag = if is_dead { atom!(send_to_non_existing_process) } else { atom!(send) };
        for trace in node.traces_with(self.pid(), Flags::SEND) {
            self.trace_message(
                trace,
                Direction::Send,
                &[destination, message],
                &[tag.into(), message, destination],
            );
        }
        if let Some(Peer::Process(receiver)) = receiver {
            self.send_envelope(receiver, message);
        }
    }

    #[cold]
    pub(crate) fn trace_arrivals(&self, messages: &Messages) {
        // A process that was running when its calls came to be traced has not heard of that yet.
        self.withhold_fuel_if_traced();
        let traces = self.node().traces_with(self.pid(), Flags::RECEIVE);
        if !traces.is_empty() {
            let here = self.node().node_name().name;
            messages.inspect_all(|message| {
                let sender = self.take_sender(message.get()).map_or(Term::UNDEFINED, Term::from);
                self.trace_receive(&traces, [here.into(), sender, message.get()]);
            });
        }
    }

    #[cold]
    pub(crate) fn trace_timeout(&self) {
        let traces = self.node().traces_with(self.pid(), Flags::RECEIVE);
        self.trace_receive(&traces, [atom!(clock_service).into(), Term::UNDEFINED, atom!(timeout).into()]);
    }

    fn trace_receive(&self, traces: &[Trace], subject: [Term; 3]) {
        for &trace in traces {
            self.trace_message(trace, Direction::Receive, &subject, &[atom!(receive).into(), subject[2]]);
        }
    }

    /// The running process has made `child`, which cannot run yet.
    #[cold]
    pub(crate) fn trace_spawn(&self, child: Pid, call: Call, is_linked: bool) {
        let (node, pid) = (self.node(), self.pid());
        node.trace_as_new(child);
        node.bequeath(pid, child, ON_SPAWN);
        if is_linked {
            node.bequeath(pid, child, ON_LINK);
        }
        self.pass_token(child);
        node.emit_spawn(pid, [atom!(spawn), atom!(link)], child.into(), call, is_linked);
        node.emit_spawn(child, [atom!(spawned), atom!(getting_linked)], pid.into(), call, is_linked);
    }

    /// The running process is about to make or to remove a link.
    pub fn trace_link(&self, other: Term, is_made: bool) {
        let (node, process) = (self.node(), self.process());
        if !other.is_pid() && !other.is_port() {
            return;
        }
        if process.is_watched(Watch::LIFE) {
            node.trace_relation(self.pid().into(), if is_made { atom!(link) } else { atom!(unlink) }, other);
        }
        let Some((pid, partner)) = other.as_pid().and_then(|pid| Some((pid, node.process(pid)?))) else {
            return;
        };
        let is_watched = process.is_watched(Watch::LIFE) || partner.is_watched(Watch::LIFE);
        if is_watched && pid != self.pid() && process.is_linked_to(pid.into()) != is_made {
            if is_made {
                node.bequeath(self.pid(), pid, ON_LINK);
            }
            let tag = if is_made { atom!(getting_linked) } else { atom!(getting_unlinked) };
            node.trace_relation(pid.into(), tag, self.pid().into());
        }
    }

    fn withhold_fuel_if_traced(&self) {
        if self.process().is_watched(Watch::CALLS) {
            self.interrupt();
        }
    }

    /// Makes a change that the running process may have made to its own tracing take effect.
    pub fn heed_tracing(&self) {
        if self.process().is_watched(Watch::TURNS) {
            self.private().running_since.get_or_insert_with(clock::monotonic_nanos);
            self.withhold_fuel_if_traced();
        } else if self.body().trace.get().is_some() {
            self.private().running_since = None;
        }
    }

    /// The running process is about to go on from a safe point.
    #[cold]
    pub(crate) fn trace_proceeding(&self) {
        if self.private().running_since.is_none() {
            self.private().running_since = Some(clock::monotonic_nanos());
            self.trace_turn(atom!("in"));
            self.start_meters();
        }
        // A message is traced within a time slice, whether or not a `receive` looks at it.
        if self.fuel() == SLICE && !self.node().traces_with(self.pid(), Flags::RECEIVE).is_empty() {
            self.message_count();
        }
        self.withhold_fuel_if_traced();
    }

    #[cold]
    pub(crate) fn trace_leaving(&self) {
        let Some(since) = self.private().running_since.take() else { return };
        self.stop_meters();
        self.trace_turn(atom!(out));
        self.monitor_turn(since);
    }

    fn trace_turn(&self, tag: Atom) {
        for trace in self.node().traces_with(self.pid(), Flags::RUNNING | Flags::RUNNING_PROCS) {
            let function = Some(self.current_function()).filter(|function| function.is_tuple());
            self.node().emit(trace, self.pid(), &[tag.into(), function.unwrap_or(Term::small(0))]);
        }
    }

    #[cold]
    pub(crate) fn collect_traced(&mut self, major: bool) {
        let (node, pid) = (self.node(), self.pid());
        let traces = node.traces_with(pid, Flags::GARBAGE_COLLECTION);
        let report = |cx: &Context, tag: Atom, words: usize| {
            for &trace in &traces {
                with_scratch(|heap| {
                    let sizes = [(atom!(wordsize), words)].into_iter().chain(cx.collection_sizes());
                    node.emit(trace, pid, &[tag.into(), heap.list(sizes)]);
                });
            }
        };
        let words = |cx: &Context| cx.used_words() + cx.body().old.words();
        // A process that does a task for another is not in a turn of its own.
        let is_in_turn = self.private().running_since.is_some();
        if is_in_turn {
            self.stop_meters();
        }
        report(self, if major { atom!(gc_major_start) } else { atom!(gc_minor_start) }, 0);
        let (started, before) = (clock::monotonic_nanos(), words(self));
        self.collect_untraced(major);
        report(
            self,
            if major { atom!(gc_major_end) } else { atom!(gc_minor_end) },
            before.saturating_sub(words(self)),
        );
        self.monitor_collection(started);
        self.start_meters();
    }
}
