//! What each BEAM instruction means.

use super::knowledge::Fact;
use super::numbers::FLOAT;
use super::{Builder, Operands, Typed, UNSET, offset, x};
use crate::ir::{Comparison, EdgeId, Exit, FloatOp, Op, Test};
use crate::{Environment, Helper, Native, ranges};
use purlin_beam::Operand::{Fr, Label as To, List, Unsigned};
use purlin_beam::{Instruction, Kinds, Opcode, Operand, Type};
use purlin_term::layout::{HEAP_SLACK, Kind, SIZE_SHIFT, TAG_BOXED, TAG_CONS, TAG_TUPLE, fun_header};
use purlin_term::{Atom, Term, atom};

const TUPLE: Type = ranges::of_kinds(Kinds::TUPLE);

fn test_of(opcode: Opcode) -> Option<Test> {
    Some(match opcode {
        Opcode::IsAnyNativeRecord => Test::Record,
        Opcode::IsAtom => Test::Atom,
        Opcode::IsBinary => Test::Binary,
        Opcode::IsBitstr => Test::Bitstring,
        Opcode::IsBoolean => Test::Boolean,
        Opcode::IsNonemptyList => Test::Cons,
        Opcode::IsFloat => Test::Float,
        Opcode::IsFunction => Test::Function,
        Opcode::IsInteger => Test::Integer,
        Opcode::IsList => Test::List,
        Opcode::IsMap => Test::Map,
        Opcode::IsNumber => Test::Number,
        Opcode::IsPid => Test::Pid,
        Opcode::IsPort => Test::Port,
        Opcode::IsReference => Test::Reference,
        Opcode::IsTuple => Test::Tuple,
        _ => return None,
    })
}

fn comparison_of(opcode: Opcode) -> Option<Comparison> {
    Some(match opcode {
        Opcode::IsLt => Comparison::Less,
        Opcode::IsGe => Comparison::NotLess,
        Opcode::IsEq => Comparison::Equal,
        Opcode::IsNe => Comparison::NotEqual,
        Opcode::IsEqExact => Comparison::Same,
        Opcode::IsNeExact => Comparison::NotSame,
        _ => return None,
    })
}

