//! Compiling the expressions of guards and bodies.

use super::compile::{Compiler, Compiling, Dialect};
use super::{Operator, Shape, Step, variable};
use purlin_runtime::bif::Bif;
use purlin_term::{Atom, Term, View, atom};
use smallvec::{SmallVec, smallvec};
use std::ops::RangeInclusive;

/// The functions of `erlang` that a specification may call, at any arity that is a guard.
#[rustfmt::skip]
const GUARD_FUNCTIONS: &[&str] = &[
    "<", "=<", ">", ">=", "==", "/=", "=:=", "=/=", "not", "xor",
    "+", "-", "*", "/", "div", "rem", "band", "bor", "bxor", "bnot", "bsl", "bsr",
    "is_atom", "is_binary", "is_bitstring", "is_boolean", "is_float", "is_function", "is_integer", "is_list",
    "is_map", "is_map_key", "is_number", "is_pid", "is_port", "is_record", "is_reference", "is_tuple",
    "abs", "binary_part", "bit_size", "byte_size", "ceil", "element", "float", "floor", "hd", "length",
    "map_get", "map_size", "max", "min", "node", "round", "self", "size", "tl", "trunc", "tuple_size",
];

/// What is left to do, in place of recursion.
enum Task<'c> {
    Expression(Term<'c>),
    Emit(Step),
    /// Builds a value from operands whose steps begin at `start`.
    Build {
        shape: Shape,
        operands: usize,
        start: usize,
    },
    Shortcut(bool),
    /// Points that many of the latest shortcuts here.
    Land(usize),
}

type Tasks<'c> = SmallVec<[Task<'c>; 16]>;

impl<'c> Compiler<'c> {
    /// Appends steps that push the value of `expression`.
    pub fn expression(
        &mut self,
        expression: Term<'c>,
        in_guard: bool,
        steps: &mut Vec<Step>,
    ) -> Compiling<()> {
        let mut tasks: Tasks = smallvec![Task::Expression(expression)];
        let mut shortcuts = Vec::new();
        while let Some(task) = tasks.pop() {
            match task {
                Task::Expression(term) => {
                    let first = tasks.len();
                    self.expand(term, in_guard, steps.len(), &mut tasks)?;
                    tasks[first..].reverse();
                }
                Task::Emit(step) => steps.push(step),
                Task::Build { shape, operands, start } => self.build(shape, operands, start, steps),
                Task::Shortcut(on) => {
                    shortcuts.push((steps.len(), on));
                    steps.push(Step::Drop);
                }
                Task::Land(count) => {
                    for (at, on) in shortcuts.drain(shortcuts.len() - count..) {
                        steps[at] = Step::Shortcut { on, end: steps.len() };
                    }
                }
            }
        }
        Ok(())
    }

    /// A value whose operands are all constant is built now, and only once.
    fn build(&mut self, shape: Shape, operands: usize, start: usize, steps: &mut Vec<Step>) {
        if steps.len() - start != operands
            || !steps[start..].iter().all(|step| matches!(step, Step::Constant(_)))
        {
            return steps.push(Step::Build(shape, operands));
        }
        let first = self.constants.len() - operands;
        let value = shape.build(self.heap, &self.constants[first..]);
        self.constants.truncate(first);
        steps.truncate(start);
        steps.push(Step::Constant(self.constant(value)));
    }

    /// Appends the tasks for `term`, in the order of their steps.
    fn expand(
        &mut self,
        term: Term<'c>,
        in_guard: bool,
        start: usize,
        tasks: &mut Tasks<'c>,
    ) -> Compiling<()> {
        let first = tasks.len();
        let shape = match term.view() {
            View::Tuple([inner]) if inner.is_tuple() => {
                tasks.extend(inner.as_tuple().into_iter().flatten().copied().map(Task::Expression));
                Shape::Tuple
            }
            View::Tuple(call) => return self.call(term, call, in_guard, tasks),
            View::Cons(..) => {
                let mut elements = term.elements();
                tasks.extend(elements.by_ref().map(Task::Expression));
                tasks.push(Task::Expression(elements.rest()));
                Shape::List
            }
            View::Map(map) => {
                tasks.extend(map.iter().flat_map(|(key, value)| [key, value]).map(Task::Expression));
                Shape::Map
            }
            View::Atom(name) if name == atom!("$$") => {
                tasks.extend(self.variables.values().map(|&register| Task::Emit(Step::Register(register))));
                tasks.push(Task::Expression(Term::NIL));
                Shape::List
            }
            _ => {
                tasks.push(Task::Emit(self.leaf(term)?));
                return Ok(());
            }
        };
        tasks.push(Task::Build { shape, operands: tasks.len() - first, start });
        Ok(())
    }

