//! Processes and what runs them: heaps, schedulers, signals, timers and loaded code.

pub mod bif;
mod body;
mod config;
mod context;
mod node;
pub mod process;
mod state;

pub use body::Body;
pub use config::{Config, FileNameEncoding, NameWarnings};
pub use context::{Class, Context, Stop, Task};
pub use node::{Node, Subnode};
pub use purlin_macros::bif;
