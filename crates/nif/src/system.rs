//! Time, the environment, facts about the node, and further shared objects.

use crate::abi::{CTerm, Out, Text, twice_named};
use crate::env::Env;
use crate::library::{SharedObject, symbol};
use crate::node;
use crate::threads::{ThreadKind, enif_thread_type};
use purlin_builtins::next_unique_integer;
use purlin_runtime::clock;
use purlin_runtime::clock::timestamp_of;
use rustix::time::{ClockId, clock_gettime};
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::LazyLock;

/// The version of `erl_driver.h`.
pub const DRIVER_VERSION: [c_int; 2] = [3, 3];
const TIME_ERROR: i64 = i64::MIN;
const NANOSECONDS: c_int = 3;
const POSITIVE: c_int = 1;
const MONOTONIC: c_int = 2;

/// An `ErlNifSysInfo`.
#[repr(C)]
struct Info {
    driver_version: [c_int; 2],
    erts_version: *const c_char,
    otp_release: *const c_char,
    has_threads: c_int,
    has_smp: c_int,
    async_threads: c_int,
    schedulers: c_int,
    nif_version: [c_int; 2],
    has_dirty_schedulers: c_int,
    padding: c_int,
}

type ErrorHandler = Option<extern "C" fn(*mut c_void, *const c_char)>;

fn on_scheduler(nanos: i64, unit: c_int) -> i64 {
    if enif_thread_type() == ThreadKind::Other {
        TIME_ERROR
    } else {
        enif_convert_time_unit(nanos, NANOSECONDS, unit)
    }
}

twice_named! {
    fn enif_convert_time_unit | erl_drv_convert_time_unit(time: i64, from: c_int, to: c_int) -> i64 {
        if ![from, to].iter().all(|unit| (0..=NANOSECONDS).contains(unit)) {
            return TIME_ERROR;
        }
        let factor = 1000_i64.pow(from.abs_diff(to));
        if to >= from { time.wrapping_mul(factor) } else { time.div_euclid(factor) }
    }

    fn enif_monotonic_time | erl_drv_monotonic_time(unit: c_int) -> i64 { on_scheduler(clock::monotonic_nanos(), unit) }

    fn enif_time_offset | erl_drv_time_offset(unit: c_int) -> i64 { on_scheduler(clock::time_offset(), unit) }

    fn enif_system_info | driver_system_info(target: Out<u8>, size: usize) { describe(target, size) }

    fn enif_getenv | erl_drv_getenv(name: Text, buffer: Out<u8>, size: &mut usize) -> c_int {
        let variables = purlin_io::environment(node()).read();
        let Some(value) = variables.get(name.bytes()) else { return -1 };
        if value.len() >= *size {
            *size = value.len() + 1;
            return 1;
        }
        buffer.set_text(value);
        *size = value.len();
        0
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_now_time(env: &Env) -> CTerm {
    env.make(node().now())
}

#[unsafe(no_mangle)]
extern "C" fn enif_cpu_time(env: &Env) -> CTerm {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    env.make(timestamp_of(time.tv_sec * 1_000_000 + time.tv_nsec / 1000))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_unique_integer(env: &Env, properties: c_int) -> CTerm {
    env.make(next_unique_integer(node(), properties & POSITIVE != 0, properties & MONOTONIC != 0))
}

fn describe(target: Out<u8>, size: usize) {
    static VERSIONS: LazyLock<[CString; 2]> = LazyLock::new(|| {
        [node().config.erts_version.clone(), node().config.release.number.to_string()]
            .map(|version| CString::new(version).unwrap_or_default())
    });
    let info = Info {
        driver_version: DRIVER_VERSION,
        erts_version: VERSIONS[0].as_ptr(),
        otp_release: VERSIONS[1].as_ptr(),
        has_threads: 1,
        has_smp: 1,
        async_threads: node().config.async_threads as c_int,
        schedulers: node().config.schedulers as c_int,
        nif_version: node().config.release.nif_version.into(),
        has_dirty_schedulers: 1,
        padding: 0,
    };
    // SAFETY: these are the bytes of `info`, which are only copied.
    let bytes = unsafe { std::slice::from_raw_parts((&raw const info).cast(), size.min(size_of::<Info>())) };
    target.set_bytes(0, bytes);
}

fn reported(
    result: Result<*mut c_void, String>,
    handler: ErrorHandler,
    argument: *mut c_void,
) -> *mut c_void {
    result.unwrap_or_else(|cause| {
        handler.inspect(|handler| handler(argument, CString::new(cause).unwrap_or_default().as_ptr()));
        std::ptr::null_mut()
    })
}

#[unsafe(no_mangle)]
extern "C" fn enif_dlopen(path: Text, handler: ErrorHandler, argument: *mut c_void) -> *mut c_void {
    reported(SharedObject::open(path.bytes()).map(SharedObject::into_raw), handler, argument)
}

#[unsafe(no_mangle)]
extern "C" fn enif_dlsym(
    handle: *mut c_void,
    name: Text,
    handler: ErrorHandler,
    argument: *mut c_void,
) -> *mut c_void {
    reported(symbol(handle, name.get().unwrap_or_default()), handler, argument)
}
