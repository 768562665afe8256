//! Blocks, and the edges between them.

use super::*;

/// The failure of a block's last test, when its target comes next.
pub struct Likely {
    pub edge: EdgeId,
    pub label: Label,
    /// Once the test has been emitted: the way along the edge, and where the test goes on if it holds.
    pub taken: Option<(Transfer, Label)>,
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn block(
        &mut self,
        block: BlockId,
        liveness: &Liveness,
        checks: &[bool],
        likely: Option<EdgeId>,
        is_optimised: bool,
    ) {
        self.allocator.enter(block);
        let label = self.blocks[block.0 as usize];
        if is_optimised && self.function.block(block).is_loop {
            self.begin(label, self.allocator.frame());
            // The processor fetches aligned runs of code, and a loop that starts one needs the fewest.
            let padding = self.a.offset().wrapping_neg() % CODE_ALIGNMENT as u32;
            self.a.nops(if padding <= 15 { padding } else { 0 });
        }
        self.begin(label, self.allocator.frame());
        let range = widen(&self.function.block(block).instructions);
        for at in range.clone() {
            let Some(deaths) = liveness.deaths(at) else { continue };
            let instruction = &self.function.instructions[at];
            if checks[at] {
                self.heap_check(instruction.position);
            }
            if let Some(edge) = likely.filter(|_| at + 2 == range.end) {
                self.likely = Some(Likely { edge, label: self.a.label(), taken: None });
            }
            let result = match (instruction.op, instruction.exit) {
                (Op::Call { frame, .. }, _) => self.allocator.prepare_call(instruction, deaths, frame),
                (Op::TailCall(_) | Op::Return, _) => {
                    self.allocator.prepare_exit(instruction);
                    None
                }
                (Op::Jump, Exit::Edge(edge)) if is_optimised && self.likely.is_none() => {
                    self.allocator.approach(edge);
                    None
                }
                _ => self.allocator.prepare(instruction, deaths),
            };
            if cfg!(debug_assertions) {
                self.allocator.check(instruction);
            }
            let mut steps = std::mem::take(&mut self.allocator.steps);
            steps.drain(..).for_each(|step| self.step(step));
            self.allocator.steps = steps;
            self.instruction(instruction, result);
            self.allocator.complete(instruction, deaths, result);
        }
    }

    pub(super) fn begin(&mut self, label: Label, frame: u16) {
        if let Some(target) = self.falls_to.take().filter(|&target| target != label) {
            self.a.jump(target);
        }
        self.a.bind(label);
        self.frame = frame;
    }

    /// A label that takes `edge` from the present state.
    pub(super) fn edge_label(&mut self, edge: EdgeId, raised: bool) -> Label {
        let transfer = self.allocator.transfer(edge, raised);
        if transfer.steps.is_empty() {
            return self.blocks[transfer.target.0 as usize];
        }
        self.later(|this| this.take(transfer))
    }

    pub(super) fn jump(&mut self, edge: EdgeId) {
        if let Some(Likely { label, taken: Some((transfer, done)), .. }) = self.likely.take() {
            let unlikely = self.edge_label(edge, false);
            if self.a.reverse(label, unlikely) {
                self.a.alias(done, unlikely);
            } else {
                self.a.bind(done);
                self.a.jump(unlikely);
            }
            self.a.bind(label);
            return self.take(transfer);
        }
        let transfer = self.allocator.transfer(edge, false);
        self.take(transfer);
    }

    pub(super) fn take(&mut self, transfer: Transfer) {
        transfer.steps.into_iter().for_each(|step| self.step(step));
        self.falls_to = Some(self.blocks[transfer.target.0 as usize]);
    }
}
