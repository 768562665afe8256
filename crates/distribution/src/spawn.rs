//! Spawn requests, in both directions.

use crate::cluster::Cluster;
use crate::connection::{Connection, State};
use crate::incoming::{Delivery, own_pid, own_reference, reference_key, require};
use crate::protocol::{flag, op, spawned};
use crate::relations::{Link, Monitor, Relations};
use purlin_builtins::{Replies, monitor_options, priority_option, spawn_options};
use purlin_runtime::process::{MonitorOptions, SpawnOptions, Tie, Unalias};
use purlin_runtime::trace::SpawnRequest;
use purlin_runtime::{Context, Node, Stored, bif};
use purlin_term::external::Identifier;
use purlin_term::{Atom, Host, List, Pid, Reference, Result, Term, atom};
use std::sync::Arc;

/// What the parent asked for, kept until the reply.
pub struct Request {
    reference: Reference,
    reply_tag: Stored,
    replies_on_success: bool,
    replies_on_error: bool,
    alias: Option<Unalias>,
    monitor_tag: Option<Stored>,
    monitor_has_priority: bool,
    link_has_priority: bool,
}

impl Request {
    /// `outcome` is the child, or the atom that says why there is none.
    pub fn reply(&self, node: &'static Node, parent: Pid, outcome: Term) {
        let replies = Replies {
            tag: self.reply_tag.get(),
            on_success: self.replies_on_success,
            on_error: self.replies_on_error,
        };
        replies.send(node, parent, self.reference, outcome);
    }
}

impl Connection {
    /// Fails the requests that were made before the other node turned out to take none.
    pub fn refuse_requests(&self, state: &mut State) {
        state.orphans.clear();
        for (&pid, relations) in &mut state.processes {
            relations
                .requests
                .drain()
                .for_each(|(_, request)| request.reply(self.node, pid, atom!(notsup).into()));
        }
    }
}

/// Splits the options that the other node needs from those of the monitor. Nothing if one is not valid.
fn split_options<'p>(cx: &'p Context, options: Term<'p>) -> Option<(Term<'p>, Option<MonitorOptions<'p>>)> {
    let (mut sent, mut monitor) = (Vec::new(), None);
    for option in options.elements() {
        match option.as_array() {
            Some([name, _]) if name == atom!(reply) => return None,
            Some([name, list]) if name == atom!(monitor) => {
                monitor = Some(monitor_options(cx.node(), list)?);
                sent.push(name);
            }
            Some([name, list]) if name == atom!(link) && cx.node().config.release.priority_messages => {
                priority_option(cx.node(), list)?;
                sent.push(name);
            }
            _ => {
                if option == atom!(monitor) {
                    monitor.get_or_insert_default();
                }
                sent.push(option);
            }
        }
    }
    Some((cx.list(sent), monitor))
}

/// `caller` is `spawn_request` or `spawn_opt`. The second also wants to know whether there is a monitor.
#[bif(erts_internal:dist_spawn_request/4, effect = Control, needs = Network)]
fn request<'p>(cx: &'p Context, name: Term<'p>, call: Term<'p>, options: Term<'p>, caller: Atom) -> Term<'p> {
    let (node, parent, is_spawn_opt) = (cx.node(), cx.pid(), caller == atom!(spawn_opt));
    let name = name.as_atom().filter(|&name| name != node.node_name().name);
    let (Some(name), Ok((module, function, arguments)), Some(given)) =
        (name, call.decode::<(Atom, Atom, List)>(), options.as_list())
    else {
        return atom!(badarg).into();
    };
    let (replies, options) = Replies::extract(cx, given);
    let split = split_options(cx, options);
    if is_spawn_opt && (split.is_none() || options.elements().count() != given.len()) {
        return atom!(badarg).into();
    }
    let monitor = split.and_then(|(_, monitor)| monitor);
    let reference = monitor.unwrap_or_default().reference(parent);
    let monitor_has_priority = monitor.is_some_and(|monitor| monitor.has_priority);
    let link_options =
        options.elements().filter_map(Term::as_array).filter(|[name, _]| *name == atom!(link)).last();
    let link_has_priority = link_options.is_some_and(|[_, list]| list.is_cons());
    if monitor_has_priority || link_has_priority {
        cx.accept_priority_messages();
    }
    let send = || {
        let (options, _) = split.ok_or(atom!(badopt))?;
        let connection = Cluster::of(node).reach(node, name).ok_or(atom!(noconnection))?;
        let leader = cx.process().group_leader().copy_to(cx);
        let fields = [
            cx.term(reference),
            parent.into(),
            leader,
            cx.term((module, function, arguments.len())),
            options,
        ];
        let payload = Some(arguments.term());
        let packet = match cx.token_for_spawn(name, &fields, arguments.term()) {
            None => connection.encode_as(cx, op::SPAWN_REQUEST, &fields, payload),
            Some(token) => {
                connection.encode_as(cx, op::TRACED_SPAWN_REQUEST, &[&fields[..], &[token]].concat(), payload)
            }
        };
        let packet = packet.or(Err(atom!(system_limit)))?;
        let request = Request {
            reference,
            reply_tag: Stored::new(replies.tag),
            replies_on_success: replies.on_success,
            replies_on_error: replies.on_error,
            alias: monitor.and_then(|monitor| monitor.alias),
            monitor_tag: monitor.and_then(|monitor| monitor.tag).map(Stored::new),
            monitor_has_priority,
            link_has_priority,
        };
        let sent = connection.update_as(cx, |state| {
            if state.controller().is_some() && connection.flags() & flag::SPAWN == 0 {
                return Err(atom!(notsup));
            }
            connection
                .relations(state, parent)
                .ok_or(atom!(noconnection))?
                .requests
                .insert(reference.number(), request);
            connection.enqueue_as(cx, state, packet);
            Ok(())
        });
        sent.unwrap_or(Err(atom!(noconnection)))
    };
    if let Err(why) = send() {
        replies.send(node, parent, reference, why.into());
    }
    if is_spawn_opt { cx.term((reference, monitor.is_some())) } else { cx.term(reference) }
}

