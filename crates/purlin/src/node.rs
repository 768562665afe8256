//! Starts a node.

use std::process::ExitCode;

use crate::launch::Launch;

/// Boots a node and runs it until it halts.
pub fn run(launch: Launch) -> ExitCode {
    eprintln!("purlin: cannot boot {}: the runtime is not wired yet", launch.root.display());
    ExitCode::FAILURE
}
