//! The code that moves a function between tiers: counting, gathering feedback, going stale and leaving.

use super::*;
use crate::{FORWARD_BYTES, Role, Unit};

impl<'a, 'm> Emitter<'a, 'm> {
    /// Binds the entry, with the instruction that a jump to newer code replaces.
    pub(super) fn prologue(&mut self, mode: Mode) {
        if matches!(mode, Mode::Final | Mode::Resuming(_)) {
            return self.a.bind(self.entry);
        }
        self.a.keep_in_word(0, FORWARD_BYTES as u32);
        self.a.bind(self.entry);
        let id = FunctionId { unit: Unit(0), number: self.function.number };
        // A poll that comes first serves, in its long form.
        let first = self.function.body(self.function.order[0]).first();
        let is_poll_first = first.is_some_and(|first| matches!(first.op, Op::Enter | Op::Poll));
        if is_poll_first && !matches!(mode, Mode::Profiling) {
            return;
        }
        self.a.nops(FORWARD_BYTES as u32);
        if let (Mode::Profiling, Some(feedback)) = (mode, self.environment.feedback(id)) {
            self.a.mov_constant(RCX, feedback.countdown.as_ptr() as u64);
            self.a.alu_constant(Alu::Sub, Dword, RCX.at(0), 1);
            let done = self.later(move |this| this.enter_gate_for(id, Gate::Profiled));
            self.a.jump_if(If::Negative, done);
        }
    }

    pub(super) fn count(&mut self, site: &Site) {
        self.load(RAX, site.source(0));
        self.a.alu_constant(Alu::Add, Dword, RAX.at(0), 1);
    }

    pub(super) fn witness(&mut self, site: &Site) {
        self.load(RCX, site.source(1));
        self.load(RAX, site.source(0));
        self.a.store(RAX.at(16), RCX);
        self.a.alu_memory(Alu::Or, RAX.at(0), RCX);
        self.a.alu_constant(Alu::Xor, Qword, RCX, -1);
        self.a.alu_memory(Alu::Or, RAX.at(8), RCX);
    }

    /// Does nothing until the code is stale, and then jumps.
    pub(super) fn jump_if_stale(&mut self, stale: Label) {
        let patch = self.a.dormant_jump(stale);
        self.stale_patches.push(patch);
    }

    pub(super) fn leave(&mut self, instruction: &Instruction, number: u32) {
        let (values, departure) =
            (self.places(instruction), self.function.departures[number as usize].clone());
        let role = Some(Box::new(Role::Exit { values, departure }));
        self.call_gate(
            Gate::Leave,
            SafePoint { position: instruction.position, role, ..self.allocator.safe_point() },
        );
    }
}
