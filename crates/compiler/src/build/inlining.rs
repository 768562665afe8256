//! Which calls are inlined.

use super::flow::{DESTINATION, State};
use super::frames::Body;
use super::{Builder, Operands, Typed, x};
use crate::ir::Op;
use crate::{Environment, Event, FunctionId};
use purlin_beam::{Kinds, Opcode};
use purlin_term::layout::TAG_BOXED;

/// Sizes count the BEAM instructions that have been reached.
const TINY: usize = 10;
const SMALL: usize = 40;
/// For a fun that is known, and for a function that is given one.
const WITH_FUN: usize = 120;
/// Larger functions are not even decoded.
const MOST_INSTRUCTIONS: u32 = 600;
const MOST_FRAMES: usize = 10;
/// In IR instructions. A call in an inlined loop may go on to twice this.
const BUDGET: usize = 400;
/// Calls that are made less often than this, for each call of the function, are left alone.
const WARM: f32 = 0.1;

impl<'a, 'm, E: Environment<'m>> Builder<'a, 'm, E> {
    /// Inlines the call if that is worth it. Its arguments include a fun's free variables.
    pub(super) fn try_inline(
        &mut self,
        id: FunctionId,
        arguments: &[Typed],
        is_tail: bool,
        event: Event,
    ) -> bool {
        let Some(body) = self.inlinable(id, arguments, event == Event::InlinedFun) else { return false };
        self.require_valid();
        self.note(event);
        let state = self.callee_state(arguments, is_tail);
        self.inline(body, (!is_tail).then_some(self.at + 1), state, Self::run_function);
        true
    }

    pub(super) fn inlinable(
        &mut self,
        id: FunctionId,
        arguments: &[Typed],
        is_fun: bool,
    ) -> Option<&'a Body<'m>> {
        let beam = &self.environment.module(id.unit).functions[id.number as usize];
        if !self.is_optimising()
            || self.current.is_none()
            || self.state.is_receiving
            || beam.instruction_count > MOST_INSTRUCTIONS
        {
            return None;
        }
        let body = self.bodies.get(id, self.environment);
        let has_fun = is_fun || arguments.iter().any(|&argument| self.known_callee(argument).is_some());
        let copies = self.frames.iter().filter(|frame| frame.body.id == id).count();
        let most = match body.feedback {
            _ if copies > 1 || self.count == Some(0) || !self.has_room_for(body) => 0,
            _ if has_fun && copies == 0 => WITH_FUN,
            _ if self.weight < WARM && body.pieces.repeats => 0,
            Some(_) if self.weight >= WARM => SMALL,
            None if self.body.feedback.is_none() && self.frames.len() < 3 => SMALL,
            _ => TINY,
        };
        (self.size_of(body) <= most && self.environment.assume_plain(id)).then_some(body)
    }

    pub(super) fn has_room_for(&self, body: &Body) -> bool {
        let budget = if self.frame().weight > 1.0 { 2 * BUDGET } else { BUDGET };
        self.is_optimising()
            && body.pieces.is_simple
            && !body.pieces.receives
            && self.frames.len() < MOST_FRAMES
            && self.function.instructions.len() + self.size_of(body) <= budget
    }

    fn size_of(&self, body: &Body) -> usize {
        let is_pruned = |label: usize| {
            self.prunes_in(body) && body.feedback.is_some_and(|feedback| feedback.count(label) == 0)
        };
        let pieces = body.pieces.order.iter().map(|&label| body.pieces.get(label).instructions.clone());
        let reached = pieces
            .filter(|range| !is_pruned(range.start - 1))
            .flat_map(|range| &body.code.instructions[range]);
        use Opcode::*;
        reached
            .filter(|it| {
                !matches!(it.opcode, Line | Move | Swap | TestHeap | Allocate | Deallocate | Trim | InitYregs)
            })
            .count()
    }

    /// A last call hands on the list that is being built.
    pub(super) fn callee_state(&self, arguments: &[Typed], is_tail: bool) -> State {
        let mut state = State::default().knowing(&self.state);
        (0..).zip(arguments).for_each(|(number, argument)| state.set(x(number), argument.value));
        if is_tail {
            state.banks[DESTINATION] = self.state.banks[DESTINATION].clone();
        }
        state
    }

    /// The address of the `Callee` of a fun that is a literal or was made here.
    pub(super) fn known_callee(&self, fun: Typed) -> Option<usize> {
        if fun.ty.kinds != Kinds::FUN {
            return None;
        }
        match self.function.made_by(fun.value) {
            Some((Op::Allocate(_), [_, callee, ..])) => {
                self.function.constant(callee.value).map(|word| word as usize)
            }
            _ => self.term_of(fun)?.as_fun().map(|fun| std::ptr::from_ref(fun.callee) as usize),
        }
    }

    /// The arguments of the function behind `fun`: those given, and its free variables.
    pub(super) fn with_free_variables(
        &mut self,
        id: FunctionId,
        fun: Typed,
        arguments: &[Typed],
    ) -> Operands {
        let arity = self.environment.module(id.unit).functions[id.number as usize].arity;
        let free = (0..usize::from(arity).saturating_sub(arguments.len()))
            .map(|at| self.load(fun, TAG_BOXED, 2 + at as u64));
        arguments.iter().copied().chain(free).collect()
    }
}
