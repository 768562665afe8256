//! Blocks and edges, and what BEAM's registers hold along them.

use super::{Builder, Typed, UNSET, x};
use crate::ir::*;
use crate::{ARGUMENT_REGISTERS, Environment, ranges};
use purlin_beam::{Operand, Type};
use purlin_term::layout::NONE;
use smallvec::SmallVec;

const FLOATS: usize = 2;

#[derive(Clone, Default)]
pub struct State {
    /// The x, y and float registers.
    banks: [SmallVec<[Value; 8]>; 3],
    /// Words that may be allocated before the next heap check.
    pub room: usize,
    /// On the edge that a guard BIF takes when it fails. The Erlang compiler may know that it cannot, and
    /// then reads registers at the label that this edge leaves unset.
    pub may_be_impossible: bool,
}

/// The edges that have reached each label's block.
#[derive(Default)]
pub struct Arrivals {
    waiting: Vec<Vec<(EdgeId, State)>>,
    /// For a loop that has begun: the register that each parameter stands for.
    loop_registers: Vec<Option<Vec<(usize, usize)>>>,
    begun: Vec<bool>,
    /// Where an edge goes that arrives too late, which only nonsense code has.
    trap: Option<BlockId>,
    /// One value for each handler's label, so that it survives merges.
    handlers: Vec<(u32, Value)>,
}

impl State {
    fn place(register: Operand) -> (usize, usize) {
        match register {
            Operand::Y(number, _) => (1, number.into()),
            Operand::Fr(number) => (FLOATS, number.into()),
            Operand::X(number, _) => (0, number.into()),
            _ => (0, 0),
        }
    }

    fn at(&self, (bank, number): (usize, usize)) -> Value {
        self.banks[bank].get(number).copied().unwrap_or(UNSET)
    }

    pub fn get(&self, register: Operand) -> Value {
        self.at(State::place(register))
    }

    pub fn set(&mut self, register: Operand, value: Value) {
        let (bank, number) = State::place(register);
        if self.banks[bank].len() <= number {
            self.banks[bank].resize(number + 1, UNSET);
        }
        self.banks[bank][number] = value;
    }

    pub fn frame(&mut self) -> &mut SmallVec<[Value; 8]> {
        &mut self.banks[1]
    }

    /// Keeps the frame and the first `live` x registers.
    pub fn after_call(&mut self, live: usize) {
        self.banks[0].truncate(live);
        self.banks[FLOATS].clear();
        self.room = 0;
    }
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Makes a block for each label, and the first block, which takes the arguments.
    pub(super) fn begin(&mut self, labels: usize) {
        self.function.blocks.resize_with(labels, Block::default);
        self.arrivals.waiting.resize(labels, Vec::new());
        self.arrivals.loop_registers.resize(labels, None);
        self.arrivals.begun.resize(labels, false);
        let arity = usize::from(self.function.arity);
        let in_registers = arity.min(ARGUMENT_REGISTERS);
        let parameters: Vec<_> =
            (0..in_registers).map(|_| self.define(Definition::Computed, Type::ANY).value).collect();
        let first = self.new_block();
        self.start(first, &parameters);
        self.state.banks[0].extend(parameters);
        for number in in_registers..arity {
            let argument = self.pure(Op::Argument(number as u16), &[], Type::ANY);
            self.write(x(number as u64), argument);
        }
        self.jump(self.entry_label);
    }

