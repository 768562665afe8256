//! The gates between tiers: a count of calls has run out, or optimised code is left.
#![allow(unsafe_code)]

use super::sampling::Activity;
use super::space::{Blob, Duty};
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

pub extern "C" fn hot(cx: &mut Context) -> usize {
    let (node, instance, number) = (cx.node(), cx.called_module(), cx.registers.number as u32);
    cx.registers.callee = cx.scratch as u64;
    // An uneven period does not fall into step with a loop.
    let period = node.config.tiers.pace().period;
    cx.tally = period - period / 2 + fastrand::Rng::with_seed(cx.reductions()).i32(0..period);
    cx.sampled_as(Activity::Compiling, || instance.note_calls(node, number).entry)
}

pub extern "C" fn leave(cx: &mut Context) -> usize {
    let node = cx.node();
    // SAFETY: the call to this gate was marked as a safe point, and its code is running.
    let record = unsafe { node.machine.space.record(*cx.stack_pointer as usize) };
    let Some(Duty::Exit(exit)) = record.duty.as_deref() else { node.abort("a way out has no record") };
    let Some(owner) = exit.ways.units[0].upgrade() else { node.abort("purged code is running") };
    let taken = exit.ways.taken.fetch_add(1, Relaxed) + 1;
    if taken == node.config.tiers.pace().most_exits {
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

impl Context {
    /// In a gate that is entered with a module's token.
    pub(super) fn called_module(&self) -> Arc<Instance> {
        let token = self.registers.callee as *const Instance;
        // SAFETY: the token is the address in the module's `Arc`, and the module lives while its code is called.
        unsafe {
            Arc::increment_strong_count(token);
            Arc::from_raw(token)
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
