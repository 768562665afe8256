//! Compiling a function at its first call, and linking the calls that waited for it.
#![allow(unsafe_code)]

use super::{Foreign, ForeignLibrary, Instance, Mfa};
use crate::machine::{Blob, Origin};
use crate::{Context, Node};
use hashbrown::{HashMap, HashSet};
use purlin_compiler::{Callable, ContextLayout, Environment, Gate, Native, Routine, stubs};
use purlin_term::segment::Segment;
use purlin_term::{Atom, Error, Heap, Result, Term, atom};
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// What has been compiled of one module.
#[derive(Default)]
pub(super) struct Functions {
    compiled: HashMap<u32, (Addresses, Blob)>,
    /// The calls to each function that is not compiled yet.
    waiting: HashMap<u32, Vec<usize>>,
    /// The jump through which each replaceable function is entered.
    detours: HashMap<u32, Blob>,
    /// The thunk of each function that a library has replaced.
    replaced: HashMap<u32, Blob>,
    /// The same functions, by name.
    foreign: HashMap<(Atom, u8), &'static Foreign>,
    /// Those whose every call enters the runtime, to be traced.
    watched: HashSet<u32>,
    segments: Vec<Box<[Segment]>>,
    /// `{file, Name}` by file number.
    files: HashMap<u32, Term<'static>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub entry: usize,
    pub fun_entry: usize,
}

impl Functions {
    pub fn bytes(&self) -> usize {
        self.compiled.values().map(|(_, blob)| blob.bytes()).sum()
    }

    pub fn contains(&self, address: usize) -> bool {
        self.compiled.values().any(|(_, blob)| blob.range.contains(&address))
    }
}

struct Linker<'m, 'f> {
    node: &'static Node,
    instance: &'m Instance,
    functions: &'f mut Functions,
    /// Set if a record or a trampoline could not be made, so that the code is not used.
    is_full: bool,
}

impl Instance {
    /// Compiles each function now. One for which there is no room fails when it is called.
    pub fn compile_all(&self, node: &'static Node) {
        (0..self.beam.functions.len() as u32).for_each(|number| _ = self.compile(node, number));
    }

    /// The code of function number `number`. Fails only if memory for code has run out.
    pub(crate) fn compile(&self, node: &'static Node, number: u32) -> Result<Addresses> {
        let mut functions = self.functions.lock();
        if let Some(&(addresses, _)) = functions.compiled.get(&number) {
            return Ok(addresses);
        }
        if let Some(thunk) = functions.replaced.get(&number) {
            return Ok(Addresses { entry: thunk.range.start, fun_entry: thunk.range.start });
        }
        let (started, mfa, space) = (Instant::now(), self.function(number), node.machine.space);
        let mut linker = Linker { node, instance: self, functions: &mut functions, is_full: false };
        let mut compiled = purlin_compiler::compile(&self.beam, number, &mut linker);
        let dumped = node
            .config
            .dump
            .as_ref()
            .is_some_and(|wanted| wanted(mfa.module.name(), mfa.function.name(), mfa.arity));
        let (entry, links) = (compiled.entry as usize, std::mem::take(&mut compiled.links));
        let blob = space.install(mfa, compiled, |line| linker.origin(mfa, line));
        let blob = blob.filter(|_| !linker.is_full).ok_or(Error::SystemLimit)?;
        if dumped {
            let ir = purlin_compiler::describe(&self.beam, number, &mut linker);
            let code = purlin_compiler::disassemble(blob.code(), blob.range.start);
            _ = std::io::stderr().write_all(format!("== {mfa}\n{ir}-- machine code\n{code}").as_bytes());
        }
        if functions.watched.contains(&number) {
            blob.watch_entry(true);
        }
        let mut addresses = Addresses { entry: blob.range.start + entry, fun_entry: blob.range.start };
        if self.is_replaceable(number) && entry == 0 {
            let detour = space.install_bare(mfa, stubs::detour(addresses.entry)).ok_or(Error::SystemLimit)?;
            addresses = Addresses { entry: detour.range.start, fun_entry: detour.range.start };
            functions.detours.insert(number, detour);
        }
        for (offset, callee) in links {
            functions.waiting.entry(callee).or_default().push(blob.range.start + offset as usize);
        }
        for site in functions.waiting.remove(&number).unwrap_or_default() {
            // SAFETY: the site is a link in this module, whose lock is held.
            unsafe { space.redirect(site, addresses.entry) };
        }
        functions.compiled.insert(number, (addresses, blob));
        node.machine.functions_compiled.fetch_add(1, Relaxed);
        node.machine.compile_nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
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
                // SAFETY: the site is a link in this module, whose lock is held.
                unsafe { space.redirect(site, thunk.range.start) };
            }
            functions.replaced.insert(number, thunk);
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
    pub(crate) fn watch_entry(&self, number: u32, is_watched: bool) {
        let mut functions = self.functions.lock();
        if is_watched {
            functions.watched.insert(number)
        } else {
            functions.watched.remove(&number)
        };
        functions.compiled.get(&number).inspect(|(_, blob)| blob.watch_entry(is_watched));
    }

