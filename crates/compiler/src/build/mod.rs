//! Turns BEAM instructions into SSA by running them over values instead of terms.

mod bifs;
mod calls;
mod construction;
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
mod tests;

use crate::departure::{Departure, Recipe};
use crate::ir::*;
use crate::{Environment, Event, FunctionId, Helper, Mode, Native, Unit, escape, ranges};
use flow::{Arrival, State};
use frames::{Body, Frame};
use hashbrown::HashMap;
use knowledge::Facts;
use loops::Lessons;
use order::Pieces;
use purlin_beam::{Code, Module, Opcode, Operand, Type};
use purlin_term::{Heap, Term, atom};
use smallvec::SmallVec;
use typed_arena::Arena;

/// Larger functions stay in the first tier.
const MOST_OPTIMISED: usize = 4000;
/// The last attempt to build a function makes no guess about its loops.
const ATTEMPTS: usize = 4;

/// What an unset register holds. It is the constant nil, so that reading one is harmless.
const UNSET: Value = Value(0);

/// A value with what is known of it at this point.
#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    ty: Type,
}

type Operands = SmallVec<[Typed; 8]>;

/// Decodes each function once.
struct Bodies<'a, 'm> {
    arena: &'a Arena<Body<'m>>,
    known: HashMap<FunctionId, &'a Body<'m>>,
}

impl<'a, 'm> Bodies<'a, 'm> {
    fn get(&mut self, id: FunctionId, environment: &impl Environment<'m>) -> &'a Body<'m> {
        self.known.entry(id).or_insert_with(|| self.arena.alloc(Body::new(id, environment, None)))
    }
}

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

pub fn build<'m>(number: u32, mode: Mode, environment: &mut impl Environment<'m>) -> Option<Function<'m>> {
    let (arena, id) = (Arena::with_capacity(1), FunctionId { unit: Unit(0), number });
    if let Mode::Resuming(departure) = mode {
        return Some(resume(departure, &arena, environment));
    }
    let body = &*arena.alloc(Body::new(id, environment, None));
    let is_optimising = matches!(mode, Mode::Optimised { .. });
    if (is_optimising || matches!(mode, Mode::Profiling))
        && (!body.pieces.is_simple || body.code.instructions.len() > MOST_OPTIMISED)
    {
        return None;
    }
    let (mut known, mut lessons, mut environment) = (HashMap::new(), Lessons::default(), &mut *environment);
    for attempt in 1..=ATTEMPTS {
        (lessons.are_new, lessons.are_final) = (false, attempt == ATTEMPTS);
        let mut builder = Builder::new(body, mode, Bodies { arena: &arena, known }, lessons, environment);
        builder.take_arguments();
        if !builder.forward_to_bif() {
            builder.run_function();
        }
        if builder.lessons.are_new {
            (known, lessons, environment) = (builder.bodies.known, builder.lessons, builder.environment);
            continue;
        }
        (1..attempt).for_each(|_| builder.note(Event::Rebuilt));
        let mut function = builder.finish();
        if is_optimising {
            escape::remove_objects(&mut function)?;
        }
        return Some(function);
    }
    None
}

fn resume<'m>(
    departure: &Departure,
    arena: &Arena<Body<'m>>,
    environment: &mut impl Environment<'m>,
) -> Function<'m> {
    let mut contents = departure.contents.iter().map(|&recipe| &departure.recipes[usize::from(recipe)]);
    let body_of = |frame: &crate::departure::Suspended| {
        let own = contents.by_ref().take(frame.registers.len());
        let mut handlers: Vec<_> = own
            .filter_map(|recipe| if let Recipe::Handler { label, .. } = recipe { Some(*label) } else { None })
            .collect();
        handlers.reverse();
        &*arena.alloc(Body::new(
            frame.function,
            environment,
            frame.next.map(|next| (next as usize, handlers)),
        ))
    };
    let bodies: Vec<_> = departure.frames.iter().map(body_of).collect();
    let known = Bodies { arena, known: HashMap::new() };
    let mut builder =
        Builder::new(bodies[0], Mode::Resuming(departure), known, Lessons::default(), environment);
    let first = builder.first_block();
    builder.start(first, &[]);
    let states = builder.restore(departure);
    let frames: Vec<_> =
        departure.frames.iter().zip(bodies).zip(states).map(|((a, b), c)| (a, b, c)).collect();
    builder.state = frames[0].2.clone();
    builder.resume(&frames);
    builder.finish()
}

