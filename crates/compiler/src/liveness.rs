//! One backward pass: which values are live where, what is dead, and which register each would like.

use crate::ARGUMENT_REGISTERS;
use crate::ir::{BlockId, EdgeId, Exit, Function, Op, Value, widen};
use std::ops::Range;

pub struct Liveness {
    /// For each block, in `lists`. Its own parameters are left out.
    live_in: Vec<Range<u32>>,
    /// For each instruction, in `lists`: what it or its edges use for the last time. `None` if it is dead.
    deaths: Vec<Option<Range<u32>>>,
    lists: Vec<Value>,
    used: Vec<bool>,
    hints: Vec<Option<u8>>,
}

/// A set whose cost follows its size, not the function's.
struct Live {
    members: Vec<Value>,
    positions: Vec<u32>,
}

impl Live {
    fn contains(&self, value: Value) -> bool {
        self.members.get(self.positions[value.0 as usize] as usize) == Some(&value)
    }

    fn insert(&mut self, value: Value) -> bool {
        let new = !self.contains(value);
        if new {
            self.positions[value.0 as usize] = self.members.len() as u32;
            self.members.push(value);
        }
        new
    }

    fn remove(&mut self, value: Value) -> bool {
        let present = self.contains(value);
        if present {
            let at = self.positions[value.0 as usize];
            self.members.swap_remove(at as usize);
            if let Some(moved) = self.members.get(at as usize) {
                self.positions[moved.0 as usize] = at;
            }
        }
        present
    }
}

impl Liveness {
    pub fn of(function: &Function) -> Liveness {
        let values = function.values.len();
        let mut this = Liveness {
            live_in: vec![0..0; function.blocks.len()],
            deaths: vec![None; function.instructions.len()],
            lists: Vec::with_capacity(function.instructions.len() * 3),
            used: vec![false; values],
            hints: vec![None; values],
        };
        let mut live = Live { members: Vec::new(), positions: vec![0; values] };
        // A backward edge sees what its loop needs only on the next round.
        loop {
            let mut loops_grew = false;
            for &block in function.order.iter().rev() {
                let before = this.live_in(block).len();
                this.scan(function, block, &mut live);
                loops_grew |= function.block(block).is_loop && this.live_in(block).len() > before;
            }
            if !loops_grew {
                return this;
            }
        }
    }

    fn scan(&mut self, function: &Function, block: BlockId, live: &mut Live) {
        live.members.clear();
        for at in widen(&function.block(block).instructions).rev() {
            let instruction = &function.instructions[at];
            let needed = instruction.result.is_some_and(|result| live.remove(result));
            if !needed && instruction.op.is_pure() && instruction.exit == Exit::None {
                continue;
            }
            let start = self.lists.len() as u32;
            for edge in function.exits(instruction) {
                self.scan_edge(function, edge, live);
            }
            let passes_arguments = matches!(instruction.op, Op::Call { .. } | Op::TailCall(_) | Op::Return);
            for (place, operand) in function.operands(instruction).iter().enumerate() {
                self.read(function, operand.value, live);
                if passes_arguments && place < ARGUMENT_REGISTERS {
                    self.hints[operand.value.0 as usize] = Some(place as u8);
                }
            }
            self.deaths[at] = Some(start..self.lists.len() as u32);
        }
        for &parameter in function.parameters(block) {
            live.remove(parameter);
        }
        let start = self.lists.len() as u32;
        self.lists.extend(&live.members);
        self.live_in[block.0 as usize] = start..self.lists.len() as u32;
    }

    fn scan_edge(&mut self, function: &Function, edge: EdgeId, live: &mut Live) {
        let target = function.edge(edge).target;
        for at in widen(&self.live_in[target.0 as usize]) {
            self.read(function, self.lists[at], live);
        }
        for (parameter, argument) in function.bindings(edge) {
            if self.is_used(parameter) || function.block(target).is_loop {
                self.read(function, argument, live);
                self.hints[argument.0 as usize] = self.hint(parameter).or(self.hint(argument));
            }
        }
    }

    fn read(&mut self, function: &Function, value: Value, live: &mut Live) {
        if function.constant(value).is_none() && live.insert(value) {
            self.used[value.0 as usize] = true;
            self.lists.push(value);
        }
    }

    pub fn live_in(&self, block: BlockId) -> &[Value] {
        &self.lists[widen(&self.live_in[block.0 as usize])]
    }

    /// The values that are not needed after instruction number `at`, or `None` if it is dead itself.
    pub fn deaths(&self, at: usize) -> Option<&[Value]> {
        self.deaths[at].as_ref().map(|range| &self.lists[widen(range)])
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.used[value.0 as usize]
    }

    /// The register that would save a move.
    pub fn hint(&self, value: Value) -> Option<u8> {
        self.hints[value.0 as usize]
    }
}
