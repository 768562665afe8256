//! Register and slot allocation, in the same forward pass as emitting. It knows no instruction set.
//!
//! The first edge to reach a block decides where its values are, and later edges move theirs to match.
//! The frame's size is part of that state, so a path that makes no call and spills nothing has no frame.

mod check;
mod loops;
mod moves;

pub use moves::{Place, Source, Step};

use crate::ir::{BlockId, EdgeId, Exit, Function, Instruction, Op, Target, Value};
use crate::liveness::Liveness;
use crate::{ARGUMENT_REGISTERS, FLOAT_REGISTERS, SafePoint};
use moves::{Moves, sequence};
use smallvec::SmallVec;

pub const FIRST_FLOAT: u8 = 16;
const GENERAL: u32 = (1 << ARGUMENT_REGISTERS) - 1;
const FLOAT: u32 = ((1 << FLOAT_REGISTERS) - 1) << FIRST_FLOAT;

/// A live value is in a register, a slot or both.
#[derive(Clone, Copy, Default)]
struct Location {
    register: Option<u8>,
    slot: Option<u16>,
}

impl Location {
    fn places(self) -> impl Iterator<Item = Place> {
        self.register.map(Place::Register).into_iter().chain(self.slot.map(Place::Slot))
    }
}

/// Where a block finds its values.
struct Entry {
    live_in: Vec<Location>,
    /// One for each parameter; an unused one is nowhere.
    parameters: Vec<Location>,
    frame: u16,
}

/// What an edge must do before it jumps.
pub struct Transfer {
    pub target: BlockId,
    pub steps: Vec<Step>,
}

pub struct Allocator<'a, 'm> {
    function: &'a Function<'m>,
    liveness: &'a Liveness,
    locations: Vec<Location>,
    registers: [Value; 32],
    /// A bit for each register that holds a value.
    occupied: u32,
    last_used: [u32; 32],
    clock: u32,
    slots: Vec<Option<Value>>,
    /// Whether the stack is known to have room for this frame and a call.
    checked: bool,
    entries: Vec<Option<Entry>>,
    /// The edges into each block, and the register in which one of them needs a value. Only if there are loops.
    incoming: Vec<SmallVec<[EdgeId; 4]>>,
    wanted: Vec<Option<u8>>,
    /// What must be emitted before the instruction that was last prepared.
    pub steps: Vec<Step>,
    /// Only in debug builds.
    contents: check::Contents,
}

fn bits(mut mask: u32) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as u8)?;
        mask &= mask - 1;
        Some(bit)
    })
}

impl<'a, 'm> Allocator<'a, 'm> {
    pub fn new(function: &'a Function<'m>, liveness: &'a Liveness) -> Self {
        let mut entries: Vec<_> = function.blocks.iter().map(|_| None).collect();
        let first = function.order[0];
        let arguments = (0..).zip(function.parameters(first));
        let parameters = arguments
            .map(|(register, &value)| Location {
                register: liveness.is_used(value).then_some(register),
                slot: None,
            })
            .collect();
        entries[first.0 as usize] = Some(Entry { live_in: Vec::new(), parameters, frame: 0 });
        let has_loops = function.blocks.iter().any(|block| block.is_loop);
        Allocator {
            incoming: if has_loops { function.incoming() } else { Vec::new() },
            wanted: vec![None; if has_loops { function.values.len() } else { 0 }],
            function,
            liveness,
            locations: vec![Location::default(); function.values.len()],
            registers: [Value(0); 32],
            occupied: 0,
            last_used: [0; 32],
            clock: 0,
            slots: Vec::new(),
            checked: false,
            entries,
            steps: Vec::new(),
            contents: check::Contents::default(),
        }
    }

    pub fn frame(&self) -> u16 {
        self.slots.len() as u16
    }

    pub fn enter(&mut self, block: BlockId) {
        let entry = self.entries[block.0 as usize].take().expect("a block follows one that leads to it");
        for value in self.live_values() {
            self.release(value);
        }
        self.slots.resize(entry.frame.into(), None);
        self.checked = entry.frame > 0;
        let live_in = self.liveness.live_in(block).iter().zip(&entry.live_in);
        for (&value, location) in live_in.chain(self.function.parameters(block).iter().zip(&entry.parameters))
        {
            location.register.into_iter().for_each(|register| self.bind(value, register));
            location.slot.into_iter().for_each(|slot| self.bind_slot(value, slot));
        }
        if cfg!(debug_assertions) {
            self.check_entry(block, &entry);
        }
        self.entries[block.0 as usize] = Some(entry);
    }