    pub(super) fn finish(mut self) -> Function<'m> {
        if let Some(trap) = self.arrivals.trap {
            self.start(trap, &[]);
            self.invalid();
        }
        self.remove_constant_loop_parameters();
        self.function
    }

    pub(super) fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    fn list(&mut self, values: &[Value]) -> std::ops::Range<u32> {
        let start = self.function.lists.len() as u32;
        self.function.lists.extend(values);
        start..self.function.lists.len() as u32
    }

    pub(super) fn start(&mut self, id: BlockId, parameters: &[Value]) {
        let parameters = self.list(parameters);
        let block = &mut self.function.blocks[id.0 as usize];
        block.parameters = parameters;
        block.instructions.start = self.function.instructions.len() as u32;
        self.function.order.push(id);
        self.current = Some(id);
    }

    pub(super) fn terminate(&mut self, op: Op, operands: &[Typed], exit: Exit) {
        self.emit(op, operands, exit, None);
        if let Some(id) = self.current.take() {
            let block = &mut self.function.blocks[id.0 as usize];
            block.instructions.end = self.function.instructions.len() as u32;
            block.is_cold = op == Op::Unreachable && block.instructions.len() <= 4;
        }
    }

    pub(super) fn edge(&mut self, target: BlockId, arguments: &[Value]) -> EdgeId {
        let arguments = self.list(arguments);
        self.function.edges.push(Edge { target, arguments });
        EdgeId(self.function.edges.len() as u32 - 1)
    }

    pub(super) fn edge_to(&mut self, label: u32) -> EdgeId {
        self.edge_with(label, self.state.clone())
    }

    fn edge_with(&mut self, label: u32, state: State) -> EdgeId {
        let index = self.pieces.index(label);
        let target = BlockId(index as u32);
        if let Some(registers) = &self.arrivals.loop_registers[index] {
            let arguments: SmallVec<[Value; 8]> = registers.iter().map(|&place| state.at(place)).collect();
            return self.edge(target, &arguments);
        }
        if self.arrivals.begun[index] {
            let trap = self.arrivals.trap.unwrap_or_else(|| self.new_block());
            self.arrivals.trap = Some(trap);
            return self.edge(trap, &[]);
        }
        let edge = self.edge(target, &[]);
        self.arrivals.waiting[index].push((edge, state));
        edge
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
        let frame = if self.pieces.has_handlers { &self.state.banks[1][..] } else { &[] };
        let handler = frame.iter().find_map(|&value| match self.function.value(value).definition {
            Definition::Handler { label, is_catch } => Some((label, is_catch)),
            _ => None,
        });
        Exit::Raise(handler.map(|(label, is_catch)| {
            let mut state = self.state.clone();
            state.after_call(0);
            if is_catch {
                state.set(x(0), self.raw(NONE).value);
            }
            self.edge_with(label, state)
        }))
    }

    pub(super) fn handler(&mut self, label: u32, is_catch: bool) -> Typed {
        if let Some(&(_, value)) = self.arrivals.handlers.iter().find(|(known, _)| *known == label) {
            return self.typed(value);
        }
        let handler = self.define(Definition::Handler { label, is_catch }, Type::ANY);
        self.arrivals.handlers.push((label, handler.value));
        handler
    }

    /// Runs `test` with an exit, and `otherwise` in the block that the exit leads to, which it must end.
    pub(super) fn or_else<T>(
        &mut self,
        test: impl FnOnce(&mut Self, Exit) -> T,
        otherwise: impl FnOnce(&mut Self),
    ) -> T {
        let (failed, passed) = (self.new_block(), self.new_block());
        let exit = Exit::Edge(self.edge(failed, &[]));
        let result = test(self, exit);
        self.jump_to(passed, &[]);
        let state = self.state.clone();
        self.start(failed, &[]);
        otherwise(self);
        self.state = state;
        self.start(passed, &[]);
        result
    }

    /// Runs `part` with an exit that leads to its end. It must leave the registers as they are.
    pub(super) fn skippable(&mut self, part: impl FnOnce(&mut Self, Exit)) {
        let end = self.new_block();
        let exit = Exit::Edge(self.edge(end, &[]));
        part(self, exit);
        self.jump_to(end, &[]);
        self.start(end, &[]);
    }

    /// `true` if `test` does not take its exit, else `false`.
    pub(super) fn boolean(&mut self, test: impl FnOnce(&mut Self, Exit)) -> Typed {
        let [no, yes] = [false, true].map(|value| self.constant(value));
        self.value_or(no, |this, exit| {
            test(this, exit);
            yes
        })
    }

    /// What `compute` returns, or `otherwise` if it takes its exit, which must come before it allocates.
    pub(super) fn value_or(
        &mut self,
        otherwise: Typed,
        compute: impl FnOnce(&mut Self, Exit) -> Typed,
    ) -> Typed {
        let (join, room) = (self.new_block(), self.state.room);
        let exit = Exit::Edge(self.edge(join, &[otherwise.value]));
        let computed = compute(self, exit);
        self.state.room = self.state.room.min(room);
        self.jump_to(join, &[computed.value]);
        let result = self.define(Definition::Computed, ranges::join(computed.ty, otherwise.ty));
        self.start(join, &[result.value]);
        result
    }

    /// Starts the block of `label`, with a parameter for each register that differs between its edges.
    /// Returns false if no edge leads there.
    pub(super) fn enter(&mut self, label: u32) -> bool {
        let (index, is_loop) = (self.pieces.index(label), self.pieces.get(label).is_loop);
        self.arrivals.begun[index] = true;
        let mut arrivals = std::mem::take(&mut self.arrivals.waiting[index]);
        if !is_loop && arrivals.len() == 1 {
            self.state = arrivals.swap_remove(0).1;
            self.state.may_be_impossible = false;
            self.start(BlockId(index as u32), &[]);
            return true;
        }
        let certain = arrivals.iter().find(|(_, state)| !state.may_be_impossible);
        let Some((_, model)) = certain.or(arrivals.last()) else { return false };
        let mut state = State { may_be_impossible: false, ..model.clone() };
        state.room = arrivals.iter().map(|(_, state)| state.room).min().unwrap_or(0);
        if is_loop {
            state.after_call(usize::MAX);
        }
        let (mut places, mut parameters) = (Vec::new(), Vec::new());
        for bank in 0..state.banks.len() {
            for number in 0..state.banks[bank].len() {
                let place = (bank, number);
                let first = state.at(place);
                let mut values = arrivals.iter().map(|(_, state)| state.at(place));
                let is_handler = matches!(self.function.value(first).definition, Definition::Handler { .. });
                let is_excused = |state: &State| state.may_be_impossible && bank != FLOATS && !is_handler;
                if first == UNSET
                    || arrivals.iter().any(|(_, state)| state.at(place) == UNSET && !is_excused(state))
                {
                    state.banks[bank][number] = UNSET;
                } else if is_loop && !is_handler || values.clone().any(|value| value != first) {
                    let first = values.next().map_or(Type::ANY, |value| self.typed(value).ty);
                    let joined = values.fold(first, |ty, value| ranges::join(ty, self.typed(value).ty));
                    let definition = if bank == FLOATS { Definition::Float } else { Definition::Computed };
                    let parameter = self.define(definition, if is_loop { Type::ANY } else { joined }).value;
                    state.banks[bank][number] = parameter;
                    places.push(place);
                    parameters.push(parameter);
                }
            }
        }
        for (edge, state) in &arrivals {
            let arguments: SmallVec<[Value; 8]> = places.iter().map(|&place| state.at(place)).collect();
            self.function.edges[edge.0 as usize].arguments = self.list(&arguments);
        }
        self.function.blocks[index].is_loop = is_loop;
        self.arrivals.loop_registers[index] = is_loop.then_some(places);
        self.state = state;
        self.start(BlockId(index as u32), &parameters);
        true
    }

    /// A receive loop changes none of its registers, so it needs no parameters: each is replaced by the
    /// one value that it can have. BEAM's register for a timeout is unset after the first wait.
    fn remove_constant_loop_parameters(&mut self) {
        let function = &mut self.function;
        let loops: Vec<_> =
            function.order.iter().skip(2).filter(|&&id| function.block(id).is_loop).copied().collect();
        if loops.is_empty() {
            return;
        }
        let mut replacements: Vec<_> = (0..function.values.len() as u32).map(Value).collect();
        let mut incoming = vec![Vec::new(); function.blocks.len()];
        for (id, edge) in (0..).map(EdgeId).zip(&function.edges) {
            if function.block(edge.target).is_loop {
                incoming[edge.target.0 as usize].push(id);
            }
        }
        for block in loops {
            let edges = &incoming[block.0 as usize];
            let mut kept = 0;
            for at in 0..function.block(block).parameters.len() {
                let slot = |range: &std::ops::Range<u32>, at| range.start as usize + at;
                let parameter = function.parameters(block)[at];
                let mut arguments = edges
                    .iter()
                    .map(|&edge| {
                        replacements[function.lists[slot(&function.edge(edge).arguments, at)].0 as usize]
                    })
                    .filter(|&argument| argument != parameter && argument != UNSET);
                let first = arguments.next().unwrap_or(UNSET);
                if arguments.all(|argument| argument == first) {
                    replacements[parameter.0 as usize] = first;
                } else {
                    let arguments = edges.iter().map(|edge| &function.edges[edge.0 as usize].arguments);
                    for range in arguments.chain([&function.blocks[block.0 as usize].parameters]) {
                        function.lists[slot(range, kept)] = function.lists[slot(range, at)];
                    }
                    kept += 1;
                }
            }
            let parameters = &mut function.blocks[block.0 as usize].parameters;
            parameters.end = parameters.start + kept as u32;
        }
        let uses = function.operands.iter_mut().map(|operand| &mut operand.value);
        for value in function.lists.iter_mut().chain(uses) {
            *value = replacements[value.0 as usize];
        }
    }
}
