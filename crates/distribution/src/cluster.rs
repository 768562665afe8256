//! The table of connections, and the coming and going of nodes, this one included.

use crate::connection::{Connection, Controller, Phase};
use crate::incoming::Inlet;
use crate::protocol::flag;
use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use purlin_builtins::{NodeEvent, announce_node};
use purlin_runtime::process::{Aftermath, Tie};
use purlin_runtime::{Node, Peer};
use purlin_term::{Atom, Handle, Heap, NodeName, Pid, Resource, Term, atom};
use std::sync::Arc;

/// Lower creations belong to the old one-byte format.
const LEAST_CREATION: u32 = 4;

#[derive(Default)]
pub struct Cluster {
    table: RwLock<Table>,
    /// Held while a node comes or goes, so that its `nodedown` is out before its next `nodeup`.
    changes: Mutex<()>,
}

#[derive(Default)]
struct Table {
    /// Present while this node has a name.
    net_kernel: Option<Pid>,
    /// Those that are pending or up.
    connections: HashMap<Atom, Ticket>,
    /// Every node that a connection was tried to, and its creation when it was last up.
    known: HashMap<Atom, Option<u32>>,
    last_id: u32,
    /// The names that this node has had, each with the creations that identifiers may still hold.
    former: HashMap<Atom, HashSet<u32>>,
}

impl Table {
    fn add(&mut self, node: &'static Node, name: Atom) -> Ticket {
        self.last_id = self.last_id.wrapping_add(1);
        let ticket = Ticket(Handle::new(Shared(Connection::new(node, name, self.last_id))));
        self.connections.insert(name, ticket.clone());
        self.known.entry(name).or_default();
        ticket
    }
}

/// A connection as Erlang holds it.
#[derive(Clone)]
pub struct Ticket(Handle<Shared>);

struct Shared(Arc<Connection>);

impl Resource for Shared {}

impl std::ops::Deref for Ticket {
    type Target = Arc<Connection>;

    fn deref(&self) -> &Arc<Connection> {
        &self.0.0
    }
}

impl Ticket {
    pub fn term<'p>(&self, heap: &'p Heap) -> Term<'p> {
        heap.term((self.id, self.0.clone()))
    }

    /// The connection that such a term stands for.
    pub fn read(term: Term<'_>) -> Option<&Arc<Connection>> {
        let [id, resource] = term.as_array()?;
        resource.as_resource::<Shared>().map(|shared| &shared.0).filter(|found| id.decode() == Ok(found.id))
    }
}

