//! Calls to Erlang functions, natives and gates, and the safe points that describe them.

use super::*;
use crate::ir::Target;
use crate::{
    Callable, NATIVE_REGISTERS, POLL_CONDITIONS, Places, Registers, Role, SAFE_POINT_SPACING, ValuePlace,
};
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

    /// Where the instruction's operands are.
    pub(super) fn places(&self, instruction: &Instruction) -> Places {
        let place = |operand: &Use| match self.allocator.source(operand.value) {
            Source::Place(Place::Register(register @ FIRST_FLOAT..)) => {
                ValuePlace::Float(register - FIRST_FLOAT)
            }
            Source::Place(Place::Register(register)) => ValuePlace::Register(register),
            Source::Place(Place::Slot(slot)) => ValuePlace::Slot(slot),
            _ => ValuePlace::Unset,
        };
        self.function.operands(instruction).iter().map(place).collect()
    }

    pub(super) fn poll(&mut self, instruction: &Instruction) {
        if self.a.offset_of(self.entry) == Some(self.a.offset()) {
            self.a.long_alu_constant(Alu::Sub, Qword, FUEL, 1);
        } else {
            self.a.alu_constant(Alu::Sub, Qword, FUEL, 1);
        }
        // A branch to a cold path has two bytes of opcode.
        let condition_offset = self.a.offset() + 1;
        let role = (instruction.op == Op::Enter)
            .then(|| Role::Entry { arguments: self.places(instruction), condition_offset });
        let mut point = SafePoint {
            position: instruction.position,
            role: role.map(Box::new),
            ..self.allocator.safe_point()
        };
        let stale = self.function.exits(instruction).next().map(|edge| self.edge_label(edge, false));
        self.stale_patches.extend(stale.map(|_| (condition_offset, POLL_CONDITIONS[1])));
        let (floats, done) = (self.allocator.live_floats(), self.a.label());
        let cold = self.later(move |this| {
            // Another process may run, so float registers wait in the frame.
            let frame = this.frame;
            let saved = (0..32).filter(|number| floats & 1 << number != 0).zip(frame..);
            let saved =
                saved.map(|(number, slot)| (Place::Register(FIRST_FLOAT + number), Place::Slot(slot)));
            point.frame += floats.count_ones() as u16;
            if floats != 0 {
                this.step(Step::Grow(point.frame));
            }
            saved.clone().for_each(|(register, slot)| this.copy(slot, Source::Place(register)));
            this.call_gate(Gate::Poll, point);
            saved.for_each(|(register, slot)| this.copy(register, Source::Place(slot)));
            this.step(Step::Shrink(frame));
            stale.into_iter().for_each(|stale| this.jump_if_stale(stale));
            this.a.jump(done);
        });
        self.a.jump_if(If::Less, cold);
        self.a.bind(done);
    }

    pub(super) fn heap_check(&mut self, position: u32) {
        if cfg!(debug_assertions) {
            self.allocator.check_safe_point(true);
        }
        let (point, done) = (SafePoint { position, ..self.allocator.safe_point() }, self.a.label());
        let cold = self.later(move |this| {
            this.call_gate(Gate::Collect, point);
            this.a.jump(done);
        });
        self.a.alu(Alu::Cmp, Qword, HEAP, CONTEXT.at(self.layout.heap_limit));
        self.a.jump_if(If::Above, cold);
        self.a.bind(done);
    }

    pub(super) fn call_gate(&mut self, gate: Gate, point: SafePoint) {
        self.space_safe_points();
        self.a.go_far(true, self.environment.gate(gate));
        self.mark(point, None);
    }

    /// Jumps to a gate that stands for the function, with its arguments in place.
    pub(super) fn enter_gate_for(&mut self, function: FunctionId, gate: Gate) {
        self.a.mov_constant(RAX, self.environment.module_token(function.unit) as u64);
        self.a.mov_constant(RCX, function.number.into());
        self.a.go_far(false, self.environment.gate(gate));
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
        self.mark(
            SafePoint { position: site.position, catcher: site.catcher, ..self.allocator.safe_point() },
            site.raises.flatten(),
        );
    }

    /// Calls or jumps, with the arguments in place.
    pub(super) fn go(&mut self, is_call: bool, target: Target) {
        match target {
            Target::Itself => return self.a.go(is_call, self.entry),
            Target::Wait => return self.a.go_far(is_call, self.environment.gate(Gate::Wait)),
            Target::Local(_, Callable::Code(address)) => return self.a.go_far(is_call, address),
            Target::Local(_, Callable::Callee(address)) | Target::Import(.., address) => {
                self.a.mov_constant(RAX, address as u64)
            }
            Target::Local(function, _) => return self.go_pending(is_call, function),
            Target::Fun => self.a.mov(RAX, field_of(RDX, TAG_BOXED, 1)),
            Target::Callee => self.a.mov(RAX, RDX),
        }
        self.a.go_indirect(is_call, RAX.at(0));
    }

    /// Goes through a thunk that compiles the function, until the runtime redirects the call.
    fn go_pending(&mut self, is_call: bool, function: FunctionId) {
        let known = self.thunks.iter().find(|(known, _)| *known == function).map(|&(_, thunk)| thunk);
        let thunk = known.unwrap_or_else(|| {
            let thunk = self.later(move |this| this.enter_gate_for(function, Gate::CompileLocal));
            self.thunks.push((function, thunk));
            thunk
        });
        // Another thread may run this while it is patched.
        self.a.keep_in_word(1, 4);
        self.a.go(is_call, thunk);
        self.links.push((self.a.offset() - 4, function));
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
            self.mark(
                SafePoint {
                    frame: self.frame,
                    position: site.position,
                    catcher: site.catcher,
                    ..SafePoint::default()
                },
                handler,
            );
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
        if let (None, Some(fail)) = (site.slow, site.fail) {
            return fail;
        }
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
