//! The BIFs that name this node, set connections up, carry their packets and ask about other nodes.

use crate::cluster::{Cluster, Ticket};
use crate::connection::{Connection, Controller, State};
use crate::protocol::flag;
use purlin_builtins::is_distributed;
use purlin_io::Carrier;
use purlin_runtime::{Context, Peer, bif};
use purlin_term::external::{DecodeOptions, Input, VERSION, decode_bare};
use purlin_term::{Atom, Error, Host, Map, NodeName, Pid, Result, Term, atom, iodata};
use std::borrow::Cow;
use std::sync::Arc;

const BYTES_PER_REDUCTION: usize = 64;

fn cluster(cx: &Context) -> &'static Cluster {
    Cluster::of(cx.node())
}

/// An atom of the form `name@host` that is not this node's name.
fn other_node(cx: &Context, term: Term) -> Result<Atom> {
    let is_valid = |name: &Atom| {
        let is_plain = |char: char| char.is_alphanumeric() || "_-".contains(char);
        let parts = name.name().split_once('@');
        parts.is_some_and(|(own, host)| {
            !own.is_empty() && own.chars().all(is_plain) && !host.is_empty() && !host.contains('@')
        })
    };
    term.as_atom().filter(is_valid).filter(|&name| name != cx.node().node_name().name).ok_or(Error::Badarg)
}

#[bif(erlang:setnode/2, effect = Writes, needs = Network)]
fn setnode(cx: &Context, name: Term, creation: u32) -> Result<bool> {
    let Some(Peer::Process(net_kernel)) = cx.node().root.whereis(atom!(net_kernel)) else {
        return Err(Error::Badarg);
    };
    cluster(cx)
        .start(cx.node(), net_kernel, other_node(cx, name)?, creation)
        .then_some(true)
        .ok_or(Error::Badarg)
}

/// The record `erts_dflags`: the default, mandatory, addable and rejectable flags, and those that need order.
#[bif(erts_internal:get_dflags/0, effect = Pure, needs = Nothing)]
fn dflags(cx: &Context) -> Term<'_> {
    let offered = flag::offered(cx.node().config.release);
    let sets = [offered, flag::MANDATORY, offered, flag::REJECTABLE, flag::ATOM_CACHE];
    cx.tuple(&[&[atom!(erts_dflags).into()][..], &sets.map(|set| cx.term(set))].concat())
}

#[bif(erts_internal:new_connection/1, effect = Writes, needs = Network)]
fn new_connection<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    Ok(cluster(cx).find_or_add(cx.node(), other_node(cx, name)?).term(cx))
}

#[bif(erts_internal:abort_pending_connection/2, effect = Control, needs = Network)]
fn abort_pending_connection(cx: &Context, name: Atom, ticket: Term) -> Result<bool> {
    let connection =
        Ticket::read(ticket).filter(|connection| connection.name == name).ok_or(Error::Badarg)?;
    let is_gone = cluster(cx).abort(connection);
    cx.heed_signals();
    Ok(is_gone)
}

#[bif(erts_internal:create_dist_channel/3, effect = Control, needs = Network)]
fn create_channel<'p>(
    cx: &'p Context,
    name: Term<'p>,
    controller: Term<'p>,
    handshake: Term<'p>,
) -> Term<'p> {
    let create = || {
        let (name, (flags, creation)) = (other_node(cx, name).ok()?, handshake.decode::<(u64, u32)>().ok()?);
        let controller = match controller.decode().ok()? {
            Peer::Process(pid) => Controller::Process(pid),
            Peer::Port(id) => Controller::Port(Carrier::new(cx.node().port(id)?)?),
        };
        if flag::MANDATORY & !flags != 0 {
            cx.node().log_error("Node ~p lacks capabilities that a connection must have~n", cx.list([name]));
            return None;
        }
        let ticket = cluster(cx).find(name)?;
        cluster(cx).establish(&ticket, controller, (flags, creation), cx.pid()).then(|| ticket.term(cx))
    };
    create().map_or(atom!(badarg).into(), |ticket| cx.term((Atom::OK, ticket)))
}

#[bif(erlang:dist_get_stat/1, effect = Reads, needs = Network)]
fn statistics(ticket: Term) -> Result<(Atom, u64, u64, usize)> {
    let read = |state: &mut State| (Atom::OK, state.frames_in, state.outbox.frames_out, state.outbox.bytes());
    Ticket::read(ticket).and_then(|connection| connection.update(read)).ok_or(Error::Badarg)
}

