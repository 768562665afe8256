//! Sequential tracing, and what else travels beside a message.
//!
//! A message has no room for a token or a sender. When either is wanted, the sender leaves an envelope
//! with a copy of the message, and the receiver takes the oldest envelope whose copy equals what it got.

use super::{Direction, Event, Flags, Trace, Tracer, Watch};
use crate::process::{Link, Message, Process, alias_owner};
use crate::{Context, Node, Stored};
use purlin_term::{Atom, Heap, Pid, Term, atom};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

/// A sequential trace token.
#[derive(Clone)]
pub struct Token {
    /// A bit for each of `Token::FLAGS`.
    pub flags: u8,
    pub label: Stored,
    pub serial: u64,
    pub previous: u64,
    /// A pid of any node.
    pub sender: Stored,
}

#[derive(Default)]
pub(super) struct Settings {
    tracer: Option<Tracer>,
    /// Whether a token has been set since the last reset.
    pub is_used: bool,
    resets: u64,
}

/// A process's part in sequential traces.
#[derive(Default)]
pub(super) struct Sequence {
    token: Option<Token>,
    clock: u64,
    previous: u64,
    /// All of this is void after another reset.
    resets: u64,
}

/// What waits for one receiver.
#[derive(Default)]
pub(super) struct Envelopes {
    senders: VecDeque<(Stored, (Atom, Stored))>,
    tokens: VecDeque<(Stored, Enclosure)>,
}

/// What a message does to its receiver's token. One with no enclosure clears it.
pub(super) enum Enclosure {
    Token(Token),
    FromRuntime,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Send,
    Receive,
    Print,
}

impl Token {
    pub const FLAGS: [&str; 6] =
        ["send", "receive", "print", "timestamp", "strict_monotonic_timestamp", "monotonic_timestamp"];
    const TIMESTAMP_SHIFT: u32 = 3;

    pub(super) fn of(term: Term) -> Option<Token> {
        let [flags, label, serial, sender, previous] = term.as_array()?;
        let (serial, previous) = (serial.decode().ok()?, previous.decode().ok()?);
        Some(Token {
            flags: flags.decode().ok()?,
            label: Stored::new(label),
            serial,
            previous,
            sender: Stored::new(sender),
        })
    }

    pub fn term<'h>(&self, heap: &'h Heap) -> Term<'h> {
        heap.term((
            self.flags,
            self.label.copy_to(heap),
            self.serial,
            self.sender.copy_to(heap),
            self.previous,
        ))
    }
}

fn take_first<T>(queue: &mut VecDeque<(Stored, T)>, message: Term) -> Option<(Stored, T)> {
    queue.remove(queue.iter().position(|(copy, _)| copy.get() == message)?)
}

impl Node {
    pub fn sequential_tracer(&self) -> Option<Tracer> {
        let tracer = self.tracing.state.read().sequential.tracer.clone();
        tracer.filter(|tracer| self.is_tracing(tracer, Term::UNDEFINED))
    }

    pub fn set_sequential_tracer(&self, tracer: Option<Tracer>) {
        self.tracing.state.write().sequential.tracer = tracer;
    }

    pub(super) fn emit_step(&'static self, token: &Token, step: Step, receiver: Term, message: Term) {
        let (flag, tag) = match step {
            Step::Send => (1, atom!(send)),
            Step::Receive => (2, atom!(receive)),
            Step::Print => (4, atom!(print)),
        };
        let tracer = self.tracing.state.read().sequential.tracer.clone();
        let Some(tracer) = tracer.filter(|_| token.flags & flag != 0) else { return };
        let running = Process::current().map_or(Term::UNDEFINED, |process| process.pid().into());
        if self.is_wanted(&tracer, running, atom!(seq_trace)) {
            let (heap, flags) = (Heap::new(), Flags(u32::from(token.flags) >> Token::TIMESTAMP_SHIFT));
            let step =
                heap.term((tag, (token.previous, token.serial), token.sender.get(), receiver, message));
            self.report(&tracer, flags, token.label.get(), Event::new(atom!(seq_trace), step));
        }
    }

    /// Makes every process watch for tokens.
    pub(super) fn use_tokens(&self) {
        if !self.tracing.state.read().sequential.is_used {
            self.change_tracing(|state| state.sequential.is_used = true);
        }
    }

    fn post_envelope(&self, receiver: Pid, add: impl FnOnce(&mut Envelopes)) {
        let mut all = self.tracing.envelopes.lock();
        if self.is_alive(receiver) {
            add(all.entry(receiver).or_default());
        }
    }

    /// Precedes a message.
    pub(super) fn enclose(&self, receiver: Pid, message: Term, enclosure: Enclosure) {
        let copy = Stored::new(message);
        self.post_envelope(receiver, |envelopes| envelopes.tokens.push_back((copy, enclosure)));
    }

    /// Precedes a message, and notes its sender if a match specification of the receiver may ask.
    pub(super) fn enclose_sender(&self, receiver: Pid, message: Term, node: Atom, sender: Term) {
        let has_filter =
            |trace: &Trace| matches!(self.message_spec(trace.session, Direction::Receive), Some(Some(_)));
        if self.traces_with(receiver, Flags::RECEIVE).iter().any(has_filter) {
            let envelope = (Stored::new(message), (node, Stored::new(sender)));
            self.post_envelope(receiver, |envelopes| envelopes.senders.push_back(envelope));
        }
    }

    /// Precedes a message from a port, a timer or a monitor, which leaves the receiver's token as it is.
    #[inline]
    pub(crate) fn trace_runtime_message(&self, receiver: &Process, message: Term) {
        if receiver.is_watched(Watch::TOKENS) && self.tracing.has_tokens.load(Relaxed) {
            self.enclose(receiver.pid(), message, Enclosure::FromRuntime);
        }
    }

