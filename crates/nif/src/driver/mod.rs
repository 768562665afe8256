//! Linked-in drivers: the `erl_driver` C interface, up to version 3.3, and `erl_ddll`.
//!
//! The callbacks of a driver, or of one port if the driver asks for that, take turns on a `Strand`. A request
//! runs on its caller's thread if the strand is free. All else runs on the one thread that serves drivers.

mod binary;
mod ddll;
mod events;
mod instance;
mod output;
mod pool;
mod queue;
mod registry;
mod requests;
mod strand;
mod system;
mod terms;

use crate::abi::Text;
use crate::monitors::Monitor;
use binary::Vector;
use std::ffi::{c_char, c_int, c_uint, c_void};

/// An `ErlDrvData`, or another pointer that only the driver follows.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Data(isize);

/// An `ErlDrvEvent`, which holds a descriptor.
type Event = isize;

/// An `ErlDrvEntry`, as far as every version that can be loaded has it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    init: Option<extern "C" fn() -> c_int>,
    start: Option<extern "C" fn(&instance::Instance, *mut c_char) -> Data>,
    stop: Option<extern "C" fn(Data)>,
    output: Option<extern "C" fn(Data, *mut u8, usize)>,
    ready_input: Option<extern "C" fn(Data, Event)>,
    ready_output: Option<extern "C" fn(Data, Event)>,
    name: Text,
    finish: Option<extern "C" fn()>,
    handle: usize,
    control: Option<extern "C" fn(Data, c_uint, *mut u8, usize, &mut *mut u8, usize) -> isize>,
    timeout: Option<extern "C" fn(Data)>,
    outputv: Option<extern "C" fn(Data, &mut Vector)>,
    ready_async: Option<extern "C" fn(Data, Data)>,
    flush: Option<extern "C" fn(Data)>,
    call: Option<extern "C" fn(Data, c_uint, *mut u8, usize, &mut *mut u8, usize, &mut c_uint) -> isize>,
    event: usize,
    marker: c_uint,
    version: [c_int; 2],
    flags: c_int,
    second_handle: usize,
    process_exit: Option<extern "C" fn(Data, &mut Monitor)>,
    stop_select: Option<extern "C" fn(Event, *mut c_void)>,
}

// SAFETY: its one pointer leads to a string that does not change.
unsafe impl Send for Entry {}
// SAFETY: as above.
unsafe impl Sync for Entry {}

impl Entry {
    fn is_supported(&self) -> bool {
        self.marker == 0xfeee_eeed && ([2, 0]..=crate::system::DRIVER_VERSION).contains(&self.version)
    }

    fn has_port_locks(&self) -> bool {
        self.flags & 1 != 0
    }

    fn has_soft_busy(&self) -> bool {
        self.flags & 2 != 0
    }

    fn limits_backlog(&self) -> bool {
        self.flags & 4 == 0
    }

    fn acknowledges_start(&self) -> bool {
        self.flags & 8 != 0
    }
}

/// Zero for success and -1 for failure, as most of the functions return.
fn status(succeeded: bool) -> c_int {
    if succeeded { 0 } else { -1 }
}
