//! The current and old versions of each module: loading, deleting, purging and linking.

use super::compile::Addresses;
use super::{CallingVersion, Code, Instance, Mfa};
use crate::{Context, Node, Subnode};
use purlin_term::{Atom, Callee, Pid, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

#[derive(Default)]
pub(super) struct Versions {
    current: Option<Arc<Instance>>,
    old: Option<Arc<Instance>>,
    /// A version whose `on_load` function has not succeeded. Only its funs can be called.
    trial: Option<Arc<Instance>>,
    purging: Option<Purge>,
    /// The processes that have called its funs during the purge, and are suspended until it ends.
    waiting: Vec<Pid>,
    /// The records that point into any of them.
    linked: Vec<&'static Callee>,
    is_preloaded: bool,
}

/// Which version a purge removes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purge {
    Old,
    /// One whose `on_load` function failed.
    Trial,
}

/// Why modules do not become current.
pub enum Refusal {
    /// These have old code.
    NotPurged(Vec<Atom>),
    Duplicated(Vec<Atom>),
    /// The module waits for its `on_load` function.
    OnLoad(Atom),
}

pub(crate) enum Link {
    Code(usize),
    /// The function has a global trace pattern, so its record stays unlinked.
    Traced(usize),
    /// The lambda's code is being purged, which may yet be called off.
    Purging,
    NotLoaded,
    /// The module is loaded but has no such function.
    Missing,
}

impl Versions {
    /// Makes each call look for its function again.
    fn unlink(&mut self, node: &Node) {
        let all = [&self.current, &self.old, &self.trial].into_iter().flatten();
        all.for_each(|instance| node.optimiser.assumptions.invalidate(instance));
        self.unlink_records(node);
    }

    fn unlink_records(&mut self, node: &Node) {
        self.linked.drain(..).for_each(|callee| callee.address.store(node.machine.stubs.resolve, Release));
    }

    fn version(&mut self, which: Purge) -> &mut Option<Arc<Instance>> {
        if which == Purge::Old { &mut self.old } else { &mut self.trial }
    }

    fn replace_current(&mut self, node: &Node, instance: Option<Arc<Instance>>) {
        self.unlink(node);
        node.trace_new_version(self.current.as_deref(), instance.as_ref());
        if let Some(replaced) = std::mem::replace(&mut self.current, instance) {
            self.old = Some(replaced);
        }
    }

    /// The version and function that a call goes to.
    fn target(&self, callee: &Callee) -> std::result::Result<(&Arc<Instance>, u32), Link> {
        let absent = if self.current.is_some() { Link::Missing } else { Link::NotLoaded };
        if callee.lambda.is_none() {
            let current = self.current.as_ref();
            return current
                .and_then(|current| Some((current, current.exported(callee.name(), callee.arity)?)))
                .ok_or(absent);
        }
        for (version, which) in
            [(&self.trial, Some(Purge::Trial)), (&self.current, None), (&self.old, Some(Purge::Old))]
        {
            if let Some(instance) = version
                && let Some(number) = instance.function_of(callee)
            {
                return if which.is_some() && which == self.purging {
                    Err(Link::Purging)
                } else {
                    Ok((instance, number))
                };
            }
        }
        Err(absent)
    }
}

impl Code {
    /// Sends the next call through each of the module's records to `link`.
    pub fn unlink(&self, node: &Node, module: Atom) {
        self.modules.write().get_mut(&module).into_iter().for_each(|versions| versions.unlink(node));
    }

    /// The version and function that a call goes to now, and that version's count of changes.
    pub fn target_now(&self, callee: &Callee) -> Option<(Arc<Instance>, u32, u32)> {
        let modules = self.modules.read();
        let (instance, number) = modules.get(&callee.module)?.target(callee).ok()?;
        Some((instance.clone(), number, instance.changes()))
    }

    /// Points the module's records that lead to any `former` code of a function at its `best`.
    pub fn move_callees(&self, module: Atom, former: &[Addresses], best: Addresses) {
        for callee in self.modules.read().get(&module).into_iter().flat_map(|versions| &versions.linked) {
            let entry_for =
                |code: &Addresses| if callee.lambda.is_some() { code.fun_entry } else { code.entry };
            if former.iter().any(|code| entry_for(code) == callee.address.load(Relaxed)) {
                callee.address.store(entry_for(&best), Release);
            }
        }
    }

