//! Arithmetic, specialised to small integers or to unboxed floats where only those have been seen.

use super::knowledge::Fact;
use super::{Builder, Typed};
use crate::feedback::Seen;
use crate::ir::{Arithmetic, Exit, FloatOp, Op, Test};
use crate::{BifName, Environment, Event, Helper, Native, ranges};
use purlin_beam::{Kinds, Type};
use purlin_term::Term;

pub const FLOAT: Type = ranges::of_kinds(Kinds::FLOAT);
/// Every integer up to this is a float too.
const EXACT: i64 = 1 << 53;

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn arithmetic(
        &mut self,
        op: Arithmetic,
        bif: BifName,
        a: Typed,
        b: Typed,
        label: u32,
    ) -> Typed {
        let (mut operands, seen) = ([a, b], [self.watch(0, a), self.watch(1, b)]);
        if let Some(float_op) = float_op_of(op)
            && let Some(floats) = self.as_floats(operands, seen, false)
        {
            self.note(Event::FloatArithmetic);
            let exit = self.bail(Event::LeftOverflow);
            let result = self.compute(Op::Float(float_op), &floats, exit, None, FLOAT);
            return self.boxed(result);
        }
        // Dividing by a constant is quicker, and tells more, if the sign is known.
        if matches!(op, Arithmetic::Div | Arithmetic::Rem)
            && seen[0].is_natural()
            && self.term_of(b).is_some()
        {
            operands[0] = self.expect_type(Test::Natural, a);
        }
        let small = self.as_small(operands, seen);
        let [a, b] = small.unwrap_or(operands);
        let ty = ranges::of_arithmetic(op, a.ty, b.ty);
        let slow = Some(Native::Bif(bif));
        if let (Some(_), Some((least, most))) = (small, ranges::small_bounds(ty)) {
            if least == most && self.is_optimising() {
                self.note(Event::FoldedArithmetic);
                return self.lasting(Term::small(least));
            }
            return self.compute(Op::Arithmetic(op), &[a, b], Exit::None, slow, ty);
        }
        // A shift's inline path takes only some counts.
        let is_inline = !matches!(op, Arithmetic::ShiftLeft | Arithmetic::ShiftRight)
            || b.ty.min >= Some(0) && b.ty.max < Some(64)
            || seen[1].is_below_64();
        if small.is_some() && is_inline && self.seen(2).is_small() {
            self.note(Event::SmallArithmetic);
            let exit = self.bail(Event::LeftOverflow);
            return self.compute(Op::Arithmetic(op), &[a, b], exit, None, ranges::meet(ty, ranges::SMALL));
        }
        let exit =
            if matches!(op, Arithmetic::Min | Arithmetic::Max) { Exit::None } else { self.failure(label) };
        let integers = a.ty.kinds.intersects(Kinds::INTEGER) && b.ty.kinds.intersects(Kinds::INTEGER);
        let result =
            self.compute(if integers { Op::Arithmetic(op) } else { Op::Native }, &[a, b], exit, slow, ty);
        self.watch(2, result);
        result
    }

    /// The square root of what has always been a float.
    pub(super) fn root(&mut self, bif: BifName, number: Typed) -> Option<Typed> {
        let is_float = self.watch(0, number).is_float() || number.ty.kinds == Kinds::FLOAT;
        (is_float && self.guesses() && self.environment.assume_untraced(bif)).then(|| {
            self.require_valid();
            let (float, exit) = (self.expect_float(number), self.bail(Event::LeftOverflow));
            let root = self.compute(Op::Float(FloatOp::Root), &[float, float], exit, None, FLOAT);
            self.boxed(root)
        })
    }

    /// Both as small integers, if they are or have always been.
    pub(super) fn as_small(&mut self, operands: [Typed; 2], seen: [Seen; 2]) -> Option<[Typed; 2]> {
        let is_known = |operand: Typed| ranges::small_bounds(operand.ty).is_some();
        let is_likely = |at: usize| {
            is_known(operands[at]) || seen[at].is_small() && operands[at].ty.kinds.intersects(Kinds::INTEGER)
        };
        (is_likely(0) && is_likely(1)).then(|| {
            operands.map(|operand| {
                let operand = Typed { ty: ranges::meet(operand.ty, self.typed(operand.value).ty), ..operand };
                if is_known(operand) { operand } else { self.expect_type(Test::Small, operand) }
            })
        })
    }

    /// Both unboxed, if one is or has always been a float, and the other a float or a small integer.
    pub(super) fn as_floats(
        &mut self,
        operands: [Typed; 2],
        seen: [Seen; 2],
        compares: bool,
    ) -> Option<[Typed; 2]> {
        let is_float = [0, 1].map(|at| operands[at].ty.kinds == Kinds::FLOAT || seen[at].is_float());
        let converts = |at: usize| match ranges::small_bounds(operands[at].ty) {
            Some((least, most)) => !compares || -EXACT <= least && most <= EXACT,
            None => !compares && seen[at].is_small(),
        };
        let are_known = operands.iter().all(|operand| operand.ty.kinds == Kinds::FLOAT);
        let can_fail = self.guesses() || compares && are_known && self.is_optimising();
        (can_fail && is_float.contains(&true) && (0..2).all(|at| is_float[at] || converts(at))).then(|| {
            [0, 1].map(|at| match is_float[at] {
                true => self.expect_float(operands[at]),
                false => {
                    let small = self.expect_type(Test::Small, operands[at]);
                    self.unboxed(small)
                }
            })
        })
    }

    /// Unboxes what is guessed to be a float.
    pub(super) fn expect_float(&mut self, term: Typed) -> Typed {
        if term.ty.kinds == Kinds::FLOAT {
            return self.unboxed(term);
        }
        let exit = self.bail(Event::LeftType);
        let float = self.compute(Op::Unbox, &[term], exit, None, FLOAT);
        self.narrow(term, FLOAT);
        self.learn(term, Fact::Unboxes(float.value));
        float
    }

    /// Any number as an unboxed float. Anything else raises.
    pub(super) fn unboxed(&mut self, number: Typed) -> Typed {
        if let Some(float) = self.known_float(number) {
            return float;
        }
        let sure = number.ty.kinds == Kinds::FLOAT || ranges::small_bounds(number.ty).is_some();
        let exit = if sure { Exit::None } else { self.failure(0) };
        let float = self.compute(Op::Unbox, &[number], exit, Some(Native::Helper(Helper::ToFloat)), FLOAT);
        if number.ty.kinds == Kinds::FLOAT {
            self.learn(number, Fact::Unboxes(float.value));
        }
        float
    }

    pub(super) fn boxed(&mut self, float: Typed) -> Typed {
        self.make(Op::Box, &[float], FLOAT)
    }
}

fn float_op_of(op: Arithmetic) -> Option<FloatOp> {
    match op {
        Arithmetic::Add => Some(FloatOp::Add),
        Arithmetic::Subtract => Some(FloatOp::Subtract),
        Arithmetic::Multiply => Some(FloatOp::Multiply),
        _ => None,
    }
}
