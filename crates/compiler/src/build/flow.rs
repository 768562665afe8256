//! Blocks and edges, and what BEAM's registers hold along them.

use super::{Builder, Typed, UNSET, x};
use crate::ir::*;
use crate::{ARGUMENT_REGISTERS, Environment, ranges};
use purlin_beam::{Operand, Type};
use purlin_term::layout::NONE;
use smallvec::SmallVec;

pub const FLOATS: usize = 2;
/// The first and the last cell of a list whose tail is what the function returns.
pub const DESTINATION: usize = 3;

/// A bank, and a register's number in it.
pub type Place = (usize, usize);

#[derive(Clone, Default)]
pub struct State {
    /// The x, y and float registers, and the `DESTINATION`.
    pub banks: [SmallVec<[Value; 6]>; 4],
    /// The newest node of `Facts`, and the first since a call.
    pub facts: u32,
    pub last_call: u32,
    /// Whether the code is known not to be stale.
    pub is_valid: bool,
    pub is_receiving: bool,
    /// On the edge that a guard BIF takes when it fails. The Erlang compiler may know that it cannot, and
    /// then reads registers at the label that this edge leaves unset.
    pub may_be_impossible: bool,
}

/// An edge whose block has not begun.
#[derive(Clone)]
pub struct Arrival {
    pub edge: EdgeId,
    pub state: State,
    pub weight: f32,
}

/// The edges that have reached the block of each of a frame's labels.
#[derive(Default)]
pub struct Arrivals {
    first_block: u32,
    waiting: Vec<Vec<Arrival>>,
    /// For a loop that has begun: the register that each parameter stands for.
    loop_registers: Vec<(usize, Vec<Place>)>,
    begun: Vec<bool>,
    /// One value for each handler's label, so that it survives merges.
    handlers: Vec<(u32, Value)>,
}

pub fn place_of(register: Operand) -> Option<Place> {
    match register {
        Operand::X(number, _) => Some((0, number.into())),
        Operand::Y(number, _) => Some((1, number.into())),
        Operand::Fr(number) => Some((FLOATS, number.into())),
        _ => None,
    }
}

impl State {
    pub fn at(&self, (bank, number): Place) -> Value {
        self.banks[bank].get(number).copied().unwrap_or(UNSET)
    }

    pub fn get(&self, register: Operand) -> Value {
        self.at(place_of(register).unwrap_or_default())
    }

    pub fn put(&mut self, (bank, number): Place, value: Value) {
        if self.banks[bank].len() <= number {
            self.banks[bank].resize(number + 1, UNSET);
        }
        self.banks[bank][number] = value;
    }

    pub fn set(&mut self, register: Operand, value: Value) {
        self.put(place_of(register).unwrap_or_default(), value);
    }

    pub fn registers(&self) -> impl Iterator<Item = (Place, Value)> {
        let banks = self.banks.iter().enumerate();
        banks.flat_map(|(bank, values)| {
            values.iter().enumerate().map(move |(number, &value)| ((bank, number), value))
        })
    }

    pub fn frame(&mut self) -> &mut SmallVec<[Value; 6]> {
        &mut self.banks[1]
    }

    /// Keeps the frame and the first `live` x registers.
    pub fn after_call(&mut self, live: usize) {
        self.banks[0].truncate(live);
        self.banks[FLOATS].clear();
    }

    /// These registers, with what is known in the state of another frame.
    pub fn knowing(&self, other: &State) -> State {
        State { banks: self.banks.clone(), may_be_impossible: false, ..*other }
    }
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn label_blocks(&mut self, labels: usize) -> Arrivals {
        let first_block = self.function.blocks.len();
        self.function.blocks.resize_with(first_block + labels, Block::default);
        let (waiting, begun) = (vec![Vec::new(); labels], vec![false; labels]);
        Arrivals { first_block: first_block as u32, waiting, begun, ..Arrivals::default() }
    }

