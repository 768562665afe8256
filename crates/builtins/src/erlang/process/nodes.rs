//! Nodes and distribution, as a node that is not distributed answers.

use super::each_option;
use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_runtime::{Context, Node, Owned, Peer, bif};
use purlin_term::{Atom, Error, Host, Map, Pid, Reference, Result, Term, atom};
use std::sync::Arc;

/// For each process that monitors nodes, how many monitors it has with each set of options.
#[derive(Default)]
struct NodeMonitors(Mutex<HashMap<Pid, [u32; 32]>>);

/// Takes a process out of `NodeMonitors` when it ends.
struct Subscription;

impl Owned for Subscription {
    fn owner_exited(self: Arc<Self>, node: &'static Node, owner: Pid) {
        node.state::<NodeMonitors>().0.lock().remove(&owner);
    }
}

/// Adds a monitor with these options or removes all such. Returns how many there were.
pub(super) fn monitor_nodes(cx: &Context, options: Term, add: bool) -> Result<u32> {
    const VISIBLE: usize = 1;
    const HIDDEN: usize = 2;
    const AS_LIST: usize = 16;
    let mut set = if options.is_nil() { AS_LIST } else { 0 };
    let map = if options.is_nil() { cx.empty_map() } else { options.decode()? };
    for (name, value) in map.iter() {
        set |= match name.atom_name().zip(value.atom_name()).ok_or(Error::Badarg)? {
            ("node_type", "visible") => VISIBLE,
            ("node_type", "hidden") => HIDDEN,
            ("node_type", "all") => VISIBLE | HIDDEN,
            ("nodedown_reason", "true") => 4,
            ("connection_id", "true") => 8,
            ("nodedown_reason" | "connection_id", "false") => 0,
            ("list", "true") => AS_LIST,
            _ => return Err(Error::Badarg),
        };
    }
    let (node, pid) = (cx.node(), cx.pid());
    let mut monitors = node.state::<NodeMonitors>().0.lock();
    if !monitors.contains_key(&pid) && !node.own(pid, Reference::unique().number(), Arc::new(Subscription)) {
        return Ok(0);
    }
    let count = &mut monitors.entry(pid).or_default()[set];
    Ok(std::mem::replace(count, if add { count.saturating_add(1) } else { 0 }))
}

#[bif(erlang:node/0, effect = Reads, needs = Nothing)]
fn node(cx: &Context) -> Atom {
    cx.node().node_name().name
}

#[bif(erlang:node/1, effect = Reads, needs = Nothing)]
fn node_of(cx: &Context, identifier: Term) -> Result<Atom> {
    if identifier.decode::<Peer>().is_ok() || identifier.as_reference().is_some() {
        return Ok(node(cx));
    }
    identifier.as_external().map(|external| external.node.name).ok_or(Error::Badarg)
}

#[bif(erlang:nodes/0, effect = Reads, needs = Nothing)]
fn visible_nodes(cx: &Context) -> Result<Vec<Atom>> {
    nodes(cx, atom!(visible).into())
}

#[bif(erlang:nodes/1, effect = Reads, needs = Nothing)]
fn nodes<'p>(cx: &'p Context, kinds: Term<'p>) -> Result<Vec<Atom>> {
    let mut has_this = false;
    each_option(if kinds.is_atom() { cx.cons(kinds, Term::NIL) } else { kinds }, |kind| {
        match kind.atom_name()? {
            "this" | "known" => has_this = true,
            "visible" | "hidden" | "connected" => {}
            _ => return None,
        }
        Some(())
    })
    .ok_or(Error::Badarg)?;
    Ok(has_this.then(|| node(cx)).into_iter().collect())
}

#[bif(erlang:nodes/2, effect = Reads, needs = Nothing)]
fn nodes_with_info<'p>(cx: &'p Context, kinds: Term<'p>, wanted: Map<'p>) -> Result<Term<'p>> {
    let mut info = Vec::new();
    let mut known_keys = 0;
    for (key, value) in [(atom!(connection_id), Atom::UNDEFINED), (atom!(node_type), atom!(this))] {
        if let Some(is_wanted) = wanted.get(key.into()) {
            known_keys += 1;
            info.extend(is_wanted.decode::<bool>()?.then_some((key, value)));
        }
    }
    if known_keys != wanted.len() {
        return Err(Error::Badarg);
    }
    let info = cx.map(info);
    Ok(cx.list(nodes(cx, kinds)?.into_iter().map(|name| (name, info))))
}

#[bif(erlang:monitor_node/2, effect = Writes, needs = Nothing)]
fn monitor_node(cx: &Context, name: Atom, _add: bool) -> Result<bool> {
    if name == node(cx) { Ok(true) } else { Err(cx.error(atom!(notalive))) }
}

#[bif(erlang:monitor_node/3, effect = Writes, needs = Nothing)]
fn monitor_node_with(cx: &Context, name: Atom, add: bool, options: Term) -> Result<bool> {
    each_option(options, |option| (option == atom!(allow_passive_connect)).then_some(()))
        .ok_or_else(|| cx.badarg(atom!(badopt)))?;
    monitor_node(cx, name, add)
}

#[bif(erts_internal:get_creation/0, effect = Reads, needs = Nothing)]
fn get_creation(cx: &Context) -> Term<'_> {
    match cx.node().node_name().creation {
        0 => Term::UNDEFINED,
        creation => cx.term(creation),
    }
}

/// No term is the handle of a connection.
#[bif(erlang:dist_get_stat/1, effect = Reads, needs = Network)]
fn dist_get_stat(_connection: Term) -> Result<bool> {
    Err(Error::Badarg)
}

#[bif(erlang:dist_ctrl_put_data/2, effect = Writes, needs = Network)]
fn dist_ctrl_put_data(connection: Term, _data: Term) -> Result<bool> {
    dist_get_stat(connection)
}

/// No process controls a connection.
#[bif(erlang:dist_ctrl_get_data/1, effect = Writes, needs = Network)]
#[bif(erlang:dist_ctrl_get_data_notification/1, effect = Writes, needs = Network)]
fn not_a_controller(cx: &Context, _connection: Term) -> Result<bool> {
    Err(cx.error(atom!(notsup)))
}

#[bif(erlang:dist_ctrl_get_opt/2, effect = Reads, needs = Network)]
#[bif(erlang:dist_ctrl_input_handler/2, effect = Writes, needs = Network)]
fn not_a_controller_2(cx: &Context, connection: Term, _: Term) -> Result<bool> {
    not_a_controller(cx, connection)
}

#[bif(erlang:dist_ctrl_set_opt/3, effect = Writes, needs = Network)]
fn not_a_controller_3(cx: &Context, connection: Term, _: Term, _: Term) -> Result<bool> {
    not_a_controller(cx, connection)
}

#[bif(erts_internal:get_dflags/0, effect = Reads, needs = Network)]
fn distribution(cx: &Context) -> Result<bool> {
    Err(cx.not_implemented(atom!(distribution)))
}

#[bif(erts_internal:new_connection/1, effect = Writes, needs = Network)]
fn distribution_1(cx: &Context, _: Term) -> Result<bool> {
    distribution(cx)
}

#[bif(erlang:setnode/2, effect = Writes, needs = Network)]
#[bif(erts_internal:abort_pending_connection/2, effect = Writes, needs = Network)]
fn distribution_2(cx: &Context, _: Term, _: Term) -> Result<bool> {
    distribution(cx)
}

#[bif(erts_internal:create_dist_channel/3, effect = Writes, needs = Network)]
fn distribution_3(cx: &Context, _: Term, _: Term, _: Term) -> Result<bool> {
    distribution(cx)
}
