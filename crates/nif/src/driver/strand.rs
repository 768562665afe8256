//! Turns at a driver's callbacks, and the thread that takes those that nobody waits for.
//!
//! Nobody blocks on a strand: who finds it taken leaves a job. So a callback may end a process or a port,
//! though that leads to further callbacks.

use crate::node;
use crate::threads::ThreadKind;
use parking_lot::{Condvar, Mutex};
use purlin_runtime::{Action, clock};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Once};
use std::time::Duration;

#[derive(Default)]
pub struct Strand(Mutex<Turns>);

#[derive(Default)]
struct Turns {
    is_taken: bool,
    jobs: VecDeque<Action>,
}

/// Names a job that waits for its time: the monotonic nanoseconds, and a serial number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alarm(i64, u64);

struct Agenda {
    /// Strands that are taken on the thread's behalf.
    ready: VecDeque<Arc<Strand>>,
    alarms: BTreeMap<Alarm, (Arc<Strand>, Action)>,
    issued: u64,
}

static AGENDA: Mutex<Agenda> =
    Mutex::new(Agenda { ready: VecDeque::new(), alarms: BTreeMap::new(), issued: 0 });
static NEWS: Condvar = Condvar::new();

// A driver may hold a lock of its own during a callback, so no other begins inside it.
thread_local!(static IS_IN_TURN: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is inside a callback.
pub fn is_in_turn() -> bool {
    IS_IN_TURN.get()
}

impl Strand {
    /// Does `work` now, or gives it back if that would be out of turn.
    pub fn try_run<T, F: FnOnce() -> T>(self: &Arc<Self>, work: F) -> Result<T, F> {
        if is_in_turn() || std::mem::replace(&mut self.0.lock().is_taken, true) {
            return Err(work);
        }
        node().guard_polling();
        Ok(self.take_turn(work))
    }

    pub fn is_taken(&self) -> bool {
        self.0.lock().is_taken
    }

    /// Does `job` now if it can, and else soon.
    pub fn run(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        self.try_run(job).unwrap_or_else(|job| self.post(Box::new(job)));
    }

    /// Has `job` done soon, but not inside this call.
    pub fn post(self: &Arc<Self>, job: Action) {
        let mut turns = self.0.lock();
        turns.jobs.push_back(job);
        if !std::mem::replace(&mut turns.is_taken, true) {
            drop(turns);
            plan(|agenda| agenda.ready.push_back(self.clone()));
        }
    }

    /// Has the job that `make` gives done after so many milliseconds.
    pub fn post_after(self: &Arc<Self>, millis: u64, make: impl FnOnce(Alarm) -> Action) -> Alarm {
        let nanos = i64::try_from(millis).unwrap_or(i64::MAX).saturating_mul(1_000_000);
        plan(|agenda| {
            agenda.issued += 1;
            let alarm = Alarm(clock::monotonic_nanos().saturating_add(nanos), agenda.issued);
            agenda.alarms.insert(alarm, (self.clone(), make(alarm)));
            alarm
        })
    }

    /// Does `work` and the jobs that have come by its end. Later ones are left to the thread, so that a
    /// caller is not kept for ever.
    fn take_turn<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        IS_IN_TURN.set(true);
        let result = ThreadKind::Scheduler.during(|| {
            let result = work();
            let jobs = std::mem::take(&mut self.0.lock().jobs);
            jobs.into_iter().for_each(|job| job());
            result
        });
        IS_IN_TURN.set(false);
        let mut turns = self.0.lock();
        turns.is_taken = !turns.jobs.is_empty();
        if turns.is_taken {
            drop(turns);
            plan(|agenda| agenda.ready.push_back(self.clone()));
        }
        result
    }
}

impl Alarm {
    pub fn time_left(self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(clock::monotonic_nanos()).max(0) as u64)
    }

    /// Its job may be under way already.
    pub fn cancel(self) {
        let job = AGENDA.lock().alarms.remove(&self);
        drop(job);
    }
}

fn plan<T>(change: impl FnOnce(&mut Agenda) -> T) -> T {
    static THREAD: Once = Once::new();
    THREAD.call_once(|| start_thread("drivers", serve));
    let result = change(&mut AGENDA.lock());
    NEWS.notify_one();
    result
}

/// Starts a thread that runs for as long as the node.
pub fn start_thread(name: &str, body: impl FnOnce() + Send + 'static) {
    if let Err(error) = std::thread::Builder::new().name(name.into()).spawn(body) {
        node().abort(format_args!("cannot start a thread for drivers: {error}"));
    }
}

fn serve() {
    loop {
        let mut agenda = AGENDA.lock();
        let is_due = |alarm: &Alarm| alarm.time_left().is_zero();
        let due = agenda.alarms.first_entry().filter(|first| is_due(first.key())).map(|first| first.remove());
        let ready = agenda.ready.pop_front();
        if due.is_none() && ready.is_none() {
            match agenda.alarms.first_key_value().map(|(alarm, _)| alarm.time_left()) {
                Some(time) => _ = NEWS.wait_for(&mut agenda, time),
                None => NEWS.wait(&mut agenda),
            }
        }
        drop(agenda);
        due.into_iter().for_each(|(strand, job)| strand.post(job));
        ready.inspect(|strand| strand.take_turn(|| ()));
    }
}