    pub(super) fn first_block(&mut self) -> BlockId {
        let first = self.new_block();
        self.function.blocks[first.0 as usize].is_reached = true;
        first
    }

    /// Starts the first block.
    pub(super) fn take_arguments(&mut self) {
        let lambda = self.module.lambdas.iter().find(|lambda| lambda.function == self.body.id.number);
        (self.function.arity, self.function.free) = (self.body.arity, lambda.map_or(0, |lambda| lambda.free));
        let arity = usize::from(self.body.arity);
        let in_registers = arity.min(ARGUMENT_REGISTERS);
        let parameters: Vec<_> =
            (0..in_registers).map(|_| self.define(Definition::Computed, Type::ANY).value).collect();
        let first = self.first_block();
        self.start(first, &parameters);
        self.state.banks[0].extend(parameters);
        for number in in_registers..arity {
            let argument = self.pure(Op::Argument(number as u16), &[], Type::ANY);
            self.write(x(number as u64), argument);
        }
    }

    pub(super) fn finish(mut self) -> Function<'m> {
        if let Some(trap) = self.trap {
            self.start(trap, &[]);
            self.invalid();
        }
        self.add_departures();
        super::merging::remove_constant_loop_parameters(&mut self.function);
        self.function
    }

    pub(super) fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    pub(super) fn list(&mut self, values: &[Value]) -> std::ops::Range<u32> {
        let start = self.function.lists.len() as u32;
        self.function.lists.extend(values);
        start..self.function.lists.len() as u32
    }

    /// Starts the block, unless no edge leads there.
    pub(super) fn start(&mut self, id: BlockId, parameters: &[Value]) {
        let parameters = self.list(parameters);
        let block = &mut self.function.blocks[id.0 as usize];
        self.current = block.is_reached.then_some(id);
        if block.is_reached {
            (block.parameters, block.weight) = (parameters, self.weight);
            block.instructions.start = self.function.instructions.len() as u32;
            self.function.order.push(id);
        }
    }

    pub(super) fn terminate(&mut self, op: Op, operands: &[Typed], exit: Exit) {
        self.emit(op, operands, exit, None);
        if let Some(id) = self.current.take() {
            let block = &mut self.function.blocks[id.0 as usize];
            block.instructions.end = self.function.instructions.len() as u32;
            block.is_cold |=
                matches!(op, Op::Leave(_)) || op == Op::Unreachable && block.instructions.len() <= 4;
        }
    }

    pub(super) fn edge(&mut self, target: BlockId, arguments: &[Value]) -> EdgeId {
        let arguments = self.list(arguments);
        self.function.edges.push(Edge { target, arguments, is_used: false });
        EdgeId(self.function.edges.len() as u32 - 1)
    }

    pub(super) fn edge_to(&mut self, label: u32) -> EdgeId {
        self.edge_with(self.frames.len() - 1, label, self.state.clone())
    }

    /// An edge to a label of the frame at `depth`.
    fn edge_with(&mut self, depth: usize, label: u32, state: State) -> EdgeId {
        let (index, arrivals) = (self.frames[depth].body.pieces.index(label), &self.frames[depth].arrivals);
        let target = BlockId(arrivals.first_block + index as u32);
        if let Some((_, registers)) = arrivals.loop_registers.iter().find(|(known, _)| *known == index) {
            let arguments: SmallVec<[Value; 8]> = registers.iter().map(|&place| state.at(place)).collect();
            return self.edge(target, &arguments);
        }
        if arrivals.begun[index] {
            let trap = self.trap.unwrap_or_else(|| self.new_block());
            self.trap = Some(trap);
            return self.edge(trap, &[]);
        }
        let edge = self.edge(target, &[]);
        self.frames[depth].arrivals.waiting[index].push(Arrival { edge, state, weight: self.weight });
        edge
    }

    /// Gives an edge to a label, which is about to have its first use, the facts learnt since it was made.
    pub(super) fn inform(&mut self, edge: EdgeId) {
        let (facts, &Edge { target, is_used, .. }) = (self.state.facts, self.function.edge(edge));
        let arrivals = &mut self.frame_mut().arrivals;
        let waiting = arrivals.waiting.get_mut(target.0.wrapping_sub(arrivals.first_block) as usize);
        if let Some(arrival) =
            waiting.and_then(|waiting| waiting.last_mut()).filter(|last| last.edge == edge && !is_used)
        {
            arrival.state.facts = facts;
        }
    }

    /// Ends the block with an edge whose target `gather` decides, unless control cannot get here.
    pub(super) fn suspend(&mut self, state: State) -> Option<Arrival> {
        self.current?;
        let edge = self.edge(BlockId(u32::MAX), &[]);
        self.terminate(Op::Jump, &[], Exit::Edge(edge));
        Some(Arrival { edge, state, weight: self.weight })
    }

    /// Starts a new block that these edges lead to.
    pub(super) fn gather(&mut self, arrivals: Vec<Arrival>, merges_objects: bool) {
        let block = self.new_block();
        arrivals.iter().for_each(|arrival| self.function.edges[arrival.edge.0 as usize].target = block);
        self.function.blocks[block.0 as usize].is_reached = !arrivals.is_empty();
        self.merge(block, arrivals, false, merges_objects);
    }

    pub(super) fn jump(&mut self, label: u32) {
        let edge = self.edge_to(label);
        self.terminate(Op::Jump, &[], Exit::Edge(edge));
    }

    pub(super) fn jump_to(&mut self, block: BlockId, arguments: &[Value]) {
        let edge = self.edge(block, arguments);
        self.terminate(Op::Jump, &[], Exit::Edge(edge));
    }

    /// Leaves for `label`, or raises if that is zero.
    pub(super) fn failure(&mut self, label: u32) -> Exit {
        if label != 0 {
            return Exit::Edge(self.edge_to(label));
        }
        let is_catch_in = |(depth, frame): (usize, &super::Frame)| {
            let state = match self.frames.get(depth + 1) {
                _ if !frame.body.pieces.has_handlers => return None,
                Some(callee) if callee.is_tail => return None,
                Some(_) => &frame.waiting.state,
                None => &self.state,
            };
            state.banks[1].iter().find_map(|&value| match self.function.value(value).definition {
                Definition::Handler { label, is_catch } => {
                    Some((depth, label, is_catch, state.knowing(&self.state)))
                }
                _ => None,
            })
        };
        let handler = self.frames.iter().enumerate().rev().find_map(is_catch_in);
        Exit::Raise(handler.map(|(depth, label, is_catch, mut state)| {
            state.after_call(0);
            (state.last_call, state.is_valid, state.is_receiving) = (self.facts.next_node(), false, false);
            if is_catch {
                state.set(x(0), self.raw(NONE).value);
            }
            self.edge_with(depth, label, state)
        }))
    }

    pub(super) fn handler(&mut self, label: u32, is_catch: bool) -> Typed {
        if let Some(&(_, value)) = self.frame().arrivals.handlers.iter().find(|(known, _)| *known == label) {
            return self.typed(value);
        }
        let handler = self.define(Definition::Handler { label, is_catch }, Type::ANY);
        self.frame_mut().arrivals.handlers.push((label, handler.value));
        handler
    }

    /// Runs `test` with an exit, and `otherwise` in the block that the exit leads to, which it must end.
    pub(super) fn or_else<T>(
        &mut self,
        test: impl FnOnce(&mut Self, Exit) -> T,
        otherwise: impl FnOnce(&mut Self),
    ) -> T {
        let (failed, passed, before) = (self.new_block(), self.new_block(), self.state.clone());
        let exit = Exit::Edge(self.edge(failed, &[]));
        let result = test(self, exit);
        self.jump_to(passed, &[]);
        let state = std::mem::replace(&mut self.state, before);
        self.start(failed, &[]);
        otherwise(self);
        self.state = state;
        self.start(passed, &[]);
        result
    }

    /// Runs `part` with an exit that leads to its end. It must leave the registers as they are.
    pub(super) fn skippable(&mut self, part: impl FnOnce(&mut Self, Exit)) {
        let (end, facts) = (self.new_block(), self.state.facts);
        let exit = Exit::Edge(self.edge(end, &[]));
        part(self, exit);
        self.jump_to(end, &[]);
        self.state.facts = facts;
        self.start(end, &[]);
    }

    /// `true` if `test` does not take its exit, else `false`.
    pub(super) fn boolean(&mut self, target: Operand, test: impl FnOnce(&mut Self, Exit)) -> Typed {
        let [no, yes] = [false, true].map(|value| self.constant(value));
        self.value_or(target, no, |this, exit| {
            test(this, exit);
            yes
        })
    }

    /// What `compute` returns, or `otherwise` if it takes its exit. The optimiser keeps the two apart, as the
    /// returns of an inlined call, if the register `target` is then tested or returned.
    pub(super) fn value_or(
        &mut self,
        target: Operand,
        otherwise: Typed,
        compute: impl FnOnce(&mut Self, Exit) -> Typed,
    ) -> Typed {
        let (join, before) = (self.new_block(), self.state.clone());
        let edge = self.edge(join, &[otherwise.value]);
        let computed = compute(self, Exit::Edge(edge));
        if !self.function.edge(edge).is_used {
            return computed;
        }
        if self.is_optimising()
            && matches!(target, Operand::X(0, _))
            && !self.code.instructions[self.at].opcode.is_terminator()
            && !self.pieces.is_test(self.code, self.at)
        {
            let mut states = [self.state.clone(), before];
            states
                .iter_mut()
                .zip([computed, otherwise])
                .for_each(|(state, value)| state.set(target, value.value));
            let [passed, state] = states;
            self.function.edges[edge.0 as usize].arguments = 0..0;
            self.returned = self
                .suspend(passed)
                .into_iter()
                .chain([Arrival { edge, state, weight: self.weight }])
                .collect();
            self.returns_to = self.at + 1;
            return computed;
        }
        self.jump_to(join, &[computed.value]);
        (self.state.facts, self.state.is_valid) = (before.facts, self.state.is_valid && before.is_valid);
        let result = self.define(Definition::Computed, ranges::join(computed.ty, otherwise.ty));
        self.start(join, &[result.value]);
        result
    }

    /// Starts the block of `label`. Returns false if no edge leads there.
    pub(super) fn enter(&mut self, label: u32) -> bool {
        let (index, piece) = (self.pieces.index(label), self.pieces.get(label));
        let frame = &mut self.frame_mut().arrivals;
        frame.begun[index] = true;
        let (block, mut arrivals) =
            (BlockId(frame.first_block + index as u32), std::mem::take(&mut frame.waiting[index]));
        arrivals.retain(|arrival| self.function.edge(arrival.edge).is_used);
        if self.is_optimising() && arrivals.len() > 1 {
            let live = self.body.live_registers();
            for Arrival { state, .. } in &mut arrivals {
                let dead: SmallVec<[Place; 8]> = state
                    .registers()
                    .map(|(place, _)| place)
                    .filter(|&place| !live.has(self.at, place))
                    .collect();
                dead.into_iter().for_each(|place| state.put(place, UNSET));
            }
        }
        // What a handler is given lies where a collection does not see it.
        let merges_objects = !self.pieces.has_handlers;
        let places = self.merge(block, arrivals, piece.is_loop, merges_objects);
        if piece.is_loop && self.current.is_some() {
            self.frame_mut().arrivals.loop_registers.push((index, places));
        }
        self.current.is_some()
    }
}
