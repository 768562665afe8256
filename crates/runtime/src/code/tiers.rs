//! How a function moves from its first code, through profiling code, to optimised code and back.
//!
//! First code counts nothing. Whenever the poll that starts a function enters the runtime, that is a sample.

use super::Instance;
use super::compile::{Addresses, Functions};
use super::linker::{Held, Linker, Placed};
use crate::Node;
use crate::machine::{Blob, Ways};
use purlin_compiler::{Departure, FORWARD_BYTES, Feedback, FunctionId, Mode, Unit, stubs};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// A function that has had this many versions stays in its first code, so that its memory is bounded.
const MOST_VERSIONS: usize = 16;
/// After this many versions have been left too often, the next makes no guess.
const MOST_FAILURES: u8 = 5;

/// Which code a node runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiers {
    /// Hot functions are optimised in the background.
    #[default]
    Both,
    First,
    /// Each function is optimised at its first call, with no feedback.
    Optimised,
    /// Each function is optimised at its third call, from the feedback of two.
    Eager,
}

/// When functions move on.
pub(crate) struct Pace {
    /// The samples that a function needs to be profiled, and to be optimised.
    profile_at: u32,
    pub optimise_at: u32,
    profiled_calls: i32,
    trusted_calls: u32,
    /// How often a version may be left before it is replaced.
    pub most_exits: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Cold,
    Profiling,
    Profiled,
    /// Code is being compiled, or is as good as it gets.
    Settled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    Profile { calls: i32 },
    Optimise,
}

/// What a function has beyond its first code.
#[derive(Default)]
pub(super) struct Progress {
    stage: Stage,
    samples: u32,
    failures: u8,
    feedback: Option<Arc<Feedback>>,
    /// A process may be in any of them until the module is purged.
    versions: Vec<Version>,
    /// While the last version is in use: the bytes of the first code that its jump has replaced.
    replaced: Option<[u8; FORWARD_BYTES]>,
}

struct Version {
    addresses: Addresses,
    blob: Arc<Blob>,
    stale_patches: Vec<(u32, u8)>,
}

impl Node {
    pub(crate) fn pace(&self) -> Pace {
        let eager =
            Pace { profile_at: 1, optimise_at: 1, profiled_calls: 2, trusted_calls: 1, most_exits: 3 };
        // The more has been optimised, the hotter the next must be. So a program with a flat profile spends a
        // shrinking share of its time compiling, and one with a few hot loops need not wait.
        let optimise_at = 6 + self.optimiser.versions.load(Relaxed).min(2000);
        match self.config.tiers {
            Tiers::Eager => eager,
            Tiers::Optimised => Pace { profile_at: u32::MAX, ..eager },
            _ => Pace {
                profile_at: optimise_at / 2,
                optimise_at,
                profiled_calls: 1000,
                trusted_calls: 500,
                most_exits: 200,
            },
        }
    }
}

impl Progress {
    pub fn addresses(&self) -> Option<Addresses> {
        self.replaced.and(self.versions.last()).map(|version| version.addresses)
    }

    pub fn bytes(&self) -> usize {
        self.versions.iter().map(|version| version.blob.bytes()).sum()
    }

    /// What a sample calls for. The function then waits for that work.
    fn due(&mut self, pace: &Pace, profiled_calls: i32) -> Option<Work> {
        let work = match self.stage {
            _ if self.versions.len() >= MOST_VERSIONS => return None,
            Stage::Cold if self.samples >= pace.profile_at => Work::Profile { calls: profiled_calls },
            Stage::Cold | Stage::Profiled if self.samples >= pace.optimise_at => Work::Optimise,
            _ => return None,
        };
        self.stage = Stage::Settled;
        Some(work)
    }
}

impl Functions {
    /// Sends the function back to its first code.
    fn withdraw(&mut self, number: u32) {
        let (Some(progress), Some((first, blob))) =
            (self.progress.get_mut(&number), self.compiled.get(&number))
        else {
            return;
        };
        let Some((bytes, version)) = progress.replaced.take().zip(progress.versions.last_mut()) else {
            return;
        };
        blob.overwrite(first.entry, &bytes);
        let entry = version.addresses.entry;
        version.blob.overwrite(entry, &stubs::forward(entry, first.entry));
        for (offset, byte) in std::mem::take(&mut version.stale_patches) {
            version.blob.overwrite(version.blob.range.start + offset as usize, &[byte]);
        }
        progress.stage = Stage::Profiled;
        self.lead_followers(number);
    }

    /// Returns the version's number.
    fn adopt(&mut self, number: u32, version: Version, stage: Stage) -> usize {
        let ((first, blob), progress) = (&self.compiled[&number], self.progress.entry(number).or_default());
        progress.replaced =
            Some(blob.overwrite(first.entry, &stubs::forward(first.entry, version.addresses.entry)));
        progress.versions.push(version);
        progress.stage = stage;
        let count = progress.versions.len();
        self.lead_followers(number);
        count - 1
    }
}

impl Instance {
    pub(super) fn feedback(&self, number: u32) -> Option<Arc<Feedback>> {
        self.functions.lock().progress.get(&number)?.feedback.clone()
    }

