//! Running compiled code.

use crate::Node;
use crate::scheduler::Worker;

/// The body of each thread that runs processes.
pub(crate) fn run_thread(_node: &'static Node, _worker: Worker) {
    todo!()
}
