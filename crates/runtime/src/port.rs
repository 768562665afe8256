//! Ports: identity, links and the message protocol. A `Driver` does the work.

use crate::process::{Peer, Signals};
use crate::sync::{Guard, Lock};
use crate::{Context, Node, Subnode};
use hashbrown::HashMap;
use parking_lot::RwLock;
use purlin_term::{Atom, Error, Heap, Pid, PortId, Result, Term, atom, iodata};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The table is split, so that lookups of different ports seldom write the same lock.
const SHARDS: usize = 64;

/// What is behind a port. Any thread may call it, with no lock of the runtime held.
pub trait Driver: Any + Send + Sync {
    /// Takes the data of `port_command` or of `Port ! {Pid, {command, Data}}`.
    fn command(&self, port: &Port, caller: Pid, data: Term) -> Result<()>;
    /// Called once, before the port's links and monitors fire. It may run inside `Port::exit`.
    fn close(&self, port: &Port);
}

pub struct Port {
    id: PortId,
    node: &'static Node,
    subnode: &'static Subnode,
    connected: AtomicU64,
    signals: Lock<Signals>,
    driver: Box<dyn Driver>,
}

type Shard = RwLock<HashMap<PortId, Arc<Port>>>;

pub(crate) struct Ports {
    shards: [Shard; SHARDS],
    issued: AtomicU64,
    open: AtomicU64,
}

impl Default for Ports {
    fn default() -> Ports {
        Ports { shards: std::array::from_fn(|_| Shard::default()), issued: 0.into(), open: 0.into() }
    }
}

impl Ports {
    fn shard(&self, id: PortId) -> &Shard {
        &self.shards[id.0 as usize % SHARDS]
    }
}

impl Port {
    pub fn id(&self) -> PortId {
        self.id
    }

    pub fn node(&self) -> &'static Node {
        self.node
    }

    pub fn subnode(&self) -> &'static Subnode {
        self.subnode
    }

    /// The port's owner.
    pub fn connected(&self) -> Pid {
        Pid(self.connected.load(Acquire))
    }

    /// Changes the owner, but no link.
    pub fn set_connected(&self, owner: Pid) {
        self.connected.store(owner.0, Release);
    }

    pub fn is_open(&self) -> bool {
        self.lock().is(self.id)
    }

    pub fn name(&self) -> Option<Atom> {
        self.lock().name
    }

    pub fn links(&self) -> Vec<Peer> {
        self.lock().links()
    }

    pub fn monitored_by(&self) -> Vec<Pid> {
        self.lock().watchers()
    }

    /// Its driver, if that is a `T`.
    pub fn driver<T: Driver>(&self) -> Option<&T> {
        (&*self.driver as &dyn Any).downcast_ref()
    }

    /// Hands `data` to the driver.
    pub fn command(&self, caller: Pid, data: Term) -> Result<()> {
        let work = || self.command_untraced(caller, data);
        self.trace_request(caller, atom!(command), |heap| iodata::to_binary(heap, heap.copy(data)).ok(), work)
    }

    pub(crate) fn command_untraced(&self, caller: Pid, data: Term) -> Result<()> {
        self.driver.command(self, caller, data)
    }

    /// Sends a copy of `message` to the owner, unless the port is closed.
    pub fn send(&self, message: Term) {
        self.trace_send(self.connected(), message);
        // Under the lock, so that no message follows the port's exit signal.
        let signals = self.lock();
        if signals.is(self.id) {
            self.node.send(self.connected(), message);
        }
    }

    /// Sends what `build` makes on a temporary heap, as `send` does.
    pub fn send_with(&self, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) {
        crate::process::with_scratch(|heap| self.send(build(heap)));
    }

    /// Closes the port, if it is open, and fires its links and monitors with `reason`.
    pub fn exit(&self, reason: Term) {
        self.node.terminate(self.id.into(), reason);
    }

    pub(crate) fn lock(&self) -> Guard<'_, Signals> {
        self.signals.lock()
    }

    /// Takes a port that has just ended out of the table, and closes its driver.
    pub(crate) fn release(&self) {
        let ports = &self.node.ports;
        ports.shard(self.id).write().remove(&self.id);
        ports.open.fetch_sub(1, Relaxed);
        self.driver.close(self);
    }

    /// Serves `Port ! {Owner, Request}`.
    fn serve(&self, sender: Pid, message: Term) -> Result<()> {
        let (owner, request): (Pid, Term) = message.decode()?;
        if owner != self.connected() {
            return Err(Error::Badarg);
        }
        let reply = |answer: Atom| self.node.send_with(owner, |heap| heap.term((self.id, answer)));
        if request == atom!(close) {
            reply(atom!(closed));
            self.exit(atom!(normal).into());
            return Ok(());
        }
        match request.decode::<(Atom, Term)>()? {
            (tag, data) if tag == atom!(command) => self.command(sender, data),
            (tag, heir) if tag == atom!(connect) => {
                self.set_connected(heir.decode()?);
                reply(atom!(connected));
                Ok(())
            }
            _ => Err(Error::Badarg),
        }
    }
}

impl Node {
    /// The port, if it is open.
    pub fn port(&self, id: PortId) -> Option<Arc<Port>> {
        self.ports.shard(id).read().get(&id).cloned()
    }

    /// The open ports, oldest first.
    pub fn ports(&self) -> Vec<Arc<Port>> {
        let mut ports = Vec::new();
        self.ports.shards.iter().for_each(|shard| ports.extend(shard.read().values().cloned()));
        ports.sort_unstable_by_key(|port| port.id);
        ports
    }

    pub fn port_count(&self) -> usize {
        self.ports.open.load(Relaxed) as usize
    }
}

impl Node {
    /// Opens a port that `owner` owns and is linked to.
    pub fn open_port(
        &'static self,
        subnode: &'static Subnode,
        owner: Pid,
        driver: impl Driver,
    ) -> Result<Arc<Port>> {
        let ports = &self.ports;
        if ports.open.fetch_add(1, Relaxed) >= self.config.port_limit as u64 {
            ports.open.fetch_sub(1, Relaxed);
            return Err(Error::SystemLimit);
        }
        let id = PortId(ports.issued.fetch_add(1, Relaxed));
        let port = Arc::new(Port {
            id,
            node: self,
            subnode,
            connected: AtomicU64::new(owner.0),
            signals: Lock::new(Signals::of(id.into())),
            driver: Box::new(driver),
        });
        ports.shard(id).write().insert(id, port.clone());
        if !self.link(id.into(), owner.into()) {
            port.exit(atom!(killed).into());
        }
        Ok(port)
    }
}

impl Context {
    /// Opens a port that the running process owns and is linked to.
    pub fn open_port(&self, driver: impl Driver) -> Result<Arc<Port>> {
        self.node().open_port(self.subnode(), self.pid(), driver)
    }

    /// A message that breaks the protocol sends the exit signal `badsig` to the port's owner.
    pub(crate) fn send_to_port(&self, id: PortId, message: Term) {
        let node = self.node();
        if let Some(port) = node.port(id).filter(|_| self.process().is_alive()) {
            if port.serve(self.pid(), message).is_err() {
                node.exit_signal(id.into(), port.connected().into(), atom!(badsig).into());
            }
            self.heed_signals();
        }
    }
}
