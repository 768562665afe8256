//! Mutexes, condition variables and read-write locks. A lock that a library holds is a forgotten guard.

use crate::abi::{Text, twice_named};
use parking_lot::Condvar;
use std::ffi::{CString, c_char, c_int};
use std::mem::{ManuallyDrop, forget};

struct Named<T> {
    lock: T,
    name: CString,
}

type Mutex = Named<parking_lot::Mutex<()>>;
type Condition = Named<Condvar>;
type RwLock = Named<parking_lot::RwLock<()>>;

fn create<T: Default>(name: Text) -> Box<Named<T>> {
    Box::new(Named { lock: T::default(), name: name.get().unwrap_or(c"unknown").into() })
}

fn tried<Guard>(guard: Option<Guard>) -> c_int {
    guard.map(forget).map_or(libc::EBUSY, |()| 0)
}

twice_named! {
    fn enif_mutex_create | erl_drv_mutex_create(name: Text) -> Box<Mutex> { create(name) }
    fn enif_mutex_destroy | erl_drv_mutex_destroy(mutex: Option<Box<Mutex>>) { drop(mutex) }
    fn enif_mutex_name | erl_drv_mutex_name(mutex: &Mutex) -> *const c_char { mutex.name.as_ptr() }
    fn enif_mutex_lock | erl_drv_mutex_lock(mutex: &Mutex) { forget(mutex.lock.lock()) }
    fn enif_mutex_trylock | erl_drv_mutex_trylock(mutex: &Mutex) -> c_int { tried(mutex.lock.try_lock()) }
    fn enif_mutex_unlock | erl_drv_mutex_unlock(mutex: &Mutex) {
        // SAFETY: the caller holds the lock.
        unsafe { mutex.lock.force_unlock() }
    }

    fn enif_cond_create | erl_drv_cond_create(name: Text) -> Box<Condition> { create(name) }
    fn enif_cond_destroy | erl_drv_cond_destroy(condition: Option<Box<Condition>>) { drop(condition) }
    fn enif_cond_name | erl_drv_cond_name(condition: &Condition) -> *const c_char { condition.name.as_ptr() }
    fn enif_cond_signal | erl_drv_cond_signal(condition: &Condition) { condition.lock.notify_one(); }
    fn enif_cond_broadcast | erl_drv_cond_broadcast(condition: &Condition) { condition.lock.notify_all(); }
    fn enif_cond_wait | erl_drv_cond_wait(condition: &Condition, mutex: &Mutex) {
        // SAFETY: the caller holds the lock, and its guard was forgotten.
        condition.lock.wait(&mut ManuallyDrop::new(unsafe { mutex.lock.make_guard_unchecked() }))
    }

    fn enif_rwlock_create | erl_drv_rwlock_create(name: Text) -> Box<RwLock> { create(name) }
    fn enif_rwlock_destroy | erl_drv_rwlock_destroy(lock: Option<Box<RwLock>>) { drop(lock) }
    fn enif_rwlock_name | erl_drv_rwlock_name(lock: &RwLock) -> *const c_char { lock.name.as_ptr() }
    fn enif_rwlock_rlock | erl_drv_rwlock_rlock(lock: &RwLock) { forget(lock.lock.read()) }
    fn enif_rwlock_rwlock | erl_drv_rwlock_rwlock(lock: &RwLock) { forget(lock.lock.write()) }
    fn enif_rwlock_tryrlock | erl_drv_rwlock_tryrlock(lock: &RwLock) -> c_int { tried(lock.lock.try_read()) }
    fn enif_rwlock_tryrwlock | erl_drv_rwlock_tryrwlock(lock: &RwLock) -> c_int { tried(lock.lock.try_write()) }
    fn enif_rwlock_runlock | erl_drv_rwlock_runlock(lock: &RwLock) {
        // SAFETY: the caller holds the lock for reading.
        unsafe { lock.lock.force_unlock_read() }
    }
    fn enif_rwlock_rwunlock | erl_drv_rwlock_rwunlock(lock: &RwLock) {
        // SAFETY: the caller holds the lock for writing.
        unsafe { lock.lock.force_unlock_write() }
    }
}
