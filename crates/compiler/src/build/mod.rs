//! Turns BEAM instructions into SSA by running them over values instead of terms.

mod bifs;
mod calls;
mod conditions;
mod construction;
mod driver;
mod flow;
mod frames;
mod guesses;
mod inlining;
mod instructions;
mod knowledge;
mod loops;
mod maps;
mod matching;
mod merging;
mod numbers;
mod order;
mod records;
mod registers;

pub use driver::build;

use crate::departure::Departure;
use crate::ir::*;
use crate::{Environment, Event, Helper, Mode, Native, ranges};
use driver::Bodies;
use flow::{Arrival, State};
use frames::{Body, Frame};
use knowledge::Facts;
use loops::Lessons;
use order::Pieces;
use purlin_beam::{Code, Module, Operand, Type};
use purlin_term::{Heap, Term, atom};
use smallvec::SmallVec;

/// What an unset register holds. It is the constant nil, so that reading one is harmless.
const UNSET: Value = Value(0);

/// A value with what is known of it at this point.
#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    ty: Type,
}

type Operands = SmallVec<[Typed; 8]>;

struct Builder<'a, 'm, E> {
    environment: &'a mut E,
    mode: Mode<'a>,
    bodies: Bodies<'a, 'm>,
    lessons: Lessons,
    function: Function<'m>,
    facts: Facts,
    frames: Vec<Frame<'a, 'm>>,
    /// Their blocks, and the values of their registers.
    departures: Vec<(BlockId, Departure, Operands)>,
    /// Where an edge goes that arrives too late, which only nonsense code has.
    trap: Option<BlockId>,
    /// The newest frame's function, and parts of it.
    body: &'a Body<'m>,
    module: &'m Module,
    code: &'a Code,
    pieces: &'a Pieces,
    state: State,
    /// The block being filled, unless control cannot get here.
    current: Option<BlockId>,
    /// The number of the instruction being translated.
    at: usize,
    line: u32,
    position: Option<u32>,
    /// How often profiling code got here, and that against the start of the function being compiled.
    count: Option<u32>,
    weight: f32,
    last_bail: Option<(Event, Exit)>,
    /// The edges that return from a call which has just been inlined, and the instruction that they lead to.
    returned: Vec<Arrival>,
    returns_to: usize,
    /// Where the OTP 24 instructions that are building a bitstring keep it.
    under_construction: Option<Operand>,
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    fn note(&mut self, event: Event) {
        if self.is_optimising() {
            self.function.events.push(event);
        }
    }

    /// Adds one to the coverage counter of this line, or of the function, if there is one.
    fn count(&mut self, line_index: Option<u32>) {
        if let Some(counter) = self.environment.counter(self.body.id, line_index) {
            let counter = self.raw(counter as u64);
            self.run_helper(Helper::Count, &[counter], Type::ANY);
        }
    }

    fn define(&mut self, definition: Definition<'m>, ty: Type) -> Typed {
        self.function.values.push(ValueInfo { definition, ty, maker: None });
        Typed { value: Value(self.function.values.len() as u32 - 1), ty }
    }

    fn number(&mut self, number: usize) -> Typed {
        self.constant(Term::small(number as i64))
    }

    fn raw(&mut self, word: u64) -> Typed {
        self.define(Definition::Raw(word), Type::ANY)
    }

    /// A constant for a term that the module has no literal for.
    fn interned(&mut self, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) -> Typed {
        let heap = Heap::new();
        let term = build(&heap);
        match term.as_immediate().or_else(|| self.environment.intern(term)) {
            Some(term) => self.lasting(term),
            None => {
                let reason = self.constant(atom!(system_limit));
                self.call_helper(Helper::Error, &[reason], 0, Type::ANY)
            }
        }
    }

