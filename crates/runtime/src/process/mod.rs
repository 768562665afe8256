//! The signal half of a process, which any thread can serve.
//!
//! Messages go through the lock-free inbox. Every other signal is applied by its sender, under the
//! receiver's lock. No thread holds two such locks at once.

mod exit;
mod freeze;
mod inbox;
mod inspection;
mod links;
mod monitors;
mod names;
mod numbering;
mod priority_messages;
mod relations;
mod remote;
mod send;
mod signals;
mod slot;
mod spawn;
mod table;
mod tasks;

pub use exit::Owned;
pub use freeze::Frozen;
pub use inbox::{Link, Message, Messages};
pub use inspection::Inspection;
pub(crate) use inspection::Loan;
pub(crate) use monitors::alias_owner;
pub use monitors::{MonitorOptions, Unalias, Watched};
pub(crate) use names::Names;
pub use relations::Peer;
pub use remote::{Aftermath, Relation, Remote, SendOptions, Tie};
pub use send::with_scratch;
pub(crate) use signals::Defaults;
pub(crate) use signals::Signals;
pub use signals::{Settings, heap_sizes};
pub(crate) use slot::Runnable;
pub use slot::{Process, Status};
pub use spawn::SpawnOptions;
pub(crate) use table::Table;

pub use crate::scheduler::queue::{Priority, RunQueue};
