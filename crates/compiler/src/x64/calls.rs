//! Calls to Erlang functions, natives and gates, and the safe points that describe them.

use super::*;
use crate::ir::Target;
use crate::{ArgumentPlace, ArgumentPlaces, Callable, NATIVE_REGISTERS, Registers, SAFE_POINT_SPACING};
use purlin_term::layout::{NONE, TAG_BOXED};

impl<'a, 'm> Emitter<'a, 'm> {
    /// The entry for calls through a fun: its free variables become the last arguments.
    pub(super) fn unpack_closure(&mut self) {
        let Function { arity, free, .. } = *self.function;
        for (variable, argument) in (usize::from(arity - free)..usize::from(arity)).enumerate() {
            let register = GENERAL.get(argument).copied();
            self.a.mov(register.unwrap_or(RAX), field_of(RDX, TAG_BOXED, 2 + variable));
            if register.is_none() {
                self.a.store(self.argument(argument), RAX);
            }
        }
    }

    pub(super) fn enter(&mut self, instruction: &Instruction) {
        let place = |operand: &Use| match self.allocator.source(operand.value) {
            Source::Place(Place::Register(register)) => ArgumentPlace::Register(register),
            Source::Place(Place::Slot(slot)) => ArgumentPlace::Slot(slot),
            _ => ArgumentPlace::Unset,
        };
        let places = self.function.operands(instruction).iter().map(place).collect();
        self.poll(instruction.line, Some(Box::new(places)));
    }

    pub(super) fn poll(&mut self, line: u32, entry: Option<Box<ArgumentPlaces>>) {
        self.a.alu_constant(Alu::Sub, Qword, FUEL, 1);
        // A branch to a cold path has two bytes of opcode.
        let condition_offset = self.a.offset() + 1;
        self.gate_if(
            If::Less,
            Gate::Poll,
            SafePoint { line, entry, condition_offset, ..self.allocator.safe_point() },
        );
    }

    pub(super) fn heap_check(&mut self, line: u32) {
        self.a.alu(Alu::Cmp, Qword, HEAP, CONTEXT.at(self.layout.heap_limit));
        self.gate_if(If::Above, Gate::Collect, SafePoint { line, ..self.allocator.safe_point() });
    }

    fn gate_if(&mut self, condition: If, gate: Gate, point: SafePoint) {
        let done = self.a.label();
        let cold = self.later(move |this| {
            this.space_safe_points();
            this.a.go_far(true, this.environment.gate(gate));
            this.mark(point, None);
            this.a.jump(done);
        });
        self.a.jump_if(condition, cold);
        self.a.bind(done);
    }

    /// Before a call of five bytes or more: keeps its return address clear of the last one.
    fn space_safe_points(&mut self) {
        if let Some((last, _)) = self.safe_points.last() {
            let clear = (last.return_offset + 1).next_multiple_of(SAFE_POINT_SPACING as u32);
            self.a.nops(clear.saturating_sub(self.a.offset() + 5));
        }
    }

    fn mark(&mut self, point: SafePoint, handler: Option<Label>) {
        self.safe_points.push((SafePoint { return_offset: self.a.offset(), ..point }, handler));
    }

    pub(super) fn call(&mut self, site: &Site, target: Target) {
        self.space_safe_points();
        self.go(true, target);
        self.mark(SafePoint { line: site.line, ..self.allocator.safe_point() }, site.raises.flatten());
    }

    /// Calls or jumps, with the arguments in place.
    pub(super) fn go(&mut self, is_call: bool, target: Target) {
        match target {
            Target::Itself => return self.a.go(is_call, self.entry),
            Target::Wait => return self.a.go_far(is_call, self.environment.gate(Gate::Wait)),
            Target::Local(_, Callable::Code(address)) => return self.a.go_far(is_call, address),
            Target::Local(_, Callable::Callee(address)) | Target::Import(_, address) => {
                self.a.mov_constant(RAX, address as u64)
            }
            Target::Local(number, _) => return self.go_pending(is_call, number),
            Target::Fun => self.a.mov(RAX, field_of(RDX, TAG_BOXED, 1)),
            Target::Callee => self.a.mov(RAX, RDX),
        }
        self.a.go_indirect(is_call, RAX.at(0));
    }

