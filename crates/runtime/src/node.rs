//! A node, and the subnodes that own what is in it.

use crate::Config;
use crate::halt::Halt;
use crate::log::SystemLogger;
use crate::port::Ports;
use crate::process::{Names, Table};
use crate::scheduler::Schedulers;
use crate::state::States;
use purlin_term::{Callee, Host, Lambda, NodeName, Result, atom, Atom};
use std::any::Any;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// One Erlang node. It lives until the OS process ends.
pub struct Node {
    pub config: Config,
    pub root: Subnode,
    /// The most entries in a stack trace.
    pub backtrace_depth: AtomicUsize,
    pub(crate) processes: Table,
    pub(crate) schedulers: Schedulers,
    pub(crate) ports: Ports,
    pub(crate) halt: Halt,
    pub(crate) logger: SystemLogger,
    states: States,
}

/// The owner of processes, registered names, tables and modules.
#[derive(Default)]
pub struct Subnode {
    pub(crate) names: Names,
    states: States,
}

/// The bytes that have passed through a node's ports.
#[derive(Default)]
pub struct Traffic {
    pub input: AtomicU64,
    pub output: AtomicU64,
}

impl Node {
    pub fn new(config: Config) -> &'static Node {
        Box::leak(Box::new(Node {
            root: Subnode::default(),
            backtrace_depth: AtomicUsize::new(8),
            processes: Table::new(config.process_limit),
            schedulers: Schedulers::new(&config),
            ports: Ports::default(),
            halt: Halt::default(),
            logger: SystemLogger::default(),
            states: States::default(),
            config,
        }))
    }

    /// The bytes that all processes take.
    pub fn process_memory(&self) -> usize {
        todo!("the heaps")
    }

    /// The bytes that loaded code takes.
    pub fn code_memory(&self) -> usize {
        todo!("the code table")
    }

    /// The number of collections so far, and the words that they have reclaimed.
    pub fn collection_totals(&self) -> (u64, u64) {
        todo!("the heaps")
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
        NodeName { name: atom!("nonode@nohost"), creation: 0 }
    }

    fn export(&self, _module: Atom, _function: Atom, _arity: u8) -> Result<&'static Callee> {
        todo!("the code table")
    }

    fn lambda(&self, _module: Atom, _lambda: Lambda, _arity: u8) -> Result<&'static Callee> {
        todo!("the code table")
    }
}
