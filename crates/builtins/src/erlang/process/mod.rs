//! The BIFs that make processes, signal them and ask about them.

pub(super) mod flags;
mod halt;
pub(crate) mod identity;
pub(crate) mod info;
mod monitors;
mod nodes;
mod request;
mod signals;
mod spawn;
mod tasks;
mod timers;

pub use monitors::monitor_options;
pub(crate) use nodes::node_subscriptions;
pub use nodes::{NodeEvent, announce_node, is_distributed};
pub use spawn::{Replies, spawn_options};

use purlin_runtime::{Context, Node, Peer};
use purlin_term::{Error, ExternalKind, Host, Pid, Result, Term};

/// Where a pid or port is.
#[derive(Clone, Copy)]
enum Place {
    Here(Peer),
    /// On an earlier incarnation of this node, so it is dead.
    Gone,
    Remote,
}

/// `Badarg` for what is no pid or port, and for a port of another node.
#[inline]
fn locate(cx: &Context, term: Term) -> Result<Place> {
    if let Ok(peer) = term.decode() {
        return Ok(Place::Here(peer));
    }
    let external = term.as_external().ok_or(Error::Badarg)?;
    match (external.kind, external.node.name == cx.node().node_name().name) {
        (ExternalKind::Pid | ExternalKind::Port, true) => Ok(Place::Gone),
        (ExternalKind::Pid, false) => Ok(Place::Remote),
        _ => Err(Error::Badarg),
    }
}

/// A pid of this node, or nothing for one of an earlier incarnation.
#[inline]
fn local_pid(cx: &Context, term: Term) -> Result<Option<Pid>> {
    match locate(cx, term)? {
        Place::Here(Peer::Process(pid)) => Ok(Some(pid)),
        Place::Gone if term.is_pid() => Ok(None),
        _ => Err(Error::Badarg),
    }
}

/// Passes each element of a proper list to `take`. Fails if the list is improper or `take` does.
#[inline]
fn each_option<'p>(options: Term<'p>, take: impl FnMut(Term<'p>) -> Option<()>) -> Option<()> {
    let mut elements = options.elements();
    elements.try_for_each(take)?;
    elements.finish().ok()
}

/// Whether `option` asks for priority messages, in a release that has them.
#[inline]
fn is_priority(node: &Node, option: Term) -> bool {
    option == purlin_term::atom!(priority) && node.config.release.priority_messages
}

/// Whether a list that may hold only `priority` holds it.
pub fn priority_option(node: &Node, options: Term) -> Option<bool> {
    each_option(options, |option| is_priority(node, option).then_some(())).map(|()| options.is_cons())
}

/// The name and value of a `{Name, Value}` option.
#[inline]
fn named(option: Term<'_>) -> Option<(&'static str, Term<'_>)> {
    let [name, value] = option.as_array()?;
    Some((name.atom_name()?, value))
}