    /// Goes through a thunk that compiles the function, until the runtime redirects the call.
    fn go_pending(&mut self, is_call: bool, number: u32) {
        let known = self.thunks.iter().find(|(known, _)| *known == number).map(|&(_, thunk)| thunk);
        let thunk = known.unwrap_or_else(|| {
            let thunk = self.later(move |this| {
                this.a.mov_constant(RAX, this.environment.module_token() as u64);
                this.a.mov_constant(RCX, number.into());
                this.a.go_far(false, this.environment.gate(Gate::CompileLocal));
            });
            self.thunks.push((number, thunk));
            thunk
        });
        // Another thread may run this while it is patched, so the displacement lies within one word.
        let within_word = (self.a.offset() + 1) % 8;
        self.a.nops(if within_word > 4 { 8 - within_word } else { 0 });
        self.a.go(is_call, thunk);
        self.links.push((self.a.offset() - 4, number));
    }

    /// Passes the operands to the site's native, and leaves what it returns in `RAX`.
    pub(super) fn native(&mut self, site: &Site) {
        let Some(native) = site.slow else { return self.a.trap() };
        self.float_spills(site, Sse::STORE);
        for (at, &(source, _)) in site.operands.iter().enumerate().skip(NATIVE_REGISTERS) {
            self.store(self.argument(at), source);
        }
        for (register, &(source, _)) in NATIVE_ARGUMENTS.into_iter().zip(&site.operands) {
            self.load(register, source);
        }
        let trampoline = self.environment.trampoline(native, site.raises.is_some());
        self.space_safe_points();
        self.a.go_far(true, trampoline);
        if let Some(handler) = site.raises {
            self.mark(SafePoint { frame: self.frame, line: site.line, ..SafePoint::default() }, handler);
        }
        self.float_spills(site, Sse::LOAD);
    }

    /// Trampolines keep only the general registers.
    fn float_spills(&mut self, site: &Site, direction: Sse) {
        let floats = self.layout.registers + std::mem::offset_of!(Registers, floats) as i32;
        for number in
            (0..32 - site.live_floats.leading_zeros()).filter(|number| site.live_floats & 1 << number != 0)
        {
            self.a.sse(
                direction,
                float_register(FIRST_FLOAT + number as u8),
                CONTEXT.at(floats + number as i32 * 8),
            );
        }
    }

    pub(super) fn native_with_result(&mut self, site: &Site) {
        self.native(site);
        if let Some(fail) = site.fail {
            self.a.alu_constant(Alu::Cmp, Qword, RAX, NONE as i32);
            self.a.jump_if(If::Equal, fail);
        }
        self.a.mov(site.target(), RAX);
    }

    /// A label that does the whole instruction by its native. The operands must still be in place.
    pub(super) fn slow_path(&mut self, site: &Rc<Site>) -> Label {
        let site = site.clone();
        self.later(move |this| {
            this.native_with_result(&site);
            this.a.jump(site.done);
        })
    }

    pub(super) fn peek_message(&mut self, site: &Rc<Site>) {
        let slow = self.slow_path(site);
        self.a.mov(RAX, CONTEXT.at(self.layout.messages));
        self.a.alu(Alu::Cmp, Qword, RAX, CONTEXT.at(self.layout.messages + 8));
        self.a.jump_if(If::NotBelow, slow);
        self.a.mov(site.target(), RAX.at(0));
    }

    pub(super) fn or_slow(&mut self, site: &Rc<Site>) {
        let (slow, value) = (self.slow_path(site), self.register(site.source(0), RAX));
        self.a.alu_constant(Alu::Cmp, Qword, value, NONE as i32);
        self.a.jump_if(If::Equal, slow);
        self.a.mov(site.target(), value);
    }
}
