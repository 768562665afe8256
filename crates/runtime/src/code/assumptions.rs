//! The one registry of what optimised code relies on: that a module version stays as it was.
//!
//! Loading, deleting, purging or tracing a module makes all code that relied on it stale before the call returns.

use super::Instance;
use super::linker::Source;
use hashbrown::HashMap;
use parking_lot::Mutex;
use rustix::thread::{MembarrierCommand, membarrier};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Once, Weak};

#[derive(Default)]
pub(crate) struct Assumptions(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    /// By the serial number of the version that they rely on.
    dependents: HashMap<u32, Vec<Dependent>>,
    /// Set once a process saves its calls, which only first code can show.
    is_closed: bool,
}

/// One version of a function's code.
#[derive(Clone)]
pub(super) struct Dependent {
    pub owner: Weak<Instance>,
    pub number: u32,
    pub version: usize,
}

impl Instance {
    pub(super) fn changes(&self) -> u32 {
        self.changes.load(Acquire)
    }
}

impl Assumptions {
    /// Calls `install` unless a source has changed since it was read, and lets none change meanwhile.
    pub(super) fn install(&self, sources: &[Source], install: impl FnOnce() -> usize, number: u32) -> bool {
        let mut registry = self.0.lock();
        let relied_on = sources.iter().filter(|source| source.is_relied_on);
        if registry.is_closed || relied_on.clone().any(|source| source.instance.changes() != source.changes) {
            return false;
        }
        let dependent = Dependent { owner: Arc::downgrade(sources[0].instance), number, version: install() };
        for source in relied_on {
            let dependents = registry.dependents.entry(source.instance.serial).or_default();
            if dependents.len() == dependents.capacity() {
                dependents.retain(|known| known.owner.strong_count() > 0);
            }
            dependents.push(dependent.clone());
        }
        true
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().is_closed
    }

    pub fn invalidate(&self, changed: &Instance) {
        let mut registry = self.0.lock();
        changed.changes.fetch_add(1, Release);
        abandon(registry.dependents.remove(&changed.serial).unwrap_or_default());
    }

    /// Sends every function back to its first code, for good.
    pub fn close(&self) {
        let mut registry = self.0.lock();
        registry.is_closed = true;
        abandon(registry.dependents.drain().flat_map(|(_, dependents)| dependents).collect());
    }
}

fn abandon(dependents: Vec<Dependent>) {
    let was_in_use =
        |it: &&Dependent| it.owner.upgrade().is_some_and(|owner| owner.abandon(it.number, it.version));
    if dependents.iter().filter(was_in_use).count() > 0 {
        // Other cores may have fetched the old instructions. Without this call, x86-64 still notices soon.
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| _ = membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore));
        _ = membarrier(MembarrierCommand::PrivateExpeditedSyncCore);
    }
}
