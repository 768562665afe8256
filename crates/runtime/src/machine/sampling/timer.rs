//! A thread's CPU timer, and the handler of its signal.

use super::sample::{MAX_SAMPLE_BYTES, Name, Sample};
use super::walk::{self, Interrupted};
use super::{Activity, Profiler};
use crate::Context;
use arrayvec::ArrayVec;
use libc::{c_int, c_void, siginfo_t};
use rustix::io::retry_on_intr;
use std::cell::Cell;
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The handler cannot run on a process's stack.
const HANDLER_STACK_BYTES: usize = 256 * 1024;

thread_local! {
    /// The thread's context and timer, while it is sampled.
    static SAMPLED: Cell<Option<(*const Context, libc::timer_t)>> = const { Cell::new(None) };
}

/// Samples the thread that made it, until it is dropped.
pub(crate) struct Sampler {
    timer: libc::timer_t,
    previous_stack: libc::stack_t,
    _stack: Box<[MaybeUninit<u8>]>,
}

fn check(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Sampler {
    /// Starts to sample this thread if the node is profiled.
    ///
    /// # Safety
    /// `cx` must be this thread's, and outlive the result.
    pub unsafe fn start(cx: &Context) -> Option<Sampler> {
        let profiler = cx.node().config.profiler.as_ref()?;
        // The decoder makes its tables on first use, which the handler must not do.
        purlin_compiler::frame_at(&[], 0, |_| None);
        let sampler = Sampler::new();
        let sampler =
            sampler.unwrap_or_else(|error| cx.node().abort(format_args!("cannot profile: {error}")));
        SAMPLED.set(Some((cx, sampler.timer)));
        set_period(sampler.timer, profiler.period);
        Some(sampler)
    }

    fn new() -> io::Result<Sampler> {
        let mut stack = Box::new_uninit_slice(HANDLER_STACK_BYTES);
        // SAFETY: all zeros is a value of each of these C structures, and each call gets valid pointers.
        // The stack is taken back before it is freed.
        unsafe {
            let (mut action, mut event): (libc::sigaction, libc::sigevent) = (zeroed(), zeroed());
            action.sa_sigaction = on_tick as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            check(libc::sigaction(libc::SIGPROF, &action, null_mut()))?;
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            let (mut timer, mut previous_stack, mut signals) = (null_mut(), zeroed(), zeroed());
            check(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer))?;
            let own = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
            check(libc::sigaltstack(&own, &mut previous_stack))?;
            libc::sigaddset(&mut signals, libc::SIGPROF);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, null_mut());
            Ok(Sampler { timer, previous_stack, _stack: stack })
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        SAMPLED.set(None);
        // SAFETY: the timer is this sampler's, and the stack is the one that the thread had before.
        unsafe {
            libc::timer_delete(self.timer);
            libc::sigaltstack(&self.previous_stack, null_mut());
        }
    }
}

/// A period of zero stops the timer.
fn set_period(timer: libc::timer_t, period: Duration) {
    let period = libc::timespec { tv_sec: period.as_secs() as _, tv_nsec: period.subsec_nanos().into() };
    let setting = libc::itimerspec { it_interval: period, it_value: period };
    // SAFETY: the timer exists and the setting is valid, so this neither fails nor changes `errno`.
    unsafe { libc::timer_settime(timer, 0, &setting, null_mut()) };
}

extern "C" fn on_tick(_: c_int, _: *mut siginfo_t, state: *mut c_void) {
    let Some((cx, timer)) = SAMPLED.get() else { return };
    // SAFETY: the kernel passes the interrupted state. The context outlives its entry in `SAMPLED`, and its
    // only writer is this thread, which is stopped.
    let (cx, registers) = unsafe { (&*cx, &(*state.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
    // The kernel looks at CPU timers only at its own tick, so one signal may stand for several periods.
    // SAFETY: the timer exists.
    let count = 1 + unsafe { libc::timer_getoverrun(timer) }.max(0) as u32;
    let activity = cx.marks.activity();
    if activity == Some(Activity::ChangingStack) {
        cx.marks.postponed.fetch_add(count, Relaxed);
        return;
    }
    let [address, stack, destinations @ ..] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RAX, libc::REG_RCX]
        .map(|at| registers[at as usize] as usize);
    let mut sample = Sample::default();
    // SAFETY: those are this thread's registers and context.
    unsafe { walk::interrupted(cx, activity, Interrupted { address, stack, destinations }, &mut sample) };
    send(cx, &sample, count);
}

#[cold]
pub(super) fn send_postponed(cx: &Context, work: &'static str) {
    let mut sample = Sample::default();
    walk::in_gate(cx, Name::Runtime(work), &mut sample);
    send(cx, &sample, cx.marks.postponed.swap(0, Relaxed));
}

/// Waits if the reader is behind. Once that has gone, the thread is no longer sampled.
fn send(cx: &Context, sample: &Sample, count: u32) {
    let (Some(Profiler { socket, .. }), Some((_, timer))) = (&cx.node().config.profiler, SAMPLED.get())
    else {
        return;
    };
    let mut bytes = ArrayVec::<u8, MAX_SAMPLE_BYTES>::new();
    sample.write(count, &mut bytes);
    // Unlike the C library, `rustix` leaves the interrupted code's `errno` alone.
    if retry_on_intr(|| rustix::io::write(socket, &bytes)).is_err() {
        set_period(timer, Duration::ZERO);
    }
}
