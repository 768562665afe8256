//! Compiling a function at its first call, and linking the calls that waited for it.
#![allow(unsafe_code)]

use super::linker::{Linker, Placed};
use super::tiers::Progress;
use super::{Foreign, ForeignLibrary, Instance, Tiers};
use crate::machine::Blob;
use crate::{Context, Node};
use hashbrown::{HashMap, HashSet};
use purlin_compiler::{FunctionId, Mode, Unit, stubs};
use purlin_term::{Atom, Error, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

/// Compiling a larger function may take a millisecond, so its scheduler can go on without it.
const QUICK_INSTRUCTIONS: u32 = 2000;

/// What has been compiled of one module.
#[derive(Default)]
pub(super) struct Functions {
    /// The first code of each. It jumps to any that is better.
    pub compiled: HashMap<u32, (Addresses, Blob)>,
    /// The calls from first code to each function that is not compiled yet.
    waiting: HashMap<u32, Vec<usize>>,
    /// The calls from other code, of any module, which follow a function from tier to tier.
    followers: HashMap<u32, Vec<(Weak<Blob>, usize)>>,
    pub progress: HashMap<u32, Progress>,
    /// The function that makes the funs of each lambda's function.
    pub makers: HashMap<u32, u32>,
    /// The jump through which each replaceable function is entered.
    detours: HashMap<u32, Blob>,
    /// The thunk of each function that a library has replaced.
    replaced: HashMap<u32, Blob>,
    /// The same functions, by name.
    foreign: HashMap<(Atom, u8), &'static Foreign>,
    /// Those whose every call enters the runtime, to be traced.
    watched: HashSet<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub entry: usize,
    pub fun_entry: usize,
}

impl Placed {
    pub fn addresses(&self) -> Addresses {
        Addresses {
            entry: self.blob.range.start + self.tables.entry as usize,
            fun_entry: self.blob.range.start,
        }
    }
}

impl Functions {
    pub fn bytes(&self) -> usize {
        let later: usize = self.progress.values().map(Progress::bytes).sum();
        later + self.compiled.values().map(|(_, blob)| blob.bytes()).sum::<usize>()
    }

    pub fn first_code(&self, number: u32) -> Option<Addresses> {
        let thunk = || {
            self.replaced
                .get(&number)
                .map(|thunk| Addresses { entry: thunk.range.start, fun_entry: thunk.range.start })
        };
        self.compiled.get(&number).map(|&(addresses, _)| addresses).or_else(thunk)
    }

    pub fn best_code(&self, number: u32) -> Option<Addresses> {
        self.progress.get(&number).and_then(Progress::addresses).or_else(|| self.first_code(number))
    }

    /// Points the calls that follow a function at its best code.
    pub fn lead_followers(&mut self, number: u32) {
        let Some((code, followers)) = self.best_code(number).zip(self.followers.get_mut(&number)) else {
            return;
        };
        followers
            .retain(|(blob, site)| blob.upgrade().inspect(|blob| blob.redirect(*site, code.entry)).is_some());
    }

    /// Makes the link at `site` follow a function.
    pub fn follow(&mut self, number: u32, blob: &Arc<Blob>, site: usize) {
        self.best_code(number).inspect(|code| blob.redirect(site, code.entry));
        let followers = self.followers.entry(number).or_default();
        if followers.len() == followers.capacity() {
            followers.retain(|(blob, _)| blob.strong_count() > 0);
        }
        followers.push((Arc::downgrade(blob), site));
    }
}

impl Instance {
    /// Compiles each function now. One for which there is no room fails when it is called.
    pub fn compile_all(self: &Arc<Self>, cx: &Context) {
        (0..self.beam.functions.len() as u32).for_each(|number| _ = self.compile(cx, number));
    }

    /// The code of function number `number`. Fails only if memory for code has run out.
    pub(crate) fn compile(self: &Arc<Self>, cx: &Context, number: u32) -> Result<Addresses> {
        if let Some(addresses) = self.functions.lock().best_code(number) {
            return Ok(addresses);
        }
        let node = cx.node();
        let (started, mfa, space) = (Instant::now(), self.function(number), node.machine.space);
        let is_final =
            node.config.tiers == Tiers::First || self.is_replaceable(number) || node.is_builtin(mfa);
        let (id, mode) =
            (FunctionId { unit: Unit(0), number }, if is_final { Mode::Final } else { Mode::First });
        let compile = || Linker::first(node, self).compile(id, mode, self.serial, |_| None);
        let is_quick = self.beam.functions[number as usize].instruction_count <= QUICK_INSTRUCTIONS;
        let placed = if is_quick { compile() } else { cx.long_work(compile) }.ok_or(Error::SystemLimit)?;
        let mut functions = self.functions.lock();
        // Another thread may have been quicker.
        if let Some(addresses) = functions.best_code(number) {
            return Ok(addresses);
        }
        let (mut addresses, Placed { blob, tables }) = (placed.addresses(), placed);
        if functions.watched.contains(&number) {
            blob.watch_entry(true);
        }
        if self.is_replaceable(number) && tables.entry == 0 {
            let detour = space.install_bare(mfa, stubs::detour(addresses.entry)).ok_or(Error::SystemLimit)?;
            addresses = Addresses { entry: detour.range.start, fun_entry: detour.range.start };
            functions.detours.insert(number, detour);
        }
        for (offset, callee) in tables.links {
            let site = blob.range.start + offset as usize;
            match functions.first_code(callee.number) {
                Some(code) => blob.redirect(site, code.entry),
                None => functions.waiting.entry(callee.number).or_default().push(site),
            }
        }
        for site in functions.waiting.remove(&number).unwrap_or_default() {
            // SAFETY: the site is a link in this module's first code, which lives as long as the module.
            unsafe { space.redirect(site, addresses.entry) };
        }
        functions.compiled.insert(number, (addresses, blob));
        functions.lead_followers(number);
        drop(functions);
        node.machine.functions_compiled.fetch_add(1, Relaxed);
        node.machine.compile_nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        if node.config.tiers != Tiers::Both && !is_final {
            return Ok(self.warm(node, number, 1));
        }
        Ok(addresses)
    }

    /// Makes every call to these replaceable functions, by number, go to a library. Fails, changing
    /// nothing, if memory for code has run out.
    pub fn replace(
        &self,
        node: &'static Node,
        library: &'static dyn ForeignLibrary,
        replacements: &[(u32, &'static Foreign)],
    ) -> Result<()> {
        let space = node.machine.space;
        let thunk = |&(number, foreign): &(u32, &'static Foreign)| {
            let code = stubs::thunk(std::ptr::from_ref(foreign) as usize, node.machine.stubs.call_foreign);
            Some((number, space.install_bare(foreign.name, code)?))
        };
        let thunks: Vec<_> =
            replacements.iter().map(thunk).collect::<Option<_>>().ok_or(Error::SystemLimit)?;
        let mut functions = self.functions.lock();
        for (number, thunk) in thunks {
            let detour = functions.detours.get(&number).map(|detour| detour.range.start + stubs::DETOUR_SITE);
            for site in functions.waiting.remove(&number).into_iter().flatten().chain(detour) {
                // SAFETY: the site is a link in this module's first code, which lives as long as the module.
                unsafe { space.redirect(site, thunk.range.start) };
            }
            functions.replaced.insert(number, thunk);
            functions.lead_followers(number);
        }
        let named =
            replacements.iter().map(|&(_, foreign)| ((foreign.name.function, foreign.name.arity), foreign));
        functions.foreign.extend(named);
        self.library.get_or_init(|| library);
        Ok(())
    }

    /// What a library has put in place of the function with this name.
    pub(crate) fn foreign(&self, function: Atom, arity: u8) -> Option<&'static Foreign> {
        self.functions.lock().foreign.get(&(function, arity)).copied()
    }

    /// Makes every call of function number `number` enter the runtime, or stops that.
    pub(crate) fn watch_entry(&self, node: &Node, number: u32, is_watched: bool) {
        let mut functions = self.functions.lock();
        if is_watched {
            functions.watched.insert(number)
        } else {
            functions.watched.remove(&number)
        };
        functions.compiled.get(&number).inspect(|(_, blob)| blob.watch_entry(is_watched));
        drop(functions);
        if is_watched {
            node.optimiser.assumptions.invalidate(self);
        }
    }

    /// Whether a call of the function may skip its first code.
    pub(super) fn is_plain(&self, node: &Node, number: u32) -> bool {
        !self.is_replaceable(number)
            && !node.is_builtin(self.function(number))
            && !self.functions.lock().watched.contains(&number)
    }

    /// Whether a library has replaced function number `number`.
    pub fn is_replaced(&self, number: u32) -> bool {
        self.functions.lock().replaced.contains_key(&number)
    }
}
