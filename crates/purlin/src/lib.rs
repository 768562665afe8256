//! Purlin's command line, and the wiring that makes a node of its parts.

pub mod cli;
pub mod launch;
mod node;
