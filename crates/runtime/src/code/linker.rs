//! The loaded modules as one compilation sees them, and what it assumes of them.
#![allow(unsafe_code)]

use super::{Instance, Mfa};
use crate::machine::{Blob, Origin, Ways};
use crate::{Context, Node};
use purlin_beam::Module;
use purlin_compiler::{
    BifName, Callable, Compiled, ContextLayout, Environment, Feedback, FunctionId, Gate, Mode, Native,
    Position, Routine, Unit,
};
use purlin_term::segment::Segment;
use purlin_term::{Atom, Callee, Heap, Term, atom};
use std::io::Write;
use std::sync::Arc;
use typed_arena::Arena;

/// Keeps alive what a compilation reads.
#[derive(Default)]
pub(super) struct Held {
    instances: Arena<Arc<Instance>>,
    feedback: Arena<Arc<Feedback>>,
}

/// A module version that a compilation has looked at.
pub(super) struct Source<'m> {
    pub instance: &'m Arc<Instance>,
    /// Its count of changes, from before anything was read of it.
    pub changes: u32,
    pub is_relied_on: bool,
}

pub(super) struct Linker<'m> {
    node: &'static Node,
    /// Unless it is for a function's first code.
    held: Option<&'m Held>,
    pub sources: Vec<Source<'m>>,
    segments: Vec<Box<[Segment]>>,
    /// Set if a record or a trampoline could not be made, so that the code is not used.
    is_full: bool,
}

/// Code that has been placed, and is yet to be linked.
pub(super) struct Placed {
    pub blob: Blob,
    /// Without its code and safe points.
    pub tables: Compiled,
}

impl<'m> Source<'m> {
    fn new(instance: &'m Arc<Instance>, is_relied_on: bool) -> Self {
        Source { instance, changes: instance.changes(), is_relied_on }
    }
}

impl<'m> Linker<'m> {
    pub fn first(node: &'static Node, instance: &'m Arc<Instance>) -> Self {
        let (sources, segments) = (vec![Source::new(instance, true)], Vec::new());
        Linker { node, held: None, sources, segments, is_full: false }
    }

    pub fn later(
        node: &'static Node,
        held: &'m Held,
        units: impl IntoIterator<Item = Arc<Instance>>,
    ) -> Self {
        let sources =
            held.instances.alloc_extend(units).iter().map(|instance| Source::new(instance, true)).collect();
        Linker { node, held: Some(held), sources, segments: Vec::new(), is_full: false }
    }

    pub fn instance(&self, unit: Unit) -> &'m Arc<Instance> {
        self.sources[usize::from(unit.0)].instance
    }

    /// Compiles and places a function of the first unit. `owner` is the module whose purge frees the code.
    pub fn compile(
        &mut self,
        function: FunctionId,
        mode: Mode,
        owner: u32,
        ways: impl FnOnce(&Self) -> Option<Arc<Ways>>,
    ) -> Option<Placed> {
        let mut tables = purlin_compiler::compile(function.number, mode, self)?;
        let (mfa, segments) =
            (self.instance(function.unit).function(function.number), std::mem::take(&mut self.segments));
        let placing = crate::machine::Placing {
            mfa,
            label: mode.label(),
            owner,
            segments,
            ways: ways(self),
            sampled: matches!(mode, Mode::First).then(|| (self.module_token(function.unit), function.number)),
        };
        let blob = self.node.machine.space.install(placing, &mut tables, |position| self.origin(position));
        let blob = blob.filter(|_| !self.is_full)?;
        let wanted = self.node.config.dump.as_ref();
        if wanted.is_some_and(|wanted| wanted(mfa.module.name(), mfa.function.name(), mfa.arity)) {
            let ir = purlin_compiler::describe(function.number, mode, self)?;
            let code = purlin_compiler::disassemble(blob.code(), blob.range.start);
            let text = format!("== {mfa}{}\n{ir}-- machine code\n{code}", mode.label());
            _ = std::io::stderr().write_all(text.as_bytes());
        }
        Some(Placed { blob, tables })
    }

    /// Without its caller.
    fn origin(&self, position: &Position) -> Origin {
        let (instance, number) = (self.instance(position.function.unit), position.function.number);
        let step = instance.beam.functions[number as usize].instruction_number(position.step / 2) * 2
            + position.step % 2;
        let location = instance.beam.location(position.line);
        let file = location.map_or(Term::NIL, |location| {
            *instance.files[location.file as usize].get_or_init(|| {
                let (heap, name) = (Heap::new(), &instance.beam.files[location.file as usize]);
                self.node.machine.intern(heap.term((atom!(file), heap.string(name)))).unwrap_or(Term::NIL)
            })
        });
        let line = location.map_or(0, |location| location.line);
        Origin::new(instance.function(number), file, line, instance.serial, step)
    }

    fn address(&mut self, address: Option<usize>) -> usize {
        self.is_full |= address.is_none();
        address.unwrap_or(0)
    }

    fn named(&mut self, mfa: Mfa) -> Callable {
        match self.node.machine.bif(mfa) {
            Some((bif, name)) if bif.is_native() => Callable::Bif(name),
            _ => {
                let callee = self.instance(Unit(0)).subnode.code.export(self.node, mfa);
                Callable::Callee(self.address(callee.ok().map(|callee| std::ptr::from_ref(callee) as usize)))
            }
        }
    }

    /// `changes` must have been read while the version was known to be the right one.
    fn unit_of(&mut self, instance: Arc<Instance>, changes: u32) -> Option<Unit> {
        let known = self.sources.iter().position(|source| Arc::ptr_eq(source.instance, &instance));
        if known.is_none() {
            self.sources.push(Source {
                instance: self.held?.instances.alloc(instance),
                changes,
                is_relied_on: false,
            });
        }
        known.unwrap_or(self.sources.len() - 1).try_into().ok().map(Unit)
    }
}

