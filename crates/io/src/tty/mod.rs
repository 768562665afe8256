//! The NIFs of `prim_tty`: standard input and output, and the modes of the terminal.

mod display;
mod input_modes;
mod terminfo;
mod text;

use crate::poller::{READABLE, Watch};
use crate::posix::{Binary, Errno, Reply, error_name, status};
use crate::{sys, transfer};
use parking_lot::Mutex;
use purlin_runtime::{Context, Node, Owned, bif};
use purlin_term::{Atom, Error, Handle, Map, OwnedTerm, Pid, Resource, Result, Term, atom};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios,
};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

const READ_SIZE: usize = 1024;

/// What `prim_tty` holds. There is one terminal, so its state is the node's.
struct Tty {
    output: BorrowedFd<'static>,
}

impl Resource for Tty {}

#[derive(Default)]
struct Terminal {
    modes: Mutex<Option<Modes>>,
    reader: Mutex<Option<Reader>>,
}

struct Modes {
    original: Termios,
    wanted: Termios,
    /// The process that put `wanted` into effect, while it lives.
    setter: Option<Pid>,
}

/// The process that is told of input and of signals.
struct Reader {
    pid: Pid,
    input: Watch,
    /// Absent in the releases where signals go to `erl_signal_server`.
    signal_message: Option<OwnedTerm>,
    signals: VecDeque<Atom>,
}

/// Undoes what a process did to the terminal.
struct Claim;

impl Owned for Claim {
    fn owner_exited(self: Arc<Self>, node: &'static Node, owner: Pid) {
        let terminal = node.state::<Terminal>();
        terminal.reader.lock().take_if(|reader| reader.pid == owner);
        if terminal.modes.lock().as_ref().is_some_and(|modes| modes.setter == Some(owner)) {
            restore(node);
        }
    }
}

fn claim(cx: &Context, tty: &Handle<Tty>) {
    if !cx.node().own(cx.pid(), tty.reference().number(), Arc::new(Claim)) {
        Arc::new(Claim).owner_exited(cx.node(), cx.pid());
    }
}

fn apply(mode: &Termios) -> rustix::io::Result<()> {
    termios::tcsetattr(stdin(), OptionalActions::Now, mode)
}

/// Puts the terminal back as it was found.
pub fn restore(node: &Node) {
    if let Some(modes) = &mut *node.state::<Terminal>().modes.lock()
        && modes.setter.take().is_some()
    {
        let _ = apply(&modes.original);
    }
}

/// Runs `action`, which may stop or end the OS process, with the terminal as it was found.
pub fn with_original_mode(node: &Node, action: impl FnOnce()) {
    let switch_to = |mode: fn(&Modes) -> &Termios| {
        let modes = node.state::<Terminal>().modes.lock();
        modes.as_ref().filter(|modes| modes.setter.is_some()).map(|modes| apply(mode(modes)));
    };
    switch_to(|modes| &modes.original);
    action();
    switch_to(|modes| &modes.wanted);
}

/// Tells the reader that the window changed size, or that the node runs again after being stopped.
pub fn signal(node: &'static Node, name: Atom) {
    if let Some(reader) = &mut *node.state::<Terminal>().reader.lock()
        && let Some(message) = &reader.signal_message
    {
        reader.signals.push_back(name);
        node.send(reader.pid, message.get());
    }
}

/// The columns and rows of the terminal that `fd` is open on.
pub fn window_size(fd: BorrowedFd) -> Option<(u16, u16)> {
    termios::tcgetwinsize(fd).ok().map(|size| (size.ws_col, size.ws_row))
}

fn stream(name: Atom) -> Result<BorrowedFd<'static>> {
    match name.name() {
        "stdin" => Ok(stdin()),
        "stdout" => Ok(stdout()),
        "stderr" => Ok(stderr()),
        _ => Err(Error::Badarg),
    }
}

fn failure(cx: &Context, call: Atom, errno: Errno) -> Term<'_> {
    cx.term((Atom::ERROR, (call, error_name(errno))))
}

#[bif(prim_tty:isatty/1, effect = Reads, needs = Os)]
fn is_terminal(name: Atom) -> Result<bool> {
    Ok(termios::isatty(stream(name)?))
}

#[bif(prim_tty:tty_create/0, effect = Writes, needs = Os)]
fn create() -> (Atom, Handle<Tty>) {
    (Atom::OK, Handle::new(Tty { output: stdout() }))
}

