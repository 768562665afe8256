//! What is known of a value: its kinds, and an integer's bounds.

use crate::ir::Arithmetic;
use purlin_beam::{Kinds, Type};
use purlin_term::layout::{SMALL_MAX, SMALL_MIN};
use purlin_term::{Term, View};

pub const fn of_kinds(kinds: Kinds) -> Type {
    Type { kinds, ..Type::ANY }
}

pub const fn between(min: i64, max: i64) -> Type {
    Type { kinds: Kinds::INTEGER, min: Some(min), max: Some(max), unit: 1 }
}

pub const SMALL: Type = between(SMALL_MIN, SMALL_MAX);
pub const NATURAL: Type = between(0, SMALL_MAX);

/// The size of something in memory.
pub const SIZE: Type = between(0, 1 << 56);

pub fn of_term(term: Term) -> Type {
    of_kinds(match term.view() {
        View::Small(value) => return between(value, value),
        View::Big(_) => Kinds::INTEGER,
        View::Float(_) => Kinds::FLOAT,
        View::Atom(_) => Kinds::ATOM,
        View::Tuple(_) => Kinds::TUPLE,
        View::Map(_) => Kinds::MAP,
        View::Nil => Kinds::NIL,
        View::Cons(..) => Kinds::CONS,
        View::Bits(_) => Kinds::BITSTRING,
        _ if term.as_fun().is_some() => Kinds::FUN,
        _ => Kinds::ANY,
    })
}

/// The bounds of a type that holds only small integers.
pub fn small_bounds(ty: Type) -> Option<(i64, i64)> {
    let (min, max) = (ty.min?, ty.max?);
    (ty.kinds == Kinds::INTEGER && SMALL_MIN <= min && max <= SMALL_MAX).then_some((min, max))
}

/// A value that has both types.
pub fn meet(a: Type, b: Type) -> Type {
    let max = a.max.zip(b.max).map(|(a, b)| a.min(b)).or(a.max).or(b.max);
    Type { kinds: a.kinds & b.kinds, min: a.min.max(b.min), max, unit: a.unit.max(b.unit) }
}

/// A value that has either type.
pub fn join(a: Type, b: Type) -> Type {
    Type {
        kinds: a.kinds | b.kinds,
        min: a.min.min(b.min),
        max: a.max.zip(b.max).map(|(a, b)| a.max(b)),
        unit: if a.unit == b.unit { a.unit } else { 1 },
    }
}

/// The result of an operation that succeeds.
pub fn of_arithmetic(op: Arithmetic, a: Type, b: Type) -> Type {
    use Arithmetic::*;
    let wide = |ty| small_bounds(ty).map(|(min, max)| (i128::from(min), i128::from(max)));
    let corners = |(a0, a1), (b0, b1), apply: fn(i128, i128) -> i128| {
        let results = [apply(a0, b0), apply(a0, b1), apply(a1, b0), apply(a1, b1)];
        results.into_iter().min().zip(results.into_iter().max())
    };
    let bounds = match (op, wide(a), wide(b)) {
        (Min | Max, ..) => return join(a, b),
        (Add, Some(a), Some(b)) => corners(a, b, |a, b| a + b),
        (Subtract, Some(a), Some(b)) => corners(a, b, |a, b| a - b),
        (Multiply, Some(a), Some(b)) => corners(a, b, |a, b| a * b),
        (Div, Some(a), Some(b @ (1.., _))) => corners(a, b, |a, b| a / b),
        (ShiftLeft, Some(a), Some(b @ (0.., ..64))) => corners(a, b, |a, b| a << b),
        (ShiftRight, Some(a), Some(b @ (0.., ..64))) => corners(a, b, |a, b| a >> b),
        (Rem, _, Some((1.., max))) => Some((if a.min >= Some(0) { 0 } else { 1 - max }, max - 1)),
        (And, _, Some((0.., max))) | (And, Some((0.., max)), _) => Some((0, max)),
        (Or | Xor, Some((0.., a)), Some((0.., b))) => {
            Some((0, ((a | b) as u128 + 1).next_power_of_two() as i128 - 1))
        }
        _ => None,
    };
    let integers = a.kinds == Kinds::INTEGER && b.kinds == Kinds::INTEGER;
    match bounds.and_then(|(min, max)| min.try_into().ok().zip(max.try_into().ok())) {
        Some((min, max)) => between(min, max),
        None if matches!(op, Add | Subtract | Multiply) && !integers => {
            of_kinds(Kinds::INTEGER | Kinds::FLOAT)
        }
        None => of_kinds(Kinds::INTEGER),
    }
}
