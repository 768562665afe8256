//! What is known of values along the present path, and the loads and constants that follow from it.
//!
//! Facts form a tree. A path has the chain from one node to the root, and a merge keeps what its paths share.

use super::{Builder, Typed, offset};
use crate::ir::{Definition, Exit, Op, Value};
use crate::{Environment, Event, ranges};
use purlin_beam::Type;
use purlin_term::layout::{Kind, TAG_BOXED, TAG_CONS, TAG_MAP, TAG_TUPLE};
use purlin_term::{Term, View};

/// Older facts are forgotten, so that compiling stays linear.
const MOST_FACTS: usize = 96;

#[derive(Clone, Copy)]
pub enum Fact {
    Has(Type),
    /// It is this constant.
    Is(Value),
    /// The word at this offset.
    Holds(i32, Value),
    Unboxes(Value),
}

/// Node zero is the root, and says nothing.
pub struct Facts(Vec<(u32, Value, Fact)>);

impl Default for Facts {
    fn default() -> Self {
        Facts(vec![(0, Value(0), Fact::Has(Type::ANY))])
    }
}

impl Facts {
    /// The newest node that both chains have.
    pub fn shared(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            (a, b) = (self.0[a.max(b) as usize].0, a.min(b));
        }
        a
    }

    pub fn next_node(&self) -> u32 {
        self.0.len() as u32
    }

    fn about(&self, newest: u32, value: Value) -> impl Iterator<Item = (u32, Fact)> {
        let nodes = std::iter::successors(Some(newest), |&node| Some(self.0[node as usize].0));
        (nodes.take_while(|&node| node != 0).take(MOST_FACTS))
            .filter(move |&node| self.0[node as usize].1 == value)
            .map(|node| (node, self.0[node as usize].2))
    }
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn learn(&mut self, value: Typed, fact: Fact) {
        if self.is_optimising() && self.function.constant(value.value).is_none() {
            self.facts.0.push((self.state.facts, value.value, fact));
            self.state.facts = self.facts.next_node() - 1;
        }
    }

    /// The value, now that it is known to have this type too.
    pub(super) fn narrow(&mut self, value: Typed, ty: Type) -> Typed {
        let ty = ranges::meet(value.ty, ty);
        self.learn(value, Fact::Has(ty));
        Typed { ty, ..value }
    }

    pub(super) fn typed(&self, value: Value) -> Typed {
        self.typed_with(self.state.facts, value)
    }

    pub(super) fn typed_with(&self, facts: u32, value: Value) -> Typed {
        let mut ty = self.function.value(value).ty;
        for (_, fact) in self.facts.about(facts, value) {
            match fact {
                Fact::Has(known) => ty = ranges::meet(ty, known),
                Fact::Is(value) => return Typed { value, ty: self.function.value(value).ty },
                _ => {}
            }
        }
        Typed { value, ty }
    }

    /// A fact that names another value. One from before a call is not worth keeping that value for.
    fn recall(&self, value: Typed, pick: impl Fn(Fact) -> Option<Value>) -> Option<Typed> {
        let mut found = self
            .facts
            .about(self.state.facts, value.value)
            .filter_map(|(node, fact)| Some((node, pick(fact)?)));
        let is_handy = |&(node, known): &(u32, Value)| {
            node >= self.state.last_call || self.function.constant(known).is_some()
        };
        found.find(is_handy).map(|(_, known)| self.typed(known))
    }

    /// Word number `word` of the object that `pointer`, which has this tag, points at.
    pub(super) fn load(&mut self, pointer: Typed, tag: u64, word: u64) -> Typed {
        if let Some(known) = self.known_word(pointer, tag, word) {
            self.note(Event::ReusedLoad);
            return known;
        }
        let loaded = self.pure(Op::Load(offset(tag, word)), &[pointer], Type::ANY);
        // A match changes.
        if tag != TAG_BOXED {
            self.learn(pointer, Fact::Holds(offset(tag, word), loaded.value));
        }
        loaded
    }

    pub(super) fn known_word(&mut self, pointer: Typed, tag: u64, word: u64) -> Option<Typed> {
        if !self.is_optimising() {
            return None;
        }
        let wanted = offset(tag, word);
        match (self.function.value(pointer.value).definition, self.function.made_by(pointer.value)) {
            (_, Some((Op::Allocate(made), words))) if u64::from(made) == tag => {
                Some(self.typed(words.get(word as usize)?.value))
            }
            (Definition::Term(term) | Definition::Literal(term), _) if word == 0 && tag == TAG_TUPLE => {
                Some(self.raw(Kind::Tuple.header(term.as_tuple()?.len())))
            }
            (Definition::Term(term), _) => Some(self.lasting(part_of(term, tag, word)?)),
            // A part that is a pointer may have moved.
            (Definition::Literal(term), _)
                if let Some(part) = part_of(term, tag, word).filter(|part| part.is_immediate()) =>
            {
                Some(self.lasting(part))
            }
            _ => self.recall(pointer, |fact| match fact {
                Fact::Holds(at, value) if at == wanted => Some(value),
                _ => None,
            }),
        }
    }

    /// The unboxed float that `term` is known to hold.
    pub(super) fn known_float(&self, term: Typed) -> Option<Typed> {
        match self.function.made_by(term.value) {
            Some((Op::Box, &[float])) => Some(self.typed(float.value)),
            _ => self.recall(term, |fact| if let Fact::Unboxes(float) = fact { Some(float) } else { None }),
        }
    }

    /// A term of the present module. Where other modules are inlined, it may outlive its module's frame.
    pub(super) fn constant(&mut self, term: impl Into<Term<'m>>) -> Typed {
        let term = term.into();
        let constant = self.lasting(term);
        if term.is_immediate() || !self.mixes_modules() {
            return constant;
        }
        let copy = self.define(Definition::Literal(term), constant.ty);
        self.push(Op::Copy, &[constant], Exit::None, None, Some(copy.value));
        copy
    }

    /// A term that lasts as long as the code can run.
    pub(super) fn lasting(&mut self, term: Term<'m>) -> Typed {
        self.define(Definition::Term(term), ranges::of_term(term))
    }

    pub(super) fn term_of(&self, operand: Typed) -> Option<Term<'m>> {
        match self.function.value(operand.value).definition {
            Definition::Term(term) | Definition::Literal(term) => Some(term),
            _ => None,
        }
    }
}

fn part_of(term: Term, tag: u64, word: u64) -> Option<Term> {
    match (term.view(), tag, word as usize) {
        (View::Cons(head, tail), TAG_CONS, word) => [head, tail].get(word).copied(),
        (View::Tuple(elements), TAG_TUPLE, word @ 1..) => elements.get(word - 1).copied(),
        (View::Map(map), TAG_MAP, word @ 2..) if map.len() <= purlin_term::layout::MAX_FLAT_MAP => {
            map.iter().nth(word - 2).map(|(_, value)| value)
        }
        _ => None,
    }
}
