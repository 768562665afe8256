//! The thread that compiles in the background, and the counters of its work.

use super::Instance;
use super::assumptions::Assumptions;
use super::tiers::Work;
use crate::Node;
use parking_lot::Mutex;
use purlin_beam::Opcode;
use purlin_compiler::{Compiled, Event};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{OnceLock, Weak};
use std::time::Duration;

/// The compiler recurses by the depth of what a function builds, which its size bounds.
const STACK_BYTES: usize = 16 << 20;

type Job = (Weak<Instance>, u32, Work);

#[derive(Default)]
pub(crate) struct Optimiser {
    pub assumptions: Assumptions,
    /// The thread starts with the first job.
    jobs: OnceLock<Sender<Job>>,
    /// Of optimised code, so far.
    pub(super) versions: AtomicU32,
    pub(super) rejected: AtomicU64,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    profiled: u64,
    time: Duration,
    events: [u64; Event::NAMES.len()],
    opcodes: hashbrown::HashMap<Opcode, u64>,
}

impl Optimiser {
    pub(super) fn submit(&self, node: &'static Node, instance: Weak<Instance>, number: u32, work: Work) {
        let jobs = self.jobs.get_or_init(|| {
            let (sender, jobs) = channel::<Job>();
            let serve = move || {
                for (instance, number, work) in jobs {
                    instance.upgrade().inspect(|instance| instance.carry_out(node, number, work));
                }
            };
            // Without the thread, all functions stay in their first code.
            _ = std::thread::Builder::new().name("optimiser".into()).stack_size(STACK_BYTES).spawn(serve);
            sender
        });
        _ = jobs.send((instance, number, work));
    }

    pub(super) fn count(&self, work: Work, compiled: &Compiled, time: Duration) {
        let mut counts = self.counts.lock();
        self.versions.fetch_add((work == Work::Optimise).into(), Relaxed);
        counts.profiled += u64::from(work != Work::Optimise);
        counts.time += time;
        compiled.events.iter().for_each(|&event| counts.events[event as usize] += 1);
        compiled.opcodes.iter().for_each(|&opcode| *counts.opcodes.entry(opcode).or_default() += 1);
    }

    pub fn count_exit(&self, reason: Event) {
        self.counts.lock().events[reason as usize] += 1;
    }
}

impl Node {
    /// What `PURLIN_STATS` prints of the optimiser.
    pub fn optimiser_counters(&self) -> Vec<(&'static str, u64)> {
        let counts = self.optimiser.counts.lock();
        let totals = [
            ("functions profiled", counts.profiled),
            ("functions optimised", self.optimiser.versions.load(Relaxed).into()),
            ("versions rejected", self.optimiser.rejected.load(Relaxed)),
            ("microseconds compiling", counts.time.as_micros() as u64),
        ];
        totals.into_iter().chain(Event::NAMES.iter().copied().zip(counts.events)).collect()
    }

    /// How often each instruction has been optimised.
    pub fn instruction_counters(&self) -> Vec<(&'static str, u64)> {
        let counts = self.optimiser.counts.lock();
        let all = (0..=u8::MAX).filter_map(Opcode::from_number);
        all.map(|opcode| (opcode.name(), counts.opcodes.get(&opcode).copied().unwrap_or(0))).collect()
    }
}
