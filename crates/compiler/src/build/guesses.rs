//! Gathering feedback, guessing from it, and leaving optimised code when a guess is wrong.

use super::flow::{Place, State};
use super::frames::Body;
use super::{Builder, Operands, Typed, UNSET};
use crate::departure::{Departure, Recipe, Suspended};
use crate::feedback::Seen;
use crate::ir::{Definition, Exit, Op, Test, Value};
use crate::{Environment, Event, Mode};
use purlin_beam::Type;

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn is_profiling(&self) -> bool {
        matches!(self.mode, Mode::Profiling | Mode::Resuming(_))
    }

    /// Whether the code may guess here. It cannot go on in the middle of a `receive`.
    pub(super) fn guesses(&self) -> bool {
        matches!(self.mode, Mode::Optimised { trusted_calls: Some(_) }) && !self.state.is_receiving
    }

    /// Whether code that has not been reached is left out.
    pub(super) fn prunes(&self) -> bool {
        self.prunes_in(self.body) && !self.state.is_receiving
    }

    fn prunes_in(&self, body: &Body) -> bool {
        matches!(self.mode, Mode::Optimised { trusted_calls: Some(least) } if body.calls >= least)
    }

    /// Whether the code after this label or test is left out.
    pub(super) fn is_pruned(&self, body: &Body, counter: usize) -> bool {
        self.prunes_in(body) && body.feedback.is_some_and(|feedback| feedback.count(counter) == 0)
    }

    /// Whether the function is a loop, in the part that is not left out.
    pub(super) fn repeats(&self, body: &Body) -> bool {
        body.pieces.repeats.iter().any(|&at| !self.is_pruned(body, body.counter_before(at)))
    }

    /// What this instruction's watched value with this number has been, if the code may guess from it.
    pub(super) fn seen(&self, number: u8) -> Seen {
        let feedback = self.body.feedback.filter(|_| self.guesses());
        feedback.map_or_else(Seen::default, |feedback| feedback.seen(self.at, number))
    }

    /// Has profiling code note `value`, and tells optimised code what it has noted.
    pub(super) fn watch(&mut self, number: u8, value: Typed) -> Seen {
        if let Some(feedback) = self.body.feedback.filter(|_| self.is_profiling()) {
            let witness = self.raw(feedback.witness(self.at, number) as u64);
            self.emit(Op::Witness, &[witness, value], Exit::None, None);
        }
        self.seen(number)
    }

    /// The same for a value that only profiling code computes.
    pub(super) fn watch_with(&mut self, number: u8, value: impl FnOnce(&mut Self) -> Typed) -> Seen {
        if !self.is_profiling() {
            return self.seen(number);
        }
        let value = value(self);
        self.watch(number, value)
    }

    /// Control has reached the label, or passed the test, that is instruction number `at`.
    pub(super) fn pass(&mut self, at: usize) {
        let Some(feedback) = self.body.feedback else { return self.weight = self.frame().weight };
        if self.is_profiling() {
            let counter = self.raw(feedback.counter(at) as u64);
            return self.emit(Op::Count, &[counter], Exit::None, None);
        }
        self.count = Some(feedback.count(at));
        self.weight = self.weight_of(self.count);
    }

    pub(super) fn label_count(&self, label: u32) -> Option<u32> {
        Some(self.body.feedback?.count(self.pieces.get(label).instructions.start - 1))
    }

    pub(super) fn label_weight(&self, label: u32) -> f32 {
        self.weight_of(self.label_count(label))
    }

    fn weight_of(&self, count: Option<u32>) -> f32 {
        self.frame().weight
            * count.map_or(1.0, |count| (count as f32 / self.body.calls.max(1) as f32).min(1.0))
    }

    pub(super) fn expect_type(&mut self, test: Test, value: Typed) -> Typed {
        let exit = self.bail(Event::LeftType);
        self.test(test, value, exit)
    }

    /// Leaves here if the code is stale, unless nothing can have made it so since it last looked.
    pub(super) fn require_valid(&mut self) {
        if !std::mem::replace(&mut self.state.is_valid, true) {
            let exit = self.bail(Event::LeftStaleCall);
            self.emit(Op::Valid, &[], exit, None);
        }
    }

    /// An exit that does the present instruction again in the first tier. No register may have been written.
    pub(super) fn bail(&mut self, reason: Event) -> Exit {
        match self.last_bail {
            Some((known, exit)) if known == reason => exit,
            _ => {
                let exit = self.departure(reason, Some(self.at));
                self.last_bail.insert((reason, exit)).1
            }
        }
    }

    /// An exit that goes on at instruction `next`, or else calls the present function.
    pub(super) fn departure(&mut self, reason: Event, next: Option<usize>) -> Exit {
        let (mut frames, mut values) = (Vec::new(), Operands::new());
        for (depth, frame) in self.frames.iter().enumerate() {
            let (state, at, line, next) = match self.frames.get(depth + 1) {
                Some(callee) if callee.is_tail => continue,
                Some(_) => {
                    (&frame.waiting.state, frame.waiting.at, frame.waiting.line, Some(frame.waiting.next))
                }
                None => (&self.state, self.at, self.line, next),
            };
            let entry = frame.body.pieces.get(frame.body.entry_label).instructions.start;
            let is_live = |&(place, value): &(Place, Value)| match next {
                _ if value == UNSET => false,
                Some(next) => frame.body.live_registers().has(next, place),
                None => {
                    place.0 != 0 && frame.body.live_registers().has(entry, place)
                        || place.0 == 0 && place.1 < frame.body.arity.into()
                }
            };
            let live: Vec<_> = state.registers().filter(is_live).collect();
            values.extend(live.iter().map(|&(_, value)| self.typed(value)));
            let registers = live.iter().map(|&((bank, number), _)| (bank as u8, number as u16)).collect();
            frames.push(Suspended {
                function: frame.body.id,
                at: at as u32,
                line,
                next: next.map(|next| next as u32),
                registers,
            });
        }
        let departure =
            Departure { reason, frames: frames.into(), contents: Box::default(), recipes: Box::default() };
        let block = self.new_block();
        self.departures.push((block, departure, values));
        Exit::Edge(self.edge(block, &[]))
    }

    /// Blocks are filled one at a time, so those of departures come last.
    pub(super) fn add_departures(&mut self) {
        for (block, departure, values) in std::mem::take(&mut self.departures) {
            self.start(block, &[]);
            if self.current.is_some() {
                self.terminate(Op::Leave(self.function.departures.len() as u32), &values, Exit::None);
                self.function.departures.push(departure);
            }
        }
    }

    /// The registers of each of a departure's frames, made from the context's argument array.
    pub(super) fn restore(&mut self, departure: &Departure) -> Vec<State> {
        // All are read before anything is allocated, since a collection does not see them there.
        let read = |recipe: &Recipe| match *recipe {
            Recipe::Passed { number, is_float } => {
                let value =
                    self.define(if is_float { Definition::Float } else { Definition::Computed }, Type::ANY);
                self.push(Op::Argument(number), &[], Exit::None, None, Some(value.value));
                value
            }
            Recipe::Word(word) => self.raw(word),
            Recipe::Handler { label, is_catch } => {
                self.define(Definition::Handler { label, is_catch }, Type::ANY)
            }
            Recipe::Object { .. } | Recipe::Boxed(_) => self.typed(UNSET),
        };
        let mut values: Vec<_> = departure.recipes.iter().map(read).collect();
        for (at, recipe) in departure.recipes.iter().enumerate() {
            values[at] = match recipe {
                Recipe::Object { tag, words } => {
                    let words: Operands = words.iter().map(|&word| values[usize::from(word)]).collect();
                    self.allocate((*tag).into(), &words, Type::ANY)
                }
                Recipe::Boxed(float) => self.boxed(values[usize::from(*float)]),
                _ => continue,
            };
        }
        let mut contents = departure.contents.iter().map(|&recipe| values[usize::from(recipe)].value);
        let state_of = |frame: &Suspended| {
            let mut state = State::default();
            for (&(bank, number), value) in frame.registers.iter().zip(&mut contents) {
                state.put((bank.into(), number.into()), value);
            }
            state
        };
        departure.frames.iter().map(state_of).collect()
    }
}
