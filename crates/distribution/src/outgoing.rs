//! The signals that local processes send to other nodes.

use crate::cluster::{Cluster, Ticket};
use crate::frames::Packet;
use crate::protocol::{alternate, flag, op};
use crate::relations::{Link, Monitor};
use purlin_runtime::process::{MonitorOptions, Remote, SendOptions};
use purlin_runtime::{Context, Peer};
use purlin_term::external::Identifier;
use purlin_term::{Atom, Reference, Result, Term, atom};

const SIGNAL_REDUCTIONS: usize = 16;
const BYTES_PER_REDUCTION: usize = 64;

/// Charges the running process for encoding.
pub fn charged(cx: &Context, packet: Packet) -> Packet {
    cx.charge(SIGNAL_REDUCTIONS + packet.size() / BYTES_PER_REDUCTION);
    packet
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
        if options.no_suspend && connection.peek(|state| state.is_busy) && !cx.process().settings().async_dist
        {
            return Ok(atom!(nosuspend));
        }
        let (from, unused) = (cx.pid().into(), atom!("").into());
        let (operation, fields): (u8, &[Term]) = match () {
            () if to.is_atom() => (op::NAMED_SEND, &[from, unused, to]),
            () if to.is_reference()
                && options.has_priority
                && connection.flags() & flag::ALTERNATE_SIGNALS != 0 =>
            {
                (op::ALTERNATE_SIGNAL, &[cx.term(alternate::TO_ALIAS | alternate::PRIORITY), from, to])
            }
            () if to.is_reference() => (op::ALIAS_SEND, &[from, to]),
            () if connection.flags() & flag::SEND_SENDER != 0 => (op::SEND_FROM, &[from, to]),
            () => (op::SEND, &[unused, to]),
        };
        let packet = match cx.token_for_remote(to, node, message) {
            None => Packet::new(cx.node(), operation, fields, Some(message)),
            Some(token) => {
                Packet::new(cx.node(), op::traced(operation), &[fields, &[token]].concat(), Some(message))
            }
        };
        let packet = charged(cx, packet?);
        if options.no_suspend {
            connection.update(|state| cx.process().is_alive().then(|| connection.enqueue(state, packet)));
        } else {
            connection.update_as(cx, |state| connection.enqueue(state, packet));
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
                connection.control(state, op::LINK, &[cx.pid().into(), to]);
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
                connection.control(state, op::UNLINK, &[cx.term(number), cx.pid().into(), to]);
            }
            Some(())
        });
    }

    fn exit(&self, cx: &Context, to: Term, reason: Term) -> Result<()> {
        if let Some(connection) = self.reach_owner(cx, to) {
            let packet = Packet::with_reason(
                cx.node(),
                connection.flags(),
                op::EXIT2,
                &[cx.pid().into(), to],
                reason,
            )?;
            let packet = charged(cx, packet);
            connection.update_as(cx, |state| connection.enqueue(state, packet));
        }
        Ok(())
    }

    fn exit_to_alias(&self, cx: &Context, to: Term, reason: Term, has_priority: bool) -> Result<()> {
        if let Some(connection) = self.reach_owner(cx, to) {
            let flags =
                alternate::EXIT | alternate::TO_ALIAS | if has_priority { alternate::PRIORITY } else { 0 };
            let fields = [cx.term(flags), cx.pid().into(), to];
            let packet = charged(cx, Packet::new(cx.node(), op::ALTERNATE_SIGNAL, &fields, Some(reason))?);
            connection.update_as(cx, |state| connection.enqueue(state, packet));
        }
        Ok(())
    }

    fn set_group_leader(&self, cx: &Context, of: Term, leader: Term) {
        if let Some(connection) = self.reach_owner(cx, of) {
            connection.update_as(cx, |state| connection.control(state, op::GROUP_LEADER, &[leader, of]));
        }
    }

    fn monitor(&self, cx: &Context, item: Term, options: MonitorOptions) -> Option<Reference> {
        let (target, connection) = match item.as_array() {
            Some([name, node]) => (name, self.reach(cx.node(), node.as_atom()?)?),
            None => (item, self.reach_owner(cx, item)?),
        };
        let (pid, reference) = (cx.pid(), options.reference(cx.pid()));
        let monitor = Monitor::new(cx, pid.into(), target, cx.term(reference));
        let packet = charged(cx, Packet::new(cx.node(), op::MONITOR, monitor.fields(), None).ok()?);
        connection.update_as(cx, |state| {
            connection.relations(state, pid)?.monitors.insert(reference.number(), monitor);
            cx.node().add_remote_monitor(pid, reference.number(), item, options, (*connection).clone());
            connection.enqueue(state, packet);
            Some(reference)
        })?
    }

    fn creation(&self, node: Atom) -> Option<u32> {
        self.last_creation(node)
    }

    fn controllers(&self) -> Vec<(Atom, Peer)> {
        let controller =
            |connection: &Ticket| Some((connection.name, connection.peek(|state| state.controller())?));
        self.connections().iter().filter_map(controller).collect()
    }
}
