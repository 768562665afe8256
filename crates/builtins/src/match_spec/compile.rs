//! Compiling a specification's clauses and their heads.

use super::{Clause, Code, Program, Step, Test, variable};
use purlin_runtime::{Context, Release};
use purlin_term::{Heap, Term, View, atom};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;

/// What a specification is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Table,
    /// The subject is a list of arguments, and the body is run for its actions.
    Trace,
}

/// The error says what is wrong, as `erlang:match_spec_test/3` reports it.
pub type Compiling<T> = Result<T, String>;

pub(super) struct Compiler<'c> {
    pub heap: &'c Heap,
    pub dialect: Dialect,
    pub release: &'static Release,
    pub constants: Vec<Term<'c>>,
    /// The register of each variable of the current clause.
    pub variables: BTreeMap<u64, usize>,
    code: Code,
}

/// Compiles a list of `{Head, Guards, Body}`.
pub fn compile<'c>(cx: &'c Context, spec: Term<'c>, dialect: Dialect) -> Compiling<Program<'c>> {
    if !spec.is_cons() {
        return Err("Match programs are not in a list.".into());
    }
    let mut compiler = Compiler::new(cx, dialect);
    for clause in spec.as_list().ok_or("Match programs are not in a proper list.")? {
        compiler.clause(clause.as_array().ok_or("Match program part is not a tuple of arity 3.")?)?;
    }
    Ok(compiler.finish())
}

/// Compiles one head with `result` as its body.
pub fn compile_pattern<'c>(cx: &'c Context, head: Term<'c>, result: Term<'c>) -> Compiling<Program<'c>> {
    let mut compiler = Compiler::new(cx, Dialect::Table);
    compiler.clause([head, Term::NIL, cx.cons(result, Term::NIL)])?;
    Ok(compiler.finish())
}

impl<'c> Compiler<'c> {
    fn new(cx: &'c Context, dialect: Dialect) -> Self {
        Compiler {
            heap: cx,
            release: cx.node().config.release,
            dialect,
            constants: Vec::new(),
            variables: BTreeMap::new(),
            code: Code::default(),
        }
    }

    fn finish(self) -> Program<'c> {
        Program { code: self.code, constants: self.constants }
    }

    pub fn constant(&mut self, term: Term<'c>) -> usize {
        self.constants.push(term);
        self.constants.len() - 1
    }

    fn clause(&mut self, [head, guards, body]: [Term<'c>; 3]) -> Compiling<()> {
        self.variables.clear();
        let arguments = match (self.dialect, head.as_tuple()) {
            (Dialect::Table, _) => head,
            (Dialect::Trace, Some(arguments)) => self.heap.list(arguments),
            (Dialect::Trace, None) if head.as_list().is_some() || super::is_wildcard(head) => head,
            (Dialect::Trace, None) => return Err("Match head is invalid in this context.".into()),
        };
        let tests = self.head(arguments)?;
        let mut steps = Vec::new();
        for guard in expressions(guards)? {
            self.expression(guard, true, &mut steps)?;
            steps.push(Step::Guard);
        }
        if self.dialect == Dialect::Table && !body.is_cons() {
            return Err("Body clause does not return anything.".into());
        }
        steps.push(Step::Body);
        for expression in expressions(body)? {
            self.expression(expression, false, &mut steps)?;
            steps.push(Step::Drop);
        }
        match self.dialect {
            Dialect::Table => drop(steps.pop()),
            Dialect::Trace => steps.push(Step::Constant(self.constant(Term::TRUE))),
        }
        let head = self.constant(head);
        self.code.clauses.push(Clause { head, tests, steps });
        Ok(())
    }

    fn head(&mut self, head: Term<'c>) -> Compiling<Vec<Test>> {
        let (mut tests, mut registers) = (Vec::new(), 1);
        let mut pending: SmallVec<[(Term, usize); 16]> = smallvec![(head, 0)];
        while let Some((pattern, at)) = pending.pop() {
            if let Some(number) = variable(pattern) {
                let other = *self.variables.entry(number).or_insert(at);
                tests.extend((other != at).then_some(Test::Same { at, other }));
                continue;
            }
            let parts = registers;
            match pattern.view() {
                View::Atom(name) if name == atom!("_") => {}
                View::Tuple(elements) => {
                    tests.push(Test::Tuple { at, arity: elements.len(), parts });
                    registers += elements.len();
                    pending.extend(elements.iter().copied().zip(parts..registers).rev());
                }
                View::Cons(head, tail) => {
                    tests.push(Test::Cons { at, parts });
                    registers += 2;
                    pending.extend([(tail, parts + 1), (head, parts)]);
                }
                View::Map(map) => {
                    tests.push(Test::Map { at });
                    for (key, value) in map.iter() {
                        if key == atom!("_") {
                            return Err("Underscore found in map key.".into());
                        } else if variable(key).is_some() {
                            return Err("Variable found in map key.".into());
                        }
                        tests.push(Test::Field { at, key: self.constant(key), value: registers });
                        pending.push((value, registers));
                        registers += 1;
                    }
                }
                _ => tests.push(Test::Equal { at, constant: self.constant(pattern) }),
            }
        }
        self.code.registers = self.code.registers.max(registers);
        Ok(tests)
    }
}

fn expressions(list: Term<'_>) -> Compiling<purlin_term::List<'_>> {
    let problem = if list.is_cons() { "a proper list" } else { "a list" };
    list.as_list().ok_or_else(|| format!("Match expression is not {problem}."))
}
