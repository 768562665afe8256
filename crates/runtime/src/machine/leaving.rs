//! The gates between tiers: a function is sampled, has been profiled, or optimised code is left.
#![allow(unsafe_code)]

use super::record::{Duty, EntryPoll};
use super::sampling::Activity;
use super::space::Blob;
use crate::Context;
use crate::code::Instance;
use purlin_compiler::{Departure, Places, ValuePlace};
use purlin_term::{Error, Term, Word};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

/// What all the ways out of one version of a function share.
pub(crate) struct Ways {
    /// By unit. One that has been purged has no frame left in this code.
    units: Box<[Weak<Instance>]>,
    number: u32,
    version: usize,
    taken: AtomicU32,
}

/// A way out of optimised code.
pub(crate) struct Exit {
    pub values: Places,
    pub departure: Departure,
    pub ways: Arc<Ways>,
    /// Compiled when it is first taken.
    pub sequel: OnceLock<Option<Arc<Blob>>>,
}

impl Ways {
    pub fn new<'i>(units: impl Iterator<Item = &'i Arc<Instance>>, number: u32, version: usize) -> Arc<Ways> {
        Arc::new(Ways { units: units.map(Arc::downgrade).collect(), number, version, taken: 0.into() })
    }
}

pub extern "C" fn profiled(cx: &mut Context) -> usize {
    let (node, instance, number) = (cx.node(), cx.called_module(), cx.registers.number as u32);
    cx.sampled_as(Activity::Compiling, || instance.warm(node, number, 0).entry)
}

pub extern "C" fn leave(cx: &mut Context) -> usize {
    let node = cx.node();
    // SAFETY: the call to this gate was marked as a safe point, and its code is running.
    let record = unsafe { node.machine.space.record(*cx.stack_pointer as usize) };
    let Some(Duty::Exit(exit)) = record.duty.as_deref() else { node.abort("a way out has no record") };
    let Some(owner) = exit.ways.units[0].upgrade() else { node.abort("purged code is running") };
    let taken = exit.ways.taken.fetch_add(1, Relaxed) + 1;
    if taken == node.pace().most_exits {
        owner.reject(node, exit.ways.number, exit.ways.version);
    }
    if node.config.statistics {
        node.optimiser.count_exit(exit.departure.reason);
    }
    let compile = || {
        let units = exit.ways.units.iter().map(|unit| unit.upgrade().unwrap_or_else(|| owner.clone()));
        cx.sampled_as(Activity::Compiling, || Instance::resume(node, units.collect(), &exit.departure))
    };
    let Some(sequel) = exit.sequel.get_or_init(compile) else { return cx.raise_plain(Error::SystemLimit) };
    for (&place, argument) in exit.values.iter().zip(&cx.arguments) {
        argument.set(cx.word_in(place, record.frame));
    }
    cx.stack_pointer = cx.stack_pointer.wrapping_add(1 + usize::from(record.frame));
    sequel.range.start
}

/// # Safety
/// `token` must be that of a module which is alive.
unsafe fn module_of(token: usize) -> Arc<Instance> {
    // SAFETY: a token is the address in the module's `Arc`.
    unsafe {
        Arc::increment_strong_count(token as *const Instance);
        Arc::from_raw(token as *const Instance)
    }
}

impl Context {
    /// In a gate that is entered with a module's token.
    pub(super) fn called_module(&self) -> Arc<Instance> {
        // SAFETY: the module lives while its code is called.
        unsafe { module_of(self.registers.callee as usize) }
    }

    /// In the `poll` gate, at the start of a function.
    #[inline]
    pub(super) fn take_sample(&self, poll: &EntryPoll) {
        let Some((token, number)) = poll.sampled else { return };
        // Threads may lose each other's samples, which is harmless.
        let samples = poll.samples.load(Relaxed) + 1;
        let is_due = samples >= self.node().pace().optimise_at / 4;
        poll.samples.store(if is_due { 0 } else { samples }, Relaxed);
        if is_due {
            // SAFETY: the module's code is running.
            unsafe { module_of(token) }.warm(self.node(), number, samples);
        }
    }

    /// In a gate whose caller has a frame of this many slots: what is in one of its places.
    pub(super) fn word_in(&self, place: ValuePlace, frame: u16) -> Word {
        Word::from_bits(match place {
            ValuePlace::Register(register) => self.registers.general[usize::from(register)],
            ValuePlace::Float(register) => self.registers.floats[usize::from(register)],
            // SAFETY: the slot is in the frame above the gate's return address.
            ValuePlace::Slot(slot) => unsafe { *self.stack_pointer.add(usize::from(frame - slot)) },
            ValuePlace::Unset => Term::NIL.bits(),
        })
    }
}
