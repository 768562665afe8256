//! This node's name, and subscriptions to the coming and going of others.

use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_runtime::process::with_scratch;
use purlin_runtime::{Context, Node, Owned, Peer, bif, clock};
use purlin_term::{Atom, Error, Host, NodeName, Pid, Reference, Result, Term, atom};
use std::sync::Arc;

const VISIBLE: usize = 1;
const HIDDEN: usize = 2;
const REASON: usize = 4;
const CONNECTION: usize = 8;
const AS_LIST: usize = 16;

/// A node that has come or gone.
pub struct NodeEvent<'p> {
    pub name: Atom,
    pub is_visible: bool,
    /// Absent for this node itself.
    pub connection: Option<u32>,
    /// Absent if it has come.
    pub down_reason: Option<Term<'p>>,
}

/// For each process that monitors nodes: when it began to, and how many monitors it has with each set of options.
#[derive(Default)]
struct NodeMonitors(Mutex<HashMap<Pid, (i64, [u32; 32])>>);

/// Takes a process out of `NodeMonitors` when it ends.
struct Subscription;

impl Owned for Subscription {
    fn owner_exited(self: Arc<Self>, node: &'static Node, owner: Pid) {
        node.state::<NodeMonitors>().0.lock().remove(&owner);
    }
}

/// Adds a monitor with these options or removes all such. Returns how many there were.
pub(super) fn monitor_nodes(cx: &Context, options: Term, add: bool) -> Result<u32> {
    let mut set = if options.is_nil() { AS_LIST } else { 0 };
    let map = if options.is_nil() { cx.empty_map() } else { options.decode()? };
    for (name, value) in map.iter() {
        set |= match name.atom_name().zip(value.atom_name()).ok_or(Error::Badarg)? {
            ("node_type", "visible") => VISIBLE,
            ("node_type", "hidden") => HIDDEN,
            ("node_type", "all") => VISIBLE | HIDDEN,
            ("nodedown_reason", "true") => REASON,
            ("connection_id", "true") => CONNECTION,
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
    let (since, counts) = monitors.entry(pid).or_default();
    if *counts == [0; 32] {
        *since = clock::monotonic_nanos();
    }
    let count = &mut counts[set];
    Ok(std::mem::replace(count, if add { count.saturating_add(1) } else { 0 }))
}

/// Tells the processes that monitor nodes.
pub fn announce_node(node: &'static Node, event: NodeEvent) {
    let tag = if event.down_reason.is_some() { atom!(nodedown) } else { atom!(nodeup) };
    let kind = if event.is_visible { atom!(visible) } else { atom!(hidden) };
    let connection = event.connection.map_or(Term::UNDEFINED, |id| Term::small(id.into()));
    let wants =
        |set: usize| if event.is_visible { set & (VISIBLE | HIDDEN) != HIDDEN } else { set & HIDDEN != 0 };
    for (&pid, (_, counts)) in node.state::<NodeMonitors>().0.lock().iter() {
        for (set, &count) in counts.iter().enumerate().filter(|&(set, &count)| count > 0 && wants(set)) {
            with_scratch(|heap| {
                let info = [
                    (CONNECTION, atom!(connection_id), Some(connection)),
                    (REASON, atom!(nodedown_reason), event.down_reason),
                    (VISIBLE | HIDDEN, atom!(node_type), Some(kind.into())),
                ];
                let info = info
                    .into_iter()
                    .filter(|item| set & item.0 != 0)
                    .filter_map(|item| Some((item.1, item.2?)));
                let message = match set {
                    AS_LIST => heap.term((tag, event.name)),
                    _ if set & AS_LIST != 0 => heap.term((tag, event.name, heap.list(info))),
                    _ => heap.term((tag, event.name, heap.map(info))),
                };
                (0..count).for_each(|_| _ = node.send(pid, message));
            });
        }
    }
}

/// `{Pid, Options}` for each subscription, newest first, with the options as `net_kernel:monitor_nodes/2` takes them.
pub(crate) fn node_subscriptions(cx: &Context) -> Term<'_> {
    let mut all = Vec::new();
    let mut monitors: Vec<_> = cx.node().state::<NodeMonitors>().0.lock().clone().into_iter().collect();
    monitors.sort_unstable_by_key(|&(_, (since, _))| std::cmp::Reverse(since));
    for (pid, (_, counts)) in monitors {
        for (set, &count) in counts.iter().enumerate() {
            let kind =
                [None, Some(atom!(visible)), Some(atom!(hidden)), Some(atom!(all))][set & (VISIBLE | HIDDEN)];
            let reason = (set & REASON != 0).then(|| atom!(nodedown_reason).into());
            let options = reason.into_iter().chain(kind.map(|kind| cx.term((atom!(node_type), kind))));
            all.extend(std::iter::repeat_n((pid, cx.list(options)), count as usize));
        }
    }
    cx.list(all)
}

/// As `is_alive/0`: the node has a name, or will get one from the first node that it connects to.
pub fn is_distributed(cx: &Context) -> bool {
    cx.node().node_name() != NodeName::unnamed()
        || cx.persistent_get(cx.term((atom!(erts_internal), atom!(dynamic_node_name)))).is_some()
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

#[bif(erts_internal:get_creation/0, effect = Reads, needs = Nothing)]
fn get_creation(cx: &Context) -> Term<'_> {
    match cx.node().node_name().creation {
        0 => Term::UNDEFINED,
        creation => cx.term(creation),
    }
}
