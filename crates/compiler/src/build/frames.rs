//! The functions that are being translated: the one to compile, and a chain of calls inlined into it.

use super::flow::{Arrival, Arrivals, DESTINATION, State};
use super::loops::Header;
use super::order::Pieces;
use super::registers::LiveRegisters;
use super::{Builder, Typed, UNSET, x};
use crate::departure::Suspended;
use crate::ir::{Exit, Op};
use crate::{Environment, Event, Feedback, FunctionId, Helper, Mode, Native, Position};
use purlin_beam::{Code, Module, Opcode, Operand};
use std::cell::OnceCell;
use std::hash::BuildHasher;

/// A decoded function.
pub struct Body<'m> {
    pub id: FunctionId,
    pub module: &'m Module,
    pub arity: u8,
    pub entry_label: u32,
    pub code: Code,
    pub pieces: Pieces,
    pub feedback: Option<&'m Feedback>,
    /// How often the profiling code has been called.
    pub calls: u32,
    live_registers: OnceCell<LiveRegisters>,
}

pub struct Frame<'a, 'm> {
    pub body: &'a Body<'m>,
    pub arrivals: Arrivals,
    /// The position of the call that it returns to, unless that is outside this code.
    pub caller: Option<u32>,
    /// Whether a last call has made it take the place of the frame before.
    pub is_tail: bool,
    /// Names the chain of calls, the same way each time that the function is built.
    pub path: u64,
    pub weight: f32,
    pub header: Option<Header>,
    /// The edges that return from it, and from those that take its place.
    pub returns: Vec<Arrival>,
    pub waiting: Waiting,
}

/// Where a frame stands while a call is inlined.
#[derive(Default)]
pub struct Waiting {
    pub state: State,
    pub at: usize,
    pub line: u32,
    /// The instruction that gets the result.
    pub next: usize,
}

impl<'m> Body<'m> {
    /// `resumed` is an instruction to start at, with the labels of the handlers that are in force there.
    pub fn new(
        id: FunctionId,
        environment: &impl Environment<'m>,
        resumed: Option<(usize, Vec<u32>)>,
    ) -> Self {
        let module = environment.module(id.unit);
        let (code, beam, feedback) =
            (module.decode(id.number), &module.functions[id.number as usize], environment.feedback(id));
        let pieces = Pieces::of(&code, beam, resumed);
        let calls = feedback
            .map_or(0, |feedback| feedback.count(pieces.get(beam.entry_label).instructions.start - 1));
        Body {
            id,
            module,
            arity: beam.arity,
            entry_label: beam.entry_label,
            code,
            pieces,
            feedback,
            calls,
            live_registers: OnceCell::new(),
        }
    }

    pub fn live_registers(&self) -> &LiveRegisters {
        self.live_registers.get_or_init(|| LiveRegisters::of(&self.code, &self.pieces, self.arity))
    }

    /// The label or test whose count says how often instruction number `at` is reached.
    pub fn counter_before(&self, at: usize) -> usize {
        let is_counted = |&at: &usize| {
            self.code.instructions[at].opcode == Opcode::Label || self.pieces.is_test(&self.code, at)
        };
        (0..at).rfind(is_counted).unwrap_or(0)
    }

    /// The instructions after number `at` that do something, each with its number.
    pub fn following(&self, at: usize) -> impl Iterator<Item = (usize, Opcode, &[Operand])> {
        let rest = self.code.instructions.iter().enumerate().skip(at + 1);
        rest.filter(|(_, instruction)| !matches!(instruction.opcode, Opcode::Line | Opcode::TestHeap))
            .map(|(at, instruction)| (at, instruction.opcode, self.code.operands(instruction.operands)))
    }
}

