//! A node, and the subnodes that own what is in it.

use crate::Config;
use crate::state::States;
use purlin_term::{Callee, Host, Lambda, NodeName, Result, atom, Atom};
use std::any::Any;

/// One Erlang node. It lives until the OS process ends.
pub struct Node {
    pub config: Config,
    pub root: Subnode,
    states: States,
}

/// The owner of processes, registered names, tables and modules.
#[derive(Default)]
pub struct Subnode {
    states: States,
}

impl Node {
    pub fn new(config: Config) -> &'static Node {
        Box::leak(Box::new(Node { config, root: Subnode::default(), states: States::default() }))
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
