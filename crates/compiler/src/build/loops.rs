//! Functions that call themselves, as loops.
//!
//! The optimiser guesses how each argument goes round: unchanged, as a small integer or as an unboxed float.
//! When the way back proves a guess wrong, the guess is weakened and the function is built again.

use super::flow::{DESTINATION, Place};
use super::numbers::FLOAT;
use super::{Builder, Operands, Typed, UNSET, x};
use crate::ir::{BlockId, Definition, Exit, Op, Test, Value};
use crate::{Environment, Event, Helper, Mode, Native, ranges};
use hashbrown::{HashMap, HashSet};
use purlin_beam::{Kinds, Opcode, Operand, Type};
use purlin_term::layout::TAG_CONS;

/// What earlier attempts to build a function have shown. Loops are named by `Frame::path`.
#[derive(Default)]
pub struct Lessons {
    /// Those that a chain of last calls comes back to.
    loops: HashSet<u64>,
    /// How many guesses about an argument have failed.
    failures: HashMap<(u64, Place), u8>,
    pub are_new: bool,
    /// No guess is made, and no new loop looked for.
    pub are_final: bool,
}

pub struct Header {
    block: BlockId,
    carried: Vec<(Place, Carried)>,
}

#[derive(Clone, Copy)]
enum Carried {
    Unchanged(Value),
    Small,
    Float,
    Any,
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Counts the call, and begins a loop if the function is one.
    pub(super) fn begin_function(&mut self) {
        let arguments = self.arguments(self.body.arity.into());
        let builds_list = self.state.at((DESTINATION, 0)) != UNSET && !self.frame().is_tail;
        let is_loop =
            self.repeats(self.body) || builds_list || self.lessons.loops.contains(&self.frame().path);
        if is_loop && matches!(self.mode, Mode::Final | Mode::Optimised { .. }) {
            self.begin_loop(&arguments);
        } else if self.frames.len() > 1 {
            return self.emit(Op::Spend, &[], Exit::None, None);
        }
        if self.is_optimising() {
            let exit = self.departure(Event::LeftStaleLoop, None);
            self.state.is_valid = true;
            return self.emit(Op::Poll, &[], exit, None);
        }
        let arguments = self.arguments(self.body.arity.into());
        self.emit(Op::Enter, &arguments, Exit::None, None);
        self.watch_arguments(&arguments);
    }

    pub(super) fn watch_arguments(&mut self, arguments: &[Typed]) {
        (0..=u8::MAX).zip(arguments).for_each(|(number, &argument)| _ = self.watch(number, argument));
    }

    fn begin_loop(&mut self, arguments: &[Typed]) {
        self.last_bail = Some((
            Event::LeftType,
            if self.guesses() { self.departure(Event::LeftType, None) } else { Exit::None },
        ));
        let mut carried: Vec<_> =
            (0..).zip(arguments).map(|(at, &argument)| ((0, at), self.guess(at, argument))).collect();
        let first = self.state.at((DESTINATION, 0));
        if first != UNSET {
            carried.extend([((DESTINATION, 0), Carried::Unchanged(first)), ((DESTINATION, 1), Carried::Any)]);
        }
        let (mut values, mut parameters) = (Vec::new(), Vec::new());
        for &(place, how) in &carried {
            let value = self.typed(self.state.at(place));
            let (value, definition, ty) = match how {
                Carried::Unchanged(_) => continue,
                Carried::Small => (self.expect_type(Test::Small, value), Definition::Computed, ranges::SMALL),
                Carried::Float => (self.expect_float(value), Definition::Float, FLOAT),
                Carried::Any => (value, Definition::Computed, Type::ANY),
            };
            values.push(value.value);
            parameters.push((place, self.define(definition, ty)));
        }
        let block = self.new_block();
        self.jump_to(block, &values);
        self.function.blocks[block.0 as usize].is_loop = true;
        if self.frames.len() > 1
            && (first != UNSET || carried.iter().any(|(_, how)| matches!(how, Carried::Unchanged(_))))
        {
            self.frame_mut().weight *= 4.0;
            self.weight = self.frame().weight;
        }
        self.start(block, &parameters.iter().map(|(_, parameter)| parameter.value).collect::<Vec<_>>());
        self.state.last_call = self.facts.next_node();
        for (place, parameter) in parameters {
            let value =
                if self.function.is_float(parameter.value) { self.boxed(parameter) } else { parameter };
            self.state.put(place, value.value);
        }
        self.frame_mut().header = Some(Header { block, carried });
    }

    fn guess(&mut self, at: usize, argument: Typed) -> Carried {
        let failures = self.lessons.failures.get(&(self.frame().path, (0, at))).copied().unwrap_or(0);
        let (seen, kinds) = (self.seen(at as u8), argument.ty.kinds);
        let is_known =
            self.function.value(argument.value).maker.is_some() || self.term_of(argument).is_some();
        if !self.is_optimising() || self.lessons.are_final || failures > 0 {
            Carried::Any
        } else if is_known && (kinds == Kinds::FUN || kinds == Kinds::ATOM && seen.constant().is_some()) {
            Carried::Unchanged(argument.value)
        } else if kinds == Kinds::FLOAT || seen.is_float() && kinds.intersects(Kinds::FLOAT) {
            self.note(Event::FloatLoop);
            Carried::Float
        } else if seen.is_small() && kinds.intersects(Kinds::INTEGER) {
            self.note(Event::SmallLoop);
            Carried::Small
        } else {
            Carried::Any
        }
    }

