//! Runs the real inbox and run queue under loom.

#[allow(dead_code)]
#[path = "../../src/process/inbox.rs"]
mod inbox;
mod inbox_models;
#[allow(dead_code)]
#[path = "../../src/scheduler/queue.rs"]
mod queue;
mod queue_models;

/// Tries every interleaving that has at most three forced switches.
fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(body);
}

/// Stands in for the runtime's `sync` module.
mod sync {
    pub use loom::sync::atomic::{AtomicBool, AtomicUsize};

    pub struct Lock<T>(loom::sync::Mutex<T>);

    impl<T> Lock<T> {
        pub fn new(value: T) -> Self {
            Lock(loom::sync::Mutex::new(value))
        }

        pub fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }

    /// Loom's own `unpark` also wakes a thread that waits for a mutex, so parking is built on a condition.
    pub mod thread {
        use loom::sync::{Arc, Condvar, Mutex};

        #[derive(Clone)]
        pub struct Thread(Arc<(Mutex<bool>, Condvar)>);

        loom::thread_local!(static CURRENT: Thread = Thread(Arc::new((Mutex::new(false), Condvar::new()))));

        impl Thread {
            pub fn unpark(&self) {
                *self.0.0.lock().unwrap() = true;
                self.0.1.notify_one();
            }
        }

        pub fn current() -> Thread {
            CURRENT.with(Thread::clone)
        }

        pub fn park() {
            let Thread(parker) = current();
            let mut token = parker.0.lock().unwrap();
            while !std::mem::take(&mut *token) {
                token = parker.1.wait(token).unwrap();
            }
        }

        /// The timeout never comes, so a lost wake-up shows as a deadlock.
        pub fn park_timeout(_: std::time::Duration) {
            park();
        }
    }
}
