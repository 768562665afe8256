//! Type tests, comparisons and switches. The optimiser drops those whose outcome it knows.

use super::knowledge::Fact;
use super::{Builder, Typed, offset};
use crate::ir::{Comparison, Exit, Instruction, Op, Test};
use crate::{Environment, Event, Helper, Native, ranges};
use purlin_beam::{Kinds, Type};
use purlin_term::Term;
use purlin_term::layout::{Kind, POINTER_BIT, TAG_BOXED, TAG_TUPLE, fun_header};

/// A switch with no more cases than this that have been reached becomes a chain of tests.
const MOST_CHAINED: usize = 4;

/// The type of what passes, and whether all of that type passes.
fn passing(test: Test) -> (Type, bool) {
    let (kinds, is_exact) = match test {
        Test::Small => return (ranges::SMALL, false),
        Test::Natural => return (ranges::NATURAL, false),
        Test::Atom => (Kinds::ATOM, true),
        Test::Binary => (Kinds::BITSTRING, false),
        Test::Bitstring => (Kinds::BITSTRING, true),
        Test::Boolean => (Kinds::ATOM, false),
        Test::Cons => (Kinds::CONS, true),
        Test::Float => (Kinds::FLOAT, true),
        Test::Function => (Kinds::FUN, true),
        Test::FunctionOf(_) => (Kinds::FUN, false),
        Test::Integer => (Kinds::INTEGER, true),
        Test::List => (Kinds::CONS | Kinds::NIL, true),
        Test::Map => (Kinds::MAP, true),
        Test::Number => (Kinds::INTEGER | Kinds::FLOAT, true),
        Test::Pid => (Kinds::PID, true),
        Test::Port => (Kinds::PORT, true),
        Test::Record => (Kinds::RECORD, true),
        Test::Reference => (Kinds::REFERENCE, true),
        Test::Tuple => (Kinds::TUPLE, true),
    };
    (ranges::of_kinds(kinds), is_exact)
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Emits a test, unless the optimiser knows whether it `holds`.
    fn check(&mut self, holds: Option<bool>, op: Op, operands: &[Typed], exit: Exit, slow: Option<Native>) {
        match holds.filter(|_| self.is_optimising() && exit != Exit::None) {
            None => return self.emit(op, operands, exit, slow),
            Some(false) => self.terminate(Op::Jump, &[], exit),
            Some(true) => {}
        }
        self.note(Event::FoldedTest);
    }

    /// Returns the value with what the test has shown.
    pub(super) fn test(&mut self, test: Test, value: Typed, exit: Exit) -> Typed {
        let (ty, is_exact) = passing(test);
        let holds = match (test, ranges::small_bounds(value.ty)) {
            _ if !ty.kinds.intersects(value.ty.kinds) => Some(false),
            _ if is_exact && ty.kinds.contains(value.ty.kinds) => Some(true),
            (Test::Small, Some(_)) | (Test::Natural, Some((0.., _))) => Some(true),
            (Test::Boolean, _) => self.term_of(value).map(|term| term == Term::TRUE || term == Term::FALSE),
            (Test::FunctionOf(arity), _) => self.known_arity(value).map(|known| known == arity),
            _ => None,
        };
        self.check(holds, Op::Is(test), &[value], exit, None);
        if let (Test::FunctionOf(arity), None, true) = (test, holds, self.is_optimising()) {
            // Only the arity is read from it.
            let header = self.raw(fun_header(arity, 0));
            self.learn(value, Fact::Holds(offset(TAG_BOXED, 0), header.value));
        }
        if holds.is_some() { value } else { self.narrow(value, ty) }
    }

    /// A type test that the program makes. A number is guessed to be of the one kind that it has been.
    pub(super) fn test_as_seen(&mut self, test: Test, mut value: Typed, exit: Exit) {
        if matches!(test, Test::Integer | Test::Number)
            && self.watch(0, value).is_small()
            && value.ty.kinds.intersects(Kinds::INTEGER)
        {
            value = self.expect_type(Test::Small, value);
        }
        self.test(test, value, exit);
    }

    fn known_arity(&mut self, fun: Typed) -> Option<u8> {
        if let Some(term) = self.term_of(fun) {
            return Some(term.as_fun()?.callee.arity);
        }
        let header = self.known_word(fun, TAG_BOXED, 0)?;
        let [kind, arity, ..] = self.function.constant(header.value)?.to_le_bytes();
        (kind == Kind::Fun as u8).then_some(arity)
    }

    /// Leaves unless word number `word` of the object is the constant `expected`, which is no pointer to a term.
    pub(super) fn require_word(&mut self, object: Typed, tag: u64, word: u64, expected: Typed, exit: Exit) {
        let known = self.known_word(object, tag, word);
        let words = known
            .and_then(|known| self.function.constant(known.value))
            .zip(self.function.constant(expected.value));
        if let (Some(known), None, 1..) = (known, words, word)
            && self.term_of(expected).is_some()
        {
            return self.compare(Comparison::Same, known, expected, exit);
        }
        let holds = words.map(|(known, expected)| known == expected);
        self.check(holds, Op::HasWord(offset(tag, word)), &[object, expected], exit, None);
        if holds.is_none() {
            self.learn(object, Fact::Holds(offset(tag, word), expected.value));
        }
    }

    pub(super) fn require_arity(&mut self, tuple: Typed, arity: u64, exit: Exit) {
        let header = self.raw(Kind::Tuple.header(arity as usize));
        self.require_word(tuple, TAG_TUPLE, 0, header, exit);
    }

    pub(super) fn is_record(&mut self, tuple: Typed, tag: Typed, arity: u64, exit: Exit) {
        if tuple.ty.kinds != Kinds::TUPLE {
            self.test(Test::Tuple, tuple, exit);
        }
        self.require_arity(tuple, arity, exit);
        self.require_word(tuple, TAG_TUPLE, 1, tag, exit);
    }

    /// A comparison that the program makes, specialised to the types that it has met.
    pub(super) fn compare_as_seen(&mut self, comparison: Comparison, a: Typed, b: Typed, exit: Exit) {
        let is_exact = matches!(comparison, Comparison::Same | Comparison::NotSame);
        let is_word = |operand: Typed| {
            ranges::small_bounds(operand.ty).is_some()
                || (Kinds::ATOM | Kinds::NIL).contains(operand.ty.kinds)
        };
        if is_exact && (is_word(a) || is_word(b)) {
            return self.compare(comparison, a, b, exit);
        }
        let (mut operands, seen) = ([a, b], [self.watch(0, a), self.watch(1, b)]);
        if is_exact {
            if let Some(at) = seen.iter().position(|seen| seen.is_small() || seen.is_atom()) {
                operands[at] = self
                    .expect_type(if seen[at].is_small() { Test::Small } else { Test::Atom }, operands[at]);
            }
        } else if let Some(small) = self.as_small(operands, seen) {
            operands = small;
        } else if let Some(floats) = self.as_floats(operands, seen, true) {
            self.note(Event::FloatComparison);
            return self.emit(Op::CompareFloats(comparison), &floats, exit, None);
        }
        let before = self.function.instructions.len();
        self.compare(comparison, operands[0], operands[1], exit);
        if seen.iter().all(|seen| seen.is_tuple())
            && let Some(Instruction { op, .. }) = self.function.instructions.get_mut(before)
            && let Op::Compare(comparison) = *op
        {
            *op = Op::CompareTuples(comparison);
            self.note(Event::TupleComparison);
        }
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Typed, b: Typed, exit: Exit) {
        // `==` differs from `=:=` only where an integer can meet a float.
        let plain = |operand: Typed| (Kinds::ATOM | Kinds::NIL | Kinds::BITSTRING).contains(operand.ty.kinds);
        let exact = plain(a) || plain(b) || a.ty.kinds == Kinds::INTEGER && b.ty.kinds == Kinds::INTEGER;
        let comparison = match comparison {
            Comparison::Equal if exact => Comparison::Same,
            Comparison::NotEqual if exact => Comparison::NotSame,
            other => other,
        };
        let helper = match comparison {
            Comparison::Same | Comparison::NotSame => Helper::Differ,
            _ => Helper::Order,
        };
        let holds = if self.is_optimising() { self.outcome(comparison, a, b) } else { None };
        self.check(holds, Op::Compare(comparison), &[a, b], exit, Some(Native::Helper(helper)));
        match (comparison, ranges::small_bounds(a.ty).zip(ranges::small_bounds(b.ty))) {
            _ if holds.is_some() => {}
            (Comparison::Same, _) if self.immediate(b).is_some() => self.learn(a, Fact::Is(b.value)),
            (Comparison::Less, Some(((least, _), (_, most)))) => {
                self.narrow(a, ranges::between(i64::MIN, most - 1));
                self.narrow(b, ranges::between(least + 1, i64::MAX));
            }
            (Comparison::NotLess, Some(((_, most), (least, _)))) => {
                self.narrow(a, ranges::between(least, i64::MAX));
                self.narrow(b, ranges::between(i64::MIN, most));
            }
            _ => {}
        }
    }

    fn immediate(&self, operand: Typed) -> Option<u64> {
        self.term_of(operand).map(Term::bits).filter(|word| word & POINTER_BIT == 0)
    }

    fn outcome(&self, comparison: Comparison, a: Typed, b: Typed) -> Option<bool> {
        let bounds = ranges::small_bounds(a.ty).zip(ranges::small_bounds(b.ty));
        let is_less = bounds.and_then(|((a0, a1), (b0, b1))| (a1 < b0 || a0 >= b1).then_some(a1 < b0));
        let is_same = match self.immediate(a).zip(self.immediate(b)) {
            Some((a, b)) => Some(a == b),
            None if a.value == b.value => Some(true),
            None if !a.ty.kinds.intersects(b.ty.kinds) => Some(false),
            None => bounds.filter(|((a0, a1), (b0, b1))| a1 < b0 || b1 < a0).map(|_| false),
        };
        match comparison {
            Comparison::Less => is_less,
            Comparison::NotLess => is_less.map(|holds| !holds),
            Comparison::Same => is_same,
            Comparison::NotSame => is_same.map(|holds| !holds),
            Comparison::Equal | Comparison::NotEqual => None,
        }
    }

    /// Goes by the immediate `value`, or by the header of the tuple that it is.
    pub(super) fn switch(
        &mut self,
        value: Typed,
        by_header: bool,
        mut cases: Vec<(Typed, u32)>,
        default: u32,
    ) {
        let word_of = |this: &Self, case: Typed| this.function.constant(case.value);
        let known = if by_header { self.known_word(value, TAG_TUPLE, 0) } else { Some(value) };
        if let Some(known) = known.and_then(|known| word_of(self, known)).filter(|_| self.is_optimising()) {
            self.note(Event::FoldedTest);
            let case = cases.iter().find(|&&(case, _)| word_of(self, case) == Some(known));
            return self.jump(case.map_or(default, |&(_, label)| label));
        }
        let mut otherwise = None;
        if self.prunes() && self.label_count(default) == Some(0) {
            cases.retain(|&(_, label)| self.label_count(label) != Some(0));
            otherwise = Some(self.bail(Event::LeftUnreached));
        }
        if self.is_optimising() && cases.len() <= MOST_CHAINED {
            cases.sort_by_key(|&(_, label)| std::cmp::Reverse(self.label_count(label)));
            return self.chain(value, by_header, &cases, otherwise, default);
        }
        let value =
            if by_header { self.pure(Op::Load(offset(TAG_TUPLE, 0)), &[value], Type::ANY) } else { value };
        let first = self.function.cases.len();
        cases.sort_by_key(|&(_, label)| label);
        for group in cases.chunk_by(|a, b| a.1 == b.1) {
            let edge = self.edge_to(group[0].1);
            for &(case, _) in group {
                self.function.cases.push((word_of(self, case).unwrap_or(0) as i64, edge));
            }
        }
        self.function.cases[first..].sort_by_key(|&(word, _)| word);
        let exit = otherwise.unwrap_or_else(|| self.failure(default));
        self.terminate(Op::Switch { first: first as u32, count: cases.len() as u32 }, &[value], exit);
    }

    fn chain(
        &mut self,
        value: Typed,
        by_header: bool,
        cases: &[(Typed, u32)],
        otherwise: Option<Exit>,
        default: u32,
    ) {
        for (at, &(case, label)) in cases.iter().enumerate() {
            let (state, next) = (self.state.clone(), self.new_block());
            let exit = otherwise
                .filter(|_| at + 1 == cases.len())
                .unwrap_or_else(|| Exit::Edge(self.edge(next, &[])));
            if by_header {
                self.require_word(value, TAG_TUPLE, 0, case, exit);
            } else {
                self.compare(Comparison::Same, value, case, exit);
            }
            self.jump(label);
            self.state = state;
            if self.body.feedback.is_some() {
                self.weight = (self.weight - self.label_weight(label)).max(0.0);
            }
            self.start(next, &[]);
        }
        let exit = otherwise.unwrap_or_else(|| self.failure(default));
        self.terminate(Op::Jump, &[], exit);
    }
}