/// Takes the node's name away when `net_kernel` ends.
struct NetKernel(&'static Node);

impl Tie for NetKernel {
    fn ended(&self, _: Peer, reason: Term) {
        let reason = if reason == atom!(no_network) { reason } else { atom!(net_kernel_terminated).into() };
        Cluster::of(self.0).stop(self.0, reason);
    }
}

impl Cluster {
    pub fn of(node: &'static Node) -> &'static Cluster {
        node.state()
    }

    /// Names this node. False if it has a name, or if `net_kernel` is dead.
    pub fn start(&'static self, node: &'static Node, net_kernel: Pid, name: Atom, creation: u32) -> bool {
        let _changing = self.changes.lock();
        let mut table = self.table.write();
        if table.net_kernel.is_some() || !node.tie(net_kernel.into(), Arc::new(NetKernel(node))) {
            return false;
        }
        let mut own = NodeName { name, creation: creation.max(LEAST_CREATION) };
        while table.former.get(&name).is_some_and(|used| used.contains(&own.creation)) {
            own.creation = own.creation.wrapping_add(1).max(LEAST_CREATION);
        }
        if table.former.is_empty() {
            node.at_halt(|flush| {
                self.connections().iter().filter(|_| flush).for_each(|connection| connection.drain())
            });
        }
        table.former.entry(name).or_default().insert(own.creation);
        table.net_kernel = Some(net_kernel);
        node.set_remote(self);
        own.make_current();
        announce_node(node, NodeEvent { name, is_visible: true, connection: None, down_reason: None });
        true
    }

    fn stop(&self, node: &'static Node, reason: Term) {
        self.table.write().net_kernel = None;
        self.connections().iter().for_each(|connection| self.kill(connection, reason));
        let _changing = self.changes.lock();
        if !self.is_alive() {
            let name = NodeName::current().name;
            NodeName::unnamed().make_current();
            announce_node(
                node,
                NodeEvent { name, is_visible: true, connection: None, down_reason: Some(reason) },
            );
        }
    }

    pub fn avoid_creation(&self, NodeName { name, creation }: NodeName) {
        self.table.write().former.get_mut(&name).map(|used| used.insert(creation));
    }

    fn is_alive(&self) -> bool {
        self.table.read().net_kernel.is_some()
    }

    /// The connection that is pending or up.
    pub fn find(&self, name: Atom) -> Option<Ticket> {
        self.table.read().connections.get(&name).cloned()
    }

    /// Those that are pending or up, oldest first.
    pub fn connections(&self) -> Vec<Ticket> {
        let mut all: Vec<_> = self.table.read().connections.values().cloned().collect();
        all.sort_unstable_by_key(|connection| connection.id);
        all
    }

    pub fn known(&self) -> Vec<Atom> {
        self.table.read().known.keys().copied().collect()
    }

    pub fn last_creation(&self, name: Atom) -> Option<u32> {
        *self.table.read().known.get(&name)?
    }

    /// The connection to a node, which `net_kernel` is asked to make if there is none.
    /// Nothing if this node has no name.
    pub fn reach(&self, node: &'static Node, name: Atom) -> Option<Ticket> {
        self.find(name).or_else(|| {
            let mut table = self.table.write();
            let net_kernel = table.net_kernel?;
            Some(table.connections.get(&name).cloned().unwrap_or_else(|| {
                let ticket = table.add(node, name);
                node.send_with(net_kernel, |heap| heap.term((atom!(auto_connect), name, ticket.term(heap))));
                ticket
            }))
        })
    }

    /// The connection to a node, or a new pending one. This node may be yet to get its name through it.
    pub fn find_or_add(&self, node: &'static Node, name: Atom) -> Ticket {
        let mut table = self.table.write();
        table.connections.get(&name).cloned().unwrap_or_else(|| table.add(node, name))
    }

    /// Brings a pending connection up, at the request of `setup`. False if it cannot be.
    pub fn establish(
        &self,
        ticket: &Ticket,
        controller: Controller,
        (flags, creation): (u64, u32),
        setup: Pid,
    ) -> bool {
        let (node, name, peer) = (ticket.node, ticket.name, controller.peer());
        let changing = self.changes.lock();
        let Some(net_kernel) = self.table.read().net_kernel else { return false };
        let is_taken = |other: &Ticket| other.peek(|state| state.controller()) == Some(peer);
        if self.connections().iter().any(is_taken) {
            return false;
        }
        let is_open = ticket.peek(|state| {
            let connection: &Arc<Connection> = ticket;
            let can_open = matches!(state.phase, Phase::Pending)
                && match &controller {
                    Controller::Port(port) => port.attach(Arc::new(Inlet(connection.clone()))),
                    Controller::Process(_) => true,
                }
                && node.tie(peer, connection.clone());
            if can_open {
                self.table.write().known.insert(name, Some(creation));
                node.send_with(net_kernel, |heap| heap.term((atom!(dist_ctrlr), peer, name, setup)));
                ticket.open(state, controller, flags);
                if flags & flag::SPAWN == 0 {
                    ticket.refuse_requests(state);
                }
                announce_node(node, ticket.event(None));
            }
            can_open
        });
        drop(changing);
        ticket.update(|_| ());
        is_open
    }

    /// Gives up a pending connection. False if it is up.
    pub fn abort(&self, connection: &Connection) -> bool {
        let changing = self.changes.lock();
        let is_up = connection.peek(|state| state.controller().is_some());
        let aftermath = if is_up { Aftermath::default() } else { self.remove(connection) };
        drop(changing);
        aftermath.finish(connection.node);
        !is_up
    }

    /// Ends a connection, and gives its controller if it was up.
    pub fn close(&self, connection: &Connection, reason: Term) -> Option<Peer> {
        let changing = self.changes.lock();
        let controller = connection.peek(|state| state.controller());
        let aftermath = self.remove(connection);
        if controller.is_some() {
            announce_node(connection.node, connection.event(Some(reason)));
        }
        drop(changing);
        aftermath.finish(connection.node);
        controller
    }

    /// Ends a connection and its controller.
    pub fn kill(&self, connection: &Connection, reason: Term) {
        if let Some(controller) = self.close(connection, reason) {
            connection.node.terminate(controller, reason);
        }
    }

    /// It leaves the table first, so that whoever hears of the loss and tries again gets a new one.
    fn remove(&self, connection: &Connection) -> Aftermath {
        let mut table = self.table.write();
        if table.connections.get(&connection.name).is_some_and(|current| current.id == connection.id) {
            table.connections.remove(&connection.name);
        }
        drop(table);
        connection.shut()
    }
}

impl Connection {
    pub fn is_visible(&self) -> bool {
        self.flags() & flag::PUBLISHED != 0
    }

    fn event<'p>(&self, down_reason: Option<Term<'p>>) -> NodeEvent<'p> {
        NodeEvent { name: self.name, is_visible: self.is_visible(), connection: Some(self.id), down_reason }
    }
}
