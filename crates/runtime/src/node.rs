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

/// One Erlang node. It lives until the OS process ends.
pub struct Node {
    pub config: Config,
    pub root: Subnode,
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

impl Node {
    pub fn new(config: Config) -> &'static Node {
        Box::leak(Box::new(Node {
            root: Subnode::default(),
            processes: Table::new(config.process_limit),
            schedulers: Schedulers::new(&config),
            ports: Ports::default(),
            halt: Halt::default(),
            logger: SystemLogger::default(),
            states: States::default(),
            config,
        }))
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
