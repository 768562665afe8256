//! Monitors and aliases.

use super::{Place, each_option, is_priority, locate};
use purlin_runtime::process::{MonitorOptions, Unalias, Watched};
use purlin_runtime::{Context, Node, Peer, bif};
use purlin_term::{Atom, Error, Host, Reference, Result, Term, atom};

/// The options of `monitor/3`.
#[inline]
pub fn monitor_options<'p>(node: &Node, list: Term<'p>) -> Option<MonitorOptions<'p>> {
    let mut options = MonitorOptions::default();
    each_option(list, |option| {
        if is_priority(node, option) {
            options.has_priority = true;
            return Some(());
        }
        match option.as_array()? {
            [name, mode] if name == atom!(alias) => options.alias = Some(unalias_mode(mode)?),
            [name, tag] if name == atom!(tag) => options.tag = Some(tag),
            _ => return None,
        }
        Some(())
    })?;
    Some(options)
}

#[inline]
fn unalias_mode(mode: Term) -> Option<Unalias> {
    if mode == atom!(demonitor) {
        Some(Unalias::Demonitor)
    } else if mode == atom!(reply_demonitor) {
        Some(Unalias::Reply)
    } else {
        (mode == atom!(explicit_unalias)).then_some(Unalias::Explicit)
    }
}

#[bif(erlang:monitor/2, effect = Writes, needs = Nothing)]
fn monitor<'p>(cx: &'p Context, kind: Term<'p>, item: Term<'p>) -> Result<Reference> {
    monitor_with(cx, kind, item, Term::NIL)
}

#[bif(erlang:monitor/3, effect = Writes, needs = Nothing)]
fn monitor_with<'p>(cx: &'p Context, kind: Term<'p>, item: Term<'p>, options: Term<'p>) -> Result<Reference> {
    let options = monitor_options(cx.node(), options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    if options.has_priority {
        cx.accept_priority_messages();
    }
    match item.as_pid() {
        Some(pid) if kind == atom!(process) && pid != cx.pid() => {
            Ok(cx.monitor(Peer::from(pid).into(), options))
        }
        _ => monitor_any(cx, kind, item, options),
    }
}

fn monitor_any<'p>(
    cx: &'p Context,
    kind: Term<'p>,
    item: Term<'p>,
    options: MonitorOptions,
) -> Result<Reference> {
    let (kind, is_of_kind): (Atom, fn(Term<'p>) -> bool) = match kind.atom_name() {
        Some("process") => (atom!(process), Term::is_pid),
        Some("port") => (atom!(port), Term::is_port),
        Some("time_offset") if item == atom!(clock_service) => {
            let options = MonitorOptions { tag: options.tag.or(Some(atom!("CHANGE").into())), ..options };
            return Ok(cx.add_monitor(Watched { kind: atom!(time_offset), peer: None, item }, options));
        }
        Some("time_offset") => return Err(Error::Badarg),
        _ => return Err(cx.badarg(atom!(badtype))),
    };
    let (place, item) = if is_of_kind(item) {
        (locate(cx, item)?, item)
    } else {
        let here = cx.node().node_name().name;
        let (name, node) = item.as_atom().map_or_else(|| item.decode(), |name| Ok((name, here)))?;
        if node != here && (kind != atom!(process) || !super::is_distributed(cx)) {
            return Err(Error::Badarg);
        }
        let peer = cx.subnode().whereis(name).filter(|peer| is_of_kind(peer.term()));
        (
            if node == here { peer.map_or(Place::Gone, Place::Here) } else { Place::Remote },
            cx.term((name, node)),
        )
    };
    Ok(match place {
        Place::Here(peer) if peer == cx.pid().into() => options.reference(cx.pid()),
        Place::Here(peer) => cx.monitor(Watched { kind, peer: Some(peer), item }, options),
        Place::Gone => cx.monitor(Watched { kind, peer: None, item }, options),
        Place::Remote => {
            if let Some(reference) = cx.node().remote().and_then(|remote| remote.monitor(cx, item, options)) {
                return Ok(reference);
            }
            let reference = cx.add_monitor(Watched { kind, peer: None, item }, options);
            cx.fire_monitor(reference, atom!(noconnection));
            reference
        }
    })
}

#[bif(erlang:demonitor/1, effect = Writes, needs = Nothing)]
fn demonitor(cx: &Context, monitor: Term) -> Result<bool> {
    demonitor_with(cx, monitor, Term::NIL)
}

#[bif(erlang:demonitor/2, effect = Writes, needs = Nothing)]
fn demonitor_with(cx: &Context, monitor: Term, options: Term) -> Result<bool> {
    let (mut flush, mut info) = (false, false);
    each_option(options, |option| {
        flush |= option == atom!(flush);
        info |= option == atom!(info);
        (option == atom!(flush) || option == atom!(info)).then_some(())
    })
    .ok_or(Error::Badarg)?;
    let removed = cx.demonitor(monitor.decode()?);
    if flush && removed != Some(false) {
        cx.remove_message(monitor, |message| {
            message.as_array().is_some_and(|[_, own, _, _, _]| own == monitor)
        });
    }
    Ok(removed.is_some() || !info)
}

#[bif(erlang:alias/1, effect = Writes, needs = Nothing)]
fn alias(cx: &Context, options: Term) -> Result<Reference> {
    let (mut ends_at_reply, mut has_priority) = (false, false);
    each_option(options, |option| {
        if is_priority(cx.node(), option) {
            has_priority = true;
            return Some(());
        }
        ends_at_reply = option == atom!(reply);
        (ends_at_reply || option == atom!(explicit_unalias)).then_some(())
    })
    .ok_or(Error::Badarg)?;
    Ok(cx.alias(ends_at_reply, has_priority))
}

#[bif(erlang:unalias/1, effect = Writes, needs = Nothing)]
fn unalias(cx: &Context, alias: Term) -> Result<bool> {
    Ok(local_reference(alias)?.is_some_and(|alias| cx.unalias(alias)))
}

/// A reference of this node, or nothing for one of another.
#[inline]
pub(super) fn local_reference(term: Term) -> Result<Option<Reference>> {
    term.is_reference().then(|| term.as_reference()).ok_or(Error::Badarg)
}
