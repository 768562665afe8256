//! Sequential trace tokens on what is not a message: spawning, and exit signals.
//!
//! A spawn counts as a request to the child and its reply. An exit signal counts as an `'EXIT'` message.

use super::Token;
use super::events::Call;
use super::sequential::{Enclosure, Step};
use crate::process::{Relation, SpawnOptions};
use crate::{Context, Node, Stored};
use purlin_term::{Atom, Heap, Host, Pid, Term, atom};
use std::cell::RefCell;

thread_local! {
    /// The tokens for the exit signals that this thread is about to send to other nodes, by sender and receiver.
    static PARTING: RefCell<Vec<(Pid, Stored, Token)>> = const { RefCell::new(Vec::new()) };
}

/// A request to spawn, as sequential tracing shows it.
pub enum SpawnRequest<'p> {
    /// From `spawn_request` on this node.
    Local { id: Term<'p>, options: Term<'p>, reply_tag: Term<'p>, is_answered: bool },
    /// From another node: the reference, parent, group leader, function and options, and the token.
    Remote { fields: [Term<'p>; 5], token: Term<'p> },
}

impl Token {
    /// The token of a reply that `sender` makes at once.
    fn reply(&self, sender: Term) -> Token {
        let serial = self.serial.saturating_add(1);
        Token { previous: self.serial, serial, sender: Stored::new(sender), ..self.clone() }
    }

    /// A request to another node has the token of its arguments, which count as the next message.
    fn of_request(token: Term) -> Option<Token> {
        Token::of(token).map(|token| Token { serial: token.serial.saturating_sub(1), ..token })
    }
}

fn request_message<'h>(heap: &'h Heap, fields: &[Term<'h>]) -> Term<'h> {
    heap.tuple(&[&[atom!(spawn_request).into()], fields].concat())
}

impl SpawnRequest<'_> {
    /// The token for the reply to a request from another node. `outcome` is the child, or says why there is none.
    pub fn reply_token<'h>(&self, node: &'static Node, heap: &'h Heap, outcome: Term) -> Option<Term<'h>> {
        let SpawnRequest::Remote { fields, token } = self else { return None };
        let request = Token::of_request(*token)?;
        let reply = match outcome.is_atom() {
            true => node.answer_request(&request, fields, node.node_name().name.into(), Atom::ERROR, outcome),
            false => request.reply(outcome),
        };
        Some(reply.term(heap))
    }
}

impl Node {
    /// Reports that `receiver` gets a request from another node and answers it. Gives the token of the answer.
    fn answer_request(
        &'static self,
        token: &Token,
        fields: &[Term; 5],
        receiver: Term,
        verdict: Atom,
        outcome: Term,
    ) -> Token {
        let (heap, reply) = (Heap::new(), token.reply(receiver));
        self.emit_step(token, Step::Receive, receiver, request_message(&heap, fields));
        self.emit_step(
            &reply,
            Step::Send,
            fields[1],
            heap.term((atom!(spawn_reply), fields[0], verdict, outcome)),
        );
        reply
    }

    /// A child that cannot run yet gets the token of its parent on another node.
    pub(super) fn inherit_remote_token(&'static self, child: Pid, call: Call, request: &SpawnRequest) {
        if let SpawnRequest::Remote { fields, token } = request
            && let Some((request, token)) = Token::of_request(*token).zip(Token::of(*token))
        {
            self.use_tokens();
            self.answer_request(&request, fields, child.into(), Atom::OK, child.into());
            self.emit_step(&token, Step::Receive, child.into(), call.2);
            _ = self.run_on(child, Box::new(move |cx| cx.adopt_token(token)));
        }
    }

    /// The token that `pass_token_on_exit` has left for an exit signal to another node.
    pub fn parting_token(&self, from: Term, to: Term) -> Option<Stored> {
        PARTING.with_borrow_mut(|all| {
            let at =
                all.iter().position(|(pid, linked, _)| from.as_pid() == Some(*pid) && linked.get() == to)?;
            Some(Stored::new(all.swap_remove(at).2.term(&Heap::new())))
        })
    }

    /// Precedes an exit signal from another node that came with this token.
    pub fn expect_exit_token(&self, from: Term, to: Term, reason: Term, token: Term) {
        if to.as_pid().and_then(|pid| self.process(pid)).is_some_and(|process| process.traps_exits()) {
            self.expect_token(to, Heap::new().term((atom!("EXIT"), from, reason)), token);
        }
    }
}

impl Context {
    /// A child starts with its parent's token.
    pub(super) fn pass_token(&self, child: Pid, (module, function, arguments): Call, options: &SpawnOptions) {
        let Some(token) = self.advance_token() else { return };
        let (node, parent) = (self.node(), self.pid());
        let (id, list, reply_tag, is_answered) = match options.request {
            Some(&SpawnRequest::Local { id, options, reply_tag, is_answered }) => {
                (id, options, reply_tag, is_answered)
            }
            _ => {
                let id = options.monitor.map_or(Term::UNDEFINED, |(reference, _)| self.term(reference));
                let given = [options.link.then(|| atom!(link)), options.monitor.map(|_| atom!(monitor))];
                (id, self.list(given.into_iter().flatten()), atom!(spawn_reply).into(), false)
            }
        };
        let leader = self.process().group_leader().copy_to(self);
        let call = self.term((module, function, arguments.elements().count()));
        let request = request_message(self, &[id, parent.into(), leader, call, list, reply_tag, arguments]);
        self.emit_step(&token, Step::Send, child.into(), request);
        self.emit_step(&token, Step::Receive, child.into(), request);
        let (reply_token, reply) = (token.reply(child.into()), self.term((reply_tag, id, Atom::OK, child)));
        self.emit_step(&reply_token, Step::Send, parent.into(), reply);
        if is_answered {
            node.enclose(parent, reply, Enclosure::Token(reply_token.clone()));
        } else {
            self.emit_step(&reply_token, Step::Receive, parent.into(), reply);
            self.receive_serial(reply_token.serial);
        }
        let inherit = move |cx: &mut Context| {
            cx.set_serial(reply_token.previous, reply_token.serial);
            cx.set_token(Some(reply_token));
        };
        _ = node.run_on(child, Box::new(inherit));
    }

    /// The token that goes with a request to spawn on `node`, which has these fields and arguments.
    pub fn token_for_spawn(&self, node: Atom, fields: &[Term], arguments: Term) -> Option<Term<'_>> {
        self.token()?;
        self.send_token(node.into(), request_message(self, fields));
        Some(self.send_token(node.into(), arguments)?.term(self))
    }

    /// The running process is about to send an exit signal, which carries its token.
    pub fn pass_token_on_exit(&self, to: Term, reason: Term) {
        let Some(token) = self.advance_token() else { return };
        let (node, message) = (self.node(), self.term((atom!("EXIT"), self.pid(), reason)));
        if to.as_external().is_some() {
            node.emit_step(&token, Step::Send, to, message);
            PARTING.with_borrow_mut(|all| {
                all.retain(|(sender, ..)| *sender == self.pid());
                all.push((self.pid(), Stored::new(to), token));
            });
        } else if let Some(receiver) = to.as_pid().and_then(|pid| node.process(pid)) {
            // As on BEAM, it is a sensitive receiver that hides the event.
            if !receiver.settings().sensitive {
                node.emit_step(&token, Step::Send, to, message);
            }
            if receiver.traps_exits() {
                node.enclose(receiver.pid(), message, Enclosure::Token(token));
            }
        }
    }

    /// The running process is about to end, and its links will carry its token.
    #[cold]
    pub(crate) fn bequeath_token(&self, reason: Term) {
        if self.token().is_some() {
            let local =
                self.process().links().into_iter().filter_map(|peer| peer.term().as_pid().map(Term::from));
            let remote = self.process().related_remotely(Relation::Linked, self);
            local.chain(remote).for_each(|to| self.pass_token_on_exit(to, reason));
        }
    }
}
