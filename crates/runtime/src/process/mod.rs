//! The signal half of a process, which any thread can serve.

use crate::Subnode;
use purlin_term::Pid;

pub struct Process {
    pid: Pid,
    subnode: &'static Subnode,
}

impl Process {
    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn subnode(&self) -> &'static Subnode {
        self.subnode
    }
}