/// A request to this node is answered before `spawn_request` returns, so it cannot be abandoned.
#[bif(erlang:spawn_request_abandon/1, effect = Writes, needs = Nothing)]
fn abandon(cx: &Context, request: Term) -> Result<bool> {
    let Some(number) = own_reference(request)?.map(Reference::number) else { return Ok(false) };
    let abandon = |state: &mut State| {
        state.processes.get_mut(&cx.pid())?.requests.remove(&number)?;
        state.orphans.insert(number, atom!(abandoned).into());
        Some(())
    };
    Ok(Cluster::of(cx.node()).connections().iter().any(|connection| connection.peek(abandon).is_some()))
}

impl<'p> Delivery<'_, 'p> {
    /// The child may start at once, but the connection's lock holds its signals back until the reply is queued.
    pub fn spawn(
        &mut self,
        fields: [Term<'p>; 5],
        arguments: Term<'p>,
        token: Option<Term<'p>>,
    ) -> Result<()> {
        let [request, parent, leader, call, options] = fields;
        let traced = token.map(|token| SpawnRequest::Remote { fields, token });
        let (connection, node) = (self.connection, self.connection.node);
        let (parent_key, request_key) = (self.their_pid(parent)?, reference_key(request)?);
        let (module, function, _arity): (Atom, Atom, usize) = call.decode()?;
        require(leader.is_pid() && options.as_list().is_some() && arguments.as_list().is_some())?;
        let mut flags = 0;
        let outcome = spawn_options(node, Pid(0), options).ok_or(atom!(badopt)).and_then(|options| {
            let tie = (options.link || options.monitor.is_some()).then(|| connection.clone() as Arc<dyn Tie>);
            let (is_tied, options) = (tie.is_some(), SpawnOptions { request: traced.as_ref(), ..options });
            let child = node.spawn_for_remote((module, function, arguments), &options, [parent, leader], tie);
            let child = child.or(Err(atom!(system_limit)))?;
            let mut relations = Relations::default();
            if options.link {
                flags |= spawned::LINKED;
                relations.links.insert(parent_key, Link::to(parent));
            }
            if options.monitor.is_some() {
                flags |= spawned::MONITORED;
                relations
                    .watchers
                    .insert(request_key, Monitor::new(self.heap, child.into(), parent, request));
            }
            if is_tied {
                self.state.processes.insert(child, relations);
            }
            Ok(child)
        });
        let outcome = outcome.map_or_else(Term::from, Term::from);
        let reply = [request, parent, self.heap.term(flags), outcome];
        match traced.and_then(|traced| traced.reply_token(node, self.heap, outcome)) {
            None => connection.control(self.state, None, op::SPAWN_REPLY, &reply),
            Some(token) => {
                connection.control(self.state, None, op::TRACED_SPAWN_REPLY, &[&reply[..], &[token]].concat())
            }
        }
        Ok(())
    }

    /// Acts on a spawn reply.
    pub fn spawned(
        &mut self,
        reference: Term<'p>,
        parent: Term<'p>,
        flags: u32,
        outcome: Term<'p>,
        token: Option<Term<'p>>,
    ) -> Result<()> {
        let (connection, node) = (self.connection, self.connection.node);
        let child: Option<Identifier> = if outcome.is_atom() { None } else { Some(self.their_pid(outcome)?) };
        let (Some(pid), Some(own)) = (own_pid(parent)?, own_reference(reference)?) else { return Ok(()) };
        let has = |flag| child.is_some() && flags & flag != 0;
        let (is_linked, is_monitored) = (has(spawned::LINKED), has(spawned::MONITORED));
        let awaited = self.state.processes.get_mut(&pid);
        let Some((request, relations)) =
            awaited.and_then(|found| Some((found.requests.remove(&own.number())?, found)))
        else {
            let reason = self.state.orphans.remove(&own.number());
            if is_monitored {
                connection.control(self.state, Some(pid), op::DEMONITOR, &[parent, outcome, reference]);
            }
            if let (true, Some(reason)) = (is_linked, reason) {
                connection.report_end(
                    self.state,
                    Some(pid),
                    op::EXIT,
                    &[parent, outcome],
                    reason.get(),
                    None,
                );
            }
            return Ok(());
        };
        if let Some(child) = child.clone().filter(|_| is_linked) {
            relations
                .links
                .insert(child, Link { has_priority: request.link_has_priority, ..Link::to(outcome) });
            node.trace_relation(pid.into(), atom!(link), outcome);
        }
        if is_monitored {
            relations.monitors.insert(own.number(), Monitor::new(self.heap, parent, outcome, reference));
            let options = MonitorOptions {
                has_priority: request.monitor_has_priority,
                alias: request.alias,
                tag: request.monitor_tag.as_ref().map(Stored::get),
            };
            node.add_remote_monitor(pid, own.number(), outcome, options, connection.clone());
        }
        if let Some(token) = token {
            let verdict = if child.is_some() { Atom::OK } else { Atom::ERROR };
            node.expect_token(
                parent,
                self.heap.term((request.reply_tag.get(), reference, verdict, outcome)),
                token,
            );
        }
        request.reply(node, pid, outcome);
        Ok(())
    }
}
