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
        let length =
            self.environment.module(id.unit).functions[id.number as usize].instruction_count as usize;
        if !self.is_optimising() || self.current.is_none() || self.state.is_receiving || self.count == Some(0)
        {
            return None;
        }
        let has_fun = is_fun || arguments.iter().any(|&argument| self.known_callee(argument).is_some());
        let copies = self.frames.iter().filter(|frame| frame.body.id == id).count();
        let has_feedback = self.environment.feedback(id).is_some();
        let most = match has_feedback {
            _ if copies > 1 => return None,
            _ if has_fun && copies == 0 && self.weight >= WARM / 10.0 => WITH_FUN,
            true if self.weight >= WARM => SMALL,
            false if self.body.feedback.is_none() && self.frames.len() < 3 => SMALL,
            _ => TINY,
        };
        // Decoding takes time, and only what has feedback can turn out to be mostly unreached.
        if length > most * if has_feedback { 8 } else { 3 } {
            return None;
        }
        let body = self.bodies.get(id, self.environment);
        // A loop's own work outweighs its call.
        let most =
            if self.repeats(body) && !has_fun { if self.weight < WARM { 0 } else { most / 2 } } else { most };
        if !self.has_room_for(body) {
            return None;
        }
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
        let pieces = body.pieces.order.iter().map(|&label| body.pieces.get(label).instructions.clone());
        let reached = pieces
            .filter(|range| !self.is_pruned(body, range.start - 1))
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
