//! Looking at the heap half of another process, which answers even while it is in a dirty NIF or waits for a file.
//!
//! An inspection is a task that moves no term. A process that is away has lent its context, and
//! whoever asks does the inspection there, under the lock of the loan.
#![allow(unsafe_code)]

use super::Priority;
use crate::{Context, Node};
use purlin_term::Pid;

/// Keeps a process from holding its scheduler through thousands of calls that are each too short to take it away.
const DETACHED_REDUCTIONS: usize = 100;

/// Work that only reads a process's heap half, and allocates.
pub type Inspection = Box<dyn FnOnce(&Context) + Send>;

/// The context of a process that is away.
pub(crate) struct Loan(Pid, *const Context);

// SAFETY: the context is used only under the lock that holds the loan.
unsafe impl Send for Loan {}

fn run_inspections(cx: &Context) {
    let waiting = cx.process().lock().rare.as_mut().map(|rare| std::mem::take(&mut rare.inspections));
    waiting.into_iter().flatten().for_each(|inspection| inspection(cx));
}

impl Loan {
    fn serve(&self) {
        // SAFETY: the lender does not use the context until it has taken the loan back.
        unsafe { (*self.1).process().stand_in(|| run_inspections(&*self.1)) };
    }
}

impl Node {
    /// Whether the process is in a dirty NIF or waits for a file.
    pub fn is_away(&self, pid: Pid) -> bool {
        self.threads.all().iter().any(|thread| thread.loan.lock().iter().any(|loan| loan.0 == pid))
    }

    /// Has `inspection` look at a process soon. If that dies first, the inspection is dropped unrun.
    pub fn inspect(&'static self, pid: Pid, priority: Priority, inspection: Inspection) {
        let Some((process, mut signals)) = self.lock_process(pid) else { return };
        signals.rare().inspections.push(inspection);
        drop(signals);
        _ = self.run_with_priority(pid, priority, Box::new(|cx| run_inspections(cx)));
        if process.is_taken() {
            for thread in self.threads.all() {
                thread.loan.lock().iter().filter(|loan| loan.0 == pid).for_each(Loan::serve);
            }
        }
    }
}

impl Context {
    /// As `away`, for a BIF that may raise.
    pub fn detached<T>(&self, call: impl FnOnce() -> T + Send) -> T {
        self.charge(DETACHED_REDUCTIONS);
        // SAFETY: what is `Send` holds no reference to the context or its heap.
        unsafe { self.away(call) }
    }

    /// As `blocking`, but other threads may inspect the process meanwhile.
    ///
    /// # Safety
    /// `call` must not use the context or allocate on its heap. It may read terms.
    pub unsafe fn away<T>(&self, call: impl FnOnce() -> T) -> T {
        let (thread, process) = (self.thread, self.process());
        self.blocking(|| {
            let mut lent = thread.loan.lock();
            let loan = lent.insert(Loan(process.pid(), self));
            if process.is_notified() {
                loan.serve();
            }
            drop(lent);
            let result = call();
            *thread.loan.lock() = None;
            result
        })
    }
}
