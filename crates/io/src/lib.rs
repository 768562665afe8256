//! Files, the terminal and OS processes.

mod address;
mod file;
mod native;
mod os;
mod poller;
mod port;
mod posix;
mod prim_buffer;
mod reactor;
mod signals;
mod socket;
mod sys;
mod transfer;
mod tty;

pub use native::encode as native_bytes;
pub use os::environment;
pub use poller::{READABLE, WRITABLE, Watch};
pub use signals::on_interrupt;

pub use port::inet::{Carrier, PacketSink};
pub use port::linked;
pub use posix::error_name;

use purlin_runtime::Node;

/// Takes over the OS process's signals, starts the poller, and arranges for a tidy halt.
/// Call it on the main thread before any other thread starts, so that all inherit its signal mask.
pub fn start(node: &'static Node) {
    let start = || -> std::io::Result<()> {
        let serve_signals = signals::divert(node)?;
        poller::start(node)?;
        Ok(serve_signals()?)
    };
    if let Err(error) = start() {
        node.abort(format_args!("cannot start the I/O system: {error}"));
    }
    node.at_halt(move |flush| {
        if flush {
            port::flush_all(node);
            port::inet::flush_all(node);
        }
        tty::restore(node);
    });
}