    fn leaf(&mut self, term: Term<'c>) -> Compiling<Step> {
        Ok(match variable(term) {
            Some(number) => Step::Register(
                *self.variables.get(&number).ok_or_else(|| format!("Variable ${number} is unbound."))?,
            ),
            None if term == atom!("$_") => Step::Register(0),
            None => Step::Constant(self.constant(term)),
        })
    }

    fn call(
        &mut self,
        term: Term<'c>,
        call: &[Term<'c>],
        in_guard: bool,
        tasks: &mut Tasks<'c>,
    ) -> Compiling<()> {
        let Some((name, arguments)) =
            call.split_first().and_then(|(name, rest)| Some((name.as_atom()?, rest)))
        else {
            return Err(format!(
                "{term:?} is neither a function call, nor a tuple (tuples are written {{{{ ... }}}})."
            ));
        };
        let misuse = |how| Err(format!("Special form '{name}' called {how} in {term:?}."));
        let operator = match (name.name(), arguments) {
            ("const", &[value]) => {
                tasks.push(Task::Emit(Step::Constant(self.constant(value))));
                return Ok(());
            }
            ("const", _) => return misuse("with more than one argument"),
            ("self", [_, ..]) => return misuse("with arguments"),
            ("and" | "or" | "andalso" | "andthen" | "orelse", []) => return misuse("without arguments"),
            ("andalso" | "andthen" | "orelse", [leading @ .., last]) => {
                let on = name == atom!(orelse);
                tasks.extend(
                    leading.iter().flat_map(|&operand| [Task::Expression(operand), Task::Shortcut(on)]),
                );
                tasks.extend([Task::Expression(*last), Task::Land(leading.len())]);
                return Ok(());
            }
            ("current_stacktrace", [depth]) if depth.decode::<u32>().is_err() => {
                return misuse("with an argument that is no depth");
            }
            ("and", _) => Operator::And,
            ("or", _) => Operator::Or,
            (text, _) if let Some((arities, for_guards)) = trace_function(text) => {
                if self.dialect != Dialect::Trace {
                    return Err(format!("Special form '{name}' used in wrong dialect."));
                } else if in_guard && !for_guards {
                    return Err(format!("Special form '{name}' called in guard context."));
                } else if !arities.contains(&arguments.len()) {
                    return misuse(if *arities.end() == 0 {
                        "with arguments"
                    } else {
                        "with wrong number of arguments"
                    });
                }
                match text {
                    "message" => Operator::Message,
                    "return_trace" | "exception_trace" => Operator::Flag(name),
                    _ => Operator::Trace(name),
                }
            }
            _ => Operator::Bif(
                guard_function(name, arguments.len()).filter(|bif| bif.is_in(self.release)).ok_or_else(
                    || format!("Function {:?}/{} does_not_exist.", Term::atom(name), arguments.len()),
                )?,
            ),
        };
        tasks.extend(arguments.iter().copied().map(Task::Expression));
        tasks.push(Task::Emit(Step::Apply(operator, arguments.len())));
        Ok(())
    }
}

fn guard_function(name: Atom, arity: usize) -> Option<&'static Bif> {
    // `is_record/2` needs the record's definition.
    let allowed = GUARD_FUNCTIONS.contains(&name.name()) && (name != atom!(is_record) || arity == 3);
    Bif::find("erlang", name.name(), arity.try_into().ok()?).filter(|_| allowed)
}

/// The arities of a function that only trace specifications have, and whether a guard may call it.
fn trace_function(name: &str) -> Option<(RangeInclusive<usize>, bool)> {
    Some(match name {
        "is_seq_trace" | "get_tcw" => (0..=0, true),
        "return_trace" | "exception_trace" | "get_seq_token" | "process_dump" | "caller" | "caller_line" => {
            (0..=0, false)
        }
        "current_stacktrace" => (0..=1, false),
        "message" | "display" | "silent" | "set_tcw" => (1..=1, false),
        "enable_trace" | "disable_trace" => (1..=2, false),
        "set_seq_token" => (2..=2, false),
        "trace" => (2..=3, false),
        _ => return None,
    })
}
