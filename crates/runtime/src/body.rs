//! The heap half of a process, which only the thread that runs it touches.

use crate::Subnode;
use purlin_term::{Atom, Result, Term};

pub struct Body {}

impl Body {
    /// A process that will call `module:function` with the proper list `arguments`.
    pub fn new(_subnode: &'static Subnode, _module: Atom, _function: Atom, _arguments: Term) -> Result<Box<Body>> {
        todo!()
    }
}
