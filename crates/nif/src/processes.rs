//! Processes, ports and messages. An `ErlNifPid` or an `ErlNifPort` is just the term.

use crate::abi::{CTerm, Out, Unused};
use crate::env::{Env, Independent};
use crate::node;
use purlin_runtime::process::Priority;
use purlin_runtime::{Peer, Process, Stored};
use purlin_term::{Pid, Term};
use std::ffi::c_int;

fn whereis(env: Option<&Env>, name: CTerm) -> Option<Term<'static>> {
    let subnode = env.and_then(|env| env.process).map_or(&node().root, Process::subnode);
    subnode.whereis(name.get().as_atom()?).map(Peer::term)
}

#[unsafe(no_mangle)]
extern "C" fn enif_self(env: &Env, pid: *mut CTerm) -> *mut CTerm {
    let Some(process) = env.process else { return std::ptr::null_mut() };
    // SAFETY: the caller has room for it there.
    unsafe { pid.write(Term::from(process.pid()).into()) };
    pid
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_local_pid(_: Unused, term: CTerm, pid: Out<CTerm>) -> c_int {
    pid.give(term.pid().and(Some(term)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_local_port(_: Unused, term: CTerm, port: Out<CTerm>) -> c_int {
    port.give(term.get().as_port().and(Some(term)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_set_pid_undefined(pid: Out<CTerm>) {
    pid.set(Term::UNDEFINED);
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_pid_undefined(pid: &CTerm) -> c_int {
    pid.get().is(Term::UNDEFINED).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_current_process_alive(env: &Env) -> c_int {
    env.process.is_some_and(Process::is_alive).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_process_alive(_: Unused, pid: &CTerm) -> c_int {
    pid.pid().is_some_and(|pid| node().is_alive(pid)).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_port_alive(_: Unused, port: &CTerm) -> c_int {
    port.get().as_port().and_then(|port| node().port(port)).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_whereis_pid(env: Option<&Env>, name: CTerm, pid: Out<CTerm>) -> c_int {
    pid.give(whereis(env, name).filter(|found| found.is_pid()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_whereis_port(env: Option<&Env>, name: CTerm, port: Out<CTerm>) -> c_int {
    port.give(whereis(env, name).filter(|found| found.is_port()))
}

/// A dirty call has lent its context, which an inspection borrows at once.
fn trace_send(env: &Env, to: Term, message: Term) {
    match (env.process.filter(|process| process.are_sends_watched()), env.cx) {
        (None, _) => {}
        (Some(_), Some(cx)) => cx.trace_send(to, message),
        (Some(process), None) => {
            let (to, message) = (Stored::new(to), Stored::new(message));
            node().inspect(
                process.pid(),
                Priority::Low,
                Box::new(move |cx| cx.trace_send(to.get(), message.get())),
            );
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_send(env: Option<&Env>, to: &CTerm, source: Independent, message: CTerm) -> c_int {
    env.inspect(|env| trace_send(env, to.get(), message.get()));
    let is_sent =
        !env.is_some_and(Env::is_orphan) && to.pid().is_some_and(|to| node().send(to, message.get()));
    if is_sent {
        source.clear();
    }
    is_sent.into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_port_command(env: &Env, port: &CTerm, _source: Unused, data: CTerm) -> c_int {
    let port = port.get().as_port().and_then(|port| node().port(port)).filter(|_| !env.is_orphan());
    let caller = |owner: Pid| env.process.map_or(owner, Process::pid);
    port.is_some_and(|port| port.command(caller(port.connected()), data.get()).is_ok()).into()
}
