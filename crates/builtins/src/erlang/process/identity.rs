//! Pids, registered names, group leaders, references and unique integers.

use super::{Place, each_option, local_pid, locate};
use purlin_runtime::clock::FIRST_UNIQUE;
use purlin_runtime::{Context, Node, Peer, bif};
use purlin_term::{Atom, Error, Pid, Reference, Result, Term, atom};

#[bif(erlang:self/0, effect = Reads, needs = Nothing)]
fn own_pid(cx: &Context) -> Pid {
    cx.pid()
}

#[bif(erlang:processes/0, effect = Reads, needs = Node)]
fn processes(cx: &Context) -> Vec<Pid> {
    let pids = cx.node().pids();
    cx.charge(pids.len() / 16);
    pids
}

#[bif(erts_internal:processes_next/1, effect = Reads, needs = Node)]
fn next_processes(cx: &Context, position: usize) -> Result<Term<'_>> {
    if position > cx.node().config.process_limit {
        return Err(purlin_term::Error::Badarg);
    }
    let run = cx.node().pids_from(position).inspect(|(next, _)| cx.charge((next - position) / 16));
    Ok(run.map_or(purlin_term::atom!(none).into(), |run| cx.term(run)))
}

#[bif(erlang:is_process_alive/1, effect = Reads, needs = Nothing)]
fn is_process_alive(cx: &Context, pid: Term) -> Result<bool> {
    Ok(local_pid(cx, pid)?.is_some_and(|pid| cx.node().is_alive(pid)))
}

#[bif(erts_internal:is_process_alive/2, effect = Writes, needs = Nothing)]
fn report_if_alive(cx: &Context, pid: Term, request: Reference) -> Result<Atom> {
    cx.send_to(cx.pid(), cx.term((request, is_process_alive(cx, pid)?)));
    Ok(Atom::OK)
}

#[bif(erts_internal:is_system_process/1, effect = Reads, needs = Nothing)]
fn is_system_process(cx: &Context, pid: Term) -> Result<bool> {
    Ok(local_pid(cx, pid)?.and_then(|pid| cx.node().process(pid)).is_some_and(|process| process.is_system()))
}

#[bif(erlang:register/2, effect = Writes, needs = Nothing)]
fn register(cx: &Context, name: Term, owner: Term) -> Result<bool> {
    match (name.as_atom(), owner.decode()) {
        (Some(name), Ok(owner)) if name != Atom::UNDEFINED => cx.register(name, owner).map(|()| true),
        _ => Err(cx.badarg(atom!(none))),
    }
}

#[bif(erlang:unregister/1, effect = Writes, needs = Nothing)]
fn unregister(cx: &Context, name: Atom) -> Result<bool> {
    cx.unregister(name).map(|()| true)
}

#[bif(erlang:whereis/1, effect = Reads, needs = Nothing)]
fn whereis(cx: &Context, name: Atom) -> Term<'_> {
    cx.subnode().whereis(name).map_or(Term::UNDEFINED, Peer::term)
}

#[bif(erlang:registered/0, effect = Reads, needs = Nothing)]
fn registered(cx: &Context) -> Vec<Atom> {
    cx.subnode().registered()
}

#[bif(erlang:group_leader/0, effect = Reads, needs = Nothing)]
fn group_leader(cx: &Context) -> Term<'_> {
    cx.process().group_leader().copy_to(cx)
}

#[bif(erts_internal:group_leader/2, effect = Writes, needs = Nothing)]
fn set_group_leader(cx: &Context, leader: Term, pid: Term) -> Atom {
    let is_set = leader.is_pid()
        && match locate(cx, pid) {
            Ok(Place::Here(Peer::Process(pid))) => cx.node().set_group_leader(pid, leader),
            Ok(Place::Remote) => {
                cx.node().remote().into_iter().for_each(|remote| remote.set_group_leader(cx, pid, leader));
                true
            }
            _ => false,
        };
    if is_set { Atom::TRUE } else { atom!(badarg) }
}

#[bif(erts_internal:group_leader/3, effect = Writes, needs = Nothing)]
fn set_group_leader_and_report(cx: &Context, leader: Term, pid: Term, request: Reference) -> Atom {
    cx.send_to(cx.pid(), cx.term((request, set_group_leader(cx, leader, pid))));
    Atom::OK
}

#[bif(erlang:make_ref/0, effect = Writes, needs = Nothing)]
fn make_ref() -> Reference {
    Reference::unique()
}

#[bif(erlang:unique_integer/0, effect = Writes, needs = Nothing)]
fn unique_integer() -> i64 {
    FIRST_UNIQUE + Reference::unique().number() as i64
}

#[bif(erlang:unique_integer/1, effect = Writes, needs = Nothing)]
fn unique_integer_with(cx: &Context, modifiers: Term) -> Result<i64> {
    let (mut is_positive, mut is_monotonic) = (false, false);
    each_option(modifiers, |modifier| {
        match modifier.atom_name()? {
            "positive" => is_positive = true,
            "monotonic" => is_monotonic = true,
            _ => return None,
        }
        Some(())
    })
    .ok_or(Error::Badarg)?;
    Ok(next_unique_integer(cx.node(), is_positive, is_monotonic))
}

/// As `erlang:unique_integer/1`.
pub fn next_unique_integer(node: &Node, is_positive: bool, is_monotonic: bool) -> i64 {
    let count =
        if is_monotonic { node.next_monotonic_integer() } else { Reference::unique().number() as i64 };
    count + if is_positive { 1 } else { FIRST_UNIQUE }
}