    /// Each value once for each place that it is in.
    fn live_values(&self) -> SmallVec<[Value; 24]> {
        let in_registers = bits(self.occupied).map(|register| self.registers[usize::from(register)]);
        in_registers.chain(self.slots.iter().flatten().copied()).collect()
    }

    fn location(&self, value: Value) -> Location {
        self.locations[value.0 as usize]
    }

    pub fn source(&self, value: Value) -> Source {
        match self.location(value).places().next() {
            Some(place) => Source::Place(place),
            None => Source::Constant(self.function.constant(value).unwrap_or(0)),
        }
    }

    fn bind(&mut self, value: Value, register: u8) {
        self.locations[value.0 as usize].register = Some(register);
        self.registers[usize::from(register)] = value;
        self.occupied |= 1 << register;
        self.touch(register);
    }

    fn bind_slot(&mut self, value: Value, slot: u16) {
        self.locations[value.0 as usize].slot = Some(slot);
        self.slots[usize::from(slot)] = Some(value);
    }

    fn touch(&mut self, register: u8) {
        self.clock += 1;
        self.last_used[usize::from(register)] = self.clock;
    }

    fn leave_register(&mut self, value: Value) {
        if let Some(register) = self.locations[value.0 as usize].register.take() {
            self.occupied &= !(1 << register);
        }
    }

    fn release(&mut self, value: Value) {
        self.leave_register(value);
        if let Some(slot) = self.locations[value.0 as usize].slot.take() {
            self.slots[usize::from(slot)] = None;
        }
    }

    fn class(&self, value: Value) -> u32 {
        if self.function.is_float(value) { FLOAT } else { GENERAL }
    }

    fn hint(&self, value: Value) -> Option<u8> {
        self.wanted.get(value.0 as usize).copied().flatten().or(self.liveness.hint(value))
    }

    /// The hinted register, or else the last, because calls want the first.
    fn choose(&self, value: Value, available: u32) -> Option<u8> {
        let available = available & self.class(value);
        let hint = self.hint(value).filter(|hint| available & 1 << hint != 0);
        hint.or(available.checked_ilog2().map(|register| register as u8))
    }

    /// Grows the frame, to at least `likely`, unless it has `needed` free slots.
    fn ensure_slots(&mut self, needed: usize, likely: u16) {
        let missing = needed.saturating_sub(self.slots.iter().filter(|slot| slot.is_none()).count());
        if missing > 0 || !self.checked {
            self.slots.resize((self.slots.len() + missing).max(likely.into()), None);
            self.steps.push(Step::Grow(self.frame()));
            self.checked = true;
        }
    }

    /// Gives slots to those of `values` that have none, and returns the moves that fill them.
    fn assign_slots(&mut self, values: &[Value], likely: u16) -> Moves {
        let mut unsaved: SmallVec<[Value; 12]> =
            values.iter().copied().filter(|&value| self.is_unsaved(value)).collect();
        unsaved.sort_unstable_by_key(|value| value.0);
        unsaved.dedup();
        self.ensure_slots(unsaved.len(), likely);
        let mut moves = Moves::new();
        for value in unsaved {
            let slot = self.slots.iter().position(Option::is_none).unwrap_or_default() as u16;
            moves.push((Place::Slot(slot), self.source(value)));
            self.bind_slot(value, slot);
        }
        moves
    }

    fn is_unsaved(&self, value: Value) -> bool {
        matches!(self.location(value), Location { register: Some(_), slot: None })
    }

    fn save(&mut self, values: &[Value], likely: u16) {
        if values.iter().any(|&value| self.is_unsaved(value)) {
            let moves = self.assign_slots(values, likely);
            sequence(moves, &mut self.steps);
        }
    }

    /// Frees the register of `value`'s class that is cheapest to lose.
    fn evict_for(&mut self, value: Value, locked: u32) -> u8 {
        let cost = |&register: &u8| {
            (self.is_unsaved(self.registers[usize::from(register)]), self.last_used[usize::from(register)])
        };
        let register = bits(self.class(value) & !locked).min_by_key(cost).unwrap_or_default();
        let victim = self.registers[usize::from(register)];
        // Where one value spills, more are likely to: leave room, to save growing the frame for each.
        self.save(&[victim], self.frame() + 4);
        self.leave_register(victim);
        register
    }

