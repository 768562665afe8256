//! Time, the environment, names of errors, and further shared objects.

use super::instance::error_atom;
use crate::abi::{Out, Text};
use crate::node;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};

#[unsafe(no_mangle)]
extern "C" fn driver_get_now(now: Out<[u64; 3]>) -> c_int {
    let (mega, seconds, micro) = node().now();
    let status = super::status(!now.is_null());
    now.set([mega, seconds, micro].map(|part| part as u64));
    status
}

#[unsafe(no_mangle)]
extern "C" fn erl_drv_putenv(name: Text, value: Text) -> c_int {
    purlin_io::environment(node()).write().insert(name.bytes().into(), value.bytes().into());
    0
}

#[unsafe(no_mangle)]
extern "C" fn erl_errno_id(code: c_int) -> *const c_char {
    static NAMES: Mutex<BTreeMap<&str, CString>> = Mutex::new(BTreeMap::new());
    let name = error_atom(code).name();
    NAMES.lock().entry(name).or_insert_with(|| CString::new(name).unwrap_or_default()).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn null_func() -> c_int {
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_dl_open(path: *const c_char) -> *mut c_void {
    // SAFETY: the driver passes a path. What the object does as it is opened is its choice.
    unsafe { libc::dlopen(path, libc::RTLD_NOW) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_dl_sym(object: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the driver passes an open object and a name.
    unsafe { libc::dlsym(object, name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_dl_close(object: *mut c_void) -> c_int {
    // SAFETY: the driver passes an open object that it has done with.
    unsafe { libc::dlclose(object) }
}

#[unsafe(no_mangle)]
extern "C" fn driver_dl_error() -> *const c_char {
    // SAFETY: it has no precondition.
    unsafe { libc::dlerror() }
}
