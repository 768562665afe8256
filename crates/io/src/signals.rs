//! OS signals. Erlang code runs on stacks too small for a handler, so every thread blocks the signals
//! and the poller reads them from a descriptor.

use crate::poller::{READABLE, Watch};
use crate::posix::Posix;
use crate::sys::signal;
use crate::tty;
use parking_lot::Mutex;
use purlin_runtime::{Context, Frozen, Node, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};

/// What `os:set_signal/2` accepts. The OS lets no program change `sigstop`.
const NAMES: [(&str, i32); 10] = [
    ("sighup", libc::SIGHUP),
    ("sigquit", libc::SIGQUIT),
    ("sigabrt", libc::SIGABRT),
    ("sigalrm", libc::SIGALRM),
    ("sigterm", libc::SIGTERM),
    ("sigusr1", libc::SIGUSR1),
    ("sigusr2", libc::SIGUSR2),
    ("sigchld", libc::SIGCHLD),
    ("sigstop", libc::SIGSTOP),
    ("sigtstp", libc::SIGTSTP),
];

/// What talks to the user after Ctrl-C.
pub type BreakMenu = fn(&Context, &Frozen);

/// Some releases accept these too.
const TERMINAL_NAMES: [(&str, i32); 2] = [("sigwinch", libc::SIGWINCH), ("sigcont", libc::SIGCONT)];

#[derive(Clone, Copy)]
enum Action {
    Ignore,
    /// Tell `erl_signal_server`.
    Notify(&'static str),
    Break(BreakMenu),
    /// Halt, as a second Ctrl-C does.
    Halt,
}

#[derive(Default)]
struct Signals {
    /// A signal that is not here is left to the OS.
    actions: Mutex<HashMap<i32, Action>>,
    source: OnceLock<Arc<OwnedFd>>,
    watch: Mutex<Option<Watch>>,
}

/// Blocks the signals. The result serves them, once the poller runs.
pub fn divert(node: &'static Node) -> Posix<impl FnOnce() -> Posix<()>> {
    signal::ignore(libc::SIGPIPE);
    // Whoever started the node may have ignored these, which would lose the exit status of children.
    [libc::SIGCHLD, libc::SIGINT].into_iter().for_each(signal::reset);
    let signals = node.state::<Signals>();
    let notified = NAMES.iter().filter(|(name, _)| matches!(*name, "sigterm" | "sigquit" | "sigusr1"));
    let mut actions = signals.actions.lock();
    actions.extend(notified.map(|&(name, number)| (number, Action::Notify(name))));
    actions.insert(libc::SIGCHLD, Action::Ignore);
    if node.config.break_ignored {
        actions.extend([libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP].map(|number| (number, Action::Ignore)));
    }
    let numbers =
        NAMES.iter().map(|&(_, number)| number).chain([libc::SIGINT, libc::SIGWINCH, libc::SIGCONT]);
    let fd = Arc::new(signal::divert(numbers)?);
    let fd = signals.source.get_or_init(|| fd);
    Ok(move || {
        let mut watch = signals.watch.lock();
        *watch = Some(Watch::new(node, fd.clone(), READABLE, move || {
            deliver_pending(node);
            signals.watch.lock().iter().for_each(Watch::arm);
        })?);
        Ok(())
    })
}

fn deliver_pending(node: &'static Node) {
    while let Some((number, child)) = node.state::<Signals>().source.get().and_then(|fd| signal::next(fd)) {
        // Stock OTP's port programs are not its own children.
        if child.is_none_or(|child| crate::port::is_foreign_child(node, child)) {
            deliver(node, number);
        }
    }
}

fn deliver(node: &'static Node, number: i32) {
    let action = node.state::<Signals>().actions.lock().get(&number).copied();
    match (number, action) {
        (libc::SIGWINCH, None) => tty::signal(node, atom!(winch)),
        (libc::SIGCONT, None) => tty::signal(node, atom!(cont)),
        (_, Some(Action::Ignore)) => {}
        (_, Some(Action::Notify(name))) => {
            if let Some(server) =
                node.root.whereis(atom!(erl_signal_server)).and_then(|peer| peer.term().as_pid())
            {
                node.send_with(server, |heap| heap.term((atom!(notify), Atom::builtin(name))));
            }
        }
        (_, Some(Action::Break(menu))) => open_menu(node, menu),
        (_, Some(Action::Halt)) => node.halt(0, false),
        (_, None) => tty::with_original_mode(node, || signal::pass_on(number)),
    }
}

/// Makes SIGINT freeze the node and open `menu`.
pub fn on_interrupt(node: &Node, menu: BreakMenu) {
    node.state::<Signals>().actions.lock().insert(libc::SIGINT, Action::Break(menu));
}

fn open_menu(node: &'static Node, menu: BreakMenu) {
    node.state::<Signals>().actions.lock().insert(libc::SIGINT, Action::Halt);
    let frozen = node.freeze();
    // The menu borrows the first process, `init`, which never stays long in a call.
    let Some(&(init, _)) = frozen.processes().first() else { node.halt(0, false) };
    let task = move |cx: &mut Context| {
        tty::with_original_mode(node, || menu(cx, &frozen));
        on_interrupt(node, menu);
    };
    _ = node.run_on(init, Box::new(task));
}

#[bif(os:set_signal/2, effect = Writes, needs = Os)]
fn set_signal(cx: &Context, name: Term, option: Term) -> Result<Atom> {
    let Some(option @ ("default" | "handle" | "ignore")) = option.atom_name() else {
        return Err(cx.badarg(atom!(badopt)));
    };
    let more = TERMINAL_NAMES.iter().filter(|_| cx.node().config.release.terminal_signals);
    let &(name, number) =
        NAMES.iter().chain(more).find(|known| name.atom_name() == Some(known.0)).ok_or(Error::Badarg)?;
    // A signal that has arrived gets the action that it had then.
    deliver_pending(cx.node());
    signal::reset(number);
    let mut actions = cx.node().state::<Signals>().actions.lock();
    match option {
        "handle" => actions.insert(number, Action::Notify(name)),
        "ignore" => actions.insert(number, Action::Ignore),
        _ => actions.remove(&number),
    };
    Ok(Atom::OK)
}
