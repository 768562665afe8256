//! BIFs that have an inline form. The BIF itself is the slow path, so errors come from one place.

use super::{Builder, Typed};
use crate::ir::{Arithmetic, Comparison, Exit, Inline, Op, Test};
use crate::{BifName, Environment, Helper, Native, ranges};
use purlin_beam::{Kinds, Type};

fn arithmetic_of(name: &str) -> Option<Arithmetic> {
    Some(match name {
        "+" => Arithmetic::Add,
        "-" => Arithmetic::Subtract,
        "*" => Arithmetic::Multiply,
        "div" => Arithmetic::Div,
        "rem" => Arithmetic::Rem,
        "band" => Arithmetic::And,
        "bor" => Arithmetic::Or,
        "bxor" => Arithmetic::Xor,
        "bsl" => Arithmetic::ShiftLeft,
        "bsr" => Arithmetic::ShiftRight,
        "min" => Arithmetic::Min,
        "max" => Arithmetic::Max,
        _ => return None,
    })
}

/// The comparison, and whether its operands change places.
fn comparison_of(name: &str) -> Option<(Comparison, bool)> {
    Some(match name {
        "<" => (Comparison::Less, false),
        ">" => (Comparison::Less, true),
        ">=" => (Comparison::NotLess, false),
        "=<" => (Comparison::NotLess, true),
        "==" => (Comparison::Equal, false),
        "/=" => (Comparison::NotEqual, false),
        "=:=" => (Comparison::Same, false),
        "=/=" => (Comparison::NotSame, false),
        _ => return None,
    })
}

fn test_of(name: &str) -> Option<Test> {
    Some(match name {
        "is_atom" => Test::Atom,
        "is_binary" => Test::Binary,
        "is_bitstring" => Test::Bitstring,
        "is_boolean" => Test::Boolean,
        "is_float" => Test::Float,
        "is_function" => Test::Function,
        "is_integer" => Test::Integer,
        "is_list" => Test::List,
        "is_map" => Test::Map,
        "is_number" => Test::Number,
        "is_pid" => Test::Pid,
        "is_port" => Test::Port,
        "is_record" => Test::Record,
        "is_reference" => Test::Reference,
        "is_tuple" => Test::Tuple,
        _ => return None,
    })
}

fn inline_of(name: &str, arity: usize) -> Option<(Inline, Type)> {
    let atom = ranges::of_kinds(Kinds::ATOM);
    Some(match (name, arity) {
        ("hd", 1) => (Inline::Head, Type::ANY),
        ("tl", 1) => (Inline::Tail, Type::ANY),
        ("element", 2) => (Inline::Element, Type::ANY),
        ("tuple_size", 1) => (Inline::TupleSize, ranges::SIZE),
        ("map_size", 1) => (Inline::MapSize, ranges::SIZE),
        ("bit_size", 1) => (Inline::BitSize, ranges::SIZE),
        ("byte_size", 1) => (Inline::ByteSize, ranges::SIZE),
        ("-", 1) => (Inline::Negate, Type::ANY),
        ("abs", 1) => (Inline::Abs, Type::ANY),
        ("bnot", 1) => (Inline::Complement, Type::ANY),
        ("not", 1) => (Inline::Not, atom),
        ("and", 2) => (Inline::Both, atom),
        ("or", 2) => (Inline::Either, atom),
        _ => return None,
    })
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Goes to `label` on failure, or raises if that is zero.
    pub(super) fn bif(&mut self, bif: BifName, arguments: &[Typed], label: u32) -> Typed {
        let name = if bif.name.0 == "erlang" { bif.name.1 } else { "" };
        let (op, ty) = match (name, arguments) {
            ("self", []) => return self.pure(Op::OwnPid, &[], ranges::of_kinds(Kinds::PID)),
            (_, &[a, b]) if let Some(op) = arithmetic_of(name) => {
                return self.arithmetic(op, bif, a, b, label);
            }
            (_, &[a, b]) if let Some((comparison, swapped)) = comparison_of(name) => {
                let (a, b) = if swapped { (b, a) } else { (a, b) };
                return self.boolean(|this, exit| this.compare(comparison, a, b, exit));
            }
            (_, &[value]) if let Some(test) = test_of(name) => {
                return self.boolean(|this, exit| this.test(test, value, exit));
            }
            ("is_function", &[fun, arity]) if let Some(arity) = self.constant_arity(arity) => {
                return self.boolean(|this, exit| this.test(Test::FunctionOf(arity), fun, exit));
            }
            _ if let Some(result) = self.map_bif(bif, arguments, label) => return result,
            ("map_get", _) => (Op::MapGet { key_first: true }, Type::ANY),
            _ if *bif.name == ("maps", "get") => (Op::MapGet { key_first: true }, Type::ANY),
            ("length" | "size", _) => (Op::Native, ranges::SIZE),
            _ => inline_of(name, arguments.len())
                .map_or((Op::Native, Type::ANY), |(op, ty)| (Op::Inline(op), ty)),
        };
        let exit = self.failure(label);
        self.compute(op, arguments, exit, Some(Native::Bif(bif)), ty)
    }

    pub(super) fn map_get(&mut self, map: Typed, key: Typed, exit: Exit) -> Typed {
        let map = Typed { ty: ranges::of_kinds(Kinds::MAP), ..map };
        let slow = Some(Native::Helper(Helper::MapGet));
        self.compute(Op::MapGet { key_first: false }, &[map, key], exit, slow, Type::ANY)
    }

    fn arithmetic(&mut self, op: Arithmetic, bif: BifName, a: Typed, b: Typed, label: u32) -> Typed {
        let ty = ranges::of_arithmetic(op, a.ty, b.ty);
        let small = [a.ty, b.ty, ty].into_iter().all(|ty| ranges::small_bounds(ty).is_some());
        let cannot_fail = small || matches!(op, Arithmetic::Min | Arithmetic::Max);
        let exit = if cannot_fail { Exit::None } else { self.failure(label) };
        let integers = a.ty.kinds.intersects(Kinds::INTEGER) && b.ty.kinds.intersects(Kinds::INTEGER);
        let op = if integers { Op::Arithmetic(op) } else { Op::Native };
        self.compute(op, &[a, b], exit, Some(Native::Bif(bif)), ty)
    }
}
