//! Monitors of processes by resources. The process owns one half, and the resource's half decides.

use crate::abi::{CTerm, Out, Unused, twice_named};
use crate::env::Env;
use crate::node;
use crate::resources::{Data, Object};
use parking_lot::Mutex;
use purlin_runtime::{Node, Owned};
use purlin_term::{Pid, Reference, Term, WeakHandle};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;

/// An `ErlNifMonitor`: a reference's number, and zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Monitor([[u8; 8]; 4]);

/// The processes that one resource monitors, by the number of each monitor.
#[derive(Default)]
pub struct Monitors(Mutex<BTreeMap<u64, Pid>>);

/// The half that the process owns. It does not keep the resource alive.
struct Watcher {
    object: WeakHandle<Object>,
    number: u64,
}

impl Monitor {
    pub fn new(number: u64) -> Monitor {
        Monitor([number, 0, 0, 0].map(u64::to_ne_bytes))
    }

    pub fn number(self) -> u64 {
        u64::from_ne_bytes(self.0[0])
    }
}

impl Monitors {
    pub fn clear(&self) {
        let all = std::mem::take(&mut *self.0.lock());
        all.into_iter().for_each(|(number, pid)| node().disown(pid, number));
    }

    fn remove(&self, number: u64) -> Option<Pid> {
        self.0.lock().remove(&number)
    }
}

impl Owned for Watcher {
    fn owner_exited(self: Arc<Self>, _: &'static Node, pid: Pid) {
        let Some(object) = self.object.upgrade() else { return };
        let (data, owner) = (object.0, object.0.owner());
        if let (Some(_), Some(down)) = (data.header().monitors.remove(self.number), owner.callbacks.down) {
            owner
                .library
                .call_back(|env| down(env, data, &Term::from(pid).into(), &Monitor::new(self.number)));
        }
    }

    fn watcher<'p>(&self, heap: &'p purlin_term::Heap) -> Option<Term<'p>> {
        self.object.upgrade().map(|object| heap.term(object))
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_monitor_process(_: Unused, data: Data, target: &CTerm, monitor: Out<Monitor>) -> c_int {
    let header = data.header();
    let Some(object) = header.object.upgrade().filter(|_| data.owner().callbacks.down.is_some()) else {
        return -1;
    };
    let Some(pid) = target.pid() else { return 1 };
    let number = Reference::unique().number();
    // The lock holds `down` back until the library has been given the monitor.
    let mut monitors = header.monitors.0.lock();
    if !node().own(pid, number, Arc::new(Watcher { object: object.downgrade(), number })) {
        return 1;
    }
    monitors.insert(number, pid);
    monitor.set(Monitor::new(number));
    0
}

#[unsafe(no_mangle)]
extern "C" fn enif_demonitor_process(_: Unused, data: Data, monitor: &Monitor) -> c_int {
    let number = monitor.number();
    data.header().monitors.remove(number).map(|pid| node().disown(pid, number)).is_none().into()
}

twice_named! {
    fn enif_compare_monitors | driver_compare_monitors(left: &Monitor, right: &Monitor) -> c_int {
        left.number().cmp(&right.number()) as c_int
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_monitor_term(env: &Env, monitor: &Monitor) -> CTerm {
    env.make(Reference::from_parts(monitor.number(), 0))
}
