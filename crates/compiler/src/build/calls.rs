//! Calls and returns.

use super::{Builder, Operands, Typed, x};
use crate::ir::{Comparison, Exit, Op, Target, Test};
use crate::{BifName, Callable, Environment, Event, FunctionId, Helper, Native};
use purlin_beam::Operand::{Label as To, Unsigned};
use purlin_beam::{Opcode, Operand, Type};
use purlin_term::layout::{PAYLOAD_SHIFT, TAG_BOXED};
use purlin_term::{Atom, Term, atom};

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn call(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (Return, _) => self.return_x0(),
            (Call | CallOnly | CallLast, &[Unsigned(arity), To(label), ..]) => {
                let Some(number) = self.module.function_at(label) else { return false };
                let (id, arguments) = (FunctionId { number, ..self.body.id }, self.arguments(arity));
                let is_done = match opcode {
                    Call => id == self.body.id && self.is_optimising() && self.try_build_list(&arguments),
                    _ => self.try_repeat(id, &arguments),
                };
                if !is_done && !self.try_inline(id, &arguments, opcode != Call, Event::InlinedLocal) {
                    self.call_local(id, &arguments, opcode != Call);
                }
            }
            (CallExt | CallExtOnly | CallExtLast, &[Unsigned(arity), Unsigned(number), ..]) => {
                self.call_import(number as u32, arity, opcode != CallExt)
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
    pub(super) fn forward_to_bif(&mut self) -> bool {
        let is_replaced =
            matches!(self.environment.local(self.body.id), Callable::Bif(_) | Callable::Callee(_));
        if is_replaced {
            let arguments = self.arguments(self.body.arity.into());
            self.call_local(self.body.id, &arguments, true);
        }
        is_replaced
    }

    pub(super) fn return_x0(&mut self) {
        let result = self.read(x(0));
        self.return_value(result);
    }

    fn guard_bif(&mut self, label: u32, number: u64, arguments: &[Operand], target: Operand) -> bool {
        let Callable::Bif(bif) = self.environment.import(self.body.id.unit, number as u32) else {
            return false;
        };
        let arguments = self.read_all(arguments);
        self.state.may_be_impossible = label != 0;
        let result = self.bif(bif, &arguments, label, target);
        self.state.may_be_impossible = false;
        self.write(target, result);
        true
    }

    pub(super) fn call_local(&mut self, id: FunctionId, arguments: &[Typed], is_tail: bool) {
        let callable = self.environment.local(id);
        let is_itself = id == self.frames[0].body.id && !matches!(self.mode, crate::Mode::Resuming(_));
        match callable {
            Callable::Bif(bif) => self.call_bif(bif, arguments, is_tail),
            Callable::Code(_) | Callable::Pending if is_itself => {
                self.call_target(Target::Itself, arguments, is_tail)
            }
            _ => self.call_target(Target::Local(id, callable), arguments, is_tail),
        }
    }

    fn call_import(&mut self, number: u32, arity: u64, is_tail: bool) {
        let (unit, arguments) = (self.body.id.unit, self.arguments(arity));
        let address = match self.environment.import(unit, number) {
            Callable::Bif(bif) => return self.call_bif(bif, &arguments, is_tail),
            Callable::Callee(address) => address,
            _ => 0,
        };
        let target = Target::Import(unit, number, address);
        if is_tail && self.imports_apply(number, 2) {
            self.call_helper(Helper::CheckApply, &arguments, 0, Type::ANY);
        } else if is_tail && self.imports_apply(number, 3) {
            let apply = self.constant(atom!(apply));
            self.raise_applied(arguments[0], apply, &arguments);
        }
        if is_tail && self.environment.sees_caller(unit, number) {
            self.state.frame().clear();
            self.call_target(target, &arguments, false);
            self.return_x0();
        } else if !self.try_inline_export(address, &arguments, is_tail) {
            self.call_target(target, &arguments, is_tail);
        }
    }

    fn try_inline_export(&mut self, callee: usize, arguments: &[Typed], is_tail: bool) -> bool {
        let target = if self.is_optimising() { self.environment.assume_target(callee) } else { None };
        target.is_some_and(|id| self.try_inline(id, arguments, is_tail, Event::InlinedRemote))
    }

    fn call_bif(&mut self, bif: BifName, arguments: &[Typed], is_tail: bool) {
        if self.is_optimising() && !self.state.is_receiving && self.try_throw_locally(bif, arguments) {
            return;
        }
        let result = self.bif(bif, arguments, 0, x(0));
        self.write(x(0), result);
        if matches!(
            (*bif.name, arguments.len()),
            (("erlang", "error" | "nif_error"), _) | (("erlang", "throw" | "exit"), 1)
        ) {
            self.terminate(Op::Unreachable, &[], Exit::None);
        } else if is_tail {
            self.return_x0();
        }
    }

    /// A `throw` whose handler is in this code is a jump, and its stack trace is known.
    fn try_throw_locally(&mut self, bif: BifName, arguments: &[Typed]) -> bool {
        let is = |operand: Typed, term: Term| self.term_of(operand).is_some_and(|known| known == term);
        let (reason, has_trace) = match (*bif.name, arguments) {
            (("erlang", "throw"), &[reason]) => (reason, true),
            // The Erlang compiler writes this where no handler looks at the stack trace.
            (("erlang", "raise"), &[class, reason, trace])
                if is(class, atom!(throw).into()) && is(trace, Term::NIL) =>
            {
                (reason, false)
            }
            _ => return false,
        };
        let Exit::Raise(Some(handler)) = self.failure(0) else { return false };
        let position = self.position(false);
        let trace = self.environment.local_trace(&self.function.positions, position);
        let Some([frames, oldest]) = trace.filter(|_| self.environment.assume_untraced(bif)) else {
            return false;
        };
        self.require_valid();
        self.note(Event::LocalThrow);
        let words = [atom!(throw).into(), frames, oldest].map(|term| self.lasting(term));
        // A raw stack trace that has only its class is empty.
        let trace =
            if has_trace { self.tuple(&words) } else { self.interned(|heap| heap.term((atom!(throw),))) };
        self.enter_handler(handler, [words[0], reason, trace]);
        true
    }

    pub(super) fn call_target(&mut self, target: Target, operands: &[Typed], is_tail: bool) {
        if is_tail && self.returns_outside() {
            return self.terminate(Op::TailCall(target), operands, Exit::None);
        }
        if is_tail {
            self.state.frame().clear();
        }
        let (frame, exit) = (self.frame_size(), self.failure(0));
        let result = self.compute(Op::Call { target, frame }, operands, exit, None, Type::ANY);
        // After a last call, the frame that waits is the caller's.
        if let (true, Some(_), Some(caller)) = (is_tail, self.current, self.frame().caller) {
            self.function.instructions.last_mut().into_iter().for_each(|call| call.position = caller);
        }
        self.state.after_call(0);
        self.state.last_call = self.facts.next_node();
        self.write(x(0), result);
        if is_tail {
            self.return_x0();
        }
    }

    /// BEAM has no tail call of a fun: it is a call that `deallocate` and `return` follow.
    fn call_fun(&mut self, arity: u64, fun: Operand, is_checked: bool) {
        let (mut operands, fun) = (self.arguments(arity), self.read(fun));
        let next = self.code.instructions[self.at + 1..].iter().map(|instruction| instruction.opcode);
        let is_tail = next.take(2).eq([Opcode::Deallocate, Opcode::Return]);
        if !is_checked {
            self.or_else(
                |this, exit| this.test(Test::FunctionOf(arity as u8), fun, exit),
                |this| {
                    let operands = this.counted(&[fun], &operands);
                    this.raise(Helper::BadCall, &operands);
                },
            );
        }
        let seen = self.watch_with(0, |this| this.load(fun, TAG_BOXED, 1)).constant();
        let known = self.known_callee(fun).filter(|_| self.is_optimising() && !self.state.is_receiving);
        if let Some(callee) = known.or(seen.map(|word| word as usize)).filter(|_| self.current.is_some())
            && let Some(id) = self.environment.assume_target(callee)
            && (known.is_some() || self.inlinable(id, &operands, true).is_some())
        {
            if known.is_none() {
                self.note(Event::GuessedFun);
                let (callee, exit) = (self.raw(callee as u64), self.bail(Event::LeftTarget));
                self.require_word(fun, TAG_BOXED, 1, callee, exit);
            }
            let arguments = self.with_free_variables(id, fun, &operands);
            if !self.try_inline(id, &arguments, is_tail, Event::InlinedFun) {
                self.require_valid();
                self.call_local(id, &arguments, is_tail);
            }
            return;
        }
        operands.push(fun);
        self.call_target(Target::Fun, &operands, is_tail);
    }

    fn imports_apply(&self, number: u32, arity: u8) -> bool {
        let (import, atoms) = (self.module.imports[number as usize], &self.module.atoms);
        (&atoms[import.module], &atoms[import.function], import.arity) == ("erlang", "apply", arity)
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
        let callee = match self.stable_export([name[0], name[1]], arity as u8) {
            Some(callee) if self.try_inline_export(callee, &operands, is_tail) => return,
            Some(callee) => self.raw(callee as u64),
            None => self.find_export(&name, &operands, is_tail),
        };
        operands.push(callee);
        self.call_target(Target::Callee, &operands, is_tail);
    }

    fn find_export(&mut self, name: &[Typed], arguments: &[Typed], is_tail: bool) -> Typed {
        if is_tail {
            self.raise_applied(name[0], name[1], arguments);
        }
        let find = Some(Native::Helper(Helper::FindExport));
        self.or_else(
            |this, exit| this.compute(Op::Native, name, exit, find, Type::ANY),
            |this| {
                let operands = this.counted(&name[..2], arguments);
                this.raise(Helper::BadApply, &operands);
            },
        )
    }

    /// The `Callee` of a module and function that are known or have always been the same.
    fn stable_export(&mut self, name: [Typed; 2], arity: u8) -> Option<usize> {
        let [module, function] = [0, 1].map(|at| {
            let seen = Some(self.watch(at as u8, name[at])).filter(|seen| seen.is_atom());
            let known = self.term_of(name[at]).filter(|_| self.is_optimising());
            known.map_or_else(|| Atom::at((seen?.constant()? >> PAYLOAD_SHIFT) as u32), |term| term.as_atom())
        });
        let atoms = [module?, function?];
        let callee = self.environment.export(atoms[0], atoms[1], arity)?;
        for (value, atom) in name.into_iter().zip(atoms) {
            if self.term_of(value).is_none() {
                self.note(Event::GuessedApply);
                let (atom, exit) = (self.constant(atom), self.bail(Event::LeftTarget));
                self.compare(Comparison::Same, value, atom, exit);
            }
        }
        Some(callee)
    }

    pub(super) fn wait(&mut self, label: u32) {
        let frame = self.state.frame().len() as u16;
        self.emit(Op::Call { target: Target::Wait, frame }, &[], Exit::None, None);
        self.state.after_call(0);
        self.jump(label);
    }
}