    fn atom(&self, number: u32) -> Term<'m> {
        self.environment.atom(self.body.id.unit, number)
    }

    /// An operand that is used as a term. A float is boxed anew, so that it stays unboxed until here.
    fn read(&mut self, operand: Operand) -> Typed {
        let value = self.fetch(operand);
        match self.function.made_by(value.value) {
            Some((Op::Box, &[float])) => self.boxed(self.typed(float.value)),
            _ => value,
        }
    }

    fn fetch(&mut self, operand: Operand) -> Typed {
        match operand {
            // Only a path that cannot be taken reads one. What it passes on must not unset a merge.
            Operand::X(..) | Operand::Y(..) if self.state.get(operand) == UNSET => self.lasting(Term::NIL),
            Operand::X(_, hint) | Operand::Y(_, hint) => {
                let known = self.typed(self.state.get(operand));
                if hint == purlin_beam::ANY_TYPE || self.function.constant(known.value).is_some() {
                    return known;
                }
                let ty = ranges::meet(known.ty, self.module.type_at(hint));
                if ty == known.ty { known } else { self.narrow(known, ty) }
            }
            Operand::Fr(_) => self.typed(self.state.get(operand)),
            Operand::Atom(number) => self.constant(self.atom(number)),
            Operand::Literal(number) => self.constant(self.environment.literal(self.body.id.unit, number)),
            Operand::Integer(value) => match Term::try_small(value) {
                Some(term) => self.constant(term),
                None => self.interned(|heap| heap.term(value)),
            },
            Operand::Unsigned(value) => self.interned(|heap| heap.term(value)),
            Operand::BigInteger(number) => {
                let bytes = &self.code.big_integers[number as usize];
                self.interned(|heap| {
                    let bits = heap.binary(bytes).as_bits();
                    bits.and_then(|bits| purlin_term::segment::read_integer(heap, bits, true, false).ok())
                        .unwrap_or(Term::NIL)
                })
            }
            Operand::Nil | Operand::Label(_) | Operand::List(_) => self.constant(Term::NIL),
        }
    }

    fn read_all(&mut self, operands: &[Operand]) -> Operands {
        operands.iter().map(|&operand| self.read(operand)).collect()
    }

    /// The first `count` x registers.
    fn arguments(&mut self, count: u64) -> Operands {
        (0..count).map(|number| self.read(x(number))).collect()
    }

    fn write(&mut self, register: Operand, typed: Typed) {
        self.state.set(register, typed.value);
    }

    /// Adds nothing where control cannot get.
    fn push(&mut self, op: Op, operands: &[Typed], exit: Exit, slow: Option<Native>, result: Option<Value>) {
        if self.current.is_none() {
            return;
        }
        let position = self.position(matches!(op, Op::Call { .. }));
        if let (Exit::Edge(edge), true) = (exit, self.is_optimising()) {
            self.inform(edge);
        }
        let function = &mut self.function;
        let start = function.operands.len() as u32;
        function.operands.extend(operands.iter().map(|&Typed { value, ty }| Use {
            value,
            kinds: ty.kinds,
            small: ranges::small_bounds(ty).is_some(),
            non_negative: ty.min >= Some(0),
        }));
        let operands = start..function.operands.len() as u32;
        let instruction = Instruction { op, operands, result, exit, slow, position };
        for edge in function.exits(&instruction).collect::<SmallVec<[_; 2]>>() {
            let edge = &mut function.edges[edge.0 as usize];
            edge.is_used = true;
            if let Some(target) = function.blocks.get_mut(edge.target.0 as usize) {
                target.is_reached = true;
            }
        }
        function.instructions.push(instruction);
        // Another process may have run, or told this one of new code.
        if matches!((op, slow), (Op::Call { .. } | Op::PeekMessage, _) | (Op::Native, Some(Native::Bif(_)))) {
            self.state.is_valid = false;
        }
    }

    fn emit(&mut self, op: Op, operands: &[Typed], exit: Exit, slow: Option<Native>) {
        self.push(op, operands, exit, slow, None);
    }

    fn compute(&mut self, op: Op, operands: &[Typed], exit: Exit, slow: Option<Native>, ty: Type) -> Typed {
        let is_float = matches!(op, Op::Unbox | Op::Float(_) | Op::FloatNegate);
        let result = self.define(if is_float { Definition::Float } else { Definition::Computed }, ty);
        self.push(op, operands, exit, slow, Some(result.value));
        result
    }

    fn pure(&mut self, op: Op, operands: &[Typed], ty: Type) -> Typed {
        self.compute(op, operands, Exit::None, None, ty)
    }

    /// As `pure`, for a value that the optimiser may look through.
    fn make(&mut self, op: Op, operands: &[Typed], ty: Type) -> Typed {
        let (at, made) = (self.function.instructions.len() as u32, self.pure(op, operands, ty));
        if self.is_optimising() && self.current.is_some() {
            self.function.values[made.value.0 as usize].maker = Some(at);
        }
        made
    }

    /// Goes to `label` on failure, or raises if that is zero.
    fn call_helper(&mut self, helper: Helper, operands: &[Typed], label: u32, ty: Type) -> Typed {
        let exit = self.failure(label);
        self.compute(Op::Native, operands, exit, Some(Native::Helper(helper)), ty)
    }

    /// For a helper that cannot fail.
    fn run_helper(&mut self, helper: Helper, operands: &[Typed], ty: Type) -> Typed {
        self.compute(Op::Native, operands, Exit::None, Some(Native::Helper(helper)), ty)
    }

    /// `first`, the number of terms in `rest`, and `rest` from the fourth place on.
    fn counted(&mut self, first: &[Typed], rest: &[Typed]) -> Operands {
        let mut operands = Operands::from_slice(first);
        operands.push(self.number(rest.len()));
        operands.resize(crate::NATIVE_REGISTERS, self.typed(UNSET));
        operands.extend_from_slice(rest);
        operands
    }

    /// Ends the block with a helper that always raises.
    fn raise(&mut self, helper: Helper, operands: &[Typed]) {
        self.call_helper(helper, operands, 0, Type::ANY);
        self.terminate(Op::Unreachable, &[], Exit::None);
    }

    /// For instructions that the Erlang compiler never writes in this way.
    fn invalid(&mut self) {
        let reason = self.constant(atom!(invalid_code));
        self.emit(Op::Native, &[reason], Exit::Raise(None), Some(Native::Helper(Helper::Error)));
        self.terminate(Op::Unreachable, &[], Exit::None);
    }

    fn allocate(&mut self, tag: u64, words: &[Typed], ty: Type) -> Typed {
        self.make(Op::Allocate(tag as u8), words, ty)
    }
}

fn x(number: u64) -> Operand {
    Operand::X(number as u16, purlin_beam::ANY_TYPE)
}

/// The byte offset of word number `word` from a pointer with this tag.
fn offset(tag: u64, word: u64) -> i32 {
    (word.min(1 << 27) * 8) as i32 - tag as i32
}
