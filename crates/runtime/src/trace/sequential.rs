//! Sequential tracing, and what else travels beside a message.
//!
//! A message has no room for a token or a sender. When either is wanted, the sender leaves an envelope
//! with a copy of the message, and the receiver takes the oldest envelope whose copy equals what it got.

use super::{Direction, Flags, Tracer, Watch};
use crate::process::{alias_owner, with_scratch};
use crate::{Context, Node, Stored};
use purlin_term::{Atom, Heap, Pid, Term, atom};
use std::collections::VecDeque;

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
    senders: VecDeque<(Stored, Pid)>,
    tokens: VecDeque<(Stored, Token)>,
}

impl Token {
    pub const FLAGS: [&str; 6] =
        ["send", "receive", "print", "timestamp", "strict_monotonic_timestamp", "monotonic_timestamp"];
    const SEND: u8 = 1;
    const RECEIVE: u8 = 2;
    const PRINT: u8 = 4;
    const TIMESTAMP_SHIFT: u32 = 3;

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
        self.tracing.state.read().sequential.tracer.filter(|&tracer| self.is_tracing(tracer))
    }

    pub fn set_sequential_tracer(&self, tracer: Option<Tracer>) {
        self.tracing.state.write().sequential.tracer = tracer;
    }

    /// Precedes a message from another node, for a pid or an alias, that came with this token.
    pub fn expect_token(&self, receiver: Term, message: Term, token: Term) {
        let receiver = receiver.as_pid().or_else(|| alias_owner(receiver.as_reference()?));
        let (Some(receiver), Some([flags, label, serial, sender, previous])) = (receiver, token.as_array())
        else {
            return;
        };
        let (Ok(flags), Ok(serial), Ok(previous)) = (flags.decode(), serial.decode(), previous.decode())
        else {
            return;
        };
        if !self.tracing.state.read().sequential.is_used {
            self.change_tracing(|state| state.sequential.is_used = true);
        }
        let token = Token { flags, label: Stored::new(label), serial, previous, sender: Stored::new(sender) };
        let mut all = self.tracing.envelopes.lock();
        if self.is_alive(receiver) {
            all.entry(receiver).or_default().tokens.push_back((Stored::new(message), token));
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
        if token.is_some() && !self.process().is_watched(Watch::TOKENS) {
            self.node().change_tracing(|state| state.sequential.is_used = true);
        }
        if token.is_some() || self.body().trace.get().is_some() {
            self.with_sequence(|sequence| sequence.token = token);
        }
    }

    /// Sets the counters that the next serial number comes from.
    pub fn set_serial(&self, previous: u64, current: u64) {
        self.with_sequence(|sequence| (sequence.previous, sequence.clock) = (previous, current));
    }

    /// The token with its next serial number.
    fn advance_token(&self) -> Option<Token> {
        self.body().trace.get()?;
        self.with_sequence(|sequence| {
            let token = sequence.token.as_mut()?;
            sequence.clock = sequence.clock.saturating_add(1);
            (token.serial, token.previous, token.sender) =
                (sequence.clock, sequence.previous, self.pid().into());
            Some(token.clone())
        })
    }

    fn emit_sequential(&self, token: &Token, flag: u8, tag: Atom, receiver: Term, message: Term) {
        let node = self.node();
        let Some(tracer) = node.sequential_tracer().filter(|_| token.flags & flag != 0) else { return };
        if self.process().settings().sensitive {
            return;
        }
        with_scratch(|heap| {
            let event =
                heap.term((tag, (token.previous, token.serial), token.sender.get(), receiver, message));
            let timestamp = node.timestamp(heap, Flags(u32::from(token.flags) >> Token::TIMESTAMP_SHIFT));
            let parts = [&[atom!(seq_trace).into(), token.label.get(), event], timestamp.as_slice()].concat();
            node.tell(tracer, self.pid(), heap.tuple(&parts));
        });
    }

    /// As `seq_trace:print/1`.
    pub fn print_sequential(&self, text: Term) {
        if let Some(token) = self.advance_token() {
            self.emit_sequential(&token, Token::PRINT, atom!(print), Term::NIL, text);
        }
    }

    /// The token that goes with a message to another node.
    #[inline]
    pub fn token_for_remote(&self, receiver: Term, node: Atom, message: Term) -> Option<Term<'_>> {
        let token = self.advance_token()?;
        let receiver = receiver.as_atom().map_or(receiver, |name| self.term((name, node)));
        self.emit_sequential(&token, Token::SEND, atom!(send), receiver, message);
        Some(token.term(self))
    }

    /// Precedes each message that a watched process sends.
    pub(super) fn send_envelope(&self, receiver: Pid, message: Term) {
        let (node, token) = (self.node(), self.advance_token());
        if let Some(token) = &token {
            self.emit_sequential(token, Token::SEND, atom!(send), receiver.into(), message);
        }
        let state = node.tracing.state.read();
        let wants_sender = state.tracees.get(&receiver).into_iter().flatten().any(|trace| {
            let spec =
                state.session(trace.session).map(|session| &session.messages[Direction::Receive as usize]);
            trace.flags.has(Flags::RECEIVE) && matches!(spec, Some(Some(Some(_))))
        });
        drop(state);
        if wants_sender || token.is_some() {
            let mut all = node.tracing.envelopes.lock();
            if node.is_alive(receiver) {
                let envelopes = all.entry(receiver).or_default();
                envelopes.senders.extend(wants_sender.then(|| (Stored::new(message), self.pid())));
                envelopes.tokens.extend(token.map(|token| (Stored::new(message), token)));
            }
        }
    }

    fn open_envelope<T>(&self, take: impl FnOnce(&mut Envelopes) -> Option<(Stored, T)>) -> Option<T> {
        let taken = self.node().tracing.envelopes.lock().get_mut(&self.pid()).and_then(take);
        taken.map(|(_, contents)| contents)
    }

    pub(super) fn take_sender(&self, message: Term) -> Option<Pid> {
        self.open_envelope(|envelopes| take_first(&mut envelopes.senders, message))
    }

    /// The running process takes a message, and with it that message's token or none.
    #[cold]
    pub(crate) fn take_token(&self) {
        let Some(message) = self.matched_message() else { return };
        let token = self.open_envelope(|envelopes| take_first(&mut envelopes.tokens, message));
        if let Some(token) = &token {
            self.emit_sequential(token, Token::RECEIVE, atom!(receive), self.pid().into(), message);
        }
        self.adopt_token(token);
    }

    fn adopt_token(&self, token: Option<Token>) {
        if let Some(token) = &token {
            self.with_sequence(|sequence| {
                (sequence.previous, sequence.clock) = (token.serial, sequence.clock.max(token.serial));
            });
        }
        self.set_token(token);
    }

    /// A child starts with its parent's token.
    pub(super) fn pass_token(&self, child: Pid) {
        if let Some(token) = self.advance_token() {
            _ = self.node().run_on(child, Box::new(move |cx| cx.adopt_token(Some(token))));
        }
    }
}
