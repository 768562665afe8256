//! Turns BEAM instructions into SSA by running them over values instead of terms.

mod bifs;
mod calls;
mod construction;
mod flow;
mod instructions;
mod maps;
mod matching;
mod order;
mod records;

use crate::ir::*;
use crate::{Environment, Helper, Native, ranges};
use flow::{Arrivals, State};
use order::Pieces;
use purlin_beam::{Code, Module, Operand, Type};
use purlin_term::layout::HEAP_SLACK;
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
    module: &'m Module,
    code: &'a Code,
    pieces: &'a Pieces,
    environment: &'a mut E,
    /// The number of the function in its module.
    index: u32,
    entry_label: u32,
    function: Function<'m>,
    state: State,
    arrivals: Arrivals,
    /// The block being filled, unless control cannot get here.
    current: Option<BlockId>,
    line: u32,
    /// Whether the next two instructions only drop the frame and return.
    returns_next: bool,
    /// Where the OTP 24 instructions that are building a bitstring keep it.
    under_construction: Option<Operand>,
}

pub fn build<'m>(module: &'m Module, index: u32, environment: &mut impl Environment<'m>) -> Function<'m> {
    let (code, beam) = (module.decode(index), &module.functions[index as usize]);
    let pieces = Pieces::of(&code, beam);
    let size = code.instructions.len();
    let function = Function {
        arity: beam.arity,
        free: module.lambdas.iter().find(|lambda| lambda.function == index).map_or(0, |lambda| lambda.free),
        values: Vec::with_capacity(size * 2),
        instructions: Vec::with_capacity(size + 8),
        operands: Vec::with_capacity(size * 2),
        ..Function::default()
    };
    let mut builder = Builder {
        module,
        code: &code,
        pieces: &pieces,
        environment,
        index,
        entry_label: beam.entry_label,
        function,
        state: State::default(),
        arrivals: Arrivals::default(),
        current: None,
        line: 0,
        returns_next: false,
        under_construction: None,
    };
    builder.constant(Term::NIL);
    builder.begin(beam.labels.len());
    if !builder.forward_to_bif(index) {
        pieces.order.iter().for_each(|&label| builder.piece(label));
    }
    builder.finish()
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    fn piece(&mut self, label: u32) {
        let piece = self.pieces.get(label);
        self.line = piece.line;
        if !self.enter(label) {
            return;
        }
        if label == self.entry_label {
            let arguments = self.arguments(self.function.arity.into());
            self.emit(Op::Enter, &arguments, Exit::None, None);
            self.count(None);
        } else if piece.is_loop {
            self.emit(Op::Poll, &[], Exit::None, None);
        }
        let mut rest = &self.code.instructions[piece.instructions.clone()];
        while self.current.is_some() && !rest.is_empty() {
            rest = &rest[self.translate(rest)..];
        }
        match (self.current, piece.next) {
            (Some(_), Some(next)) => self.jump(next),
            (Some(_), None) => self.invalid(),
            (None, _) => {}
        }
    }

    /// Adds one to the coverage counter of this line, or of the function, if there is one.
    fn count(&mut self, line_index: Option<u32>) {
        if let Some(counter) = self.environment.counter(self.index, line_index) {
            let counter = self.raw(counter as u64);
            self.run_helper(Helper::Count, &[counter], Type::ANY);
        }
    }

    fn define(&mut self, definition: Definition<'m>, ty: Type) -> Typed {
        self.function.values.push(ValueInfo { definition, ty });
        Typed { value: Value(self.function.values.len() as u32 - 1), ty }
    }

    fn typed(&self, value: Value) -> Typed {
        Typed { value, ty: self.function.value(value).ty }
    }

    fn constant(&mut self, term: impl Into<Term<'m>>) -> Typed {
        let term = term.into();
        self.define(Definition::Term(term), ranges::of_term(term))
    }

    fn number(&mut self, number: usize) -> Typed {
        self.constant(Term::small(number as i64))
    }

    fn raw(&mut self, word: u64) -> Typed {
        self.define(Definition::Raw(word), Type::ANY)
    }

    fn term_of(&self, operand: Typed) -> Option<Term<'m>> {
        match self.function.value(operand.value).definition {
            Definition::Term(term) => Some(term),
            _ => None,
        }
    }

    /// A constant for a term that the module has no literal for.
    fn interned(&mut self, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) -> Typed {
        let heap = Heap::new();
        let term = build(&heap);
        match term.as_immediate().or_else(|| self.environment.intern(term)) {
            Some(term) => self.constant(term),
            None => {
                let reason = self.constant(atom!(system_limit));
                self.call_helper(Helper::Error, &[reason], 0, Type::ANY)
            }
        }
    }

    fn read(&mut self, operand: Operand) -> Typed {
        match operand {
            Operand::X(_, hint) | Operand::Y(_, hint) => {
                let known = self.typed(self.state.get(operand));
                let trusted = self.function.constant(known.value).is_none();
                Typed {
                    ty: if trusted { ranges::meet(known.ty, self.module.type_at(hint)) } else { known.ty },
                    ..known
                }
            }
            Operand::Fr(_) => self.typed(self.state.get(operand)),
            Operand::Atom(number) => self.constant(self.environment.atom(number)),
            Operand::Literal(number) => self.constant(self.environment.literal(number)),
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

    fn push(&mut self, op: Op, operands: &[Typed], exit: Exit, slow: Option<Native>, result: Option<Value>) {
        let function = &mut self.function;
        let start = function.operands.len() as u32;
        function.operands.extend(operands.iter().map(|&Typed { value, ty }| Use {
            value,
            kinds: ty.kinds,
            small: ranges::small_bounds(ty).is_some(),
            non_negative: ty.min >= Some(0),
        }));
        let operands = start..function.operands.len() as u32;
        function.instructions.push(Instruction { op, operands, result, exit, slow, line: self.line });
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

    /// Word number `word` of the object that `pointer`, which has this tag, points at.
    fn load(&mut self, pointer: Typed, tag: u64, word: u64) -> Typed {
        self.pure(Op::Load(offset(tag, word)), &[pointer], Type::ANY)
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

    /// Makes sure that `words`, at most `HEAP_SLACK`, can be allocated inline.
    fn reserve(&mut self, words: usize) {
        if self.state.room < words {
            self.emit(Op::HeapCheck, &[], Exit::None, None);
            self.state.room = HEAP_SLACK;
        }
        self.state.room -= words;
    }

    fn allocate(&mut self, tag: u64, words: &[Typed], ty: Type) -> Typed {
        self.reserve(words.len());
        self.pure(Op::Allocate(tag as u8), words, ty)
    }
}

fn x(number: u64) -> Operand {
    Operand::X(number as u16, purlin_beam::ANY_TYPE)
}

/// The byte offset of word number `word` from a pointer with this tag.
fn offset(tag: u64, word: u64) -> i32 {
    (word.min(1 << 27) * 8) as i32 - tag as i32
}