#[bif(prim_tty:tty_init/3, effect = Writes, needs = Os)]
fn choose_mode<'p>(cx: &'p Context, _tty: Handle<Tty>, name: Atom, options: Map<'p>) -> Result<Term<'p>> {
    let mut wanted = match termios::tcgetattr(stream(name)?) {
        Ok(current) => current,
        Err(errno) => return Ok(failure(cx, atom!(tcgetattr), errno)),
    };
    let mut modes = cx.node().state::<Terminal>().modes.lock();
    let (original, setter) = modes.take().map_or((wanted.clone(), None), |old| (old.original, old.setter));
    let option = |name: Atom| options.get(name.into()).and_then(Term::as_bool);
    wanted.input_modes.remove(InputModes::ISTRIP);
    if let Some(canonical) = option(atom!(canon)) {
        wanted.input_modes.set(InputModes::ICRNL, canonical);
        wanted.local_modes.set(LocalModes::ICANON, canonical);
        wanted.output_modes.set(OutputModes::OPOST, canonical);
        wanted.special_codes[SpecialCodeIndex::VMIN] = 1;
        wanted.special_codes[SpecialCodeIndex::VTIME] = 0;
    }
    if let Some(echo) = option(atom!(echo)) {
        wanted.local_modes.set(LocalModes::ECHO, echo);
    }
    if let Some(signals) = option(atom!(sig)) {
        let flow = InputModes::IXON | InputModes::IXANY;
        wanted.input_modes.set(InputModes::BRKINT | InputModes::IGNPAR | InputModes::ICRNL | flow, signals);
        wanted.local_modes.set(LocalModes::ISIG | LocalModes::IEXTEN, signals);
    }
    if cx.node().config.break_interrupts_shell {
        // Ctrl-C then arrives as a character, which `user_drv` acts on.
        wanted.special_codes[SpecialCodeIndex::VINTR] = 0;
    }
    *modes = Some(Modes { original, wanted, setter });
    Ok(Term::OK)
}

#[bif(prim_tty:tty_set/1, effect = Writes, needs = Os)]
fn set_mode(cx: &Context, tty: Handle<Tty>) -> Term<'_> {
    if let Some(modes) = &mut *cx.node().state::<Terminal>().modes.lock() {
        if let Err(errno) = apply(&modes.wanted) {
            return failure(cx, atom!(tcsetattr), errno);
        }
        modes.setter = Some(cx.pid());
    }
    claim(cx, &tty);
    Term::OK
}

#[bif(prim_tty:tty_window_size/1, effect = Reads, needs = Os)]
fn size(_tty: Handle<Tty>) -> Reply<(Atom, (i32, i32))> {
    let known = |cells: u16| if cells == 0 { -1 } else { cells.into() };
    Reply(match window_size(stdin()).or_else(|| window_size(stdout())) {
        None | Some((0, 0)) => Err(Errno::NOTSUP),
        Some((columns, rows)) => Ok((Atom::OK, (known(columns), known(rows)))),
    })
}

#[bif(prim_tty:tty_select/3, effect = Writes, needs = Os)]
fn select<'p>(cx: &'p Context, tty: Handle<Tty>, signal_tag: Term<'p>, input_tag: Term<'p>) -> Term<'p> {
    start_reading(cx, tty, Some(signal_tag), input_tag)
}

fn start_reading<'p>(
    cx: &'p Context,
    tty: Handle<Tty>,
    signal_tag: Option<Term<'p>>,
    input_tag: Term<'p>,
) -> Term<'p> {
    let (node, pid) = (cx.node(), cx.pid());
    let message = |tag| OwnedTerm::new(cx.term((atom!(select), tty.clone(), tag, atom!(ready_input))));
    let input_message = message(input_tag);
    let notify = move || {
        node.send(pid, input_message.get());
    };
    match sys::duplicate(0).and_then(|fd| Watch::new(node, Arc::new(fd), READABLE, notify)) {
        Ok(input) => {
            let reader =
                Reader { pid, input, signal_message: signal_tag.map(message), signals: VecDeque::new() };
            *node.state::<Terminal>().reader.lock() = Some(reader);
            claim(cx, &tty);
            Term::OK
        }
        Err(errno) => failure(cx, atom!(select), errno),
    }
}

#[bif(prim_tty:tty_read_signal/2, effect = Writes, needs = Os)]
fn read_signal(cx: &Context, _tty: Handle<Tty>, _tag: Term) -> (Atom, Atom) {
    let mut reader = cx.node().state::<Terminal>().reader.lock();
    let signal = reader.as_mut().and_then(|reader| reader.signals.pop_front());
    signal.map_or((Atom::ERROR, atom!(empty)), |name| (Atom::OK, name))
}

#[bif(prim_tty:read_nif/2, effect = Writes, needs = Os)]
fn read<'p>(cx: &'p Context, _tty: Handle<Tty>, _tag: Term<'p>) -> Term<'p> {
    read_up_to(cx, READ_SIZE)
}

fn read_up_to(cx: &Context, size: usize) -> Term<'_> {
    let mut bytes = Vec::with_capacity(size + READ_SIZE);
    match cx.detached(|| sys::read_spare(stdin(), None, size, &mut bytes)) {
        Ok(0) => cx.term((Atom::ERROR, atom!(closed))),
        Ok(_) | Err(Errno::AGAIN | Errno::INTR) => {
            cx.node().state::<Terminal>().reader.lock().iter().for_each(|reader| reader.input.arm());
            cx.term((Atom::OK, Binary(bytes)))
        }
        Err(errno) => failure(cx, atom!(read), errno),
    }
}

#[bif(prim_tty:write_nif/2, effect = Writes, needs = Os)]
fn write(cx: &Context, tty: Handle<Tty>, parts: Vec<Cow<[u8]>>) -> Reply<Atom> {
    status(cx.detached(|| transfer::write(tty.output, None, &parts)))
}
