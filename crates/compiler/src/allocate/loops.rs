//! Before a loop begins, what it would spill each time round is spilled once.

use super::Allocator;
use crate::ARGUMENT_REGISTERS;
use crate::ir::{BlockId, EdgeId, Function, Op};
use hashbrown::HashSet;
use smallvec::SmallVec;

/// The registers that a loop is taken to need for values of its own.
const WORKING_REGISTERS: usize = 3;
/// A call that is made less often than this, each time round, may save its own values.
const RARE: f32 = 0.3;

impl Allocator<'_, '_> {
    /// For an edge that is about to be taken.
    pub fn approach(&mut self, edge: EdgeId) {
        let (function, header) = (self.function, self.function.edge(edge).target);
        if !function.block(header).is_loop || self.entries[header.0 as usize].is_some() {
            return;
        }
        let (mut used, mut frame) = (HashSet::new(), None);
        for block in members(function, header) {
            let is_usual = function.block(block).weight >= RARE * function.block(header).weight;
            for instruction in function.body(block) {
                used.extend(function.operands(instruction).iter().map(|operand| operand.value));
                if let (Op::Call { frame: likely, .. }, true) = (instruction.op, is_usual) {
                    frame = frame.max(Some(likely));
                }
            }
        }
        let live_in = self.liveness.live_in(header);
        let is_crowded =
            live_in.len() + function.parameters(header).len() + WORKING_REGISTERS > ARGUMENT_REGISTERS;
        let is_spilled = |value: &_| frame.is_some() || is_crowded && !used.contains(value);
        let spilled: SmallVec<[_; 12]> = live_in.iter().copied().filter(is_spilled).collect();
        if let Some(likely) = frame {
            self.ensure_slots(0, likely.max(spilled.len() as u16));
        }
        self.save(&spilled, 0);
        spilled.into_iter().for_each(|value| self.leave_register(value));
    }
}

/// The blocks from which the header is reached again without leaving the loop.
fn members(function: &Function, header: BlockId) -> Vec<BlockId> {
    let after = function.order.iter().skip_while(|&&block| block != header).copied();
    let mut members: HashSet<_> = [header.0].into_iter().collect();
    for block in after.collect::<Vec<_>>().into_iter().rev() {
        let mut exits = function.body(block).iter().flat_map(|instruction| function.exits(instruction));
        if exits.any(|edge| members.contains(&function.edge(edge).target.0)) {
            members.insert(block.0);
        }
    }
    members.into_iter().map(BlockId).collect()
}
