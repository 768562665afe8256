//! Processes and what runs them: heaps, schedulers, signals, timers and loaded code.

pub mod bif;
mod body;
pub mod clock;
mod config;
mod context;
mod halt;
mod log;
mod machine;
mod node;
mod port;
pub mod process;
mod scheduler;
mod state;
mod stored;
mod sync;
mod timer;

pub use body::Body;
pub use config::{Config, FileNameEncoding, NameWarnings};
pub use context::{Class, Context, Stop, Task};
pub use node::{Node, Subnode, Traffic};
pub use port::{Driver, Port};
pub use process::{Owned, Peer, Process};
pub use purlin_macros::bif;
pub use stored::Stored;
pub use timer::{Recipient, TimeoutState};
