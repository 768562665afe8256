//! When the time offset follows the OS's wall clock.
//!
//! Linux adjusts the rate of its two clocks alike, so they part only when the wall clock is set or the
//! machine has slept. A timer tells of both.

use super::align_offset;
use crate::Node;
use purlin_term::{Heap, atom};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, thread};

/// How often the offset between monotonic and system time may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeWarp {
    Never,
    Single,
    Multi,
}

/// Whether the offset may still change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetState {
    Preliminary,
    Final,
    Volatile,
}

#[derive(Default)]
struct Warping {
    mode: OnceLock<TimeWarp>,
    is_finalized: AtomicBool,
}

impl Node {
    /// What `start_clock` was given.
    pub fn time_warp(&self) -> TimeWarp {
        self.state::<Warping>().mode.get().copied().unwrap_or(TimeWarp::Never)
    }

    /// As `system_info(time_offset)`.
    pub fn offset_state(&self) -> OffsetState {
        match self.time_warp() {
            TimeWarp::Multi => OffsetState::Volatile,
            TimeWarp::Single if !self.state::<Warping>().is_finalized.load(Relaxed) => {
                OffsetState::Preliminary
            }
            _ => OffsetState::Final,
        }
    }

    /// Makes the one warp of a preliminary offset. Returns the former state.
    pub fn finalize_offset(&'static self) -> OffsetState {
        if self.time_warp() != TimeWarp::Single || self.state::<Warping>().is_finalized.swap(true, Relaxed) {
            return self.offset_state();
        }
        self.warp();
        OffsetState::Preliminary
    }

    fn warp(&'static self) {
        self.tell_monitors(atom!(time_offset), Heap::new().term(align_offset()));
    }

    /// Sets the mode, once. A volatile offset follows the wall clock from now on.
    pub fn start_clock(&'static self, mode: TimeWarp) -> io::Result<()> {
        if self.state::<Warping>().mode.set(mode).is_err() || mode != TimeWarp::Multi {
            return Ok(());
        }
        let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC)?;
        let never = Itimerspec { it_interval: Timespec::default(), it_value: Timespec::default() };
        timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET, &never)?;
        let follow = move || {
            loop {
                match rustix::io::read(&timer, &mut [0; 8]) {
                    Err(Errno::CANCELED) => self.warp(),
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(error) => self.abort(format_args!("cannot follow the wall clock: {error}")),
                }
            }
        };
        thread::Builder::new().name("clock".into()).spawn(follow).map(drop)
    }
}
