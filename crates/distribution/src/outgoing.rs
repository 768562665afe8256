//! The signals that local processes send to other nodes.

use crate::cluster::{Cluster, Ticket};
use crate::connection::{Connection, State};
use crate::packet::{Packet, Signal};
use crate::protocol::{alternate, flag, op};
use crate::relations::{Link, Monitor};
use purlin_runtime::process::{MonitorOptions, Remote, SendOptions};
use purlin_runtime::{Context, Peer};
use purlin_term::external::Identifier;
use purlin_term::{Atom, NodeName, Reference, Result, Term, atom};

const SIGNAL_REDUCTIONS: usize = 16;
const BYTES_PER_REDUCTION: usize = 64;

impl Connection {
    /// Encodes a signal of the running process, and charges that.
    pub fn encode_as(
        &self,
        cx: &Context,
        operation: u8,
        fields: &[Term],
        payload: Option<Term>,
    ) -> Result<Packet> {
        let signal = Signal { operation, fields, payload };
        let packet = Packet::new(self.node, self.flags(), signal, &|work| cx.long_work(work))?;
        cx.charge(SIGNAL_REDUCTIONS + packet.size() / BYTES_PER_REDUCTION);
        Ok(packet)
    }

    fn send_as(&self, cx: &Context, operation: u8, fields: &[Term], payload: Option<Term>) -> Result<()> {
        let packet = self.encode_as(cx, operation, fields, payload)?;
        self.update_as(cx, |state| self.enqueue_as(cx, state, packet));
        Ok(())
    }
}

impl Cluster {
    fn reach_owner(&self, cx: &Context, identifier: Term) -> Option<Ticket> {
        self.reach(cx.node(), identifier.as_external()?.node.name)
    }
}

impl Remote for Cluster {
    fn send(&self, cx: &Context, node: Atom, to: Term, message: Term, options: SendOptions) -> Result<Atom> {
        let found = if options.no_connect { self.find(node) } else { self.reach(cx.node(), node) };
        let Some(connection) = found else {
            return Ok(if options.no_connect { atom!(noconnect) } else { Atom::OK });
        };
        if options.no_suspend
            && connection.peek(|state| state.is_congested())
            && !cx.process().settings().async_dist
        {
            return Ok(atom!(nosuspend));
        }
        let (from, unused) = (cx.pid().into(), atom!("").into());
        let token = cx.token_for_remote(to, node, message);
        let flags = connection.flags();
        let (operation, fields): (u8, &[Term]) = match () {
            () if to.is_atom() => (op::NAMED_SEND, &[from, unused, to]),
            () if to.is_reference()
                && options.has_priority
                && (flags == 0 || flags & flag::ALTERNATE_SIGNALS != 0) =>
            {
                let kind = alternate::TO_ALIAS | alternate::PRIORITY | token.map_or(0, |_| alternate::TOKEN);
                (op::ALTERNATE_SIGNAL, &[cx.term(kind), from, to])
            }
            () if to.is_reference() => (op::ALIAS_SEND, &[from, to]),
            () if flags & flag::SEND_SENDER != 0 => (op::SEND_FROM, &[from, to]),
            () => (op::SEND, &[unused, to]),
        };
        let packet = match token {
            None => connection.encode_as(cx, operation, fields, Some(message))?,
            Some(token) => connection.encode_as(
                cx,
                op::traced(operation),
                &[fields, &[token]].concat(),
                Some(message),
            )?,
        };
        if options.no_suspend {
            let enqueue = |state: &mut State| connection.enqueue(state, Some(cx.pid()), packet, false);
            connection
                .update_for(Some(cx.process()), |state| cx.process().is_alive().then(|| enqueue(state)));
        } else {
            connection.update_as(cx, |state| connection.enqueue_as(cx, state, packet));
        }
        Ok(Atom::OK)
    }

    fn link(&self, cx: &Context, to: Term, has_priority: bool) -> bool {
        let Some((connection, key)) = self.reach_owner(cx, to).zip(Identifier::of(to)) else { return false };
        let linked = connection.update_as(cx, |state| {
            let former = connection
                .relations(state, cx.pid())?
                .links
                .insert(key, Link { has_priority, ..Link::to(to) });
            if former.is_none_or(|link| link.unlinking.is_some()) {
                connection.control(state, Some(cx.pid()), op::LINK, &[cx.pid().into(), to]);
            }
            Some(())
        });
        linked.is_some()
    }

    fn unlink(&self, cx: &Context, to: Term) {
        let Some(key) = Identifier::of(to) else { return };
        let Some(connection) = key.node.and_then(|node| self.find(node.name)) else { return };
        connection.update(|state| {
            let number = state.next_number();
            let link = state.processes.get_mut(&cx.pid())?.links.get_mut(&key)?;
            if *link.unlinking.get_or_insert(number) == number {
                connection.control(
                    state,
                    Some(cx.pid()),
                    op::UNLINK,
                    &[cx.term(number), cx.pid().into(), to],
                );
            }
            Some(())
        });
    }

    fn exit(&self, cx: &Context, to: Term, reason: Term) -> Result<()> {
        let Some(connection) = self.reach_owner(cx, to) else { return Ok(()) };
        connection.with_reason(op::EXIT2, &[cx.pid().into(), to], reason, |signal| {
            connection.send_as(cx, signal.operation, signal.fields, signal.payload)
        })
    }

    fn exit_to_alias(&self, cx: &Context, to: Term, reason: Term, has_priority: bool) -> Result<()> {
        let Some(connection) = self.reach_owner(cx, to) else { return Ok(()) };
        let flags =
            alternate::EXIT | alternate::TO_ALIAS | if has_priority { alternate::PRIORITY } else { 0 };
        connection.send_as(cx, op::ALTERNATE_SIGNAL, &[cx.term(flags), cx.pid().into(), to], Some(reason))
    }

    fn set_group_leader(&self, cx: &Context, of: Term, leader: Term) {
        if let Some(connection) = self.reach_owner(cx, of) {
            connection.update_as(cx, |state| {
                connection.control(state, Some(cx.pid()), op::GROUP_LEADER, &[leader, of])
            });
        }
    }

    fn monitor(&self, cx: &Context, item: Term, options: MonitorOptions) -> Option<Reference> {
        let (target, connection) = match item.as_array() {
            Some([name, node]) => (name, self.reach(cx.node(), node.as_atom()?)?),
            None => (item, self.reach_owner(cx, item)?),
        };
        let (pid, reference) = (cx.pid(), options.reference(cx.pid()));
        let monitor = Monitor::new(cx, pid.into(), target, cx.term(reference));
        let packet = connection.encode_as(cx, op::MONITOR, monitor.fields(), None).ok()?;
        connection.update_as(cx, |state| {
            connection.relations(state, pid)?.monitors.insert(reference.number(), monitor);
            cx.node().add_remote_monitor(pid, reference.number(), item, options, (*connection).clone());
            connection.enqueue_as(cx, state, packet);
            Some(reference)
        })?
    }

    fn creation(&self, node: Atom) -> Option<u32> {
        self.last_creation(node)
    }

    fn avoid(&self, incarnation: NodeName) {
        self.avoid_creation(incarnation);
    }

    fn controllers(&self) -> Vec<(Atom, Peer)> {
        let controller =
            |connection: &Ticket| Some((connection.name, connection.peek(|state| state.controller())?));
        self.connections().iter().filter_map(controller).collect()
    }
}
