//! The async threads, which do a driver's blocking work. Each starts at its first job.

use super::Data;
use super::instance::Instance;
use super::registry::Use;
use super::strand::start_thread;
use crate::node;
use purlin_runtime::Action;
use std::ffi::{c_long, c_uint};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{LazyLock, OnceLock};

static THREADS: LazyLock<Vec<OnceLock<Sender<Action>>>> =
    LazyLock::new(|| (0..node().config.async_threads.max(1)).map(|_| OnceLock::new()).collect());
static JOBS_GIVEN: AtomicU32 = AtomicU32::new(0);

fn new_thread() -> Sender<Action> {
    let (sender, jobs) = channel::<Action>();
    start_thread("async", move || jobs.into_iter().for_each(|job| job()));
    sender
}

/// Jobs with the same key run on the same thread, and so in order.
#[unsafe(no_mangle)]
extern "C" fn driver_async(
    port: &Instance,
    key: Option<&c_uint>,
    work: extern "C" fn(Data),
    argument: Data,
    free: Option<extern "C" fn(Data)>,
) -> c_long {
    let (instance, hold, number) = (port.shared(), Use::new(&port.code), JOBS_GIVEN.fetch_add(1, Relaxed));
    let job = move || {
        work(argument);
        instance.strand.clone().post(Box::new(move || {
            let ready = instance.entry().ready_async;
            if ready.and_then(|ready| instance.call_back(None, |data| ready(data, argument))).is_none() {
                free.inspect(|free| free(argument));
            }
            drop(hold);
        }));
    };
    // The thread never ends, so it takes the job.
    _ = THREADS[*key.unwrap_or(&number) as usize % THREADS.len()].get_or_init(new_thread).send(Box::new(job));
    number.into()
}

#[unsafe(no_mangle)]
extern "C" fn driver_async_port_key(port: &Instance) -> c_uint {
    port.term().as_port().map_or(0, |id| id.0 as c_uint)
}
