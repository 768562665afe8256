//! Messages, links and exit signals.

use super::{Place, each_option, locate};
use purlin_runtime::{Context, Peer, bif};
use purlin_term::{Atom, Host, Result, Term, atom};

#[bif(erlang:send/2, effect = Control, needs = Nothing)]
#[bif(erlang:"!"/2, effect = Control, needs = Nothing)]
fn send<'p>(cx: &'p Context, destination: Term<'p>, message: Term<'p>) -> Result<Term<'p>> {
    cx.send(destination, message).map(|()| message)
}

#[bif(erlang:send/3, effect = Control, needs = Nothing)]
fn send_with_options(cx: &Context, destination: Term, message: Term, options: Term) -> Result<Atom> {
    let mut may_connect = true;
    each_option(options, |option| {
        may_connect &= option != atom!(noconnect);
        (option == atom!(noconnect) || option == atom!(nosuspend)).then_some(())
    })
    .ok_or_else(|| cx.badarg(atom!(badopt)))?;
    cx.send(destination, message)?;
    Ok(if !may_connect && is_remote(cx, destination) { atom!(noconnect) } else { Atom::OK })
}

fn is_remote(cx: &Context, destination: Term) -> bool {
    let named = || destination.decode::<(Atom, Atom)>().ok().map(|(_, node)| node);
    let node = destination.as_external().map(|external| external.node.name).or_else(named);
    node.is_some_and(|node| node != cx.node().node_name().name)
}

#[bif(erlang:link/1, effect = Control, needs = Nothing)]
fn link(cx: &Context, other: Term) -> Result<bool> {
    let node = cx.node();
    let reason = match locate(cx, other)? {
        Place::Here(peer) if node.link(cx.pid().into(), peer) => return Ok(true),
        Place::Remote => atom!(noconnection),
        _ if cx.process().traps_exits() => atom!(noproc),
        _ => return Err(cx.error(atom!(noproc))),
    };
    node.exit_signal(other, cx.pid().into(), reason.into());
    cx.heed_signals();
    Ok(true)
}

#[bif(erlang:unlink/1, effect = Control, needs = Nothing)]
fn unlink(cx: &Context, other: Term) -> Result<bool> {
    if let Place::Here(peer) = locate(cx, other)? {
        cx.node().unlink(cx.pid().into(), peer);
    }
    // If the link has already killed this process, it must not seem to outlive the unlink.
    cx.heed_signals();
    Ok(true)
}

#[bif(erlang:exit/2, effect = Control, needs = Nothing)]
fn exit(cx: &Context, target: Term, reason: Term) -> Result<bool> {
    let own = Peer::from(cx.pid());
    if target.is(own.term()) && reason == atom!(normal) && !cx.process().traps_exits() {
        cx.node().terminate(own, reason);
    }
    exit_signal(cx, target, reason)
}

#[bif(erlang:exit_signal/2, effect = Control, needs = Nothing)]
fn exit_signal(cx: &Context, target: Term, reason: Term) -> Result<bool> {
    if let Place::Here(peer) = locate(cx, target)?
        && cx.process().is_alive()
    {
        cx.node().exit_signal(cx.pid().into(), peer, reason);
    }
    cx.heed_signals();
    Ok(true)
}
