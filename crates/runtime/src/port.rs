//! Ports: identity, links and the message protocol. A `Driver` does the work.

use crate::process::{Peer, Signals, with_scratch};
use crate::sync::{Guard, Lock};
use crate::{Context, Node, Subnode, read_mostly};
use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_term::{Atom, Error, Heap, Pid, PortId, Result, Term, atom, iodata};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

/// The table is split, so that lookups of different ports seldom write the same lock.
const SHARDS: usize = 64;

/// A request to a port that may have to wait for its turn.
pub type Action = Box<dyn FnOnce() + Send>;

/// What is behind a port. Any thread may call it, with no lock of the runtime held.
pub trait Driver: Any + Send + Sync {
    /// Takes the data of `port_command` or of `Port ! {Pid, {command, Data}}`.
    fn command(&self, port: &Port, caller: Pid, data: Term) -> Result<()>;
    /// Runs `action` once the driver has taken all the data that `caller` has sent.
    fn after_commands(&self, _caller: Pid, action: Action) {
        action();
    }
    /// Called once, before the port's links and monitors fire. It may run inside `Port::exit`.
    fn close(&self, port: &Port);
}

pub struct Port {
    id: PortId,
    node: &'static Node,
    subnode: &'static Subnode,
    connected: AtomicU64,
    signals: Lock<Signals>,
    is_busy: AtomicBool,
    /// The senders that wait for it to stop being busy. Its lock guards changes of `is_busy`.
    suspended: Mutex<Vec<Pid>>,
    was_killed: AtomicBool,
    driver: Box<dyn Driver>,
}

type Shard = read_mostly::Lock<HashMap<PortId, Arc<Port>>>;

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

    /// Whether it has had the exit signal `kill`, after which queued output is dropped.
    pub fn was_killed(&self) -> bool {
        self.was_killed.load(Relaxed)
    }

    pub(crate) fn mark_killed(&self) {
        self.was_killed.store(true, Relaxed);
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    /// A busy port suspends those who send it data, until it is no longer busy or has ended.
    pub fn set_busy(&self, is_busy: bool) {
        let mut suspended = self.suspended.lock();
        self.is_busy.store(is_busy && self.is_open(), Relaxed);
        let resumed = if self.is_busy() { Vec::new() } else { std::mem::take(&mut *suspended) };
        drop(suspended);
        resumed.into_iter().for_each(|pid| self.node.release_suspended(pid));
    }

    /// If the port is busy, stops the running process at its next safe point.
    pub fn suspend_if_busy(&self, cx: &Context) {
        let mut suspended = self.suspended.lock();
        if self.is_busy() {
            cx.suspend_self();
            suspended.push(cx.pid());
            drop(suspended);
            cx.monitor_busy_port(self.id);
        }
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
        self.send_to(self.connected(), message);
    }

    /// Sends a copy of `message`, and says whether the port was open and the receiver alive.
    pub fn send_to(&self, to: Pid, message: Term) -> bool {
        self.trace_send(to, message);
        // Under the lock, so that no message follows the port's exit signal.
        let signals = self.lock();
        signals.is(self.id) && self.node.send(to, message)
    }

    /// Answers a request, even if the port has ended.
    #[inline]
    pub fn reply(&self, to: Pid, message: Term) {
        self.trace_send(to, message);
        self.node.send(to, message);
    }

    /// Sends what `build` makes on a temporary heap, as `send` does.
    pub fn send_with(&self, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) {
        with_scratch(|heap| self.send(build(heap)));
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
        self.set_busy(false);
        self.driver.close(self);
    }

    /// Serves `Port ! {Owner, Request}`.
    fn serve(self: &Arc<Self>, sender: Pid, message: Term) -> Result<()> {
        let (owner, request): (Pid, Term) = message.decode()?;
        if owner != self.connected() {
            return Err(Error::Badarg);
        }
        let heir: Option<Pid> = match request.decode::<(Atom, Term)>() {
            Ok((tag, data)) if tag == atom!(command) => return self.command(sender, data),
            Ok((tag, heir)) if tag == atom!(connect) => Some(heir.decode()?),
            _ if request == atom!(close) => None,
            _ => return Err(Error::Badarg),
        };
        let port = self.clone();
        self.driver.after_commands(sender, Box::new(move || port.connect_or_close(sender, owner, heir)));
        Ok(())
    }

    fn connect_or_close(self: Arc<Self>, sender: Pid, owner: Pid, heir: Option<Pid>) {
        if !self.is_open() {
            return;
        }
        let (request, answer) =
            if heir.is_some() { (atom!(connect), atom!(connected)) } else { (atom!(close), atom!(closed)) };
        let work = || heir.map_or_else(|| self.exit(atom!(normal).into()), |heir| self.set_connected(heir));
        self.trace_request(sender, request, |_| heir.map(Term::from), work);
        // The answer follows whatever the driver sends as it stops.
        let port = self.clone();
        let reply = move || with_scratch(|heap| port.reply(owner, heap.term((port.id, answer))));
        self.driver.after_commands(sender, Box::new(reply));
    }
}

impl Node {
    /// The port, if it is open.
    pub fn port(&self, id: PortId) -> Option<Arc<Port>> {
        self.ports.shard(id).read().get(&id).cloned()
    }

    /// The open ports, oldest first.
    pub fn ports(&self) -> Vec<Arc<Port>> {
        // All the locks are held together, so that the list is true of one moment.
        let shards = self.ports.shards.each_ref().map(Shard::read);
        let mut ports: Vec<_> = shards.iter().flat_map(|shard| shard.values().cloned()).collect();
        drop(shards);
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
            is_busy: AtomicBool::new(false),
            suspended: Mutex::default(),
            was_killed: AtomicBool::new(false),
            driver: Box::new(driver),
        });
        ports.shard(id).write().insert(id, port.clone());
        if !self.link(id.into(), owner.into()) {
            port.exit(atom!(killed).into());
        }
        Ok(port)
    }
}

fn is_command(message: Term) -> bool {
    message.decode::<(Pid, (Atom, Term))>().is_ok_and(|(_, (tag, _))| tag == atom!(command))
}

impl Context {
    /// Opens a port that the running process owns and is linked to.
    pub fn open_port(&self, driver: impl Driver) -> Result<Arc<Port>> {
        self.node().open_port(self.subnode(), self.pid(), driver)
    }

    /// Whether this is data for a port that is busy.
    pub(crate) fn would_wait_for_port(&self, destination: Term, message: Term) -> bool {
        if !is_command(message) {
            return false;
        }
        let named = destination.as_atom().and_then(|name| self.subnode().whereis(name));
        let port =
            named.map_or(destination, |peer| peer.term()).as_port().and_then(|id| self.node().port(id));
        port.is_some_and(|port| port.is_busy())
    }

    /// A message that breaks the protocol sends the exit signal `badsig` to the port's owner.
    pub(crate) fn send_to_port(&self, id: PortId, message: Term) {
        let node = self.node();
        if let Some(port) = node.port(id).filter(|_| self.process().is_alive()) {
            let was_busy = port.is_busy() && is_command(message);
            if port.serve(self.pid(), message).is_err() {
                node.exit_signal(id.into(), port.connected().into(), atom!(badsig).into());
            } else if was_busy {
                port.suspend_if_busy(self);
            }
            self.heed_signals();
        }
    }
}
