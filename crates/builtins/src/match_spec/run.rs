//! Running a compiled specification.

use super::{Clause, Operator, Spec, Step, Test};
use purlin_runtime::Context;
use purlin_runtime::trace::Site;
use purlin_term::{Atom, Term, atom};
use smallvec::{SmallVec, smallvec};

/// Runs one specification on many subjects, which all live for `'a`.
///
/// Results are built on the process's heap but point into the subject and the specification, so
/// they must be copied if they are to outlive either.
pub struct Matcher<'a> {
    cx: &'a Context,
    spec: Spec<'a>,
    registers: SmallVec<[Term<'a>; 16]>,
    stack: SmallVec<[Term<'a>; 16]>,
    /// What the body of a trace specification asked for.
    pub actions: Actions<'a>,
}

#[derive(Default)]
pub struct Actions<'a> {
    pub message: Option<Term<'a>>,
    /// `return_trace` and `exception_trace`.
    pub flags: Vec<Atom>,
    /// The traced event, if there is one.
    pub site: Option<Site>,
}

impl<'a> Matcher<'a> {
    pub fn new(cx: &'a Context, spec: Spec<'a>) -> Self {
        let registers = smallvec![Term::NIL; spec.code.registers];
        Matcher { cx, spec, registers, stack: SmallVec::new(), actions: Actions::default() }
    }

    /// The result of the first clause that matches.
    #[inline]
    pub fn run(&mut self, subject: Term<'a>) -> Option<Term<'a>> {
        *self.registers.first_mut()? = subject;
        self.spec.code.clauses.iter().find_map(|clause| {
            self.head(clause)?;
            self.evaluate(clause)
        })
    }

    #[inline]
    fn head(&mut self, clause: &Clause) -> Option<()> {
        let (registers, constants) = (self.registers.as_mut_slice(), self.spec.constants);
        for &test in &clause.tests {
            match test {
                Test::Tuple { at, arity, parts } => {
                    let elements = registers[at].as_tuple().filter(|elements| elements.len() == arity)?;
                    registers[parts..parts + arity].copy_from_slice(elements);
                }
                Test::Cons { at, parts } => {
                    (registers[parts], registers[parts + 1]) = registers[at].as_cons()?
                }
                Test::Map { at } => registers[at].is_map().then_some(())?,
                Test::Field { at, key, value } => {
                    registers[value] = registers[at].as_map()?.get(constants[key])?
                }
                Test::Equal { at, constant } => (registers[at] == constants[constant]).then_some(())?,
                Test::Same { at, other } => (registers[at] == registers[other]).then_some(())?,
            }
        }
        Some(())
    }

    #[inline]
    fn evaluate(&mut self, clause: &Clause) -> Option<Term<'a>> {
        self.stack.clear();
        // What a failed call gives; in a guard, the clause fails.
        let mut on_failure = None;
        let mut next = 0;
        while let Some(&step) = clause.steps.get(next) {
            next += 1;
            let (operands, value) = match step {
                Step::Constant(index) => (0, self.spec.constants[index]),
                Step::Register(index) => (0, self.registers[index]),
                Step::Build(shape, count) => {
                    (count, shape.build(self.cx, &self.stack[self.stack.len() - count..]))
                }
                Step::Apply(operator, count) => (count, self.apply(operator, count).or(on_failure)?),
                Step::Shortcut { on, end } => match self.stack.pop()?.as_bool() {
                    Some(value) if value != on => continue,
                    value => {
                        next = end;
                        (0, value.map(Term::bool).or(on_failure)?)
                    }
                },
                Step::Guard => {
                    self.stack.pop().filter(|value| value.is(Term::TRUE))?;
                    continue;
                }
                Step::Body => {
                    on_failure = Some(atom!(EXIT).into());
                    continue;
                }
                Step::Drop => {
                    self.stack.pop();
                    continue;
                }
            };
            self.stack.truncate(self.stack.len() - operands);
            self.stack.push(value);
        }
        self.stack.pop()
    }

    #[inline]
    fn apply(&mut self, operator: Operator, count: usize) -> Option<Term<'a>> {
        let operands = &self.stack[self.stack.len() - count..];
        let mut booleans = operands.iter().map(|operand| operand.as_bool());
        match operator {
            Operator::Bif(bif) => return bif.call(self.cx, operands).ok(),
            Operator::And => return booleans.try_fold(true, |all, one| Some(all & one?)).map(Term::bool),
            Operator::Or => return booleans.try_fold(false, |any, one| Some(any | one?)).map(Term::bool),
            Operator::Message => self.actions.message = operands.first().copied(),
            Operator::Flag(flag) => self.actions.flags.push(flag),
            Operator::Trace(name) => return super::trace::act(self.cx, self.actions.site, name, operands),
        }
        Some(Term::TRUE)
    }
}