    /// Makes a last call to `number` a jump, if that function is running in a frame whose place this one has taken.
    pub(super) fn try_repeat(&mut self, function: crate::FunctionId, arguments: &[Typed]) -> bool {
        let first = self.returning_frame();
        let Some(depth) = (first..self.frames.len()).rfind(|&depth| self.frames[depth].body.id == function)
        else {
            return false;
        };
        if self.frames[depth].header.is_some() {
            if depth + 1 < self.frames.len() {
                self.note(Event::MutualLoop);
            }
            self.repeat(depth, arguments);
            return true;
        }
        if self.is_optimising() && !self.lessons.are_final {
            self.lessons.are_new |= self.lessons.loops.insert(self.frames[depth].path);
        }
        false
    }

    fn repeat(&mut self, depth: usize, arguments: &[Typed]) {
        let Some(header) = self.frames[depth].header.take() else { return };
        let mut values = Vec::new();
        for &(place, how) in &header.carried {
            let value = if place.0 == 0 { arguments[place.1] } else { self.typed(self.state.at(place)) };
            let holds = match how {
                Carried::Unchanged(known) => {
                    let word = |value| self.function.constant(value);
                    value.value == known || word(known).is_some() && word(known) == word(value.value)
                }
                Carried::Small => ranges::small_bounds(value.ty).is_some(),
                Carried::Float => value.ty.kinds == Kinds::FLOAT,
                Carried::Any => true,
            };
            if !holds && self.current.is_some() {
                self.lessons.failures.insert((self.frames[depth].path, place), 1);
                self.lessons.are_new = true;
            }
            match how {
                Carried::Unchanged(_) => {}
                Carried::Float => values.push(self.unboxed(value).value),
                _ => values.push(value.value),
            }
        }
        self.jump_to(header.block, &values);
        self.frames[depth].header = Some(header);
    }

    /// For a call of the present function whose result only becomes the tail of the list that it returns: makes
    /// the cell first, and goes on in a loop that links each further cell to the last.
    pub(super) fn try_build_list(&mut self, arguments: &[Typed]) -> bool {
        let body = self.body;
        let mut following = body.following(self.at);
        let is_result = |operand: &Operand| matches!(operand, Operand::X(0, _));
        let mut early = Vec::new();
        let head = loop {
            match following.next() {
                Some((_, Opcode::PutList, [head, tail, list]))
                    if is_result(tail) && is_result(list) && !is_result(head) =>
                {
                    break *head;
                }
                // What does not touch the result, and cannot fail, may come before the call.
                Some((at, Opcode::PutTuple2 | Opcode::PutList | Opcode::GetTupleElement, operands)) => {
                    let list = if let Some(&Operand::List(list)) = operands.last() {
                        body.code.operands(list)
                    } else {
                        &[]
                    };
                    if operands.iter().chain(list).any(is_result) {
                        return false;
                    }
                    early.push(at);
                }
                _ => return false,
            }
        };
        let (Some((_, Opcode::Deallocate, _)), Some((end, Opcode::Return, _))) =
            (following.next(), following.next())
        else {
            return false;
        };
        let depth = self.returning_frame();
        let site = self.frames[depth].caller.map(|caller| self.function.positions[caller as usize]);
        let is_looping = self.state.at((DESTINATION, 0)) != UNSET;
        let is_same_site =
            site.is_some_and(|site| (site.function, site.step / 2) == (body.id, self.at as u32));
        if is_looping && !is_same_site || !is_looping && !self.has_room_for(body) {
            return false;
        }
        if !is_looping {
            self.require_valid();
        }
        let (at, line) = (self.at, self.line);
        early.into_iter().for_each(|at| _ = self.step(at, at + 1));
        (self.at, self.line) = (at, line);
        let words: Operands = [self.read(head), self.typed(UNSET)].into_iter().collect();
        let cell = self.pure(Op::Allocate(TAG_CONS as u8), &words, ranges::of_kinds(Kinds::CONS));
        if is_looping {
            let last = self.typed(self.state.at((DESTINATION, 1)));
            self.emit(Op::Link, &[last, cell], Exit::None, Some(Native::Helper(Helper::Remember)));
            self.state.put((DESTINATION, 1), cell.value);
            self.repeat(depth, arguments);
            return true;
        }
        self.note(Event::ListLoop);
        let mut state = self.callee_state(arguments, false);
        (0..2).for_each(|number| state.put((DESTINATION, number), cell.value));
        self.state.set(x(0), UNSET);
        self.inline(body, Some(end), state, Self::run_function);
        true
    }
}