    /// The values that an edge needs.
    fn needed_by(&self, edge: Option<EdgeId>) -> SmallVec<[Value; 12]> {
        let Some(edge) = edge else { return SmallVec::new() };
        let used = self.function.bindings(edge).filter(|&(parameter, _)| self.liveness.is_used(parameter));
        let live_in = self.liveness.live_in(self.function.edge(edge).target);
        live_in.iter().copied().chain(used.map(|(_, argument)| argument)).collect()
    }

    /// Loads the operands that must be in registers, and picks the result's register. That may be an
    /// operand's, so the instruction must not write it before it has passed its last exit.
    pub fn prepare(&mut self, instruction: &Instruction, deaths: &[Value]) -> Option<u8> {
        if let Exit::Raise(handler @ Some(_)) = instruction.exit {
            self.save(&self.needed_by(handler), 0);
        }
        let operands = self.function.operands(instruction);
        let operands = &operands[..operands.len().min(instruction.op.register_operands())];
        let register_of =
            |this: &Self, value| this.location(value).register.map_or(0, |register| 1u32 << register);
        let mut locked = operands.iter().fold(0, |mask, operand| mask | register_of(self, operand.value));
        for value in operands.iter().map(|operand| operand.value) {
            match self.source(value) {
                Source::Place(Place::Register(register)) => self.touch(register),
                from @ Source::Place(_) => {
                    let register =
                        self.choose(value, !self.occupied).unwrap_or_else(|| self.evict_for(value, locked));
                    self.steps.push(Step::Move(Place::Register(register), from));
                    self.bind(value, register);
                    locked |= 1 << register;
                }
                Source::Constant(_) => {}
            }
        }
        let result = instruction.result.filter(|&result| self.liveness.is_used(result))?;
        let dying = deaths.iter().fold(0, |mask, &value| mask | register_of(self, value));
        let available = !self.occupied | dying;
        let hinted = self.hint(result).is_some_and(|hint| available & 1 << hint != 0);
        let reused =
            operands.first().filter(|_| !hinted).map_or(0, |first| register_of(self, first.value) & dying);
        let register = self.choose(result, reused).or_else(|| self.choose(result, available));
        Some(register.unwrap_or_else(|| self.evict_for(result, locked)))
    }

    /// Whether `register` holds nothing, so that an instruction may write it early.
    pub fn is_free(&self, register: u8) -> bool {
        self.occupied & 1 << register == 0
    }

    pub fn complete(&mut self, instruction: &Instruction, deaths: &[Value], register: Option<u8>) {
        deaths.iter().for_each(|&value| self.release(value));
        if let Some((result, register)) = instruction.result.zip(register) {
            self.bind(result, register);
            if cfg!(debug_assertions) {
                self.check_result(result, register);
            }
        }
    }

    fn argument_moves(&self, instruction: &Instruction) -> Moves {
        let operands = self.function.operands(instruction);
        let dynamic = matches!(
            instruction.op,
            Op::Call { target: Target::Fun | Target::Callee, .. }
                | Op::TailCall(Target::Fun | Target::Callee)
        );
        let place = |at: usize| match at {
            _ if dynamic && at + 1 == operands.len() => Place::Callee,
            ..ARGUMENT_REGISTERS => Place::Register(at as u8),
            _ => Place::Argument(at as u16),
        };
        operands.iter().enumerate().map(|(at, operand)| (place(at), self.source(operand.value))).collect()
    }

    /// Puts the arguments in place and what outlives the call in slots. Returns the result's register.
    pub fn prepare_call(&mut self, instruction: &Instruction, deaths: &[Value], likely: u16) -> Option<u8> {
        let mut moves = self.argument_moves(instruction);
        let for_handler = self.needed_by(self.function.exits(instruction).next());
        for &value in deaths.iter().filter(|value| !for_handler.contains(value)) {
            self.release(value);
        }
        let survivors = self.live_values();
        moves.extend(self.assign_slots(&survivors, likely));
        sequence(moves, &mut self.steps);
        survivors.into_iter().for_each(|value| self.leave_register(value));
        instruction.result.filter(|&result| self.liveness.is_used(result)).map(|_| 0)
    }

