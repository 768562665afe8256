//! Match specifications: compiled once to a flat program, then run on terms where they lie.

mod bifs;
mod compile;
mod expression;
mod key;
mod run;
mod trace;

pub use compile::{Dialect, compile, compile_pattern};
pub use key::{is_ground, keeps_key};
pub use run::Matcher;
pub use trace::TraceFilter;

use purlin_runtime::bif::Bif;
use purlin_term::{Atom, Heap, OwnedTerm, Resource, Term, atom};

/// The clauses of a specification. Terms in them are indexes of constants, which are kept beside.
#[derive(Default)]
pub struct Code {
    clauses: Vec<Clause>,
    /// Register 0 holds the subject, and the others its parts. A variable is the register of its part.
    registers: usize,
}

struct Clause {
    /// The constant that holds the head as it was written.
    head: usize,
    tests: Vec<Test>,
    /// Leaves one value, unless a guard fails.
    steps: Vec<Step>,
}

/// A step of matching a head. `at` is the register that it looks at.
#[derive(Clone, Copy)]
enum Test {
    Tuple { at: usize, arity: usize, parts: usize },
    Cons { at: usize, parts: usize },
    Map { at: usize },
    Field { at: usize, key: usize, value: usize },
    Equal { at: usize, constant: usize },
    Same { at: usize, other: usize },
}

/// An instruction of the stack machine that runs guards and bodies.
#[derive(Clone, Copy)]
enum Step {
    Constant(usize),
    Register(usize),
    /// Replaces that many operands by a value.
    Build(Shape, usize),
    Apply(Operator, usize),
    /// `andalso` and `orelse`: goes to the step `end` if the operand is `on`, else drops it.
    Shortcut {
        on: bool,
        end: usize,
    },
    /// Drops an operand that must be `true`.
    Guard,
    /// From here on, a failed call gives `'EXIT'`.
    Body,
    Drop,
}

#[derive(Clone, Copy)]
enum Shape {
    Tuple,
    /// The last operand is the tail.
    List,
    /// Keys and values alternate.
    Map,
}

#[derive(Clone, Copy)]
enum Operator {
    Bif(&'static Bif),
    And,
    Or,
    /// The actions of a trace specification.
    Message,
    Flag(Atom),
    /// An action on the state of tracing.
    Trace(Atom),
}

/// A compiled specification whose constants are still those of its source.
#[derive(Default)]
pub struct Program<'c> {
    code: Code,
    constants: Vec<Term<'c>>,
}

/// A compiled specification that Erlang holds as a reference.
pub struct Compiled {
    code: Code,
    constants: OwnedTerm,
}

/// A view of either.
#[derive(Clone, Copy)]
pub struct Spec<'c> {
    code: &'c Code,
    constants: &'c [Term<'c>],
}

impl Shape {
    fn build<'h>(self, heap: &'h Heap, parts: &[Term<'h>]) -> Term<'h> {
        match (self, parts) {
            (Shape::Tuple, _) => heap.tuple(parts),
            (Shape::List, [heads @ .., tail]) => heap.list_with_tail(heads, *tail),
            (Shape::List, []) => Term::NIL,
            (Shape::Map, _) => heap.map(parts.as_chunks().0.iter().map(|&[key, value]| (key, value))).term(),
        }
    }
}

impl Program<'_> {
    pub fn spec(&self) -> Spec<'_> {
        Spec { code: &self.code, constants: &self.constants }
    }

    pub fn into_owned(self) -> Compiled {
        Compiled { code: self.code, constants: OwnedTerm::new(Heap::new().tuple(&self.constants)) }
    }
}

impl Compiled {
    pub fn spec(&self) -> Spec<'_> {
        Spec { code: &self.code, constants: self.constants.get().as_tuple().unwrap_or_default() }
    }
}

impl Resource for Compiled {
    fn weight(&self) -> usize {
        self.constants.bytes()
    }
}

impl<'c> Spec<'c> {
    /// The head of each clause.
    pub fn heads(self) -> impl Iterator<Item = Term<'c>> {
        self.code.clauses.iter().map(|clause| self.constants[clause.head])
    }
}

/// The number of a variable such as `'$1'`.
fn variable(term: Term) -> Option<u64> {
    let digits = term.atom_name()?.strip_prefix('$')?;
    let canonical = digits == "0" || digits.starts_with(|first| ('1'..='9').contains(&first));
    digits.parse().ok().filter(|_| canonical)
}

/// Whether `term` is `'_'` or a variable.
pub fn is_wildcard(term: Term) -> bool {
    term == atom!("_") || variable(term).is_some()
}