    /// Compiles what `callee` stands for, and points it there.
    pub fn link(&self, cx: &Context, callee: &'static Callee) -> Result<Link> {
        let node = cx.node();
        loop {
            let found = self.modules.read().get(&callee.module).map_or(Err(Link::NotLoaded), |versions| {
                versions.target(callee).map(|(instance, number)| (instance.clone(), number))
            });
            let (instance, number) = match found {
                Ok(found) => found,
                Err(link) => return Ok(link),
            };
            let code = instance.compile(cx, number)?;
            let address = if callee.lambda.is_some() { code.fun_entry } else { code.entry };
            let is_traced = || callee.lambda.is_none() && node.is_traced_globally(instance.function(number));
            if is_traced() {
                return Ok(Link::Traced(address));
            }
            // The versions may have changed while it was compiled.
            if let Some(versions) = self.modules.write().get_mut(&callee.module)
                && versions.target(callee).is_ok_and(|(now, _)| Arc::ptr_eq(now, &instance))
            {
                if is_traced() {
                    return Ok(Link::Traced(address));
                }
                if callee.address.load(Relaxed) != address {
                    callee.address.store(address, Release);
                    versions.linked.push(callee);
                }
                return Ok(Link::Code(address));
            }
        }
    }
}

impl Subnode {
    fn with_versions<T: Default>(&self, module: Atom, look: impl FnOnce(&Versions) -> T) -> T {
        self.code.modules.read().get(&module).map(look).unwrap_or_default()
    }

    pub fn current_version(&self, module: Atom) -> Option<Arc<Instance>> {
        self.with_versions(module, |versions| versions.current.clone())
    }

    /// Calls `with` while no version of any module can change.
    pub(crate) fn with_current_version<T>(
        &self,
        module: Atom,
        with: impl FnOnce(&Arc<Instance>) -> Option<T>,
    ) -> Option<T> {
        self.with_versions(module, |versions| versions.current.as_ref().and_then(with))
    }

    /// The version that waits for its `on_load` function.
    pub fn trial_version(&self, module: Atom) -> Option<Arc<Instance>> {
        self.with_versions(module, |versions| versions.trial.clone())
    }

    pub fn is_loaded(&self, module: Atom) -> bool {
        self.with_versions(module, |versions| versions.current.is_some())
    }

    pub fn has_old_code(&self, module: Atom) -> bool {
        self.with_versions(module, |versions| versions.old.is_some())
    }

    pub fn is_exported(&self, Mfa { module, function, arity }: Mfa) -> bool {
        self.with_versions(module, |versions| {
            versions.current.as_ref().is_some_and(|current| current.exported(function, arity).is_some())
        })
    }

    /// The name of a fun's function. A lambda has one only while its code can be called.
    pub fn name_of(&self, node: &Node, callee: &Callee) -> Option<Atom> {
        let loaded = |versions: &Versions| {
            versions.target(callee).ok().map(|(instance, at)| instance.function(at).function)
        };
        let is_callable =
            callee.lambda.is_none() || callee.address.load(Relaxed) != node.machine.stubs.resolve;
        callee
            .function
            .get()
            .copied()
            .filter(|_| is_callable)
            .or_else(|| self.with_versions(callee.module, loaded))
    }

    /// The modules that have current or old code, or only the preloaded ones.
    pub fn modules(&self, only_preloaded: bool) -> Vec<Atom> {
        let wanted = |versions: &Versions| match only_preloaded {
            true => versions.is_preloaded,
            false => versions.current.is_some() || versions.old.is_some(),
        };
        self.code
            .modules
            .read()
            .iter()
            .filter(|(_, versions)| wanted(versions))
            .map(|(&name, _)| name)
            .collect()
    }

    /// Makes a module current before any process runs. As on stock OTP, its stack frames show no line.
    pub fn preload(&self, mut instance: Arc<Instance>) {
        Arc::get_mut(&mut instance).into_iter().for_each(|instance| instance.beam.forget_lines());
        let name = instance.name();
        self.code
            .modules
            .write()
            .insert(name, Versions { current: Some(instance), is_preloaded: true, ..Versions::default() });
    }