impl<'m> Environment<'m> for Linker<'m> {
    fn layout(&self) -> ContextLayout {
        Context::LAYOUT
    }

    fn module(&self, unit: Unit) -> &'m Module {
        &self.instance(unit).beam
    }

    fn atom(&self, unit: Unit, number: u32) -> Term<'m> {
        self.instance(unit).atoms[number as usize].into()
    }

    fn literal(&self, unit: Unit, number: u32) -> Term<'m> {
        self.instance(unit).literal(number)
    }

    fn intern(&mut self, term: Term) -> Option<Term<'m>> {
        self.node.machine.intern(term)
    }

    fn import(&mut self, unit: Unit, number: u32) -> Callable {
        self.named(self.instance(unit).import(number))
    }

    fn sees_caller(&self, unit: Unit, import: u32) -> bool {
        let bif = self.node.machine.bif(self.instance(unit).import(import));
        bif.is_some_and(|(bif, _)| !bif.is_native() && !matches!(bif.function, "apply" | "hibernate"))
    }

    fn local(&mut self, function: FunctionId) -> Callable {
        self.sources[usize::from(function.unit.0)].is_relied_on = true;
        let mfa = self.instance(function.unit).function(function.number);
        if self.node.is_builtin(mfa) {
            return self.named(mfa);
        }
        // Later code follows its callees from tier to tier.
        let first = || self.instance(function.unit).functions.lock().first_code(function.number);
        let known = self.held.is_none().then(first).flatten();
        known.map_or(Callable::Pending, |addresses| Callable::Code(addresses.entry))
    }

    fn lambda(&mut self, maker: FunctionId, number: u32) -> usize {
        let instance = self.instance(maker.unit);
        instance
            .functions
            .lock()
            .makers
            .insert(instance.beam.lambdas[number as usize].function, maker.number);
        let callee = instance.lambda(self.node, number as usize);
        self.address(callee.ok().map(|callee| std::ptr::from_ref(callee) as usize))
    }

    fn keep(&mut self, segments: Vec<Segment>) -> usize {
        self.segments.push_mut(segments.into()).as_ptr() as usize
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

    fn counter(&self, function: FunctionId, line_index: Option<u32>) -> Option<usize> {
        let counter = self.instance(function.unit).coverage.counter(function.number, line_index);
        counter.map(|counter| counter.as_ptr() as usize)
    }

    fn module_token(&self, unit: Unit) -> usize {
        Arc::as_ptr(self.instance(unit)) as usize
    }

    fn feedback(&self, function: FunctionId) -> Option<&'m Feedback> {
        let held = self.held?;
        Some(held.feedback.alloc(self.instance(function.unit).feedback(function.number)?))
    }

    fn export(&mut self, module: Atom, function: Atom, arity: u8) -> Option<usize> {
        let mfa = Some(Mfa { module, function, arity }).filter(|&mfa| !self.node.is_builtin(mfa))?;
        Some(std::ptr::from_ref(self.instance(Unit(0)).subnode.code.export(self.node, mfa).ok()?) as usize)
    }

    fn assume_target(&mut self, callee: usize) -> Option<FunctionId> {
        // SAFETY: the compiler has the address from this linker or from a fun, and records are never freed.
        let callee = unsafe { (callee as *const Callee).as_ref()? };
        let (instance, number, changes) = self.instance(Unit(0)).subnode.code.target_now(callee)?;
        let mfa = instance.function(number);
        let unit = self.unit_of(instance, changes)?;
        let is_traced = callee.lambda.is_none() && self.node.is_traced_globally(mfa);
        (!is_traced && !self.node.is_builtin(mfa)).then_some(FunctionId { unit, number })
    }

    fn assume_plain(&mut self, function: FunctionId) -> bool {
        let source = &mut self.sources[usize::from(function.unit.0)];
        source.is_relied_on = true;
        source.instance.is_plain(self.node, function.number)
    }

    fn assume_untraced(&mut self, bif: BifName) -> bool {
        // Setting a pattern on a BIF changes its module.
        let module = self.instance(Unit(0)).subnode.current_version(Atom::builtin(bif.name.0));
        let Some(unit) = module.and_then(|module| self.unit_of(module.clone(), module.changes())) else {
            return false;
        };
        self.sources[usize::from(unit.0)].is_relied_on = true;
        !self.node.machine.is_rerouted(bif)
    }

    fn local_trace(&mut self, positions: &[Position], newest: u32) -> Option<[Term<'m>; 2]> {
        let chain = std::iter::successors(Some(positions[newest as usize]), |at| {
            Some(positions[at.caller? as usize])
        });
        let (heap, origins) = (Heap::new(), chain.map(|position| self.origin(&position)).collect::<Vec<_>>());
        let [frames, oldest] = Origin::local_trace(&heap, &origins);
        Some([self.node.machine.intern(frames)?, oldest.as_immediate()?])
    }
}
