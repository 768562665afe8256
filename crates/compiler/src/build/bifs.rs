//! BIFs that have an inline form. The BIF itself is the slow path, so errors come from one place.

use super::{Builder, Typed};
use crate::ir::{Arithmetic, Comparison, Inline, Op, Test};
use crate::{BifName, Environment, Native, ranges};
use purlin_beam::{Kinds, Operand, Type};
use purlin_term::layout::{SIZE_SHIFT, TAG_CONS, TAG_TUPLE};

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
    /// Goes to `label` on failure, or raises if that is zero. The result is meant for `target`.
    pub(super) fn bif(&mut self, bif: BifName, arguments: &[Typed], label: u32, target: Operand) -> Typed {
        let name = if bif.name.0 == "erlang" { bif.name.1 } else { "" };
        let (op, ty) = match (name, arguments) {
            ("self", []) => return self.pure(Op::OwnPid, &[], ranges::of_kinds(Kinds::PID)),
            (_, &[a, b]) if let Some(op) = arithmetic_of(name) => {
                return self.arithmetic(op, bif, a, b, label);
            }
            (_, &[a, b]) if let Some((comparison, swapped)) = comparison_of(name) => {
                let (a, b) = if swapped { (b, a) } else { (a, b) };
                return self.boolean(target, |this, exit| this.compare_as_seen(comparison, a, b, exit));
            }
            (_, &[value]) if let Some(test) = test_of(name) => {
                return self.boolean(target, |this, exit| _ = this.test(test, value, exit));
            }
            ("is_function", &[fun, arity]) if let Some(arity) = self.constant_arity(arity) => {
                return self.boolean(target, |this, exit| _ = this.test(Test::FunctionOf(arity), fun, exit));
            }
            _ if let Some(result) = self.map_bif(bif, arguments, label, target) => return result,
            _ if let Some(part) = self.known_part(name, arguments) => return part,
            (_, &[number])
                if *bif.name == ("math", "sqrt")
                    && let Some(root) = self.root(bif, number) =>
            {
                return root;
            }
            _ if bif.name.0 == "math" => (Op::Native, super::numbers::FLOAT),
            ("map_get", _) => (Op::MapGet { key_first: true }, Type::ANY),
            _ if *bif.name == ("maps", "get") => (Op::MapGet { key_first: true }, Type::ANY),
            ("length" | "size", _) => (Op::Native, ranges::SIZE),
            _ => inline_of(name, arguments.len())
                .map_or((Op::Native, Type::ANY), |(op, ty)| (Op::Inline(op), ty)),
        };
        let exit = self.failure(label);
        self.compute(op, arguments, exit, Some(Native::Bif(bif)), ty)
    }

    /// What a BIF reads of an object whose shape is known.
    fn known_part(&mut self, name: &str, arguments: &[Typed]) -> Option<Typed> {
        let &object = arguments.last().filter(|_| self.is_optimising())?;
        let mut arity = || {
            let header = self.known_word(object, TAG_TUPLE, 0).filter(|_| object.ty.kinds == Kinds::TUPLE)?;
            Some(self.function.constant(header.value)? >> SIZE_SHIFT)
        };
        match (name, arguments) {
            ("hd" | "tl", _) if object.ty.kinds == Kinds::CONS => {
                Some(self.load(object, TAG_CONS, (name == "tl").into()))
            }
            ("tuple_size", _) => arity().map(|arity| self.number(arity as usize)),
            ("element", &[index, _]) => {
                let arity = arity()?;
                let index = self.term_of(index)?.decode().ok().filter(|index| (1..=arity).contains(index))?;
                Some(self.load(object, TAG_TUPLE, index))
            }
            _ => None,
        }
    }
}
