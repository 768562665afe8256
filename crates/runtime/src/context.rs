//! The state of one thread's running process, as compiled code and BIFs see it.
#![allow(unsafe_code)]

use crate::code::ExportCache;
use crate::machine::{Failure, Marks, Resume};
use crate::mailbox::Window;
use crate::persistent::PersistentCache;
use crate::process::Process;
use crate::scheduler::Worker;
use crate::threads::ThreadRecord;
use crate::trace::Watch;
use crate::{Body, Node, Subnode};
use purlin_compiler::{
    ARGUMENT_REGISTERS, ContextLayout, KEY_HINTS, MAX_ARGUMENTS, NATIVE_REGISTERS, Registers,
};
use purlin_term::layout::FLOAT_BIAS;
use purlin_term::{Heap, Nursery, Pid, Term, Word};
use std::cell::Cell;
use std::mem::offset_of;

/// The reductions in a time slice.
pub const SLICE: isize = 4000;
/// Words that the old space of a process that goes to wait may gain before a major collection.
const IDLE_ALLOWANCE: usize = 96;
/// The same for a process that is at work.
pub(crate) const BUSY_ALLOWANCE: usize = 32 * 1024;

/// One for each thread that runs processes. It derefs to the running process's heap.
///
/// What compiled code uses most comes first, where a one-byte offset reaches it.
#[repr(C)]
pub struct Context {
    pub(crate) stack_limit: *mut u64,
    /// While Rust runs, it points at the return address of the call that left compiled code.
    pub(crate) stack_pointer: *mut u64,
    native_stack: usize,
    float_bias: u64,
    pid: Term<'static>,
    nursery: usize,
    scratch: usize,
    pub(crate) window: Window,
    pub(crate) heap: Heap,
    pub(crate) registers: Registers,
    node: &'static Node,
    process: Option<&'static Process>,
    pub(crate) body: Option<Box<Body>>,
    pub(crate) thread: &'static ThreadRecord,
    pub(crate) worker: Worker,
    pub(crate) marks: Marks,
    pub(crate) failure: Failure,
    pub(crate) arguments: [Cell<Word>; MAX_ARGUMENTS],
    /// The addresses of the old tails that have been set since the last collection.
    pub(crate) remembered: std::cell::RefCell<Vec<usize>>,
    dice: fastrand::Rng,
    pub(crate) export_cache: ExportCache,
    pub(crate) persistent_cache: PersistentCache,
    key_hints: [u8; KEY_HINTS],
}

/// Why a process leaves its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It can run again at once.
    Preempted,
    /// It has seen all its messages, and waits for another or for its timeout.
    Waiting,
}

/// Work that a process does for another at a safe point.
pub type Task = Box<dyn FnOnce(&mut Context) + Send>;

impl std::ops::Deref for Context {
    type Target = Heap;

    #[inline]
    fn deref(&self) -> &Heap {
        &self.heap
    }
}

impl Context {
    pub(crate) const LAYOUT: ContextLayout = ContextLayout {
        heap_top: (offset_of!(Context, heap) + Heap::TOP) as i32,
        heap_limit: (offset_of!(Context, heap) + Heap::LIMIT) as i32,
        fuel: (offset_of!(Context, heap) + Heap::FUEL) as i32,
        nursery: offset_of!(Context, nursery) as i32,
        stack_limit: offset_of!(Context, stack_limit) as i32,
        erlang_stack: offset_of!(Context, stack_pointer) as i32,
        native_stack: offset_of!(Context, native_stack) as i32,
        float_bias: offset_of!(Context, float_bias) as i32,
        pid: offset_of!(Context, pid) as i32,
        messages: offset_of!(Context, window) as i32,
        arguments: offset_of!(Context, arguments) as i32,
        registers: offset_of!(Context, registers) as i32,
        scratch: offset_of!(Context, scratch) as i32,
        key_hints: offset_of!(Context, key_hints) as i32,
    };

    pub(crate) fn new(node: &'static Node, worker: Worker) -> Box<Context> {
        let heap = Heap::with_nursery(Nursery::new());
        Box::new(Context {
            stack_limit: std::ptr::null_mut(),
            stack_pointer: std::ptr::null_mut(),
            native_stack: 0,
            float_bias: FLOAT_BIAS,
            pid: Term::NIL,
            nursery: heap.nursery_range().start,
            scratch: 0,
            dice: fastrand::Rng::with_seed(0),
            remembered: Default::default(),
            window: Window::default(),
            heap,
            registers: Registers::default(),
            node,
            process: None,
            body: None,
            thread: node.threads.join(),
            worker,
            marks: Marks::default(),
            failure: Failure::default(),
            arguments: [const { Cell::new(Word::NIL) }; MAX_ARGUMENTS],
            export_cache: ExportCache::default(),
            persistent_cache: PersistentCache::default(),
            key_hints: [0; KEY_HINTS],
        })
    }