    /// Counts samples of the function, and moves it on if that is due. Returns its best code.
    pub(crate) fn warm(self: &Arc<Self>, node: &'static Node, number: u32, samples: u32) -> Addresses {
        let (pace, mut functions) = (node.pace(), self.functions.lock());
        let progress = functions.progress.entry(number).or_default();
        progress.samples = progress.samples.saturating_add(samples);
        if progress.stage == Stage::Profiling
            && progress.feedback.as_ref().is_some_and(|it| it.countdown.load(Relaxed) < 0)
        {
            functions.withdraw(number);
        }
        let mut jobs = smallvec::SmallVec::<[_; 2]>::new();
        jobs.extend(
            functions
                .progress
                .get_mut(&number)
                .and_then(|it| it.due(&pace, pace.profiled_calls))
                .map(|work| (number, work)),
        );
        // A hot fun can be inlined where it is made, which may itself be called rarely.
        if let (Some((_, Work::Optimise)), Some(&maker), Tiers::Both) =
            (jobs.first(), functions.makers.get(&number), node.config.tiers)
        {
            let progress = functions.progress.entry(maker).or_default();
            progress.samples = progress.samples.max(pace.optimise_at);
            jobs.extend(progress.due(&pace, 8).map(|work| (maker, work)));
        }
        for (number, work) in jobs {
            parking_lot::MutexGuard::unlocked(&mut functions, || match node.config.tiers {
                Tiers::Both => node.optimiser.submit(node, Arc::downgrade(self), number, work),
                _ => self.carry_out(node, number, work),
            });
        }
        functions.best_code(number).expect("only compiled code is sampled")
    }

    /// Compiles a new version of the function, and makes calls go there.
    pub(super) fn carry_out(self: &Arc<Self>, node: &'static Node, number: u32, work: Work) {
        let (started, held, optimiser) = (Instant::now(), Held::default(), &node.optimiser);
        let mut linker = Linker::later(node, &held, [self.clone()]);
        let is_wanted = self.is_plain(node, number) && !optimiser.assumptions.is_closed();
        let mut functions = self.functions.lock();
        // The maker of a fun may have run only where it was inlined.
        let is_wanted = is_wanted && functions.compiled.contains_key(&number);
        let progress = functions.progress.entry(number).or_default();
        let (mode, stage, before) = match work {
            Work::Profile { calls } => {
                let new = || Arc::new(Feedback::new(&self.beam.functions[number as usize]));
                progress.feedback.get_or_insert_with(new).countdown.store(calls, Relaxed);
                (Mode::Profiling, Stage::Profiling, Stage::Cold)
            }
            Work::Optimise => {
                let trusted_calls = (progress.failures < MOST_FAILURES).then(|| node.pace().trusted_calls);
                (Mode::Optimised { trusted_calls }, Stage::Settled, Stage::Profiled)
            }
        };
        let version = progress.versions.len();
        drop(functions);
        if is_wanted {
            let ways = |linker: &Linker| {
                Some(Ways::new(linker.sources.iter().map(|source| source.instance), number, version))
            };
            let Some(placed) = linker.compile(FunctionId { unit: Unit(0), number }, mode, self.serial, ways)
            else {
                return;
            };
            optimiser.count(work, &placed.tables, started.elapsed());
            let version = linker.link(placed);
            let addresses = version.addresses;
            if optimiser.assumptions.install(
                &linker.sources,
                || self.functions.lock().adopt(number, version, stage),
                number,
            ) {
                return self.lead_callees(number, addresses);
            }
        }
        // It is traced, or a module has changed meanwhile. Later samples try again.
        self.functions
            .lock()
            .progress
            .entry(number)
            .and_modify(|progress| (progress.stage, progress.samples) = (before, 0));
    }

    /// Spares calls from other modules and through funs the jumps that lead to `best`.
    fn lead_callees(&self, number: u32, best: Addresses) {
        let functions = self.functions.lock();
        let versions = functions.progress[&number].versions.iter().map(|version| version.addresses);
        let former: Vec<_> = versions.chain(functions.first_code(number)).collect();
        drop(functions);
        self.subnode.code.move_callees(self.name(), &former, best);
    }

    /// Stops using this version of the function. Returns whether it was in use.
    pub(crate) fn abandon(&self, number: u32, version: usize) -> bool {
        let mut functions = self.functions.lock();
        let progress = functions.progress.get(&number);
        let is_in_use = progress.is_some_and(|it| it.replaced.is_some() && it.versions.len() == version + 1);
        if is_in_use {
            functions.withdraw(number);
        }
        is_in_use
    }

    /// The same, because its guesses fail too often.
    pub(crate) fn reject(self: &Arc<Self>, node: &'static Node, number: u32, version: usize) {
        if self.abandon(number, version) {
            node.optimiser.rejected.fetch_add(1, Relaxed);
            self.functions.lock().progress.entry(number).and_modify(|progress| progress.failures += 1);
            self.warm(node, number, 0);
        }
    }

    /// Compiles the code that goes on from a departure. A unit that it does not name may be any.
    pub(crate) fn resume(
        node: &'static Node,
        units: Vec<Arc<Instance>>,
        departure: &Departure,
    ) -> Option<Arc<Blob>> {
        let (held, owner) = (Held::default(), units[0].serial);
        let mut linker = Linker::later(node, &held, units);
        let placed =
            linker.compile(departure.functions().next()?, Mode::Resuming(departure), owner, |_| None)?;
        Some(linker.link(placed).blob)
    }
}

impl Linker<'_> {
    fn link(&self, placed: Placed) -> Version {
        let (addresses, blob) = (placed.addresses(), Arc::new(placed.blob));
        for (offset, callee) in placed.tables.links {
            self.instance(callee.unit).functions.lock().follow(
                callee.number,
                &blob,
                blob.range.start + offset as usize,
            );
        }
        Version { addresses, blob, stale_patches: placed.tables.stale_patches }
    }
}