    /// Makes all of `instances` current at once, or none. One with an `on_load` function must come alone.
    pub fn finish_loading(
        &self,
        node: &'static Node,
        instances: &[Arc<Instance>],
    ) -> std::result::Result<(), Refusal> {
        let mut names: Vec<_> = instances.iter().map(|instance| instance.name()).collect();
        names.sort();
        let duplicated: Vec<_> =
            names.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).map(|same| same[0]).collect();
        if !duplicated.is_empty() {
            return Err(Refusal::Duplicated(duplicated));
        }
        let mut modules = self.code.modules.write();
        names.retain(|name| {
            modules.get(name).is_some_and(|versions| versions.current.is_some() && versions.old.is_some())
        });
        if !names.is_empty() {
            return Err(Refusal::NotPurged(names));
        }
        for instance in instances {
            let versions = modules.entry(instance.name()).or_default();
            if instance.beam.on_load.is_some() {
                versions.unlink(node);
                node.trace_trial_version(instance.name());
                // A process may still run an abandoned trial, and no purge will ever look for it.
                std::mem::forget(versions.trial.replace(instance.clone()));
                return Err(Refusal::OnLoad(instance.name()));
            }
            versions.replace_current(node, Some(instance.clone()));
        }
        Ok(())
    }

    /// Makes the version whose `on_load` function has succeeded current. Returns whether there is one.
    pub fn accept_trial(&self, node: &Node, module: Atom) -> bool {
        let mut modules = self.code.modules.write();
        let Some(versions) = modules.get_mut(&module).filter(|versions| versions.trial.is_some()) else {
            return false;
        };
        if versions.current.is_some() {
            // As above: old code that appeared during the trial has not been purged.
            std::mem::forget(versions.old.take());
        }
        let trial = versions.trial.take();
        versions.replace_current(node, trial);
        true
    }

    /// Makes the current version old. Returns whether there has ever been one, or nothing if there is old code.
    pub fn delete_module(&self, node: &Node, module: Atom) -> Option<bool> {
        let mut modules = self.code.modules.write();
        let Some(versions) = modules.get_mut(&module) else { return Some(false) };
        versions.old.is_none().then(|| {
            versions.replace_current(node, None);
            true
        })
    }

    /// Stops new calls to the version's funs. Returns whether there is such a version.
    pub fn begin_purge(&self, node: &Node, module: Atom, which: Purge) -> bool {
        let mut modules = self.code.modules.write();
        let Some(versions) = modules.get_mut(&module) else { return false };
        versions.purging = versions.version(which).is_some().then_some(which);
        versions.version(which).iter().for_each(|instance| node.optimiser.assumptions.invalidate(instance));
        versions.unlink_records(node);
        versions.purging.is_some()
    }

    /// Frees the version, which no process may be in any more, or else calls the purge off.
    pub fn end_purge(&self, node: &'static Node, module: Atom, is_complete: bool) {
        let mut modules = self.code.modules.write();
        let Some(versions) = modules.get_mut(&module) else { return };
        let purged =
            versions.purging.take().filter(|_| is_complete).and_then(|which| versions.version(which).take());
        let waiting = std::mem::take(&mut versions.waiting);
        drop(modules);
        waiting.into_iter().for_each(|pid| node.release_suspended(pid));
        if let Some(instance) = purged {
            instance.literals.iter().for_each(|area| node.release_area(area.clone()));
            instance.library().inspect(|library| library.purged());
            if instance.lingers.load(Relaxed) {
                // No later purge looks for that process.
                std::mem::forget(instance);
            } else {
                node.retire(instance);
            }
        }
    }
}

impl Node {
    /// The bytes that loaded code takes.
    pub fn code_memory(&self) -> usize {
        self.free_retired();
        let modules = self.root.code.modules.read();
        let all = modules.values().flat_map(|versions| [&versions.current, &versions.old, &versions.trial]);
        let instances: Vec<_> = all.flatten().cloned().collect();
        drop(modules);
        instances.iter().map(|instance| instance.bytes()).sum::<usize>() + self.root.code.entry_bytes()
    }
}

impl Context {
    /// The version of the module whose code has called the running BIF.
    pub fn calling_version(&self) -> Option<CallingVersion> {
        let frame = self.calls().next()?;
        let (trial, current, old) =
            self.subnode().with_versions(frame.record.origin.mfa.module, |versions| {
                (versions.trial.clone(), versions.current.clone(), versions.old.clone())
            });
        let is_old = old.as_ref().is_some_and(|old| old.serial == frame.record.origin.serial);
        let (instance, previous) = match (trial, current) {
            _ if is_old => (old?, None),
            (Some(trial), current) => (trial, current.or(old)),
            (None, current) => (current?, old),
        };
        Some(CallingVersion { instance, previous, is_old })
    }

    /// Suspends the running process, from its next safe point until the purge of `module` ends.
    pub(crate) fn await_purge(&self, module: Atom) {
        let mut modules = self.subnode().code.modules.write();
        if let Some(versions) = modules.get_mut(&module).filter(|versions| versions.purging.is_some())
            && self.node().hold_suspended(self.pid())
        {
            versions.waiting.push(self.pid());
        }
        self.heed_signals();
    }

    /// Whether the running process is in the old code of `module`, or in a failed trial being purged.
    pub fn uses_old_code(&self, module: Atom) -> bool {
        let doomed = self.subnode().with_versions(module, |versions| match versions.purging {
            Some(Purge::Trial) => versions.trial.clone(),
            _ => versions.old.clone(),
        });
        doomed.is_some_and(|instance| {
            if self.foreign_call().is_some_and(|foreign| foreign.owner.as_ptr() == Arc::as_ptr(&instance)) {
                return true;
            }
            self.frames().any(|frame| {
                let is_in_it = frame.record.origin.chain().any(|origin| origin.serial == instance.serial);
                if !is_in_it && frame.record.owner == instance.serial {
                    instance.lingers.store(true, Relaxed);
                }
                is_in_it
            })
        })
    }
}
