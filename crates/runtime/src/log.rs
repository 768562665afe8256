//! Reports from the runtime itself, which go to the system logger.

use crate::process::{Peer, Process};
use crate::{Node, Stored, clock};
use parking_lot::Mutex;
use purlin_term::{Atom, Term, atom};

/// A registered name, a pid, or `undefined` for none.
pub(crate) struct SystemLogger(Mutex<Term<'static>>);

impl Default for SystemLogger {
    fn default() -> Self {
        SystemLogger(Mutex::new(atom!(logger).into()))
    }
}

impl Node {
    /// When a process that was made the logger has ended, it is `logger` again.
    pub fn system_logger(&self) -> Term<'static> {
        let logger = *self.logger.0.lock();
        if logger.as_pid().is_some_and(|pid| !self.is_alive(pid)) { atom!(logger).into() } else { logger }
    }

    /// Takes a registered name or a pid, and returns the former logger.
    pub fn set_system_logger(&self, logger: Term<'static>) -> Term<'static> {
        let former = self.system_logger();
        *self.logger.0.lock() = logger;
        former
    }

    /// Logs an error with an `io:format/2` string, on behalf of the running process if there is one.
    pub fn log_error(&'static self, format: &str, arguments: Term) {
        let logger = self.system_logger();
        let logger = logger.as_atom().map_or(logger.decode().ok(), |name| self.root.whereis(name));
        let Some(Peer::Process(logger)) = logger else { return };
        let process = Process::current();
        let leader = process.map_or(Stored::from(Atom::UNDEFINED), Process::group_leader);
        crate::process::with_scratch(|heap| {
            let origin = heap.map([(atom!(emulator), Atom::TRUE), (atom!(tag), Atom::ERROR)]);
            let always = [
                (atom!(error_logger), heap.term(origin)),
                (atom!(gl), leader.get()),
                (atom!(time), heap.term(clock::os_system_nanos() / 1000)),
            ];
            let pid = process.map(|process| (atom!(pid), process.pid().into()));
            let metadata = heap.map(always.into_iter().chain(pid));
            self.send(logger, heap.term((atom!(log), Atom::ERROR, heap.string(format), arguments, metadata)));
        });
    }
}
