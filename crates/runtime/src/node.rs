//! A node, and the subnodes that own what is in it.

use crate::Config;
use crate::code::{Code, Mfa, Optimiser};
use crate::deferred::Deferred;
use crate::halt::Halt;
use crate::log::SystemLogger;
use crate::machine::Machine;
use crate::persistent::PersistentTerms;
use crate::port::Ports;
use crate::process::{Defaults, Names, Table};
use crate::reclaim::Reclaimer;
use crate::scheduler::Schedulers;
use crate::state::States;
use crate::threads::Threads;
use crate::trace::Tracing;
use purlin_term::{Atom, Callee, Host, Lambda, NodeName, Result};
use std::any::Any;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// One Erlang node. It lives until the OS process ends.
pub struct Node {
    pub config: Config,
    pub root: Subnode,
    /// The most entries in a stack trace.
    pub backtrace_depth: AtomicUsize,
    pub(crate) processes: Table,
    pub(crate) defaults: Defaults,
    pub(crate) schedulers: Schedulers,
    pub(crate) ports: Ports,
    pub(crate) halt: Halt,
    pub(crate) logger: SystemLogger,
    pub(crate) machine: Machine,
    pub(crate) optimiser: Optimiser,
    pub(crate) threads: Threads,
    pub(crate) reclaimer: Reclaimer,
    pub(crate) deferred: Deferred,
    pub(crate) tracing: Tracing,
    states: States,
}

/// The owner of processes, registered names, tables and modules.
#[derive(Default)]
pub struct Subnode {
    pub(crate) names: Names,
    pub(crate) code: Code,
    pub(crate) persistent: PersistentTerms,
    states: States,
}

/// The bytes that have passed through a node's ports.
#[derive(Default)]
pub struct Traffic {
    pub input: AtomicU64,
    pub output: AtomicU64,
}

impl Node {
    /// Fails if the OS refuses memory for code.
    pub fn new(config: Config) -> std::io::Result<&'static Node> {
        Ok(Box::leak(Box::new(Node {
            root: Subnode::default(),
            backtrace_depth: AtomicUsize::new(8),
            processes: Table::new(config.process_limit, config.schedulers),
            defaults: Defaults::default(),
            schedulers: Schedulers::new(&config),
            ports: Ports::default(),
            halt: Halt::default(),
            logger: SystemLogger::default(),
            states: States::default(),
            machine: Machine::new(&config)?,
            optimiser: Optimiser::default(),
            threads: Threads::default(),
            reclaimer: Reclaimer::default(),
            deferred: Deferred::default(),
            tracing: Tracing::default(),
            config,
        })))
    }

    /// The node's one value of type `T`, made on first use.
    #[inline]
    pub fn state<T: Default + Any + Send + Sync>(&self) -> &T {
        self.states.get()
    }
}

impl Subnode {
    /// The subnode's one value of type `T`, made on first use.
    #[inline]
    pub fn state<T: Default + Any + Send + Sync>(&self) -> &T {
        self.states.get()
    }
}

impl Host for Node {
    fn node_name(&self) -> NodeName {
        NodeName::current()
    }

    fn meet_unnamed(&self, node: NodeName) {
        self.remote().inspect(|remote| remote.avoid(node));
    }

    fn has_native_records(&self) -> bool {
        self.config.release.native_records
    }

    fn export(&self, module: Atom, function: Atom, arity: u8) -> Result<&'static Callee> {
        self.root.code.export(self, Mfa { module, function, arity })
    }

    fn knows(&self, module: Atom, function: Atom, arity: u8) -> bool {
        let mfa = Mfa { module, function, arity };
        self.root.code.is_named(mfa) || self.root.is_exported(mfa) || self.is_builtin(mfa)
    }

    fn lambda(&self, module: Atom, lambda: Lambda, arity: u8) -> Result<&'static Callee> {
        self.root.code.lambda(self, module, lambda, arity)
    }
}
