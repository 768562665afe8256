//! The node's clocks. The time offset is fixed at the first reading.

use rustix::time::{ClockId, clock_gettime};
use std::sync::LazyLock;

struct Origin {
    monotonic: i64,
    system: i64,
}

static ORIGIN: LazyLock<Origin> =
    LazyLock::new(|| Origin { monotonic: os_monotonic_nanos(), system: os_system_nanos() });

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
    ORIGIN.system
}

/// Erlang system time: nanoseconds since 1970.
#[inline]
pub fn system_nanos() -> i64 {
    monotonic_nanos() + time_offset()
}
