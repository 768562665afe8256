//! Holds every process still, for someone to look at the node.

use super::Status;
use crate::Node;
use hashbrown::HashSet;
use purlin_term::Pid;

/// Processes that are suspended until this is dropped. They still run the tasks of `Node::run_on`.
pub struct Frozen {
    node: &'static Node,
    processes: Vec<(Pid, Status)>,
}

impl Frozen {
    /// The processes, each with the status that it had before.
    pub fn processes(&self) -> &[(Pid, Status)] {
        &self.processes
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.processes.iter().for_each(|&(pid, _)| self.node.release_suspended(pid));
    }
}

impl Node {
    /// Stops every process at its next safe point.
    pub fn freeze(&'static self) -> Frozen {
        /// A process may spawn another before it stops, and a chain of them may never end.
        const ROUNDS: usize = 8;
        let (mut seen, mut processes) = (HashSet::new(), Vec::new());
        for _ in 0..ROUNDS {
            let known = seen.len();
            for pid in self.pids().into_iter().filter(|pid| seen.insert(pid.0)) {
                let status = self.process(pid).map(|process| process.status());
                processes.extend(status.filter(|_| self.hold_suspended(pid)).map(|status| (pid, status)));
            }
            if seen.len() == known {
                break;
            }
        }
        Frozen { node: self, processes }
    }
}
