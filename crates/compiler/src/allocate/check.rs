//! Checks the allocation in debug builds, by making its moves on the names of values.
//!
//! Each block starts from the places that it declares, and each edge is checked to fill them. So each
//! operand's place holds its value on every path.

use super::{Allocator, Entry, FIRST_FLOAT, Place, Source, Step, bits};
use crate::ir::{BlockId, EdgeId, Instruction, Op, Value};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Value(Value),
    Constant(u64),
}

/// What the places are known to hold.
#[derive(Clone, Default)]
pub(super) struct Contents {
    places: HashMap<Place, Content>,
    frame: u16,
}

impl Contents {
    fn read(&self, source: Source) -> Option<Content> {
        match source {
            Source::Place(place) => self.places.get(&place).copied(),
            Source::Constant(word) => Some(Content::Constant(word)),
        }
    }

    fn write(&mut self, place: Place, content: Content) {
        assert!(!matches!(place, Place::Slot(slot) if slot >= self.frame), "{place:?} is outside the frame");
        self.places.insert(place, content);
    }

    fn run(&mut self, steps: &[Step]) {
        for &step in steps {
            match step {
                Step::Move(to, from) => {
                    self.write(to, self.read(from).unwrap_or_else(|| panic!("{from:?} holds nothing")));
                }
                Step::Grow(frame) | Step::Shrink(frame) => {
                    self.frame = frame;
                    self.places.retain(|place, _| !matches!(*place, Place::Slot(slot) if slot >= frame));
                }
            }
        }
    }

    fn keep_only_slots(&mut self) {
        self.places.retain(|place, _| matches!(place, Place::Slot(_)));
    }
}

impl Allocator<'_, '_> {
    fn expect(&self, contents: &Contents, source: Source, value: Value) {
        let expected = self.function.constant(value).map_or(Content::Value(value), Content::Constant);
        assert_eq!(contents.read(source), Some(expected), "in {source:?}");
    }

    pub(super) fn check_entry(&mut self, block: BlockId, entry: &Entry) {
        self.contents = Contents { places: HashMap::new(), frame: entry.frame };
        let values = self.liveness.live_in(block).iter().chain(self.function.parameters(block));
        for (&value, location) in values.zip(entry.live_in.iter().chain(&entry.parameters)) {
            location.places().for_each(|place| self.contents.write(place, Content::Value(value)));
        }
    }

    /// After the instruction has been prepared, and before its steps are taken away.
    pub fn check(&mut self, instruction: &Instruction) {
        self.contents.run(&self.steps);
        let is_call = matches!(instruction.op, Op::Call { .. });
        let operands = self.function.operands(instruction).iter().map(|operand| operand.value);
        if is_call || matches!(instruction.op, Op::TailCall(_) | Op::Return) {
            for ((place, _), value) in self.argument_moves(instruction).into_iter().zip(operands) {
                self.expect(&self.contents, Source::Place(place), value);
            }
            self.contents.keep_only_slots();
        } else {
            operands.for_each(|value| self.expect(&self.contents, self.source(value), value));
        }
        if is_call || matches!(instruction.op, Op::Enter | Op::Poll) {
            self.check_safe_point(!is_call);
        }
    }

    /// The collector must see only terms, and leaves stale each copy that it does not see.
    pub fn check_safe_point(&mut self, keeps_floats: bool) {
        let point = self.safe_point();
        assert_eq!(point.frame, self.contents.frame);
        let slots =
            (0..point.frame).filter(|slot| point.slots[usize::from(slot / 64)] >> (slot % 64) & 1 != 0);
        let mut kept = HashMap::new();
        for root in bits(point.registers.into()).map(Place::Register).chain(slots.map(Place::Slot)) {
            let content = self.contents.places.get(&root).unwrap_or_else(|| panic!("root {root:?} is stale"));
            assert!(!self.holds_float(*content), "root {root:?} is no term");
            kept.insert(root, *content);
        }
        kept.extend(self.contents.places.iter().filter(|&(place, &content)| {
            self.holds_float(content) && (keeps_floats || !matches!(place, Place::Register(FIRST_FLOAT..)))
        }));
        self.contents.places = kept;
    }

    fn holds_float(&self, content: Content) -> bool {
        matches!(content, Content::Value(value) if self.function.is_float(value))
    }

    pub(super) fn check_result(&mut self, result: Value, register: u8) {
        self.contents.write(Place::Register(register), Content::Value(result));
    }

    pub(super) fn check_edge(&self, edge: EdgeId, raised: bool, steps: &[Step], entry: &Entry) {
        let mut contents = self.contents.clone();
        if raised {
            contents.keep_only_slots();
        }
        contents.run(steps);
        assert_eq!(contents.frame, entry.frame);
        let live_in = self.liveness.live_in(self.function.edge(edge).target).iter().copied();
        let values = live_in.chain(self.function.bindings(edge).map(|(_, argument)| argument));
        for (value, location) in values.zip(entry.live_in.iter().chain(&entry.parameters)) {
            location.places().for_each(|place| self.expect(&contents, Source::Place(place), value));
        }
    }
}
