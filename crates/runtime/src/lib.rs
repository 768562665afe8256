//! Processes and what runs them: heaps, schedulers, signals, timers and loaded code.

pub mod bif;
mod body;
pub mod clock;
pub mod code;
mod config;
mod context;
mod deferred;
mod dictionary;
mod halt;
mod idle;
mod log;
mod machine;
mod mailbox;
mod node;
mod persistent;
mod port;
pub mod process;
mod reclaim;
mod scheduler;
mod state;
mod stored;
mod sync;
mod threads;
mod timer;

pub use body::{Body, Sizes};
pub use config::{Config, DumpFilter, FileNameEncoding, NameWarnings};
pub use context::{Context, SLICE, Stop, Task};
pub use machine::Class;
pub use node::{Node, Subnode, Traffic};
pub use port::{Driver, Port};
pub use process::{Frozen, Owned, Peer, Process};
pub use purlin_macros::bif;
pub use purlin_release::Release;
pub use scheduler::Poller;
pub use stored::Stored;
pub use timer::{Recipient, TimeoutState};
