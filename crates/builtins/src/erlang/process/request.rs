//! Asking another process for something that only its own thread can do.

use purlin_runtime::process::{Priority, with_scratch};
use purlin_runtime::{Context, Node, Stored};
use purlin_term::{Atom, Error, Pid, Reference, Term, atom};

/// An answer to come. One that is dropped unanswered says that the process has died first.
pub(super) struct Reply {
    node: &'static Node,
    to: Pid,
    /// The tuple that the answer is appended to.
    envelope: Stored,
    /// Taken once an answer has been sent.
    if_dead: Option<Atom>,
    /// The least that the target is scheduled with until it has answered.
    pub priority: Priority,
}

impl Reply {
    /// `if_dead` is the answer unless the work is done.
    pub fn new(cx: &Context, to: Pid, envelope: &[Term], if_dead: Atom) -> Reply {
        Reply {
            node: cx.node(),
            to,
            envelope: Stored::new(cx.tuple(envelope)),
            if_dead: Some(if_dead),
            priority: cx.process().priority(),
        }
    }

    /// Has `target` work out the answer at its next safe point.
    pub fn ask(mut self, target: Option<Pid>, work: impl FnOnce(&mut Context) -> Term<'_> + Send + 'static) {
        if let Some(target) = target {
            _ = self.node.run_with_priority(target, self.priority, Box::new(move |cx| self.give(work(cx))));
        }
    }

    /// As `ask`, for work that moves no term. A process in a dirty NIF answers at once.
    pub fn inspect(mut self, target: Option<Pid>, work: impl FnOnce(&Context) -> Term<'_> + Send + 'static) {
        if let Some(target) = target {
            self.node.inspect(target, self.priority, Box::new(move |cx| self.give(work(cx))));
        }
    }

    fn give(&mut self, answer: Term) {
        self.if_dead = None;
        let envelope = self.envelope.get().as_tuple().unwrap_or_default();
        with_scratch(|heap| {
            self.node.send(self.to, heap.draft_tuple_from(&[envelope, &[answer]]).finish());
        });
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(answer) = self.if_dead {
            self.give(answer.into());
        }
    }
}

/// Has `target` send `{Reference, Answer}` to the running process, and returns the reference.
pub(super) fn request(
    cx: &Context,
    target: Pid,
    if_dead: Atom,
    work: impl FnOnce(&Context) -> Term<'_> + Send + 'static,
) -> Term<'_> {
    let reference = cx.term(Reference::unique());
    Reply::new(cx, cx.pid(), &[reference], if_dead).inspect(Some(target), work);
    reference
}

/// Makes a `Control` BIF return the answer to a request, once it comes.
pub(super) fn await_answer<'p>(cx: &'p Context, request: Term<'p>) -> Error {
    cx.tail_call(atom!(erts_internal), atom!(await_result), &[request])
}
