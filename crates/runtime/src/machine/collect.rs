//! Collecting the running process's heap at a safe point.
#![allow(unsafe_code)]

use super::{Machine, Resume, Stack};
use crate::dictionary::Dictionary;
use crate::mailbox::Mailbox;
use crate::trace::Watch;
use crate::{Body, Context};
use purlin_compiler::Registers;
use purlin_term::gc::{Generation, OldSpace, Roots};
use purlin_term::{Heap, Word};
use std::cell::Cell;

struct ProcessRoots<'a> {
    machine: &'a Machine,
    resume: Resume,
    registers: &'a mut Registers,
    arguments: &'a mut [Cell<Word>],
    stack: &'a mut Stack,
    stack_pointer: *mut u64,
    mailbox: &'a mut Mailbox,
    dictionary: &'a mut Dictionary,
    remembered: &'a mut Vec<usize>,
}

impl Roots for ProcessRoots<'_> {
    #[inline]
    fn trace(&mut self, all: bool, mut visit: impl FnMut(&mut Word)) {
        Context::each_live_register(self.resume, self.registers, self.arguments, &mut visit);
        // SAFETY: at a safe point the stack pointer is at a return address.
        unsafe { self.stack.trace(self.machine, self.stack_pointer, all, &mut visit) };
        self.mailbox.trace(all, &mut visit);
        self.dictionary.trace(all, &mut visit);
        for tail in self.remembered.drain(..).filter(|_| !all) {
            // SAFETY: it is in an old cons cell, which has not moved since it was noted.
            visit(unsafe { &mut *(tail as *mut Word) });
        }
    }
}

impl Context {
    /// Only a gate has `&mut Context`, and it has set `resume`, so these are all the roots.
    #[inline]
    fn heaps_and_roots(&mut self) -> (&mut Heap, &mut OldSpace, ProcessRoots<'_>) {
        let machine = &self.node().machine;
        let Body { old, stack, mailbox, dictionary, resume, .. } =
            &mut **self.body.as_mut().expect("a process is running");
        let roots = ProcessRoots {
            machine,
            resume: *resume,
            registers: &mut self.registers,
            arguments: &mut self.arguments,
            stack,
            stack_pointer: self.stack_pointer,
            mailbox: mailbox.get_mut(),
            dictionary: dictionary.get_mut(),
            remembered: self.remembered.get_mut(),
        };
        (&mut self.heap, old, roots)
    }

    /// A minor collection, or a major one if the old space has outgrown `allowance`.
    #[inline]
    pub(crate) fn collect_if_due(&mut self, allowance: usize) {
        // A major collection scans the whole stack, so a deep one puts it off.
        let body = self.body();
        let allowance = allowance + body.stack.used(self.stack_pointer) + body.least_heap.get() as usize;
        self.collect(body.old.due(allowance) == Generation::Major);
    }

    /// A major collection that leaves the old space little larger than its terms.
    pub(super) fn compact(&mut self) {
        self.collect(true);
        // A collection sizes the new space by what was live after the one before.
        let old = &self.body().old;
        if old.capacity_words() > 4 * old.words() + 64 {
            self.collect_untraced(true);
        }
    }

    /// Collects the running process's heap.
    #[inline]
    pub fn collect(&mut self, major: bool) {
        if self.process().is_watched(Watch::COLLECTIONS) {
            self.collect_traced(major)
        } else {
            self.collect_untraced(major)
        }
    }

    pub(crate) fn collect_untraced(&mut self, major: bool) {
        let (verify, thread) = (self.node().config.gc_stress, self.thread);
        self.postpone_samples();
        let (young, old, mut roots) = self.heaps_and_roots();
        let examined = young.used_words() + if major { old.words() } else { 0 };
        let generation = if major { Generation::Major } else { Generation::Minor };
        // SAFETY: the roots are complete, and no `Term` outlives the borrow of the context.
        let copied = unsafe { old.collect(young, generation, &mut roots, verify) };
        self.release_samples("garbage collection");
        if major { &thread.major_collections } else { &thread.minor_collections }.add(1);
        thread.words_copied.add(copied);
        thread.words_reclaimed.add(examined.saturating_sub(copied));
        let body = self.body_mut();
        body.minor_collections = if major { 0 } else { body.minor_collections.saturating_add(1) };
        if body.has_heap_limit.get() {
            self.enforce_heap_limit(major);
        }
    }

    /// Copies to the running process's heap the literals that are about to be freed.
    pub fn release_literals(&mut self) {
        let Some(areas) = self.node().condemned_areas() else { return };
        self.message_count();
        self.collect(false);
        let (_, old, mut roots) = self.heaps_and_roots();
        // SAFETY: the roots are complete, and the young heap was just emptied.
        if unsafe { old.rescue(&areas, &mut roots) } {
            self.collect(true);
        }
    }
}
