//! `erlang:system_profile/2`: when processes, ports and schedulers have work, and when they have none.

use super::Flags;
use crate::code::Mfa;
use crate::process::with_scratch;
use crate::{Node, Peer, Stored};
use hashbrown::HashMap;
use purlin_term::{Atom, Heap, Pid, PortId, Term, atom};
use std::sync::atomic::Ordering::Relaxed;

/// Who is told, and of what.
#[derive(Clone, Copy)]
pub struct Profile {
    pub profiler: Peer,
    pub processes: bool,
    pub ports: bool,
    pub schedulers: bool,
    /// Whether a process counts as inactive while a port works for it.
    pub is_exclusive: bool,
    /// One of the flags for timestamps.
    pub timestamp: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Active,
    Inactive,
}

/// What was last told of each process, with the function that it was in.
pub(super) type Activities = HashMap<Pid, (Activity, Option<Mfa>)>;

impl Activity {
    fn atom(self) -> Atom {
        if self == Activity::Active { atom!(active) } else { atom!(inactive) }
    }
}

impl Profile {
    fn message<'h>(self, node: &Node, heap: &'h Heap, parts: &[Term<'h>]) -> Term<'h> {
        let timestamp = node.timestamp_kind(self.timestamp).map(|kind| node.timestamp(heap, kind));
        heap.tuple(&[&[atom!(profile).into()], parts, timestamp.as_slice()].concat())
    }
}

impl Node {
    /// The settings, while the profiler is there.
    #[inline]
    pub fn profile(&self) -> Option<Profile> {
        self.tracing.is_profiled.load(Relaxed).then_some(())?;
        let profile = self.tracing.state.read().profile;
        profile.filter(|profile| self.exists(profile.profiler))
    }

    pub fn set_profile(&self, profile: Option<Profile>) {
        *self.tracing.activities.lock() = Activities::new();
        self.change_tracing(|state| state.profile = profile);
    }

    /// A process that had nothing to do has been queued.
    #[cold]
    pub(crate) fn profile_wake(&'static self, pid: Pid) {
        self.profile_process(pid, Activity::Active, || None);
    }

    /// Without a `function`, it is the one that was last told.
    pub(super) fn profile_process(
        &'static self,
        pid: Pid,
        activity: Activity,
        function: impl FnOnce() -> Option<Mfa>,
    ) {
        let is_wanted = |profile: &Profile| profile.processes && profile.profiler != pid.into();
        let Some(profile) = self.profile().filter(is_wanted) else { return };
        let (function, mut all) = (function(), self.tracing.activities.lock());
        let former = all.remove(&pid);
        let is_alive = self.is_alive(pid);
        let function = function.or(former.and_then(|former| former.1)).filter(|_| is_alive);
        if is_alive {
            all.insert(pid, (activity, function));
        }
        drop(all);
        if former.is_none_or(|former| former.0 != activity) {
            with_scratch(|heap| {
                let function = function.map_or(Term::small(0), |mfa| heap.term(mfa));
                let parts = [pid.into(), activity.atom().into(), function];
                self.tell(profile.profiler, profile.message(self, heap, &parts));
            });
        }
    }

    pub(super) fn profile_port(&'static self, port: PortId, activity: Activity) {
        if let Some(profile) = self.profile().filter(|it| it.ports && it.profiler != port.into()) {
            let parts = [port.into(), activity.atom().into(), Term::small(0)];
            with_scratch(|heap| self.tell(profile.profiler, profile.message(self, heap, &parts)));
        }
    }

    /// Scheduler number `index`, from zero, has found work or has run out of it.
    #[inline]
    pub(crate) fn profile_scheduler(&'static self, index: usize, is_active: bool) {
        if let Some(profile) = self.profile().filter(|profile| profile.schedulers) {
            self.tell_of_scheduler(
                profile,
                index,
                if is_active { Activity::Active } else { Activity::Inactive },
            );
        }
    }

    #[cold]
    fn tell_of_scheduler(&'static self, profile: Profile, index: usize, activity: Activity) {
        let (heap, active) = (Heap::new(), self.schedulers_busy().into_iter().filter(|&busy| busy).count());
        let parts =
            [atom!(scheduler).into(), heap.term(index + 1), activity.atom().into(), heap.term(active)];
        let message = Stored::new(profile.message(self, &heap, &parts));
        // If the scheduler woke the profiler itself, it would never be idle.
        self.defer(move || self.tell(profile.profiler, message.get()));
    }
}
