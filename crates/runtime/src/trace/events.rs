//! The events of a process's life: spawning, links, names and exiting.

use super::profile::Activity;
use super::sessions::{Traces, merge};
use super::{Event, Flags, Trace, Watch};
use crate::process::{Link, Message, SpawnOptions};
use crate::{Context, Node, Peer};
use purlin_term::{Atom, Heap, Pid, Term, atom};

/// Module, function and arguments.
pub(super) type Call<'a> = (Atom, Atom, Term<'a>);

const ON_SPAWN: (Flags, Flags) = (Flags::SET_ON_SPAWN, Flags::SET_ON_FIRST_SPAWN);
const ON_LINK: (Flags, Flags) = (Flags::SET_ON_LINK, Flags::SET_ON_FIRST_LINK);

impl Node {
    /// The traces that have any of `flags`. A sensitive process has none.
    pub(super) fn traces_with(&self, tracee: impl Into<Peer>, flags: Flags) -> Traces {
        let tracee = tracee.into();
        let mut traces = self.traces(tracee);
        traces.retain(|trace| trace.flags.has(flags));
        if let Peer::Process(pid) = tracee
            && !traces.is_empty()
            && self.process(pid).is_none_or(|process| process.settings().sensitive)
        {
            traces.clear();
        }
        traces
    }

    pub(super) fn emit_all(&'static self, tracee: impl Into<Peer> + Copy, flags: Flags, event: Event) {
        self.traces_with(tracee, flags).iter().for_each(|trace| self.emit(trace, tracee, event));
    }

    fn is_life_watched(&self, subject: Peer) -> bool {
        match subject {
            Peer::Process(pid) => self.process(pid).is_some_and(|process| process.is_watched(Watch::LIFE)),
            Peer::Port(_) => self.watches_ports(),
        }
    }

    /// Tells of a change in a link or a name, if `subject` has the flag `procs` or `ports`.
    pub fn trace_relation(&'static self, subject: Peer, tag: Atom, other: Term) {
        if self.is_life_watched(subject) {
            let flag = if matches!(subject, Peer::Port(_)) { Flags::PORTS } else { Flags::PROCS };
            self.emit_all(subject, flag, Event::new(tag, other));
        }
    }

    /// `other` has made or removed a link to `subject`.
    pub fn trace_getting_linked(&'static self, subject: Peer, other: Term, is_made: bool) {
        let tag = if is_made { atom!(getting_linked) } else { atom!(getting_unlinked) };
        match subject {
            // The event must not pass those of the messages that `other` has sent before.
            Peer::Process(pid)
                if self.is_life_watched(subject) && !self.traces_with(pid, Flags::RECEIVE).is_empty() =>
            {
                let note = Message::with_header(Link::note(pid), Heap::new().term((tag, other)));
                self.process(pid)
                    .into_iter()
                    .zip([note])
                    .for_each(|(process, note)| self.post(process, note));
            }
            _ => self.trace_relation(subject, tag, other),
        }
    }

    #[cold]
    pub(crate) fn trace_exit(&'static self, pid: Pid, reason: Term, name: Option<Atom>, is_sensitive: bool) {
        let envelopes = self.tracing.envelopes.lock().remove(&pid);
        drop(envelopes);
        let traces = self.change_tracing(|state| {
            state.saved_calls.remove(&pid);
            state.take_traces(pid.into())
        });
        for trace in traces.iter().filter(|_| !is_sensitive) {
            if trace.flags.has(Flags::PROCS) {
                self.emit(trace, pid, Event::new(atom!(exit), reason));
                name.inspect(|&name| self.emit(trace, pid, Event::new(atom!(unregister), name)));
            }
            if trace.flags.has(Flags::EXITING) {
                self.emit(trace, pid, Event::new(atom!(out_exited), Term::small(0)));
            }
        }
        self.profile_process(pid, Activity::Inactive, || None);
    }

    /// Gives a process what is set for all new ones.
    fn trace_as_new(&self, pid: Pid) {
        let mut state = self.tracing.state.write();
        let for_new: Traces =
            state.sessions.iter().filter_map(|session| session.new_processes.clone()).collect();
        state.change_traces(self, pid.into(), |traces| *traces = for_new);
    }

    fn emit_spawn(
        &'static self,
        pid: Pid,
        [spawn, link]: [Atom; 2],
        other: Term,
        call: Call,
        is_linked: bool,
    ) {
        self.emit_all(pid, Flags::PROCS, Event::new(spawn, other).with(Heap::new().term(call)));
        if is_linked {
            self.emit_all(pid, Flags::PROCS, Event::new(link, other));
        }
    }

    /// A process of another node has made `child`, which cannot run yet.
    pub(crate) fn trace_remote_spawn(
        &'static self,
        child: Pid,
        parent: Term,
        call: Call,
        options: &SpawnOptions,
    ) {
        options.request.inspect(|request| self.inherit_remote_token(child, call, request));
        if self.tracing.state.read().everyone != Watch::NONE {
            self.trace_as_new(child);
            self.emit_spawn(child, [atom!(spawned), atom!(getting_linked)], parent, call, options.link);
        }
    }

    /// Gives `heir` the traces of `pid` that have the flag for always or the one for the first time.
    fn bequeath(&self, pid: Pid, heir: Pid, (always, once): (Flags, Flags)) {
        for trace in self.traces(pid).into_iter().filter(|trace| trace.flags.has(always | once)) {
            let spent = if trace.flags.has(once) { always | once } else { Flags::NONE };
            let inherited = Trace { flags: trace.flags.without(spent), ..trace.clone() };
            self.change_traces(heir.into(), |traces| merge(traces, inherited));
            self.stop_trace(pid.into(), trace.session, spent);
        }
    }
}

impl Context {
    /// The running process has made `child`, which cannot run yet.
    #[cold]
    pub(crate) fn trace_spawn(&self, child: Pid, call: Call, options: &SpawnOptions) {
        let (node, pid, is_linked) = (self.node(), self.pid(), options.link);
        node.trace_as_new(child);
        node.bequeath(pid, child, ON_SPAWN);
        if is_linked {
            node.bequeath(pid, child, ON_LINK);
        }
        self.pass_token(child, call, options);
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
        let Ok(partner) = other.decode::<Peer>() else { return };
        let is_watched = process.is_watched(Watch::LIFE) || node.is_life_watched(partner);
        if is_watched && partner != self.pid().into() && process.is_linked_to(partner) != is_made {
            if let (Peer::Process(heir), true) = (partner, is_made) {
                node.bequeath(self.pid(), heir, ON_LINK);
            }
            node.trace_getting_linked(partner, self.pid().into(), is_made);
        }
    }
}