    #[inline]
    pub fn node(&self) -> &'static Node {
        self.node
    }

    #[inline]
    pub fn subnode(&self) -> &'static Subnode {
        self.process().subnode()
    }

    #[inline]
    pub fn process(&self) -> &'static Process {
        self.process.expect("a process is running")
    }

    #[inline]
    pub fn pid(&self) -> Pid {
        self.process().pid()
    }

    #[inline]
    pub(crate) fn body(&self) -> &Body {
        self.body.as_ref().expect("a process is running")
    }

    #[inline]
    pub(crate) fn body_mut(&mut self) -> &mut Body {
        self.body.as_mut().expect("a process is running")
    }

    #[inline]
    pub(crate) fn stack_pointer(&self) -> *mut u64 {
        self.stack_pointer
    }

    /// Where Rust's frames begin on the thread's stack. Zero until compiled code has run.
    pub(crate) fn native_stack(&self) -> usize {
        self.native_stack
    }

    /// The term in one of the running process's roots, or in a word that was a term since the last
    /// safe point. Within this crate, no other word is passed.
    #[inline]
    pub(crate) fn rooted(&self, word: Word) -> Term<'_> {
        // SAFETY: collecting needs `&mut self`, so the term stays in place during the borrow.
        unsafe { word.term() }
    }

    #[inline]
    pub(crate) fn argument(&self, at: usize) -> u64 {
        self.arguments[at].get().bits()
    }

    /// The terms that a helper is passed after its registers.
    #[inline]
    pub(crate) fn counted_arguments<'p>(&'p self, count: Term) -> &'p [Term<'p>] {
        let words = &self.arguments[NATIVE_REGISTERS..][..count.as_small().unwrap_or(0) as usize];
        // SAFETY: compiled code has just stored terms there, and no helper that reads them writes there.
        unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) }
    }

    /// Argument number `at` of an Erlang call, in a gate.
    #[inline]
    pub(crate) fn call_argument(&self, at: usize) -> Term<'_> {
        self.rooted(
            self.registers
                .general
                .get(at)
                .map_or_else(|| self.arguments[at].get(), |&bits| Word::from_bits(bits)),
        )
    }

    /// Shows `visit` each register or argument that holds a term at this safe point.
    #[inline]
    pub(crate) fn each_live_register(
        resume: Resume,
        registers: &mut Registers,
        arguments: &mut [Cell<Word>],
        mut visit: impl FnMut(&mut Word),
    ) {
        let (mut mask, arity) = resume.live();
        while mask != 0 {
            let register = &mut registers.general[mask.trailing_zeros() as usize];
            let mut word = Word::from_bits(*register);
            visit(&mut word);
            *register = word.bits();
            mask &= mask - 1;
        }
        arguments
            .iter_mut()
            .take(arity)
            .skip(ARGUMENT_REGISTERS)
            .for_each(|argument| visit(argument.get_mut()));
    }

    /// Reductions of the running process so far.
    pub fn reductions(&self) -> u64 {
        self.body().reductions.get().wrapping_add_signed((SLICE - self.fuel()) as i64)
    }

    /// Gives up the rest of the time slice, which does not count as reductions of the process.
    pub fn end_slice(&self) {
        let rest = self.fuel().max(0) as u64;
        self.body().reductions.update(|reductions| reductions.wrapping_sub(rest));
        self.set_fuel(self.fuel().min(0));
    }

    /// Gives the running process a fresh time slice.
    #[inline]
    pub(crate) fn renew_slice(&mut self) {
        if self.process().is_watched(Watch::TURNS) {
            self.trace_renewal();
        }
        self.body().reductions.set(self.reductions());
        self.begin_slice();
    }

    #[inline]
    fn begin_slice(&mut self) {
        self.heap.set_fuel(SLICE);
        // The poll there takes a sample, so that a process which never uses up a slice is sampled too.
        self.heap.interrupt_after((self.dice.u32(..) % 4096).min(SLICE as u32) as isize);
        self.thread.catch_up(&self.node.threads);
    }

    /// Makes `process` the running one, with a fresh time slice.
    #[inline]
    pub(crate) fn switch_in(&mut self, process: &'static Process, mut body: Box<Body>) {
        (self.process, self.pid) = (Some(process), process.pid().into());
        self.begin_slice();
        let first_call = body.arguments.take();
        if first_call.is_some() {
            body.stack.reset(self.node.machine.stubs.process_end);
        }
        (self.stack_pointer, self.stack_limit) = (body.stack.pointer, body.stack.limit());
        let mut saved = body.saved.iter().copied();
        let restore = |word: &mut Word| *word = Word::from_bits(saved.next().unwrap_or(0));
        Context::each_live_register(body.resume, &mut self.registers, &mut self.arguments, restore);
        self.body = Some(body);
        if let Some(arguments) = first_call {
            self.start_process(arguments);
        }
    }

    /// Takes the running process off this thread, with what it still uses of the nursery.
    #[inline]
    pub(crate) fn switch_out(&mut self, stop: Stop) -> Box<Body> {
        if self.used_words() > 0 {
            // `minor_gcs` leaves this one out, or else asking for it would change it.
            let reported = self.body().minor_collections;
            self.collect_if_due(if stop == Stop::Waiting { IDLE_ALLOWANCE } else { BUSY_ALLOWANCE });
            self.body_mut().minor_collections = reported;
        }
        if stop == Stop::Waiting {
            self.plan_idle_collection();
        }
        if self.process().is_watched(Watch::TURNS) {
            self.trace_leaving(stop);
        }
        let reductions = self.reductions();
        let mut body = self.body.take().expect("a process is running");
        body.reductions.set(reductions);
        body.stack.pointer = self.stack_pointer;
        self.window.close(body.mailbox.get_mut());
        if stop == Stop::Waiting {
            body.stack.shrink();
            body.mailbox.get_mut().shrink();
        }
        body.saved.clear();
        let save = |word: &mut Word| body.saved.push(word.bits());
        Context::each_live_register(body.resume, &mut self.registers, &mut self.arguments, save);
        body.count_bytes(self.thread);
        self.vacate();
        body
    }

    /// Drops the running process's heap half.
    #[inline]
    pub(crate) fn discard(&mut self) {
        (self.body, self.window) = (None, Window::default());
        self.vacate();
    }

    #[inline]
    fn vacate(&mut self) {
        self.heap.clear();
        self.remembered.get_mut().clear();
        self.process = None;
        self.thread.rest();
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.thread.leave();
    }
}
