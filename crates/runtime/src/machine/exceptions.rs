//! Finding the handler of an exception. Entering a `try` costs nothing: each safe point names its own.

use super::Class;
use super::failure::Top;
use super::sampling::Activity;
use crate::{Context, Stored, scheduler};
use purlin_term::{Host, Term, Word, atom};

impl Context {
    /// Goes to the innermost handler with class, reason and raw stack trace as arguments, or ends the
    /// process.
    #[inline(always)]
    pub(super) fn unwind(&mut self, class: Class, reason: Word, top: Top) -> usize {
        self.thread.exceptions.add(1);
        let (trace, catcher) = self.sampled_as(Activity::Raising, || self.raw_trace(class, top));
        let Some((handler, depth)) = catcher else {
            let reason = Stored::new(self.uncaught(class, self.rooted(reason), trace));
            let running = scheduler::exit(self, reason);
            return self.proceed(running);
        };
        let exception = [Term::atom(class.atom()).word(), reason, trace.word()];
        self.arguments.iter().zip(exception).for_each(|(place, word)| place.set(word));
        self.stack_pointer = self.body_mut().stack.unwind_to(depth);
        handler
    }

    /// The exit reason of a process that catches nothing.
    #[cold]
    fn uncaught<'p>(&'p self, class: Class, reason: Term<'p>, trace: Term<'p>) -> Term<'p> {
        let reason = match class {
            Class::Exit => return reason,
            Class::Error => reason,
            Class::Throw => self.term((atom!(nocatch), reason)),
        };
        let reason = self.term((reason, self.stack_trace(trace)));
        let name = Some(self.node().node_name().name).filter(|&name| name != atom!("nonode@nohost"));
        let format =
            format!("Error in process ~p {}with exit value:~n~p~n", name.map_or("", |_| "on node ~p "));
        let arguments = [Some(self.pid().into()), name.map(Term::from), Some(reason)];
        self.node().log_error(&format, self.list(arguments.into_iter().flatten()));
        reason
    }

    /// The value of `catch`, from the arguments that `unwind` left.
    pub(super) fn caught(&self) -> Term<'_> {
        let [class, reason, trace] = [0, 1, 2].map(|at| self.rooted(self.arguments[at].get()));
        match Class::of(class) {
            Some(Class::Throw) => reason,
            Some(Class::Exit) => self.term((atom!("EXIT"), reason)),
            _ => self.term((atom!("EXIT"), (reason, self.stack_trace(trace)))),
        }
    }
}
