//! Threads, and the data that each keeps for itself. `enif_thread_exit` unwinds, so it is written in C,
//! and a thread starts in the library's function with no Rust frame below it.

use crate::abi::{Out, Text, twice_named};
use libc::pthread_t;
use parking_lot::Mutex;
use purlin_runtime::Process;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

const KILOWORD: usize = 1024 * size_of::<usize>();
/// Room for the OS's own use of a stack, whatever a library suggests.
const LEAST_STACK: usize = 256 * 1024;

/// What `enif_thread_type` says. Any thread of the runtime may be each of these in turn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub enum ThreadKind {
    Other,
    Scheduler,
    DirtyCpu,
    DirtyIo,
}

/// An `ErlNifThreadOpts`.
#[repr(C)]
struct Options {
    stack_kilowords: c_int,
}

thread_local!(static KIND: Cell<ThreadKind> = const { Cell::new(ThreadKind::Other) });

// The thread's value for each key. POSIX has too few keys.
thread_local!(static VALUES: RefCell<Vec<*mut c_void>> = const { RefCell::new(Vec::new()) });

/// How many keys have been issued, and those that have been given back.
static KEYS: Mutex<(c_uint, Vec<c_uint>)> = Mutex::new((0, Vec::new()));

/// The threads that libraries have started and not joined.
static NAMES: Mutex<BTreeMap<pthread_t, CString>> = Mutex::new(BTreeMap::new());

impl ThreadKind {
    /// Makes the calling thread one of this kind for the time of `call`.
    #[inline]
    pub fn during<T>(self, call: impl FnOnce() -> T) -> T {
        let before = KIND.replace(self);
        let result = call();
        KIND.set(before);
        result
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn enif_thread_type() -> ThreadKind {
    // An ordinary call sets nothing, so that it costs less.
    match KIND.get() {
        ThreadKind::Other if Process::current().is_some() => ThreadKind::Scheduler,
        kind => kind,
    }
}

twice_named! {
    fn enif_thread_opts_create | erl_drv_thread_opts_create(_name: Text) -> Box<Options> {
        Box::new(Options { stack_kilowords: -1 })
    }

    fn enif_thread_opts_destroy | erl_drv_thread_opts_destroy(options: Option<Box<Options>>) { drop(options) }

    fn enif_thread_create | erl_drv_thread_create(
        name: Text,
        thread: *mut pthread_t,
        body: extern "C" fn(*mut c_void) -> *mut c_void,
        argument: *mut c_void,
        options: Option<&Options>,
    ) -> c_int {
        // Held so that the thread finds its name.
        let mut names = NAMES.lock();
        let mut attributes = MaybeUninit::uninit();
        let attributes = attributes.as_mut_ptr();
        // SAFETY: the attributes are initialised first, and the caller has room for the thread's id.
        unsafe {
            libc::pthread_attr_init(attributes);
            if let Some(kilowords) = options.and_then(|options| usize::try_from(options.stack_kilowords).ok()) {
                libc::pthread_attr_setstacksize(attributes, (kilowords * KILOWORD).max(LEAST_STACK));
            }
            let error = libc::pthread_create(thread, attributes, body, argument);
            libc::pthread_attr_destroy(attributes);
            if error == 0 {
                names.insert(*thread, name.get().unwrap_or(c"unknown").into());
            }
            error
        }
    }

    fn enif_thread_join | erl_drv_thread_join(thread: pthread_t, result: *mut *mut c_void) -> c_int {
        // Another thread may get the id as soon as this one is joined, and this one may ask until then.
        let Some(name) = NAMES.lock().get(&thread).map(|name| name.as_ptr()) else { return libc::EINVAL };
        // SAFETY: the thread was started here and has not been joined.
        let error = unsafe { libc::pthread_join(thread, result) };
        let mut names = NAMES.lock();
        if error == 0 && names.get(&thread).is_some_and(|now| now.as_ptr() == name) {
            names.remove(&thread);
        }
        error
    }

    fn enif_thread_self | erl_drv_thread_self() -> pthread_t {
        // SAFETY: it has no precondition.
        unsafe { libc::pthread_self() }
    }

    fn enif_equal_tids | erl_drv_equal_tids(left: pthread_t, right: pthread_t) -> c_int { (left == right).into() }

    fn enif_thread_name | erl_drv_thread_name(thread: pthread_t) -> *const c_char {
        NAMES.lock().get(&thread).map_or(c"unknown".as_ptr(), |name| name.as_ptr())
    }

    fn enif_tsd_key_create | erl_drv_tsd_key_create(_name: Text, key: Out<c_uint>) -> c_int {
        let (issued, free) = &mut *KEYS.lock();
        key.set(free.pop().unwrap_or_else(|| std::mem::replace(issued, *issued + 1)));
        0
    }

    fn enif_tsd_key_destroy | erl_drv_tsd_key_destroy(key: c_uint) { KEYS.lock().1.push(key) }

    fn enif_tsd_set | erl_drv_tsd_set(key: c_uint, value: *mut c_void) {
        // It fails only on a thread that is ending.
        _ = VALUES.try_with(|values| {
            let (mut values, key) = (values.borrow_mut(), key as usize);
            if values.len() <= key {
                values.resize(key + 1, null_mut());
            }
            values[key] = value;
        });
    }

    fn enif_tsd_get | erl_drv_tsd_get(key: c_uint) -> *mut c_void {
        VALUES.try_with(|values| values.borrow().get(key as usize).copied()).ok().flatten().unwrap_or(null_mut())
    }
}