impl<'a, 'm, E: Environment<'m>> Builder<'a, 'm, E> {
    fn new(
        body: &'a Body<'m>,
        mode: Mode<'a>,
        bodies: Bodies<'a, 'm>,
        lessons: Lessons,
        environment: &'a mut E,
    ) -> Self {
        let size = body.code.instructions.len();
        let function = Function {
            number: body.id.number,
            values: Vec::with_capacity(size * 2),
            instructions: Vec::with_capacity(size + 8),
            operands: Vec::with_capacity(size * 2),
            ..Function::default()
        };
        let mut this = Builder {
            environment,
            mode,
            bodies,
            lessons,
            function,
            facts: Facts::default(),
            frames: Vec::new(),
            departures: Vec::new(),
            trap: None,
            body,
            module: body.module,
            code: &body.code,
            pieces: &body.pieces,
            state: State::default(),
            current: None,
            at: 0,
            line: 0,
            position: None,
            count: None,
            weight: 1.0,
            last_bail: None,
            returned: Vec::new(),
            returns_to: 0,
            under_construction: None,
        };
        this.lasting(Term::NIL);
        this.push_frame(body, None, false);
        this
    }

    fn piece(&mut self, label: u32) {
        let piece = self.pieces.get(label);
        (self.at, self.line, self.position) = (piece.instructions.start - 1, piece.line, None);
        let is_label = self.code.instructions[self.at].opcode == Opcode::Label
            && label < self.module.functions[self.body.id.number as usize].labels.end;
        if self.is_optimising() {
            self.pass(self.at);
        }
        if !self.enter(label) {
            return;
        }
        if is_label && !self.is_optimising() {
            self.pass(self.at);
        }
        if piece.is_loop {
            (self.state.is_receiving, self.state.is_valid) = (true, false);
            self.emit(Op::Poll, &[], Exit::None, None);
        }
        let mut at = piece.instructions.start;
        while self.current.is_some() && at < piece.instructions.end {
            at = self.step(at, piece.instructions.end);
            if !self.returned.is_empty() {
                at = self.rejoin();
            }
        }
        match (self.current, piece.next) {
            (Some(_), Some(next)) => self.jump(next),
            (Some(_), None) => self.invalid(),
            (None, _) => {}
        }
    }

    /// Translates instruction number `at`, and maybe more of those before `end`. Returns the next.
    fn step(&mut self, at: usize, end: usize) -> usize {
        (self.at, self.position, self.last_bail) = (at, None, None);
        let opcode = self.code.instructions[at].opcode;
        // A handler must first take what was raised.
        if self.count == Some(0)
            && self.prunes()
            && !matches!(opcode, Opcode::TryCase | Opcode::CatchEnd | Opcode::Line)
        {
            let exit = self.bail(Event::LeftUnreached);
            self.function.blocks[self.current.map_or(0, |block| block.0 as usize)].is_cold |=
                self.is_block_empty();
            self.terminate(Op::Jump, &[], exit);
            return end;
        }
        if self.is_optimising() {
            self.function.opcodes.push(opcode);
        }
        let next = at + self.translate(&self.code.instructions[at..end]);
        if self.body.feedback.is_some() && self.pieces.is_test(self.code, at) {
            let before = self.weight;
            self.pass(at);
            // So that the layout can choose between the two ways.
            if self.weight < before * 0.9 && self.current.is_some() {
                let rest = self.new_block();
                self.jump_to(rest, &[]);
                self.start(rest, &[]);
            }
        }
        next
    }

    fn is_block_empty(&self) -> bool {
        self.current.is_some_and(|block| {
            self.function.block(block).instructions.start as usize == self.function.instructions.len()
        })
    }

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
