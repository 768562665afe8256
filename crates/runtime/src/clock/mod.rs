//! The node's clocks.

mod warp;

pub use warp::{OffsetState, TimeWarp};

use crate::Node;
use purlin_term::layout::SMALL_MIN;
use rustix::time::{ClockId, clock_gettime};
use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Where unique integers start unless they must be positive.
pub const FIRST_UNIQUE: i64 = SMALL_MIN / 2;

/// Megaseconds, seconds and microseconds.
pub type Timestamp = (i64, i64, i64);

/// The last values of the sequences that never repeat.
#[derive(Default)]
struct Sequences {
    now_micros: AtomicI64,
    integers: AtomicI64,
}

struct Origin {
    monotonic: i64,
    offset: AtomicI64,
}

static ORIGIN: LazyLock<Origin> =
    LazyLock::new(|| Origin { monotonic: os_monotonic_nanos(), offset: os_system_nanos().into() });

#[inline]
fn read(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// The OS's monotonic clock.
#[inline]
pub fn os_monotonic_nanos() -> i64 {
    read(ClockId::Monotonic)
}

/// The OS's wall clock, which can jump.
#[inline]
pub fn os_system_nanos() -> i64 {
    read(ClockId::Realtime)
}

/// Erlang monotonic time: nanoseconds since the node started.
#[inline]
pub fn monotonic_nanos() -> i64 {
    let start = ORIGIN.monotonic;
    os_monotonic_nanos() - start
}

/// What is added to monotonic time to give system time.
#[inline]
pub fn time_offset() -> i64 {
    ORIGIN.offset.load(Relaxed)
}

/// Makes system time agree with the OS's, and returns the new offset.
fn align_offset() -> i64 {
    let offset = os_system_nanos() - monotonic_nanos();
    ORIGIN.offset.store(offset, Relaxed);
    offset
}

/// Erlang system time: nanoseconds since 1970.
#[inline]
pub fn system_nanos() -> i64 {
    monotonic_nanos() + time_offset()
}

pub fn timestamp_of(micros: i64) -> Timestamp {
    (micros / 1_000_000_000_000, micros / 1_000_000 % 1_000_000, micros % 1_000_000)
}

impl Node {
    /// As `erlang:now/0`.
    pub fn now(&self) -> Timestamp {
        let last = &self.state::<Sequences>().now_micros;
        last.fetch_max(system_nanos() / 1000 - 1, Relaxed);
        timestamp_of(last.fetch_add(1, Relaxed) + 1)
    }

    /// The next of the strictly monotonic integers, counted from zero.
    pub fn next_monotonic_integer(&self) -> i64 {
        self.state::<Sequences>().integers.fetch_add(1, SeqCst)
    }
}
