//! Calls and returns.

use super::{Builder, Operands, Typed, x};
use crate::ir::{Comparison, Exit, Op, Target, Test};
use crate::{Callable, Environment, Helper, Native};
use purlin_beam::Operand::{Label as To, Unsigned};
use purlin_beam::{Opcode, Operand, Type};
use purlin_term::atom;

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn call(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (Return, _) => self.return_x0(),
            (CallOnly | CallLast, &[Unsigned(arity), To(label), ..]) if label == self.entry_label => {
                self.state.frame().clear();
                self.state.after_call(arity as usize);
                self.jump(label);
            }
            (Call | CallOnly | CallLast, &[Unsigned(arity), To(label), ..]) => {
                let Some(number) = self.module.function_at(label) else { return false };
                let callable = self.environment.local(number);
                let target =
                    if label == self.entry_label { Target::Itself } else { Target::Local(number, callable) };
                self.call_named(callable, target, arity, opcode != Call);
            }
            (CallExt | CallExtOnly | CallExtLast, &[Unsigned(arity), Unsigned(number), ..]) => {
                let callable = self.environment.import(number as u32);
                let address = if let Callable::Callee(address) = callable { address } else { 0 };
                let target = Target::Import(number as u32, address);
                if opcode != CallExt && self.imports_apply(number) {
                    let (arguments, apply) = (self.arguments(arity), self.constant(atom!(apply)));
                    self.raise_applied(arguments[0], apply, &arguments);
                }
                if opcode != CallExt && self.environment.sees_caller(number as u32) {
                    self.state.frame().clear();
                    self.call_named(callable, target, arity, false);
                    self.return_x0();
                } else {
                    self.call_named(callable, target, arity, opcode != CallExt);
                }
            }
            (CallFun, &[Unsigned(arity)]) => self.call_fun(arity, x(arity), false),
            (CallFun2, &[hint, Unsigned(arity), fun]) => {
                self.call_fun(arity, fun, self.name_of(hint) != "unsafe")
            }
            (Apply | ApplyLast, &[Unsigned(arity), ..]) => self.apply(arity, opcode == ApplyLast),
            (Bif0, &[Unsigned(number), target]) => return self.guard_bif(0, number, &[], target),
            (Bif1 | Bif2 | Bif3, &[To(label), Unsigned(number), ref arguments @ .., target])
            | (GcBif1 | GcBif2 | GcBif3, &[To(label), _, Unsigned(number), ref arguments @ .., target]) => {
                return self.guard_bif(label, number, arguments, target);
            }
            _ => return false,
        }
        true
    }

    /// A fun can lead to a function that a BIF replaces. Returns whether this is one.
    pub(super) fn forward_to_bif(&mut self, number: u32) -> bool {
        let callable = self.environment.local(number);
        let is_replaced = matches!(callable, Callable::Bif(_) | Callable::Callee(_));
        if is_replaced && self.enter(self.entry_label) {
            self.call_named(callable, Target::Local(number, callable), self.function.arity.into(), true);
        }
        is_replaced
    }

    fn return_x0(&mut self) {
        let result = self.read(x(0));
        self.terminate(Op::Return, &[result], Exit::None);
    }

    fn guard_bif(&mut self, label: u32, number: u64, arguments: &[Operand], target: Operand) -> bool {
        let Callable::Bif(bif) = self.environment.import(number as u32) else { return false };
        let arguments = self.read_all(arguments);
        self.state.may_be_impossible = label != 0;
        let result = self.bif(bif, &arguments, label);
        self.state.may_be_impossible = false;
        self.write(target, result);
        true
    }

    fn call_named(&mut self, callable: Callable, target: Target, arity: u64, is_tail: bool) {
        let arguments = self.arguments(arity);
        let Callable::Bif(bif) = callable else { return self.call_target(target, &arguments, is_tail) };
        let result = self.bif(bif, &arguments, 0);
        self.write(x(0), result);
        if matches!(
            (*bif.name, arity),
            (("erlang", "error" | "nif_error"), _) | (("erlang", "throw" | "exit"), 1)
        ) {
            self.terminate(Op::Unreachable, &[], Exit::None);
        } else if is_tail {
            self.return_x0();
        }
    }

    fn call_target(&mut self, target: Target, operands: &[Typed], is_tail: bool) {
        if is_tail {
            return self.terminate(Op::TailCall(target), operands, Exit::None);
        }
        let (frame, exit) = (self.state.frame().len() as u16, self.failure(0));
        let result = self.compute(Op::Call { target, frame }, operands, exit, None, Type::ANY);
        self.state.after_call(0);
        self.write(x(0), result);
    }

    /// BEAM has no tail call of a fun: it is a call that `deallocate` and `return` follow.
    fn call_fun(&mut self, arity: u64, fun: Operand, is_checked: bool) {
        let (mut operands, fun) = (self.arguments(arity), self.read(fun));
        if !is_checked {
            self.or_else(
                |this, exit| this.test(Test::FunctionOf(arity as u8), fun, exit),
                |this| {
                    let operands = this.counted(&[fun], &operands);
                    this.raise(Helper::BadCall, &operands);
                },
            );
        }
        operands.push(fun);
        self.call_target(Target::Fun, &operands, self.returns_next);
    }

    fn imports_apply(&self, number: u64) -> bool {
        let (import, atoms) = (self.module.imports[number as usize], &self.module.atoms);
        (&atoms[import.module], &atoms[import.function], import.arity) == ("erlang", "apply", 3)
    }

    /// Before a last call, so that an exception that it stands for shows this function.
    fn raise_applied(&mut self, module: Typed, function: Typed, arguments: &[Typed]) {
        let erlang = self.constant(atom!(erlang));
        self.skippable(|this, exit| {
            this.compare(Comparison::Same, module, erlang, exit);
            let operands = this.counted(&[function], arguments);
            this.call_helper(Helper::RaiseApplied, &operands, 0, Type::ANY);
        });
    }

    fn apply(&mut self, arity: u64, is_tail: bool) {
        let mut operands = self.arguments(arity);
        let name: Operands =
            [self.read(x(arity)), self.read(x(arity + 1)), self.number(arity as usize)].into_iter().collect();
        if is_tail {
            self.raise_applied(name[0], name[1], &operands);
        }
        let find = Some(Native::Helper(Helper::FindExport));
        let callee = self.or_else(
            |this, exit| this.compute(Op::Native, &name, exit, find, Type::ANY),
            |this| {
                let operands = this.counted(&name[..2], &operands);
                this.raise(Helper::BadApply, &operands);
            },
        );
        operands.push(callee);
        self.call_target(Target::Callee, &operands, is_tail);
    }

    pub(super) fn wait(&mut self, label: u32) {
        let frame = self.state.frame().len() as u16;
        self.emit(Op::Call { target: Target::Wait, frame }, &[], Exit::None, None);
        self.state.after_call(0);
        self.jump(label);
    }
}
