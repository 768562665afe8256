//! The primitives under the inbox and the run queues. The model tests put loom's in their place.
#![allow(unsafe_code)]

use parking_lot::lock_api::{self, GuardSend, RawMutex};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
pub(crate) use std::sync::atomic::{AtomicBool, AtomicUsize};
pub(crate) use std::thread;
use std::time::Duration;

/// A lock for a few instructions' work. Nobody queues on it, so unlocking is a plain store.
pub(crate) type Lock<T> = lock_api::Mutex<Spin, T>;
pub(crate) type Guard<'a, T> = lock_api::MutexGuard<'a, Spin, T>;

pub(crate) struct Spin(AtomicBool);

// SAFETY: only the thread that changes the flag from false to true holds the lock.
unsafe impl RawMutex for Spin {
    const INIT: Spin = Spin(AtomicBool::new(false));
    type GuardMarker = GuardSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.contend();
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        !self.0.swap(true, Acquire)
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.0.store(false, Release);
    }
}

impl Spin {
    #[cold]
    fn contend(&self) {
        let mut attempts = 0u32;
        while self.0.load(Relaxed) || !self.try_lock() {
            match attempts {
                ..100 => std::hint::spin_loop(),
                100..200 => thread::yield_now(),
                _ => thread::sleep(Duration::from_micros(50)),
            }
            attempts = attempts.saturating_add(1);
        }
    }
}

/// Keeps a value that several threads write off its neighbours' cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