    /// Puts the arguments or the result in place, and drops the frame.
    pub fn prepare_exit(&mut self, instruction: &Instruction) {
        sequence(self.argument_moves(instruction), &mut self.steps);
        self.steps.push(Step::Shrink(0));
    }

    /// The live terms, as the collector must see them.
    pub fn safe_point(&self) -> SafePoint {
        let mut slots: SmallVec<_> = smallvec::smallvec![0; self.slots.len().div_ceil(64)];
        for (slot, value) in self.slots.iter().enumerate() {
            slots[slot / 64] |=
                u64::from(value.is_some_and(|value| !self.function.is_float(value))) << (slot % 64);
        }
        SafePoint {
            frame: self.frame(),
            slots,
            registers: (self.occupied & GENERAL) as u16,
            ..SafePoint::default()
        }
    }

    /// A bit for each float register in use, from bit zero.
    pub fn live_floats(&self) -> u32 {
        self.occupied >> FIRST_FLOAT
    }

    /// The way from the present state along `edge`. After an exception only slots are left.
    pub fn transfer(&mut self, edge: EdgeId, raised: bool) -> Transfer {
        let target = self.function.edge(edge).target;
        let here = |this: &Self, value| {
            let location = this.location(value);
            Location { register: location.register.filter(|_| !raised), ..location }
        };
        let entry = self.entries[target.0 as usize].take().unwrap_or_else(|| {
            let entry = self.first_entry(edge, here);
            for &other in self.incoming.get(target.0 as usize).into_iter().flatten() {
                for ((_, argument), location) in self.function.bindings(other).zip(&entry.parameters) {
                    self.wanted[argument.0 as usize] = location.register;
                }
            }
            entry
        });
        let live_in = self.liveness.live_in(target).iter().copied().zip(&entry.live_in);
        let arguments = self.function.bindings(edge).map(|(_, argument)| argument).zip(&entry.parameters);
        let mut moves = Moves::new();
        for (value, wanted) in live_in.chain(arguments) {
            let here = here(self, value);
            let from = here.places().next().map_or_else(|| self.source(value), Source::Place);
            moves.extend(wanted.places().filter(|&to| here.places().all(|at| at != to)).map(|to| (to, from)));
        }
        let mut steps = Vec::new();
        steps.extend((entry.frame > self.frame()).then_some(Step::Grow(entry.frame)));
        sequence(moves, &mut steps);
        steps.extend((entry.frame < self.frame()).then_some(Step::Shrink(entry.frame)));
        if cfg!(debug_assertions) {
            self.check_edge(edge, raised, &steps, &entry);
        }
        self.entries[target.0 as usize] = Some(entry);
        Transfer { target, steps }
    }

    /// Leaves values where they are, and gives each parameter its argument's place if that is free.
    fn first_entry(&self, edge: EdgeId, here: impl Fn(&Self, Value) -> Location) -> Entry {
        let live_in = self.liveness.live_in(self.function.edge(edge).target);
        let live_in: Vec<_> = live_in.iter().map(|&value| here(self, value)).collect();
        let mut free =
            live_in.iter().filter_map(|at| at.register).fold(u32::MAX, |free, at| free & !(1 << at));
        let mut taken: SmallVec<[u16; 12]> = live_in.iter().filter_map(|at| at.slot).collect();
        let used = |parameter| self.liveness.is_used(parameter);
        let mut parameters: Vec<_> = (self.function.bindings(edge))
            .map(|(parameter, argument)| {
                let now = if used(parameter) { here(self, argument) } else { Location::default() };
                let register = now.register.filter(|register| free & 1 << register != 0);
                let slot = now.slot.filter(|slot| register.is_none() && !taken.contains(slot));
                free &= !register.map_or(0, |register| 1 << register);
                taken.extend(slot);
                Location { register, slot }
            })
            .collect();
        let mut frame = self.frame();
        for ((parameter, _), location) in self.function.bindings(edge).zip(&mut parameters) {
            if used(parameter) && location.places().next().is_none() {
                location.register = self.choose(parameter, free);
                free &= !location.register.map_or(0, |register| 1 << register);
                if location.register.is_none() {
                    location.slot = (0..).find(|slot| !taken.contains(slot));
                    frame = frame.max(location.slot.map_or(0, |slot| slot + 1));
                    taken.extend(location.slot);
                }
            }
        }
        Entry { live_in, parameters, frame }
    }
}