/// Changes the connection that the running process controls.
fn as_controller<T>(cx: &Context, ticket: Term, change: impl FnOnce(&mut State) -> T) -> Result<T> {
    let controls = |state: &mut State| state.controller() == Some(cx.pid().into());
    let changed = Ticket::read(ticket)
        .and_then(|connection| connection.update(|state| controls(state).then(|| change(state)))?);
    changed.ok_or_else(|| match cluster(cx).connections().iter().any(|other| other.peek(controls)) {
        true => Error::Badarg,
        false => cx.error(atom!(notsup)),
    })
}

#[bif(erlang:dist_ctrl_get_data/1, effect = Writes, needs = Network)]
fn get_data<'p>(cx: &'p Context, ticket: Term<'p>) -> Result<Term<'p>> {
    let flags = Ticket::read(ticket).map_or(0, |connection| connection.flags());
    let (frame, with_size) =
        as_controller(cx, ticket, |state| (state.outbox.take(flags), state.wants_sizes))?;
    let Some(frame) = frame else { return Ok(atom!(none).into()) };
    let (size, data) = (frame.size(), frame.into_iovec(cx));
    Ok(if with_size { cx.term((size, data)) } else { data })
}

#[bif(erlang:dist_ctrl_get_data_notification/1, effect = Writes, needs = Network)]
fn request_notice(cx: &Context, ticket: Term) -> Result<Atom> {
    as_controller(cx, ticket, |state| state.wants_notice = true).map(|()| Atom::OK)
}

#[bif(erlang:dist_ctrl_get_opt/2, effect = Reads, needs = Network)]
fn get_option(cx: &Context, ticket: Term, name: Term) -> Result<bool> {
    as_controller(cx, ticket, |state| (name == atom!(get_size)).then_some(state.wants_sizes))?
        .ok_or(Error::Badarg)
}

#[bif(erlang:dist_ctrl_set_opt/3, effect = Writes, needs = Network)]
fn set_option(cx: &Context, ticket: Term, name: Term, value: Term) -> Result<bool> {
    let value = value.as_bool().filter(|_| name == atom!(get_size));
    as_controller(cx, ticket, |state| Some(std::mem::replace(&mut state.wants_sizes, value?)))?
        .ok_or(Error::Badarg)
}

/// Any process may choose the handler for a connection that a port controls.
#[bif(erlang:dist_ctrl_input_handler/2, effect = Writes, needs = Network)]
fn set_input_handler(cx: &Context, ticket: Term, handler: Term) -> Result<Atom> {
    let connection = Ticket::read(ticket).ok_or_else(|| cx.error(atom!(notsup)))?;
    let handler: Pid = handler.decode()?;
    connection.peek(|state| match state.controller() {
        Some(Peer::Process(pid)) if pid != cx.pid() => Err(Error::Badarg),
        Some(_) => {
            state.input_handler = Some(handler);
            Ok(Atom::OK)
        }
        None => Err(Error::Badarg),
    })
}

#[bif(erlang:dist_ctrl_put_data/2, effect = Control, needs = Network)]
fn put_data(cx: &Context, ticket: Term, data: Term) -> Result<Atom> {
    let connection: &Arc<Connection> = Ticket::read(ticket).ok_or(Error::Badarg)?;
    if connection.peek(|state| state.input_handler) != Some(cx.pid()) {
        return Err(cx.error(atom!(notsup)));
    }
    let frame = iodata::to_bytes(data)?;
    connection.receive(&frame);
    cx.charge(1 + frame.len() / BYTES_PER_REDUCTION);
    cx.heed_signals();
    Ok(Atom::OK)
}

/// Decodes a term as if a header had referred to these cached atoms.
#[bif(erts_debug:dist_ext_to_term/2, effect = Writes, needs = Nothing)]
fn decode_with_cache<'p>(cx: &'p Context, atoms: &[Term], bytes: Cow<[u8]>) -> Result<Term<'p>> {
    let atoms = atoms.iter().map(|atom| atom.decode()).collect::<Result<Vec<Atom>>>()?;
    let body = bytes.strip_prefix(&[VERSION]).ok_or(Error::Badarg)?;
    decode_bare(cx, cx.node(), &mut Input(body), DecodeOptions { cached: &atoms, ..DecodeOptions::default() })
        .map(|term| cx.copy(term))
}

