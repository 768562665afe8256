//! Runs the builder over a function, piece by piece, and again while its guesses about loops fail.

use super::Builder;
use super::flow::State;
use super::frames::Body;
use super::knowledge::Facts;
use super::loops::Lessons;
use crate::departure::{Departure, Recipe};
use crate::ir::{Exit, Function, Op};
use crate::{Environment, Event, FunctionId, Mode, Unit, escape};
use hashbrown::HashMap;
use purlin_beam::Opcode;
use purlin_term::Term;
use typed_arena::Arena;

/// Larger functions stay in the first tier.
const MOST_OPTIMISED: usize = 4000;
/// The last attempt to build a function makes no guess about its loops.
const ATTEMPTS: usize = 4;

/// Decodes each function once.
pub struct Bodies<'a, 'm> {
    arena: &'a Arena<Body<'m>>,
    known: HashMap<FunctionId, &'a Body<'m>>,
}

impl<'a, 'm> Bodies<'a, 'm> {
    pub fn get(&mut self, id: FunctionId, environment: &impl Environment<'m>) -> &'a Body<'m> {
        self.known.entry(id).or_insert_with(|| self.arena.alloc(Body::new(id, environment, None)))
    }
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

    pub(super) fn piece(&mut self, label: u32) {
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
    pub(super) fn step(&mut self, at: usize, end: usize) -> usize {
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
}
