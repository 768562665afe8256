//! The IR as text, for people and for snapshot tests. It shows no address, so it is the same on each run.

use crate::ir::{Definition, EdgeId, Exit, Function, Instruction, Op, Target, Value, widen};
use crate::liveness::Liveness;
use crate::{Environment, Helper, Native};
use purlin_term::Term;
use purlin_term::layout::{ATOM, NONE, PAYLOAD_SHIFT, TAG_BITS, TAG_HEADER, TAG_MASK, TAG_SMALL};
use std::fmt::{Display, Formatter, Result};

pub struct Listing<'a, 'm> {
    pub environment: &'a dyn Environment<'m>,
    pub function: &'a Function<'m>,
    pub liveness: &'a Liveness,
}

impl Display for Listing<'_, '_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for &block in &self.function.order {
            let parameters =
                self.function.parameters(block).iter().filter(|&&value| self.liveness.is_used(value));
            writeln!(f, "b{}({}):", block.0, self.values(parameters.copied()))?;
            for at in widen(&self.function.block(block).instructions) {
                if self.liveness.deaths(at).is_some() {
                    self.instruction(f, &self.function.instructions[at])?;
                }
            }
        }
        Ok(())
    }
}

impl Listing<'_, '_> {
    fn instruction(&self, f: &mut Formatter, instruction: &Instruction) -> Result {
        write!(f, "    ")?;
        if let Some(result) = instruction.result {
            write!(f, "{} = ", self.value(result))?;
        }
        match (instruction.op, instruction.slow) {
            (Op::Native, Some(Native::Bif(bif))) => write!(f, "Bif {}:{}", bif.name.0, bif.name.1)?,
            (Op::Native, Some(Native::Helper(helper))) => write!(f, "{helper:?}")?,
            (Op::Call { target, .. }, _) => write!(f, "Call {}", self.target(target))?,
            (Op::TailCall(target), _) => write!(f, "TailCall {}", self.target(target))?,
            (Op::Leave(number), _) => write!(f, "{:?}", self.function.departures[number as usize].reason)?,
            (Op::Switch { .. }, _) => write!(f, "Switch")?,
            (op, _) => write!(f, "{op:?}")?,
        }
        let bookkeeping = if instruction.slow == Some(Native::Helper(Helper::BuildBits)) { 3 } else { 0 };
        for operand in self.function.operands(instruction).iter().skip(bookkeeping) {
            let small = operand.small && self.function.constant(operand.value).is_none();
            write!(f, " {}{}", self.value(operand.value), if small { ":small" } else { "" })?;
        }
        let mut cases: Vec<_> = self.function.cases(instruction.op).iter().collect();
        cases.sort_by_key(|(_, edge)| edge.0);
        for &(word, edge) in cases {
            write!(f, " [{} {}]", case(word), self.edge(edge))?;
        }
        match instruction.exit {
            Exit::Edge(edge) if instruction.op == Op::Jump => writeln!(f, " {}", self.edge(edge)),
            Exit::Edge(edge) => writeln!(f, " else {}", self.edge(edge)),
            Exit::Raise(Some(edge)) => writeln!(f, " catch {}", self.edge(edge)),
            Exit::Raise(None) | Exit::None => writeln!(f),
        }
    }

    fn target(&self, target: Target) -> String {
        match target {
            Target::Local(function, _) => {
                let module = self.environment.module(function.unit);
                module.atoms[module.functions[function.number as usize].name].to_string()
            }
            Target::Import(unit, number, _) => {
                let module = self.environment.module(unit);
                let import = &module.imports[number as usize];
                format!("{}:{}", &module.atoms[import.module], &module.atoms[import.function])
            }
            other => format!("{other:?}"),
        }
    }

    fn edge(&self, edge: EdgeId) -> String {
        let used = self.function.bindings(edge).filter(|&(parameter, _)| self.liveness.is_used(parameter));
        format!("b{}({})", self.function.edge(edge).target.0, self.values(used.map(|(_, argument)| argument)))
    }

    fn values(&self, values: impl Iterator<Item = Value>) -> String {
        values.map(|value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn value(&self, value: Value) -> String {
        match self.function.value(value).definition {
            Definition::Computed | Definition::Literal(_) => format!("v{}", value.0),
            Definition::Float => format!("f{}", value.0),
            Definition::Term(term) => format!("{term:?}"),
            Definition::Raw(NONE) => "#none".into(),
            Definition::Raw(word) if word & TAG_MASK == TAG_HEADER => format!("#{word:x}"),
            Definition::Raw(_) => "#address".into(),
            Definition::Handler { .. } => "#handler".into(),
        }
    }
}

fn case(word: i64) -> String {
    let atom = (word as u8 == ATOM).then(|| purlin_term::Atom::at((word >> PAYLOAD_SHIFT) as u32)).flatten();
    match atom {
        Some(atom) => format!("{:?}", Term::atom(atom)),
        None if word as u64 & TAG_MASK == TAG_SMALL => (word >> TAG_BITS).to_string(),
        None => format!("#{word:x}"),
    }
}
