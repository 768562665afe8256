//! The heap half of a process, which only the thread that runs it touches.
#![allow(unsafe_code)]

use crate::Context;
use crate::dictionary::Dictionary;
use crate::idle::Idleness;
use crate::machine::{Resume, Stack};
use crate::mailbox::Mailbox;
use crate::process::Settings;
use crate::threads::ThreadRecord;
use crate::trace::Private;
use purlin_term::gc::OldSpace;
use purlin_term::{Atom, Held, OwnedTerm, Pid, Result, Term, atom};
use smallvec::SmallVec;
use std::cell::{Cell, OnceCell, RefCell};

pub struct Body {
    pub(crate) stack: Stack,
    pub(crate) old: OldSpace,
    pub(crate) mailbox: RefCell<Mailbox>,
    pub(crate) dictionary: RefCell<Dictionary>,
    pub(crate) idleness: Idleness,
    pub(crate) resume: Resume,
    /// The live registers, while it is not running.
    pub(crate) saved: SmallVec<[u64; 2]>,
    /// The arguments of its first call, until it first runs.
    pub(crate) arguments: Option<OwnedTerm<[Atom; 2]>>,
    /// Those of earlier time slices.
    pub(crate) reductions: Cell<u64>,
    /// Its children get ever larger pids, even if it changes scheduler.
    pub(crate) newest_child: Cell<Pid>,
    pub(crate) error_handler: Cell<Atom>,
    pub(crate) minor_collections: u32,
    /// Whether its settings have a `max_heap_size`.
    pub(crate) has_heap_limit: Cell<bool>,
    /// Its `min_heap_size`, if that is above the usual one.
    pub(crate) least_heap: Cell<u32>,
    pub(crate) trace: OnceCell<Box<RefCell<Private>>>,
    /// What the node's total counts for it.
    counted_bytes: usize,
    counted_by: Option<&'static ThreadRecord>,
}

/// The sizes of a process's heap half, in words.
pub struct Sizes {
    pub young: usize,
    pub old: usize,
    pub stack: usize,
    /// The young terms and the stack's block, or as much as `min_heap_size` lets it fill.
    pub heap: usize,
    /// Bytes of everything, `Body` included.
    pub bytes: usize,
    pub minor_collections: usize,
}

impl Body {
    /// A process that will call `module:function` with the proper list `arguments`.
    pub fn new(module: Atom, function: Atom, arguments: Term) -> Result<Box<Body>> {
        Ok(Box::new(Body {
            stack: Stack::default(),
            old: OldSpace::default(),
            mailbox: RefCell::default(),
            dictionary: RefCell::default(),
            resume: Resume::Return { registers: 0 },
            idleness: Idleness::default(),
            saved: SmallVec::new(),
            // SAFETY: the copy is a process's first arguments, which it moves to its heap before any task.
            arguments: Some(unsafe { OwnedTerm::sharing_literals([module, function], arguments) }),
            reductions: Cell::new(0),
            newest_child: Cell::new(Pid(0)),
            error_handler: Cell::new(atom!(error_handler)),
            minor_collections: 0,
            has_heap_limit: Cell::new(false),
            least_heap: Cell::new(0),
            trace: OnceCell::new(),
            counted_bytes: 0,
            counted_by: None,
        }))
    }

    /// Takes note of the settings that act on collections.
    pub(crate) fn follow(&self, settings: &Settings) {
        self.has_heap_limit.set(settings.max_heap_size > 0);
        let is_raised = settings.min_heap_size > Settings::default().min_heap_size;
        self.least_heap.set(if is_raised {
            settings.min_heap_size.try_into().unwrap_or(u32::MAX)
        } else {
            0
        });
    }

    fn bytes(&self) -> usize {
        let queues = self.mailbox.borrow().bytes() + self.dictionary.borrow().bytes();
        size_of::<Body>() + (self.old.capacity_words() + self.stack.capacity()) * 8 + queues
    }

    /// Brings the node's total up to date.
    #[inline]
    pub(crate) fn count_bytes(&mut self, thread: &'static ThreadRecord) {
        self.counted_by = Some(thread);
        let bytes = self.bytes();
        thread.process_bytes.add(bytes.wrapping_sub(std::mem::replace(&mut self.counted_bytes, bytes)));
    }
}

impl Drop for Body {
    #[inline]
    fn drop(&mut self) {
        if let Some(thread) = self.counted_by {
            thread.forget_process_bytes(self.counted_bytes);
        }
    }
}

impl Context {
    pub fn sizes(&self) -> Sizes {
        let body = self.body();
        let (young, stack) = (self.used_words(), body.stack.used(self.stack_pointer()));
        let (heap, old) = match body.resume {
            // All that it has has just been collected into one generation.
            Resume::Hibernate(_) => (body.old.words() + stack, 0),
            _ => (
                (young + body.stack.capacity()).max(body.least_heap.get() as usize),
                body.old.capacity_words(),
            ),
        };
        Sizes {
            young,
            old,
            stack,
            heap,
            bytes: body.bytes() + self.used_words() * 8,
            minor_collections: body.minor_collections as usize,
        }
    }

    /// The binaries and resources that the running process's heap holds.
    pub fn held(&self) -> Vec<Held> {
        self.body().old.held(self)
    }

    /// How many of the running process's frames wait inside a `try` or `catch`.
    pub fn catch_level(&self) -> usize {
        self.calls().filter(|frame| frame.record.handler(frame.return_address).is_some()).count()
    }

    /// As `process_info(_, garbage_collection_info)`.
    pub fn collection_info(&self) -> Term<'_> {
        self.list(self.collection_sizes())
    }

    pub(crate) fn collection_sizes(&self) -> [(Atom, usize); 11] {
        self.collection_sizes_at(&self.sizes())
    }

    /// The items of `collection_info`, from `sizes` that were taken earlier.
    pub fn collection_sizes_at(&self, sizes: &Sizes) -> [(Atom, usize); 11] {
        let old = &self.body().old;
        let shared: usize = self.held().iter().map(|held| held.bytes / 8).sum();
        let (old_shared, least_shared) =
            (old.shared_bytes() / 8, self.process().settings().min_bin_vheap_size);
        let young_shared = shared.saturating_sub(old_shared);
        [
            (atom!(old_heap_block_size), sizes.old),
            (atom!(heap_block_size), sizes.heap),
            // Fragments are part of the young heap, and whatever survives is old at once.
            (atom!(mbuf_size), 0),
            (atom!(recent_size), 0),
            (atom!(stack_size), sizes.stack),
            (atom!(old_heap_size), old.words()),
            (atom!(heap_size), sizes.young),
            (atom!(bin_vheap_size), young_shared),
            (atom!(bin_vheap_block_size), young_shared.max(least_shared)),
            (atom!(bin_old_vheap_size), old_shared),
            (atom!(bin_old_vheap_block_size), old_shared.max(least_shared)),
        ]
    }

    pub fn error_handler(&self) -> Atom {
        self.body().error_handler.get()
    }

    pub fn set_error_handler(&self, module: Atom) {
        self.body().error_handler.set(module);
    }
}