fn float_op_of(opcode: Opcode) -> Option<FloatOp> {
    Some(match opcode {
        Opcode::Fadd => FloatOp::Add,
        Opcode::Fsub => FloatOp::Subtract,
        Opcode::Fmul => FloatOp::Multiply,
        Opcode::Fdiv => FloatOp::Divide,
        _ => return None,
    })
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Translates the first of `instructions`, and returns how many that took.
    pub(super) fn translate(&mut self, instructions: &[Instruction]) -> usize {
        let Instruction { opcode, operands } = instructions[0];
        let operands = self.code.operands(operands);
        let known = self.data(opcode, operands)
            || self.branch(opcode, operands)
            || self.call(opcode, operands)
            || self.exception(opcode, operands)
            || self.receive(opcode, operands)
            || self.float(opcode, operands)
            || self.map(opcode, operands)
            || self.match_bits(opcode, operands)
            || self.native_record(opcode, operands);
        if known {
            return 1;
        }
        self.build_bits(instructions).unwrap_or_else(|| {
            self.invalid();
            1
        })
    }

    fn data(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (Move, &[source, target]) => {
                let value = self.fetch(source);
                self.write(target, value);
            }
            (Line, &[Unsigned(line)]) => self.line = line as u32,
            (ExecutableLine, &[Unsigned(line), Unsigned(index)]) => {
                self.line = line as u32;
                self.count(Some(index as u32));
            }
            (TestHeap | OnLoad | NifStart | DebugLine, _) => {}
            (Swap, &[a, b]) => {
                let values = (self.fetch(a), self.fetch(b));
                self.write(a, values.1);
                self.write(b, values.0);
            }
            (Allocate | AllocateHeap, &[Unsigned(slots), ..]) => {
                *self.state.frame() = smallvec::smallvec![UNSET; slots as usize];
            }
            (Deallocate, _) => self.state.frame().clear(),
            (Trim, &[Unsigned(slots), _]) => {
                let frame = self.state.frame();
                frame.drain(..frame.len().min(slots as usize));
            }
            (InitYregs, &[List(registers)]) => {
                let nil = self.constant(Term::NIL);
                self.code.operands(registers).iter().for_each(|&register| self.write(register, nil));
            }
            (GetList, &[list, head, tail]) => {
                let list = self.read(list);
                let values = (self.load(list, TAG_CONS, 0), self.load(list, TAG_CONS, 1));
                self.write(head, values.0);
                self.write(tail, values.1);
            }
            (GetHd | GetTl, &[list, target]) => {
                let list = self.read(list);
                let value = self.load(list, TAG_CONS, (opcode == GetTl).into());
                self.write(target, value);
            }
            (GetTupleElement, &[tuple, Unsigned(index), target]) => {
                let tuple = self.read(tuple);
                let value = self.load(tuple, TAG_TUPLE, 1 + index);
                self.write(target, value);
            }
            (SetTupleElement, &[value, tuple, Unsigned(index)]) => {
                // Nothing may be allocated here, or the tuple could grow old.
                let operands = [self.fetch(tuple), self.fetch(value)];
                self.emit(Op::Store(offset(TAG_TUPLE, 1 + index)), &operands, Exit::None, None);
                self.state.last_call = self.facts.next_node();
                self.learn(operands[0], Fact::Holds(offset(TAG_TUPLE, 1 + index), operands[1].value));
            }
            (PutList, &[head, tail, target]) => {
                let words = self.read_all(&[head, tail]);
                let cell = self.allocate(TAG_CONS, &words, ranges::of_kinds(Kinds::CONS));
                self.write(target, cell);
            }
            (PutTuple2, &[target, List(elements)]) => {
                let elements = self.read_all(self.code.operands(elements));
                let tuple = self.tuple(&elements);
                self.write(target, tuple);
            }
            (UpdateRecord, &[hint, Unsigned(arity), tuple, target, List(updates)]) => {
                let unshared = self.name_of(hint) == "inplace";
                let (tuple, updates) = (self.read(tuple), self.code.operands(updates));
                let updated = self.update_record(tuple, arity, updates, unshared);
                self.write(target, updated);
            }
            (MakeFun3, &[Unsigned(number), target, List(environment)]) => {
                let lambda = &self.module.lambdas[number as usize];
                let arity = self.module.functions[lambda.function as usize].arity - lambda.free;
                let callee = self.environment.lambda(self.body.id, number as u32);
                let mut words = self.read_all(self.code.operands(environment));
                let front = [fun_header(arity, words.len()), callee as u64].map(|word| self.raw(word));
                words.insert_from_slice(0, &front);
                let fun = self.allocate(TAG_BOXED, &words, ranges::of_kinds(Kinds::FUN));
                self.write(target, fun);
            }
            _ => return false,
        }
        true
    }

    /// The name of an atom operand, or nothing.
    pub(super) fn name_of(&self, operand: Operand) -> &'m str {
        if let Operand::Atom(number) = operand { &self.module.atoms[number] } else { "" }
    }

    pub(super) fn tuple(&mut self, elements: &[Typed]) -> Typed {
        if elements.len() < HEAP_SLACK {
            let mut words = Operands::from_slice(&[self.raw(Kind::Tuple.header(elements.len()))]);
            words.extend_from_slice(elements);
            return self.allocate(TAG_TUPLE, &words, TUPLE);
        }
        let arity = self.number(elements.len());
        let tuple = self.run_helper(Helper::NewTuple, &[arity], TUPLE);
        for (word, &element) in (1..).zip(elements) {
            self.emit(Op::Store(offset(TAG_TUPLE, word)), &[tuple, element], Exit::None, None);
        }
        tuple
    }

    fn update_record(&mut self, tuple: Typed, arity: u64, updates: &[Operand], unshared: bool) -> Typed {
        let updates = updates.as_chunks().0.iter().filter_map(|&[index, value]| match index {
            Unsigned(index) if (1..=arity).contains(&index) => Some((index as usize, value)),
            _ => None,
        });
        if arity >= HEAP_SLACK as u64 {
            let arity = arity.min(u16::MAX.into());
            let mut elements: Operands = (1..=arity).map(|word| self.load(tuple, TAG_TUPLE, word)).collect();
            for (index, value) in updates.filter(|&(index, _)| index <= arity as usize) {
                elements[index - 1] = self.read(value);
            }
            return self.tuple(&elements);
        }
        let updates: Vec<_> = updates.map(|(index, value)| (index, self.read(value))).collect();
        let header = self.raw(Kind::Tuple.header(arity as usize));
        self.updated(tuple, TAG_TUPLE, header, &updates, unshared)
    }

    /// A copy of the object, which has this tag and header, with new values for some of its words.
    pub(super) fn updated(
        &mut self,
        object: Typed,
        tag: u64,
        header: Typed,
        updates: &[(usize, Typed)],
        unshared: bool,
    ) -> Typed {
        let size = self.function.constant(header.value).unwrap_or(0) >> SIZE_SHIFT;
        let ty = ranges::of_kinds(if tag == TAG_TUPLE { Kinds::TUPLE } else { Kinds::MAP });
        // A map that does not change must stay shared, which is known only when it is updated.
        if tag == TAG_TUPLE
            && matches!(self.function.made_by(object.value), Some((Op::Allocate(_), words)) if words.len() as u64 == 1 + size)
        {
            let mut words: Operands = (0..=size).map(|word| self.load(object, tag, word)).collect();
            updates.iter().for_each(|&(word, value)| words[word] = value);
            return self.allocate(tag, &words, ty);
        }
        let mut operands = Operands::from_slice(&[object]);
        for &(word, value) in updates {
            operands.extend([self.number(word), value]);
        }
        let first = self.known_word(object, tag, 1);
        let copy = self.pure(Op::Update { tag: tag as u8, size: size as u16, unshared }, &operands, ty);
        let first = first.filter(|_| updates.iter().all(|&(word, _)| word != 1)).map(|first| (1, first));
        for (word, value) in [(0, header)].into_iter().chain(first).chain(updates.iter().copied()) {
            self.learn(copy, Fact::Holds(offset(tag, word as u64), value.value));
        }
        copy
    }

    fn branch(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (Jump, &[To(label)]) => self.jump(label),
            (SelectVal, &[value, To(default), List(cases)]) => {
                let value = self.read(value);
                let mut words = Vec::new();
                for case in self.code.operands(cases).as_chunks::<2>().0 {
                    let (constant, To(label)) = (self.read(case[0]), case[1]) else { continue };
                    match self.term_of(constant).filter(|term| term.is_immediate()) {
                        Some(_) => words.push((constant, label)),
                        None => {
                            let exit = self.failure(label);
                            self.compare(Comparison::NotSame, value, constant, exit);
                        }
                    }
                }
                self.switch(value, false, words, default);
            }
            (SelectTupleArity, &[tuple, To(default), List(cases)]) => {
                let tuple = self.read(tuple);
                let cases = self.code.operands(cases).as_chunks().0.iter().filter_map(|case| match *case {
                    [Unsigned(arity), To(label)] => {
                        Some((self.raw(Kind::Tuple.header(arity as usize)), label))
                    }
                    _ => None,
                });
                let cases = cases.collect();
                self.switch(tuple, true, cases, default);
            }
            (IsNil, &[To(label), value]) => {
                self.guard(label, &[value, Operand::Nil], |this, operands, exit| {
                    this.compare(Comparison::Same, operands[0], operands[1], exit)
                })
            }
            (TestArity, &[To(label), tuple, Unsigned(arity)]) => {
                self.guard(label, &[tuple], |this, tuple, exit| this.require_arity(tuple[0], arity, exit))
            }
            (IsTaggedTuple, &[To(label), tuple, Unsigned(arity), tag]) => {
                self.guard(label, &[tuple, tag], |this, operands, exit| {
                    this.is_record(operands[0], operands[1], arity, exit)
                });
            }
            (IsFunction2, &[To(label), fun, arity]) => {
                self.guard(label, &[fun, arity], |this, operands, exit| {
                    match this.constant_arity(operands[1]) {
                        Some(arity) => _ = this.test(Test::FunctionOf(arity), operands[0], exit),
                        None => {
                            this.emit(Op::Native, operands, exit, Some(Native::Helper(Helper::IsFunction)))
                        }
                    }
                })
            }
            (_, &[To(label), value]) if let Some(test) = test_of(opcode) => {
                self.guard(label, &[value], |this, operands, exit| {
                    this.test_as_seen(test, operands[0], exit)
                });
            }
            (_, &[To(label), a, b]) if let Some(comparison) = comparison_of(opcode) => {
                self.guard(label, &[a, b], |this, pair, exit| {
                    this.compare_as_seen(comparison, pair[0], pair[1], exit)
                });
            }
            _ => return false,
        }
        true
    }

    pub(super) fn guard(
        &mut self,
        label: u32,
        operands: &[Operand],
        test: impl FnOnce(&mut Self, &[Typed], Exit),
    ) {
        let operands = self.read_all(operands);
        let exit = self.failure(label);
        test(self, &operands, exit);
    }

    pub(super) fn constant_arity(&self, arity: Typed) -> Option<u8> {
        self.term_of(arity)?.decode().ok()
    }

    pub(super) fn tagged_error(&mut self, tag: Atom, value: Operand) {
        let operands = [self.constant(tag), self.read(value)];
        self.raise(Helper::TaggedError, &operands);
    }

    fn exception(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (FuncInfo, _) => {
                let arguments = self.arguments(self.body.arity.into());
                let operands = self.counted(&[], &arguments);
                self.raise(Helper::FunctionClause, &operands);
            }
            (Badmatch, &[value]) => self.tagged_error(atom!(badmatch), value),
            (Badrecord, &[value]) => self.tagged_error(atom!(badrecord), value),
            (CaseEnd, &[value]) => self.tagged_error(atom!(case_clause), value),
            (TryCaseEnd, &[value]) => self.tagged_error(atom!(try_clause), value),
            (IfEnd, _) => {
                let reason = self.constant(atom!(if_clause));
                self.raise(Helper::Error, &[reason]);
            }
            (Try | Catch, &[slot, To(label)]) => {
                let handler = self.handler(label, opcode == Catch);
                self.write(slot, handler);
            }
            (TryEnd, &[slot]) => self.state.set(slot, UNSET),
            (TryCase, &[slot]) => {
                self.state.set(slot, UNSET);
                for number in 0..3 {
                    let value = self.pure(Op::Argument(number), &[], Type::ANY);
                    self.write(x(number.into()), value);
                }
            }
            (CatchEnd, &[slot]) => {
                self.state.set(slot, UNSET);
                let (value, slow) = (self.read(x(0)), Some(Native::Helper(Helper::Caught)));
                let value = self.compute(Op::OrSlow, &[value], Exit::Raise(None), slow, Type::ANY);
                self.write(x(0), value);
            }
            (Raise, &[trace, reason]) => self.raise_again(trace, reason),
            (RawRaise, _) => self.helper_as_call(Helper::RaiseAs, 3),
            (BuildStacktrace, _) => self.helper_as_call(Helper::BuildStacktrace, 1),
            _ => return false,
        }
        true
    }

    /// A raw stack trace holds its class, so a handler in this function needs only a jump.
    fn raise_again(&mut self, trace: Operand, reason: Operand) {
        let (trace, reason) = (self.read(trace), self.read(reason));
        let Exit::Raise(Some(handler)) = self.failure(0) else {
            return self.raise(Helper::Reraise, &[trace, reason]);
        };
        let class = self.load(trace, TAG_TUPLE, 1);
        self.enter_handler(handler, [class, reason, trace]);
    }

    /// Jumps to a handler with class, reason and raw stack trace.
    pub(super) fn enter_handler(&mut self, handler: EdgeId, exception: [Typed; 3]) {
        for (number, value) in (0..).zip(exception) {
            self.emit(Op::SetArgument(number), &[value], Exit::None, None);
        }
        self.terminate(Op::Jump, &[], Exit::Edge(handler));
    }

    /// For instructions that take their operands, and leave their result, as a call does.
    pub(super) fn helper_as_call(&mut self, helper: Helper, arity: u64) {
        let arguments = self.arguments(arity);
        let result = self.call_helper(helper, &arguments, 0, Type::ANY);
        self.write(x(0), result);
    }

    fn receive(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        let helper = match (opcode, operands) {
            (Send, _) => {
                self.helper_as_call(Helper::Send, 2);
                // A sender that has filled a connection's buffer waits here.
                self.emit(Op::Poll, &[], Exit::None, None);
                self.state.is_valid = false;
                return true;
            }
            (LoopRec, &[To(label), target]) => {
                self.state.is_receiving = true;
                let (exit, slow) = (self.failure(label), Some(Native::Helper(Helper::PeekMessage)));
                let message = self.compute(Op::PeekMessage, &[], exit, slow, Type::ANY);
                self.write(target, message);
                return true;
            }
            (LoopRecEnd, &[To(label)]) => {
                self.emit(Op::NextMessage, &[], Exit::None, None);
                self.state.after_call(0);
                self.jump(label);
                return true;
            }
            (Wait, &[To(label)]) => {
                self.wait(label);
                return true;
            }
            (WaitTimeout, &[To(label), timeout]) => {
                let timeout = self.read(timeout);
                let passed = self.call_helper(Helper::CheckTimeout, &[timeout], 0, Type::ANY);
                let yes = self.constant(true);
                self.or_else(
                    |this, exit| this.compare(Comparison::Same, passed, yes, exit),
                    |this| this.wait(label),
                );
                return true;
            }
            (RecvMarkerReserve, &[target]) => {
                let marker = self.run_helper(Helper::ReserveMarker, &[], Type::ANY);
                self.write(target, marker);
                return true;
            }
            (RemoveMessage, _) => Helper::RemoveMessage,
            (Timeout, _) => Helper::EndReceive,
            (RecvMarkerBind, _) => Helper::BindMarker,
            (RecvMarkerUse, _) => Helper::UseMarker,
            (RecvMarkerClear, _) => Helper::ClearMarker,
            _ => return false,
        };
        self.state.is_receiving &= !matches!(opcode, RemoveMessage | Timeout);
        let operands = self.read_all(operands);
        self.run_helper(helper, &operands, Type::ANY);
        true
    }

    fn float(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        let (target, result) = match (opcode, operands) {
            (Fmove, &[source @ Fr(_), target @ Fr(_)]) => (target, self.read(source)),
            (Fmove | Fconv, &[source, target @ Fr(_)]) => {
                let number = self.fetch(source);
                let seen = self.watch(0, number);
                (target, if seen.is_float() { self.expect_float(number) } else { self.unboxed(number) })
            }
            (Fmove, &[source, target]) => {
                let float = self.read(source);
                (target, self.boxed(float))
            }
            (Fnegate, &[_, source, target]) => {
                let float = self.read(source);
                (target, self.pure(Op::FloatNegate, &[float], FLOAT))
            }
            (_, &[_, a, b, target]) if let Some(op) = float_op_of(opcode) => {
                let (operands, exit) = (self.read_all(&[a, b]), self.failure(0));
                (
                    target,
                    self.compute(
                        Op::Float(op),
                        &operands,
                        exit,
                        Some(Native::Helper(Helper::Badarith)),
                        FLOAT,
                    ),
                )
            }
            _ => return false,
        };
        self.write(target, result);
        true
    }
}
