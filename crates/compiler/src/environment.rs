//! What the compiler asks of the runtime, and what it is asked to make.

use crate::{BifName, ContextLayout, Departure, Feedback, Gate, Native, Routine};
use purlin_beam::Module;
use purlin_term::segment::Segment;
use purlin_term::{Atom, Term};

/// One of the module versions that a compilation reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unit(pub u16);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FunctionId {
    pub unit: Unit,
    pub number: u32,
}

/// What kind of code to make.
#[derive(Clone, Copy)]
pub enum Mode<'d> {
    /// First-tier code that is never replaced.
    Final,
    /// First-tier code that can be replaced, even while it loops.
    First,
    /// First-tier code that fills in the function's `Feedback`.
    Profiling,
    /// It guesses from the feedback of functions that were called at least this often, if at all.
    Optimised { trusted_calls: Option<u32> },
    /// Profiling code that goes on where optimised code has left.
    Resuming(&'d Departure),
}

impl Mode<'_> {
    /// What follows a function's name in a listing.
    pub fn label(self) -> &'static str {
        match self {
            Mode::Final | Mode::First => "",
            Mode::Profiling => ", profiling",
            Mode::Optimised { .. } => ", optimised",
            Mode::Resuming(_) => ", resuming",
        }
    }
}

/// What a call leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callable {
    /// A BIF that can be called as a native.
    Bif(BifName),
    /// The address of a `Callee`.
    Callee(usize),
    /// A local function's code.
    Code(usize),
    /// A local function, whose address the runtime fills in.
    Pending,
}

/// A place in the source, in a chain of inlined calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub function: FunctionId,
    /// Twice the instruction's index, and one more where it waits for a call.
    pub step: u32,
    /// The operand of the last `line` instruction.
    pub line: u32,
    /// An earlier position.
    pub caller: Option<u32>,
}

/// The loaded modules and the runtime, as the compiler sees them. Numbers index a module's tables.
pub trait Environment<'m> {
    fn layout(&self) -> ContextLayout;
    fn module(&self, unit: Unit) -> &'m Module;
    fn atom(&self, unit: Unit, number: u32) -> Term<'m>;
    fn literal(&self, unit: Unit, number: u32) -> Term<'m>;
    /// A literal equal to `term` that outlives the code, or `None` if there is no room.
    fn intern(&mut self, term: Term) -> Option<Term<'m>>;
    fn import(&mut self, unit: Unit, number: u32) -> Callable;
    /// Whether an import is a `Callee` that must find its caller on the stack, even after a last call.
    fn sees_caller(&self, unit: Unit, import: u32) -> bool;
    fn local(&mut self, function: FunctionId) -> Callable;
    /// The address of the `Callee` of a lambda that `maker` makes.
    fn lambda(&mut self, maker: FunctionId, number: u32) -> usize;
    /// An address where `segments` stay for as long as the code.
    fn keep(&mut self, segments: Vec<Segment>) -> usize;
    /// The address of a trampoline. If `raises`, it does not return on failure.
    fn trampoline(&mut self, native: Native, raises: bool) -> usize;
    fn gate(&self, gate: Gate) -> usize;
    fn routine(&self, routine: Routine) -> usize;
    /// The address of the coverage counter for a function's `executable_line` with this index, or for its start.
    fn counter(&self, function: FunctionId, line_index: Option<u32>) -> Option<usize>;
    /// What a gate is given to find the module.
    fn module_token(&self, unit: Unit) -> usize;

    fn feedback(&self, function: FunctionId) -> Option<&'m Feedback>;
    /// The address of the `Callee` of a named function that is no BIF.
    fn export(&mut self, module: Atom, function: Atom, arity: u8) -> Option<usize>;
    /// The function that the `Callee` at this address leads to now. The code goes stale when that changes.
    fn assume_target(&mut self, callee: usize) -> Option<FunctionId>;
    /// Whether nothing watches or replaces the function. The code goes stale when something does.
    fn assume_plain(&mut self, function: FunctionId) -> bool;
    /// The same for a BIF.
    fn assume_untraced(&mut self, bif: BifName) -> bool;
    /// The last two elements of the raw stack trace for a `throw` that its own frame catches.
    fn local_trace(&mut self, positions: &[Position], newest: u32) -> Option<[Term<'m>; 2]>;
}