impl<'a, 'm, E: Environment<'m>> Builder<'a, 'm, E> {
    pub(super) fn frame(&self) -> &Frame<'a, 'm> {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame<'a, 'm> {
        self.frames.last_mut().expect("a function is being translated")
    }

    fn select(&mut self, body: &'a Body<'m>) {
        (self.body, self.module, self.code, self.pieces) = (body, body.module, &body.code, &body.pieces);
    }

    pub(super) fn push_frame(&mut self, body: &'a Body<'m>, caller: Option<u32>, is_tail: bool) {
        let path = self.frames.last().map_or(0, |frame| {
            foldhash::fast::FixedState::default().hash_one((frame.path, self.at, body.id))
        });
        let arrivals = self.label_blocks(body.pieces.count());
        let (header, returns, waiting) = (None, Vec::new(), Waiting::default());
        self.frames.push(Frame {
            body,
            arrivals,
            caller,
            is_tail,
            path,
            weight: self.weight,
            header,
            returns,
            waiting,
        });
        self.select(body);
        (self.count, self.position) = (None, None);
    }

    /// The present place in the source.
    pub(super) fn position(&mut self, is_call: bool) -> u32 {
        if let Some(known) = self.position.filter(|_| !is_call) {
            return known;
        }
        let step = 2 * self.at as u32 + u32::from(is_call);
        let position =
            Position { function: self.body.id, step, line: self.line, caller: self.frame().caller };
        self.function.positions.push(position);
        let number = self.function.positions.len() as u32 - 1;
        self.position = self.position.or((!is_call).then_some(number));
        number
    }

    /// Translates the present frame's function, whose arguments are in the x registers.
    pub(super) fn run_function(&mut self) {
        let entry = self.pieces.get(self.body.entry_label);
        (self.at, self.line, self.position) = (entry.instructions.start - 1, entry.line, None);
        self.begin_function();
        self.count(None);
        self.run_pieces();
    }

    fn run_pieces(&mut self) {
        self.jump(self.pieces.order[0]);
        self.pieces.order.iter().for_each(|&label| self.piece(label));
    }

    /// Has `translate` make the code of a call to `callee`. Unless it is a last call, its results are left in
    /// `returned`, for instruction `next` of the present frame.
    pub(super) fn inline(
        &mut self,
        callee: &'a Body<'m>,
        next: Option<usize>,
        state: State,
        translate: impl FnOnce(&mut Self),
    ) {
        let caller = if next.is_some() { Some(self.position(true)) } else { self.frame().caller };
        let mut own = std::mem::replace(&mut self.state, state);
        own.after_call(0);
        let (at, line, count, weight, body) = (self.at, self.line, self.count, self.weight, self.body);
        self.frame_mut().waiting = Waiting { state: own, at, line, next: next.unwrap_or(0) };
        self.push_frame(callee, caller, next.is_none());
        translate(self);
        self.returned = self.frames.pop().map(|frame| frame.returns).unwrap_or_default();
        self.select(body);
        (self.at, self.line, self.count, self.weight, self.position, self.last_bail) =
            (at, line, count, weight, None, None);
        self.returns_to = next.unwrap_or(0);
    }

    /// The slots that BEAM's frames have here.
    pub(super) fn frame_size(&self) -> u16 {
        let waiting =
            self.frames.windows(2).filter(|pair| !pair[1].is_tail).map(|pair| &pair[0].waiting.state);
        waiting
            .chain([&self.state])
            .map(|state| state.banks[1].len() + state.banks[DESTINATION].len())
            .sum::<usize>() as u16
    }

    /// The frame whose return the present one's is.
    pub(super) fn returning_frame(&self) -> usize {
        self.frames.iter().rposition(|frame| !frame.is_tail).unwrap_or(0)
    }

    /// Whether a last call from here can be a jump.
    pub(super) fn returns_outside(&self) -> bool {
        self.returning_frame() == 0 && self.state.at((DESTINATION, 0)) == UNSET
    }

    pub(super) fn return_value(&mut self, mut result: Typed) {
        let [first, last] = [0, 1].map(|number| self.typed(self.state.at((DESTINATION, number))));
        if first.value != UNSET {
            self.emit(Op::Link, &[last, result], Exit::None, Some(Native::Helper(Helper::Remember)));
            result = first;
        }
        let Some(caller) = self.returning_frame().checked_sub(1) else {
            return self.terminate(Op::Return, &[result], Exit::None);
        };
        let mut state = self.frames[caller].waiting.state.knowing(&self.state);
        state.set(x(0), result.value);
        let arrival = self.suspend(state);
        self.frames[caller + 1].returns.extend(arrival);
    }

    /// Goes on from an inlined call. While a test of the result follows, each return takes it by itself, since
    /// most know its outcome. Returns the next instruction.
    pub(super) fn rejoin(&mut self) -> usize {
        const MOST_RETURNS: usize = 8;
        let (mut arrivals, mut next, body) = (std::mem::take(&mut self.returned), self.returns_to, self.body);
        let is_known = |this: &Self, arrival: &Arrival| {
            let result = this.typed_with(arrival.state.facts, arrival.state.get(x(0)));
            this.function.value(result.value).maker.is_some() || this.term_of(result).is_some()
        };
        while self.is_optimising()
            && (2..=MOST_RETURNS).contains(&arrivals.len())
            && arrivals.iter().any(|arrival| is_known(self, arrival))
            && let Some((test, ..)) = body
                .following(next - 1)
                .next()
                .filter(|&(_, opcode, operands)| tests_result(opcode, operands))
        {
            self.note(Event::SplitReturn);
            let (line, count) = (self.line, self.count);
            for arrival in std::mem::take(&mut arrivals) {
                (self.line, self.count, self.weight) = (line, count, arrival.weight);
                self.gather(vec![arrival], false);
                (next..=test).for_each(|at| _ = self.step(at, test + 1));
                arrivals.extend(self.suspend(self.state.clone()));
            }
            next = test + 1;
        }
        self.gather(arrivals, true);
        next
    }

    /// Translates the rest of each of these frames, the last first.
    pub(super) fn resume(&mut self, frames: &[(&Suspended, &'a Body<'m>, State)]) {
        let [(frame, body, _), inner @ ..] = frames else { return };
        (self.at, self.line) = (frame.at as usize, frame.line);
        let Some(next) = frame.next else {
            let arguments = self.arguments(body.arity.into());
            self.watch_arguments(&arguments);
            return self.call_local(body.id, &arguments, true);
        };
        if let [(_, callee, state), ..] = inner {
            self.inline(callee, Some(next as usize), state.clone(), |this| this.resume(inner));
            self.rejoin();
        } else {
            // So that the next optimised code has this part.
            self.pass(body.counter_before(next as usize));
        }
        self.run_pieces();
    }

    pub(super) fn is_optimising(&self) -> bool {
        matches!(self.mode, Mode::Optimised { .. })
    }

    pub(super) fn mixes_modules(&self) -> bool {
        matches!(self.mode, Mode::Optimised { .. } | Mode::Resuming(_))
    }
}

fn tests_result(opcode: Opcode, operands: &[Operand]) -> bool {
    use Opcode::*;
    match (opcode, operands) {
        (Return, _) | (SelectVal | SelectTupleArity, [Operand::X(0, _), ..]) => true,
        (IsEqExact | IsNeExact, [_, Operand::X(0, _), other]) => {
            matches!(other, Operand::Atom(_) | Operand::Nil)
        }
        (
            IsTaggedTuple | IsTuple | TestArity | IsNil | IsNonemptyList | IsList | IsAtom | IsMap,
            [_, Operand::X(0, _), ..],
        ) => true,
        _ => false,
    }
}