    /// Whether a library has replaced function number `number`.
    pub fn is_replaced(&self, number: u32) -> bool {
        self.functions.lock().replaced.contains_key(&number)
    }
}

impl Linker<'_, '_> {
    fn origin(&mut self, mfa: Mfa, line_operand: u32) -> Origin {
        let Some(location) = self.instance.beam.location(line_operand) else {
            return Origin { mfa, file: Term::NIL, line: 0 };
        };
        let file = *self.functions.files.entry(location.file).or_insert_with(|| {
            let (heap, name) = (Heap::new(), &self.instance.beam.files[location.file as usize]);
            self.node.machine.intern(heap.term((atom!(file), heap.string(name)))).unwrap_or(Term::NIL)
        });
        Origin { mfa, file, line: location.line }
    }

    fn address(&mut self, address: Option<usize>) -> usize {
        self.is_full |= address.is_none();
        address.unwrap_or(0)
    }

    fn named(&mut self, mfa: Mfa) -> Callable {
        match self.node.machine.bif(mfa) {
            Some((bif, name)) if bif.is_native() => Callable::Bif(name),
            _ => {
                let callee = self.instance.subnode.code.export(self.node, mfa);
                Callable::Callee(self.address(callee.ok().map(|callee| std::ptr::from_ref(callee) as usize)))
            }
        }
    }
}

impl<'m> Environment<'m> for Linker<'m, '_> {
    fn layout(&self) -> ContextLayout {
        Context::LAYOUT
    }

    fn atom(&self, number: u32) -> Term<'m> {
        self.instance.atoms[number as usize].into()
    }

    fn literal(&self, number: u32) -> Term<'m> {
        self.instance.literal(number)
    }

    fn intern(&mut self, term: Term) -> Option<Term<'m>> {
        self.node.machine.intern(term)
    }

    fn import(&mut self, number: u32) -> Callable {
        self.named(self.instance.import(number))
    }

    fn sees_caller(&self, import: u32) -> bool {
        let bif = self.node.machine.bif(self.instance.import(import));
        bif.is_some_and(|(bif, _)| !bif.is_native() && !matches!(bif.function, "apply" | "hibernate"))
    }

    fn local(&mut self, number: u32) -> Callable {
        let mfa = self.instance.function(number);
        match self.functions.compiled.get(&number) {
            _ if self.node.is_builtin(mfa) => self.named(mfa),
            Some((addresses, _)) => Callable::Code(addresses.entry),
            None => (self.functions.replaced.get(&number))
                .map_or(Callable::Pending, |thunk| Callable::Code(thunk.range.start)),
        }
    }

    fn lambda(&mut self, number: u32) -> usize {
        let callee = self.instance.lambda(self.node, number as usize);
        self.address(callee.ok().map(|callee| std::ptr::from_ref(callee) as usize))
    }

    fn keep(&mut self, segments: Vec<Segment>) -> usize {
        self.functions.segments.push_mut(segments.into()).as_ptr() as usize
    }

    fn trampoline(&mut self, native: Native, raises: bool) -> usize {
        self.address(self.node.machine.trampoline(native, raises))
    }

    fn gate(&self, gate: Gate) -> usize {
        self.node.machine.gate(gate)
    }

    fn routine(&self, routine: Routine) -> usize {
        self.node.machine.routines[routine as usize]
    }

    fn counter(&self, function: u32, line_index: Option<u32>) -> Option<usize> {
        self.instance.coverage.counter(function, line_index).map(|counter| counter.as_ptr() as usize)
    }

    fn module_token(&self) -> usize {
        std::ptr::from_ref(self.instance) as usize
    }
}