/// The nodes of these kinds: the name, the kind and the connection's number of each.
fn listed(cx: &Context, kinds: Term) -> Result<Vec<(Atom, Atom, Option<u32>)>> {
    let (this, visible, hidden, known) = (atom!(this), atom!(visible), atom!(hidden), atom!(known));
    let mut wanted = Vec::new();
    for kind in kinds.as_atom().map_or_else(|| kinds.decode(), |kind| Ok(vec![kind]))? {
        match kind.name() {
            "this" | "visible" | "hidden" => wanted.push(kind),
            "connected" => wanted.extend([visible, hidden]),
            "known" => wanted.extend([this, visible, hidden, known]),
            _ => return Err(Error::Badarg),
        }
    }
    let (cluster, here) = (cluster(cx), cx.node().node_name().name);
    let is_up = |connection: &Ticket| connection.peek(|state| state.controller().is_some());
    let mut all = Vec::new();
    if wanted.contains(&known) {
        let is_absent = |&name: &Atom| name != here && !cluster.find(name).is_some_and(|found| is_up(&found));
        all.extend(cluster.known().into_iter().filter(is_absent).map(|name| (name, known, None)));
    }
    let mut up = cluster.connections();
    up.retain(is_up);
    up.sort_by_key(|connection| connection.is_visible());
    all.extend(up.iter().map(|up| (up.name, if up.is_visible() { visible } else { hidden }, Some(up.id))));
    all.push((here, this, None));
    all.retain(|(_, kind, _)| wanted.contains(kind));
    Ok(all)
}

#[bif(erlang:nodes/0, effect = Reads, needs = Nothing)]
fn visible_nodes(cx: &Context) -> Result<Term<'_>> {
    nodes(cx, atom!(visible).into())
}

#[bif(erlang:nodes/1, effect = Reads, needs = Nothing)]
fn nodes<'p>(cx: &'p Context, kinds: Term<'p>) -> Result<Term<'p>> {
    Ok(cx.list(listed(cx, kinds)?.into_iter().map(|(name, ..)| name)))
}

#[bif(erlang:nodes/2, effect = Reads, needs = Nothing)]
fn nodes_with_info<'p>(cx: &'p Context, kinds: Term<'p>, items: Map<'p>) -> Result<Term<'p>> {
    let mut wanted = Vec::new();
    for (item, is_wanted) in items.iter() {
        if item != atom!(connection_id) && item != atom!(node_type) {
            return Err(Error::Badarg);
        }
        wanted.extend(is_wanted.decode::<bool>()?.then_some(item));
    }
    Ok(cx.list(listed(cx, kinds)?.into_iter().map(|(name, kind, id)| {
        let id = id.map_or(Term::UNDEFINED, |id| cx.term(id));
        (
            name,
            cx.map(
                wanted.iter().map(|&item| (item, if item == atom!(node_type) { kind.into() } else { id })),
            ),
        )
    })))
}

#[bif(erlang:monitor_node/2, effect = Control, needs = Network)]
fn monitor_node<'p>(cx: &'p Context, name: Term<'p>, add: Term<'p>) -> Result<bool> {
    monitor_node_with(cx, name, add, Term::NIL)
}

#[bif(erlang:monitor_node/3, effect = Control, needs = Network)]
fn monitor_node_with<'p>(cx: &'p Context, name: Term<'p>, add: Term<'p>, options: Term<'p>) -> Result<bool> {
    if !options.as_list().is_some_and(|list| list.iter().all(|option| option == atom!(allow_passive_connect)))
    {
        return Err(cx.badarg(atom!(badopt)));
    }
    let (cluster, other) = (cluster(cx), name.decode::<Atom>()?);
    if !is_distributed(cx) && other != NodeName::unnamed().name {
        return Err(cx.error(atom!(notalive)));
    }
    if !add.decode::<bool>()? {
        let remove = |state: &mut State| {
            let count = &mut state.processes.get_mut(&cx.pid())?.node_monitors;
            *count = count.saturating_sub(1);
            Some(())
        };
        cluster.find(other).map(|connection| connection.peek(remove));
    } else if other != cx.node().node_name().name {
        let connection = match options.is_nil() {
            true => cluster.reach(cx.node(), other),
            false => {
                cluster.find(other).filter(|connection| connection.peek(|state| state.controller().is_some()))
            }
        };
        let watch = |connection: Ticket| {
            connection.update(|state| connection.relations(state, cx.pid()).map(|own| own.node_monitors += 1))
        };
        if connection.and_then(watch).is_none() {
            return Err(cx.tail_call(atom!(erlang), atom!(dmonitor_node), &[name, add, options]));
        }
    }
    Ok(true)
}
