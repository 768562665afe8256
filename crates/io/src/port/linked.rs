//! Ports whose driver is a C library. A later crate loads and calls the libraries.

use super::options::{Options, c_string};
use super::{Endpoint, Service};
use purlin_runtime::{Action, Context, Node, Port, Subnode};
use purlin_term::{Atom, Pid, Result, Term};
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

pub use super::DRIVERS as BUILT_IN;
pub use super::framing::{Frame, Framing, Splitter};
pub use super::options::Limits;

/// One port of a linked-in driver. A request gives its result, or a reference for `{Ref, Result}`.
pub trait Linked: Send + Sync {
    /// Takes data, and gives its size. Unless it is forced, it waits in the port while that is busy.
    fn command(&self, caller: Pid, data: Term, is_forced: bool) -> Result<usize>;
    fn control<'p>(&self, cx: &'p Context, operation: u32, request: Vec<u8>) -> Term<'p>;
    /// The request is a term in the external format.
    fn call<'p>(&self, cx: &'p Context, operation: u32, request: Vec<u8>) -> Term<'p>;
    /// Whether any data of `caller` may still wait for the driver.
    fn has_commands_of(&self, caller: Pid) -> bool;
    /// As `Driver::after_commands`.
    fn after_commands(&self, caller: Pid, action: Action);
    /// As `Driver::close`.
    fn close(&self, port: &Port);
    /// Whether data may be forced on it while it is busy.
    fn has_soft_busy(&self) -> bool;
    /// Whether it can be called at the same time as the driver's other ports.
    fn has_own_lock(&self) -> bool;
    fn queue_size(&self) -> usize;
    fn os_pid(&self) -> Option<i64>;
    fn monitored(&self) -> Vec<Pid>;
}

/// The options of `open_port/2` that concern such a port.
#[derive(Clone, Copy)]
pub struct Settings {
    pub is_binary: bool,
    pub reports_eof: bool,
    pub framing: Framing,
    pub parallelism: bool,
    pub backlog_limits: Limits,
}

/// Gives what `erts_internal:open_port/2` returns, if the command names a driver that is loaded.
pub type Opener = for<'p> fn(&'p Context, CString, Settings) -> Option<Term<'p>>;

#[derive(Default)]
struct Installed(OnceLock<Opener>);

/// Has `open_port/2` ask `opener` first.
pub fn install(node: &Node, opener: Opener) {
    node.state::<Installed>().0.get_or_init(|| opener);
}

pub(super) fn open<'p>(cx: &'p Context, target: Term, options: &Options) -> Option<Term<'p>> {
    let opener = cx.node().state::<Installed>().0.get()?;
    let (kind, command): (Atom, Term) = target.decode().ok()?;
    if !matches!(kind.name(), "spawn" | "spawn_driver") || options.args.is_some() || options.arg0.is_some() {
        return None;
    }
    let &Options { binary, eof, framing, parallelism, backlog_limits, .. } = options;
    opener(
        cx,
        c_string(cx, command)?,
        Settings { is_binary: binary, reports_eof: eof, framing, parallelism, backlog_limits },
    )
}

/// Opens a port that `owner` owns and is linked to.
pub fn new_port(
    node: &'static Node,
    subnode: &'static Subnode,
    owner: Pid,
    name: &CStr,
    settings: Settings,
    linked: impl Linked + 'static,
) -> Result<Arc<Port>> {
    let service = Service::Linked(Box::new(linked));
    let endpoint = Endpoint::new(name.to_bytes().into(), settings.parallelism, service);
    node.open_port(subnode, owner, endpoint).inspect(|port| port.trace_open(name.to_bytes()))
}

/// Counts bytes that the driver has given to the port's owner.
pub fn count_input(port: &Port, bytes: usize) {
    port.driver::<Endpoint>().inspect(|endpoint| endpoint.count_input(port, bytes));
}
