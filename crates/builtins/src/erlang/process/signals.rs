//! Messages, links and exit signals.

use super::{Place, each_option, is_priority, locate, priority_option};
use purlin_runtime::process::SendOptions;
use purlin_runtime::{Context, Peer, bif};
use purlin_term::{Atom, Result, Term, atom};

#[bif(erlang:send/2, effect = Control, needs = Nothing)]
#[bif(erlang:"!"/2, effect = Control, needs = Nothing)]
fn send<'p>(cx: &'p Context, destination: Term<'p>, message: Term<'p>) -> Result<Term<'p>> {
    cx.send(destination, message).map(|()| message)
}

#[bif(erlang:send/3, effect = Control, needs = Nothing)]
fn send_with_options(cx: &Context, destination: Term, message: Term, options: Term) -> Result<Atom> {
    let mut chosen = SendOptions::default();
    each_option(options, |option| {
        chosen.no_connect |= option == atom!(noconnect);
        chosen.no_suspend |= option == atom!(nosuspend);
        let asks_priority = is_priority(cx.node(), option);
        chosen.has_priority |= asks_priority;
        (option == atom!(noconnect) || option == atom!(nosuspend) || asks_priority).then_some(())
    })
    .ok_or_else(|| cx.badarg(atom!(badopt)))?;
    cx.send_with_options(destination, message, chosen)
}

#[bif(erlang:link/1, effect = Control, needs = Nothing)]
fn link(cx: &Context, other: Term) -> Result<bool> {
    link_with(cx, other, Term::NIL)
}

#[bif(erlang:link/2, effect = Control, needs = Nothing)]
fn link_with(cx: &Context, other: Term, options: Term) -> Result<bool> {
    let (node, place) = (cx.node(), locate(cx, other));
    let has_priority = priority_option(cx.node(), options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    if has_priority {
        cx.accept_priority_messages();
    }
    if let Ok(Place::Here(peer)) = place
        && peer != cx.pid().into()
        && node.config.release.priority_messages
    {
        cx.set_link_priority(peer, has_priority);
    }
    cx.trace_link(other, true);
    let reason = match place? {
        Place::Here(peer) if node.link(cx.pid().into(), peer) => return Ok(true),
        Place::Remote if node.remote().is_some_and(|remote| remote.link(cx, other, has_priority)) => {
            return Ok(true);
        }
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
    cx.trace_link(other, false);
    match locate(cx, other)? {
        Place::Here(peer) => cx.node().unlink(cx.pid().into(), peer),
        Place::Remote => cx.node().remote().into_iter().for_each(|remote| remote.unlink(cx, other)),
        Place::Gone => {}
    }
    // If the link has already killed this process, it must not seem to outlive the unlink.
    cx.heed_signals();
    Ok(true)
}

#[bif(erlang:exit/2, effect = Control, needs = Nothing)]
fn exit(cx: &Context, target: Term, reason: Term) -> Result<bool> {
    exit_with(cx, target, reason, Term::NIL)
}

#[bif(erlang:exit/3, effect = Control, needs = Nothing)]
fn exit_with(cx: &Context, target: Term, reason: Term, options: Term) -> Result<bool> {
    priority_option(cx.node(), options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let own = Peer::from(cx.pid());
    if target.is(own.term()) && reason == atom!(normal) && !cx.process().traps_exits() {
        cx.node().terminate(own, reason);
    }
    exit_signal_with(cx, target, reason, options)
}

#[bif(erlang:exit_signal/2, effect = Control, needs = Nothing)]
fn exit_signal(cx: &Context, target: Term, reason: Term) -> Result<bool> {
    exit_signal_with(cx, target, reason, Term::NIL)
}

#[bif(erlang:exit_signal/3, effect = Control, needs = Nothing)]
fn exit_signal_with(cx: &Context, target: Term, reason: Term, options: Term) -> Result<bool> {
    let wants_priority = priority_option(cx.node(), options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    if target.is_reference() && cx.node().config.release.priority_messages {
        cx.exit_signal_to_alias(target, reason, wants_priority)?;
        cx.heed_signals();
        return Ok(true);
    }
    let place = locate(cx, target)?;
    cx.pass_token_on_exit(target, reason);
    match place {
        Place::Here(peer) if cx.process().is_alive() => cx.node().exit_signal(cx.pid().into(), peer, reason),
        Place::Remote => cx.node().remote().map_or(Ok(()), |remote| remote.exit(cx, target, reason))?,
        _ => {}
    }
    cx.heed_signals();
    Ok(true)
}
