//! What a port waits for: its timer, descriptors, and the ends of processes.

use super::instance::Instance;
use super::strand::Alarm;
use super::{Event, status};
use crate::abi::{CTerm, Out};
use crate::monitors::Monitor;
use crate::node;
use crate::select::borrowed;
use purlin_io::{READABLE, WRITABLE, Watch};
use purlin_runtime::{Node, Owned};
use purlin_term::{Heap, Pid, Reference, Term, atom};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;

const READ: c_int = 1;
const WRITE: c_int = 2;
const USE: c_int = 4;
const NO_CALLBACK: c_int = 8;

#[derive(Default)]
pub struct Events {
    timer: Option<Alarm>,
    /// By descriptor and direction. The number tells a watch from an earlier one whose event is on its way.
    watches: BTreeMap<(Event, c_int), (u64, Watch)>,
    watches_made: u64,
    monitors: BTreeMap<u64, Pid>,
}

/// The half of a monitor that the process owns.
struct Watcher {
    port: Arc<Instance>,
    number: u64,
}

impl Events {
    pub fn monitored(&self) -> Vec<Pid> {
        self.monitors.values().copied().collect()
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.timer.inspect(|alarm| alarm.cancel());
        self.monitors.iter().for_each(|(&number, &pid)| node().disown(pid, number));
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_set_timer(port: &Instance, millis: u64) -> c_int {
    let Some(timeout) = port.entry().timeout else { return -1 };
    driver_cancel_timer(port);
    let instance = port.shared();
    let ring = move |alarm| {
        if { instance.state.lock().events.timer.take_if(|set| *set == alarm) }.is_some() {
            instance.serve_event(atom!(timeout), |data| timeout(data));
        }
    };
    let alarm = port.strand.post_after(millis, |alarm| Box::new(move || ring(alarm)));
    port.state.lock().events.timer = Some(alarm);
    0
}

#[unsafe(no_mangle)]
extern "C" fn driver_cancel_timer(port: &Instance) -> c_int {
    let timer = port.state.lock().events.timer.take();
    timer.inspect(|alarm| alarm.cancel());
    0
}

#[unsafe(no_mangle)]
extern "C" fn driver_read_timer(port: &Instance, millis: Out<u64>) -> c_int {
    millis.set(port.state.lock().events.timer.map_or(0, |alarm| alarm.time_left().as_millis() as u64));
    0
}

impl Instance {
    /// A watch has a descriptor of its own, so the driver may close its one at any time.
    fn watch(&self, event: Event, direction: c_int) -> Option<()> {
        let events = &mut self.state.lock().events;
        if !events.watches.contains_key(&(event, direction)) {
            let fd =
                borrowed(c_int::try_from(event).ok().filter(|&fd| fd >= 0)?).try_clone_to_owned().ok()?;
            events.watches_made += 1;
            let (instance, serial) = (self.shared(), events.watches_made);
            let handler = move || {
                let port = instance.clone();
                instance.strand.post(Box::new(move || port.ready(event, direction, serial)));
            };
            let interest = if direction == READ { READABLE } else { WRITABLE };
            let watch = Watch::new(node(), Arc::new(fd), interest, handler).ok()?;
            events.watches.insert((event, direction), (serial, watch));
        }
        Some(())
    }

    fn ready(&self, event: Event, direction: c_int, serial: u64) {
        let with_watch = |action: fn(&Watch)| {
            let state = self.state.lock();
            let current = state.events.watches.get(&(event, direction)).filter(|entry| entry.0 == serial);
            current.inspect(|(_, watch)| action(watch)).is_some()
        };
        if !with_watch(|_| ()) {
            return;
        }
        match if direction == READ { self.entry().ready_input } else { self.entry().ready_output } {
            Some(callback) => {
                self.serve_event(if direction == READ { atom!(input) } else { atom!(output) }, |data| {
                    callback(data, event)
                });
                with_watch(Watch::arm);
            }
            None => {
                driver_select(self, event, direction, 0);
                let format = "~p: the driver selects a descriptor, but has no callback for it~n";
                purlin_runtime::process::with_scratch(|heap| {
                    node().log_error(format, heap.list([self.term()]))
                });
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_select(port: &Instance, event: Event, mode: c_int, is_on: c_int) -> c_int {
    // Only the low half holds the descriptor.
    let event = event as c_int as Event;
    let directions = [READ, WRITE].into_iter();
    if is_on != 0 {
        let mut asked = directions.filter(|direction| mode & direction != 0);
        return status(asked.all(|direction| port.watch(event, direction).is_some()));
    }
    let is_released = mode & (USE | NO_CALLBACK) == USE;
    for direction in directions.filter(|direction| is_released || mode & direction != 0) {
        port.state.lock().events.watches.remove(&(event, direction));
    }
    if let Some(stop) = port.entry().stop_select.filter(|_| is_released) {
        stop(event, std::ptr::null_mut());
    }
    0
}

impl Owned for Watcher {
    fn owner_exited(self: Arc<Self>, _: &'static Node, _: Pid) {
        self.port.strand.clone().post(Box::new(move || {
            let Watcher { port, number } = &*self;
            let is_set = port.state.lock().events.monitors.contains_key(number);
            if let Some(process_exit) = port.entry().process_exit.filter(|_| is_set && !port.is_closing()) {
                port.call_back(None, |data| process_exit(data, &mut Monitor::new(*number)));
            }
            port.state.lock().events.monitors.remove(number);
        }));
    }

    fn watcher<'p>(&self, _: &'p Heap) -> Option<Term<'p>> {
        Some(self.port.term())
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_monitor_process(port: &Instance, target: CTerm, monitor: Out<Monitor>) -> c_int {
    if port.entry().process_exit.is_none() {
        return -1;
    }
    let (Some(pid), number) = (target.pid(), Reference::unique().number()) else { return 1 };
    port.state.lock().events.monitors.insert(number, pid);
    monitor.set(Monitor::new(number));
    if !node().own(pid, number, Arc::new(Watcher { port: port.shared(), number })) {
        port.state.lock().events.monitors.remove(&number);
        return 1;
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn driver_demonitor_process(port: &Instance, monitor: &Monitor) -> c_int {
    let pid = port.state.lock().events.monitors.remove(&monitor.number());
    pid.map(|pid| node().disown(pid, monitor.number())).is_none().into()
}

#[unsafe(no_mangle)]
extern "C" fn driver_get_monitored_process(port: &Instance, monitor: &Monitor) -> CTerm {
    let pid = port.state.lock().events.monitors.get(&monitor.number()).copied();
    pid.map_or(Term::NIL, Term::from).into()
}
