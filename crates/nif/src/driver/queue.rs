//! A port's queue of binaries, and the lock with which other threads may use it.

use super::binary::{Binary, Lent, Vector};
use super::instance::Instance;
use super::status;
use crate::abi::{Array, Out};
use crate::queues::{Spans, bytes_in};
use libc::iovec;
use parking_lot::Mutex;
use std::ffi::c_int;
use std::mem::{ManuallyDrop, forget};
use std::sync::Arc;

type Binaries = Spans<Option<Binary>>;

/// It is gone once the driver has stopped.
pub struct Queue(Mutex<Option<Binaries>>);

/// An `ErlDrvPDL`. It keeps the port's handle valid.
pub struct DataLock {
    lock: Mutex<()>,
    _port: Arc<Instance>,
}

impl Default for Queue {
    fn default() -> Queue {
        Queue(Mutex::new(Some(Binaries::default())))
    }
}

impl Queue {
    fn with<T>(&self, action: impl FnOnce(&mut Binaries) -> T) -> Option<T> {
        self.0.lock().as_mut().map(action)
    }

    pub fn size(&self) -> usize {
        self.with(|queue| queue.size()).unwrap_or(0)
    }

    /// Waits for any thread that is looking at the queue under `lock`.
    pub fn discard(&self, lock: Option<&DataLock>) {
        let _alone = lock.map(|lock| lock.lock.lock());
        *self.0.lock() = None;
    }
}

/// A span with the binary that holds it, which is a copy if there is none yet.
fn held((span, binary): (iovec, Option<&Binary>)) -> (iovec, Option<Binary>) {
    match binary {
        Some(binary) => (span, Some(binary.clone())),
        None => {
            let copy = Binary::copy_of(bytes_in(&span));
            (copy.span(), Some(copy))
        }
    }
}

fn append<'a>(port: &Instance, parts: impl IntoIterator<Item = (iovec, Option<&'a Binary>)>) -> c_int {
    let add = |queue: &mut Binaries| {
        parts.into_iter().map(held).for_each(|(span, binary)| queue.push_back(span, binary))
    };
    status(port.queue.with(add).is_some())
}

fn prepend<'a>(port: &Instance, parts: impl IntoIterator<Item = (iovec, Option<&'a Binary>)>) -> c_int {
    let parts = Vec::from_iter(parts).into_iter().rev().map(held);
    status(port.queue.with(|queue| parts.for_each(|(span, binary)| queue.push_front(span, binary))).is_some())
}

#[unsafe(no_mangle)]
extern "C" fn driver_enq(port: &Instance, bytes: Array<u8>, len: usize) -> c_int {
    append(port, [(crate::queues::span_of(bytes.first(len)), None)])
}

#[unsafe(no_mangle)]
extern "C" fn driver_pushq(port: &Instance, bytes: Array<u8>, len: usize) -> c_int {
    prepend(port, [(crate::queues::span_of(bytes.first(len)), None)])
}

#[unsafe(no_mangle)]
extern "C" fn driver_enq_bin(port: &Instance, binary: Lent, offset: usize, len: usize) -> c_int {
    binary.part(offset, len).map_or(-1, |span| append(port, [(span, Some(&*binary))]))
}

#[unsafe(no_mangle)]
extern "C" fn driver_pushq_bin(port: &Instance, binary: Lent, offset: usize, len: usize) -> c_int {
    binary.part(offset, len).map_or(-1, |span| prepend(port, [(span, Some(&*binary))]))
}

#[unsafe(no_mangle)]
extern "C" fn driver_enqv(port: &Instance, vector: &Vector, skipped: usize) -> c_int {
    append(port, vector.parts(skipped))
}

#[unsafe(no_mangle)]
extern "C" fn driver_pushqv(port: &Instance, vector: &Vector, skipped: usize) -> c_int {
    prepend(port, vector.parts(skipped))
}

#[unsafe(no_mangle)]
extern "C" fn driver_deq(port: &Instance, count: usize) -> usize {
    port.queue.with(|queue| queue.skip(count)).flatten().unwrap_or(usize::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn driver_sizeq(port: &Instance) -> usize {
    port.queue.with(|queue| queue.size()).unwrap_or(usize::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn driver_peekq(port: &Instance, count: &mut c_int) -> *const iovec {
    let (spans, len) = port.queue.with(Binaries::peek).unwrap_or((std::ptr::null(), -1));
    *count = len;
    spans
}

#[unsafe(no_mangle)]
extern "C" fn driver_peekqv(port: &Instance, vector: Out<Vector>) -> usize {
    let shown = port.queue.with(|queue| {
        let size = queue.size();
        let (spans, binaries) = queue.as_slices();
        Vector::new(spans, binaries, size)
    });
    let size = shown.as_ref().filter(|_| !vector.is_null()).map_or(usize::MAX, |shown| shown.size);
    vector.give(shown);
    size
}

#[unsafe(no_mangle)]
extern "C" fn driver_pdl_create(port: &Instance) -> *const DataLock {
    let lock = Arc::new(DataLock { lock: Mutex::new(()), _port: port.shared() });
    let mut state = port.state.lock();
    if state.data_lock.is_some() { std::ptr::null() } else { Arc::as_ptr(state.data_lock.insert(lock)) }
}

/// # Safety
/// `lock` must come from `driver_pdl_create`, and still have a count.
unsafe fn counted(lock: *const DataLock) -> ManuallyDrop<Arc<DataLock>> {
    // SAFETY: by the contract above.
    ManuallyDrop::new(unsafe { Arc::from_raw(lock) })
}

/// The holder has a count, so that the lock outlasts the port.
#[unsafe(no_mangle)]
unsafe extern "C" fn driver_pdl_lock(lock: *const DataLock) {
    // SAFETY: the driver passes a lock that it has a right to.
    unsafe {
        driver_pdl_inc_refc(lock);
        forget((*lock).lock.lock());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_pdl_unlock(lock: *const DataLock) {
    // SAFETY: the driver holds the lock.
    unsafe {
        (*lock).lock.force_unlock();
        driver_pdl_dec_refc(lock);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_pdl_get_refc(lock: *const DataLock) -> usize {
    // SAFETY: the driver passes a lock that it has a right to.
    Arc::strong_count(&*unsafe { counted(lock) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_pdl_inc_refc(lock: *const DataLock) -> usize {
    // SAFETY: the driver passes a lock that it has a right to.
    unsafe {
        Arc::increment_strong_count(lock);
        driver_pdl_get_refc(lock)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_pdl_dec_refc(lock: *const DataLock) -> usize {
    // SAFETY: the driver gives up a count that it has.
    Arc::strong_count(&ManuallyDrop::into_inner(unsafe { counted(lock) })) - 1
}