    /// Sends a message from `sender` on another node, or from an unknown process there.
    #[inline]
    pub fn send_from_remote(&'static self, to: Pid, message: Term, from: (Atom, Term)) {
        if let Some(process) = self.process(to) {
            if process.is_watched(Watch::ARRIVALS) {
                self.enclose_sender(
                    to,
                    message,
                    from.0,
                    if from.1.is_pid() { from.1 } else { Term::UNDEFINED },
                );
            }
            self.post(process, Message::with_header(Link::to(to), message));
        }
    }

    /// Precedes a message from another node, for a pid or an alias, that came with this token.
    pub fn expect_token(&self, receiver: Term, message: Term, token: Term) {
        let receiver = receiver.as_pid().or_else(|| alias_owner(receiver.as_reference()?));
        if let Some((receiver, token)) = receiver.zip(Token::of(token)) {
            self.use_tokens();
            self.enclose(receiver, message, Enclosure::Token(token));
        }
    }

    /// Drops the token of every process and every message.
    pub fn reset_tokens(&self) {
        self.change_tracing(|state| {
            state.sequential.is_used = false;
            state.sequential.resets += 1;
        });
        self.tracing.envelopes.lock().values_mut().for_each(|envelopes| envelopes.tokens.clear());
    }
}

impl Context {
    fn with_sequence<T>(&self, with: impl FnOnce(&mut Sequence) -> T) -> T {
        let resets = self.node().tracing.state.read().sequential.resets;
        let sequence = &mut self.private().sequence;
        if sequence.resets != resets {
            *sequence = Sequence { resets, ..Sequence::default() };
        }
        with(sequence)
    }

    /// The token of the running process.
    pub fn token(&self) -> Option<Token> {
        self.body().trace.get()?;
        self.with_sequence(|sequence| sequence.token.clone())
    }

    pub fn set_token(&self, token: Option<Token>) {
        if token.is_some() {
            self.node().use_tokens();
        }
        if token.is_some() || self.body().trace.get().is_some() {
            self.with_sequence(|sequence| sequence.token = token);
        }
    }

    /// The serial number of the last token that the running process has received.
    pub fn previous_serial(&self) -> u64 {
        self.with_sequence(|sequence| sequence.previous)
    }

    /// Sets the counters that the next serial number comes from.
    pub fn set_serial(&self, previous: u64, current: u64) {
        self.with_sequence(|sequence| (sequence.previous, sequence.clock) = (previous, current));
    }

    /// The token with its next serial number.
    pub(super) fn advance_token(&self) -> Option<Token> {
        self.body().trace.get()?;
        self.with_sequence(|sequence| {
            let token = sequence.token.as_mut()?;
            sequence.clock = sequence.clock.saturating_add(1);
            (token.serial, token.previous, token.sender) =
                (sequence.clock, sequence.previous, self.pid().into());
            Some(token.clone())
        })
    }

    pub(super) fn emit_step(&self, token: &Token, step: Step, receiver: Term, message: Term) {
        if !self.process().settings().sensitive {
            self.node().emit_step(token, step, receiver, message);
        }
    }

    /// As `seq_trace:print/1`.
    pub fn print_sequential(&self, text: Term) {
        self.advance_token().inspect(|token| self.emit_step(token, Step::Print, Term::NIL, text));
    }

    /// The token that goes with a message of the running process.
    pub(super) fn send_token(&self, receiver: Term, message: Term) -> Option<Token> {
        self.advance_token().inspect(|token| self.emit_step(token, Step::Send, receiver, message))
    }

    /// The token that goes with a message to another node.
    #[inline]
    pub fn token_for_remote(&self, receiver: Term, node: Atom, message: Term) -> Option<Term<'_>> {
        self.body().trace.get()?;
        let receiver = receiver.as_atom().map_or(receiver, |name| self.term((name, node)));
        Some(self.send_token(receiver, message)?.term(self))
    }

    fn open_envelope<T>(&self, take: impl FnOnce(&mut Envelopes) -> Option<(Stored, T)>) -> Option<T> {
        let taken = self.node().tracing.envelopes.lock().get_mut(&self.pid()).and_then(take);
        taken.map(|(_, contents)| contents)
    }

    /// The node that a message came from, and its sender.
    pub(super) fn take_sender(&self, message: Term) -> Option<(Atom, Stored)> {
        self.open_envelope(|envelopes| take_first(&mut envelopes.senders, message))
    }

    /// The running process takes a message, and with it that message's token or none.
    pub(super) fn take_token(&self) {
        let has_tokens = self.node().tracing.has_tokens.load(Relaxed);
        let Some(message) = self.matched_message().filter(|_| has_tokens) else { return };
        match self.open_envelope(|envelopes| take_first(&mut envelopes.tokens, message)) {
            Some(Enclosure::Token(token)) => {
                self.emit_step(&token, Step::Receive, self.pid().into(), message);
                self.adopt_token(token);
            }
            Some(Enclosure::FromRuntime) => {}
            None => self.set_token(None),
        }
    }

    /// Moves the counters on as receiving this serial number does.
    pub(super) fn receive_serial(&self, serial: u64) {
        self.with_sequence(|sequence| {
            (sequence.previous, sequence.clock) = (serial, sequence.clock.max(serial))
        });
    }

    pub(super) fn adopt_token(&self, token: Token) {
        self.receive_serial(token.serial);
        self.set_token(Some(token));
    }
}
