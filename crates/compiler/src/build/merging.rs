//! Where edges meet: a parameter for each register that differs between them.

use super::flow::{Arrival, FLOATS, Place, State};
use super::numbers::FLOAT;
use super::{Builder, Operands, Typed, UNSET};
use crate::ir::*;
use crate::{Environment, Event, ranges};
use purlin_beam::Type;
use smallvec::SmallVec;

/// Larger objects are not merged word by word.
const MOST_WORDS: usize = 6;

/// One value from each edge.
type Column = SmallVec<[Value; 4]>;

/// The parameters of a block that has not begun.
struct Merge<'s> {
    arrivals: &'s [Arrival],
    columns: Vec<(Column, Typed)>,
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Starts `block`, if there are any arrivals. For a loop, returns the register of each parameter.
    pub(super) fn merge(
        &mut self,
        block: BlockId,
        mut arrivals: Vec<Arrival>,
        is_loop: bool,
        merges_objects: bool,
    ) -> Vec<Place> {
        self.current = None;
        if !is_loop && arrivals.len() == 1 {
            self.state = State { may_be_impossible: false, ..arrivals.swap_remove(0).state };
            self.start(block, &[]);
            return Vec::new();
        }
        let certain = arrivals.iter().find(|arrival| !arrival.state.may_be_impossible);
        let Some(model) = certain.or(arrivals.last()) else { return Vec::new() };
        let mut state = State { may_be_impossible: false, ..model.state.clone() };
        for Arrival { state: other, .. } in &arrivals {
            state.facts = self.facts.shared(state.facts, other.facts);
            state.last_call = state.last_call.max(other.last_call);
            state.is_valid &= other.is_valid;
            state.is_receiving |= other.is_receiving;
        }
        if is_loop {
            state.after_call(usize::MAX);
            state.last_call = self.facts.next_node();
        }
        let mut merge = Merge { arrivals: &arrivals, columns: Vec::new() };
        let (mut places, mut objects) = (Vec::new(), Vec::new());
        for (place, first) in state.registers().collect::<SmallVec<[_; 16]>>() {
            let column: Column = arrivals.iter().map(|arrival| arrival.state.at(place)).collect();
            let is_handler = matches!(self.function.value(first).definition, Definition::Handler { .. });
            let is_excused =
                |arrival: &Arrival| arrival.state.may_be_impossible && place.0 != FLOATS && !is_handler;
            let is_unset = |(&value, arrival)| value == UNSET && !is_excused(arrival);
            if first == UNSET || column.iter().zip(&arrivals).any(is_unset) {
                state.put(place, UNSET);
            } else if is_loop && !is_handler {
                let parameter = self.define(Definition::Computed, Type::ANY);
                state.put(place, parameter.value);
                merge.columns.push((column, parameter));
                places.push(place);
            } else if let Some((op, words)) = self.shared_shape(&column).filter(|_| merges_objects) {
                let words: Operands =
                    words.into_iter().map(|column| self.parameter(&mut merge, column)).collect();
                objects.push((place, op, words, self.function.value(first).ty));
            } else {
                state.put(place, self.parameter(&mut merge, column).value);
            }
        }
        for (at, arrival) in arrivals.iter().enumerate() {
            let arguments: SmallVec<[Value; 8]> =
                merge.columns.iter().map(|(column, _)| column[at]).collect();
            self.function.edges[arrival.edge.0 as usize].arguments = self.list(&arguments);
        }
        self.function.blocks[block.0 as usize].is_loop = is_loop;
        self.state = state;
        self.start(block, &merge.columns.iter().map(|(_, parameter)| parameter.value).collect::<Vec<_>>());
        for (place, op, words, ty) in objects {
            self.note(Event::MergedObjects);
            let object = self.make(op, &words, ty);
            self.state.put(place, object.value);
        }
        places
    }

    /// The one value that all edges have, or else a parameter.
    fn parameter(&mut self, merge: &mut Merge, column: Column) -> Typed {
        let first = column[0];
        let word = |value| self.function.constant(value).filter(|_| first != UNSET && value != UNSET);
        let is_shared = |&value: &Value| {
            value == first || word(first).is_some() && word(value) == word(first) && self.is_optimising()
        };
        if column.iter().all(is_shared) {
            return Typed { value: first, ty: self.function.value(first).ty };
        }
        if let Some(&(_, known)) = merge.columns.iter().take(16).find(|(known, _)| *known == column) {
            return known;
        }
        let types = column
            .iter()
            .zip(merge.arrivals)
            .map(|(&value, arrival)| self.typed_with(arrival.state.facts, value).ty);
        let parameter = match column.iter().any(|&value| self.function.is_float(value)) {
            true => self.define(Definition::Float, FLOAT),
            false => self.define(Definition::Computed, types.reduce(ranges::join).unwrap_or(Type::ANY)),
        };
        merge.columns.push((column, parameter));
        parameter
    }

    /// If different objects of one shape were made on the way: how to make one, and its words from each edge.
    fn shared_shape(&self, column: &Column) -> Option<(Op, Vec<Column>)> {
        let (op, words) =
            self.function.made_by(column[0]).filter(|_| column.iter().any(|&value| value != column[0]))?;
        // A tuple's header must be the same.
        let fixed = match op {
            Op::Allocate(tag) if u64::from(tag) == purlin_term::layout::TAG_TUPLE => 1,
            Op::Box => 0,
            _ => return None,
        };
        let constants = |words: &[Use]| {
            words[..fixed].iter().map(|word| self.function.constant(word.value)).collect::<Vec<_>>()
        };
        let is_alike = |made: &(Op, &[Use])| made.0 == op && constants(made.1) == constants(words);
        let all: Vec<_> = column
            .iter()
            .map(|&value| self.function.made_by(value).filter(is_alike))
            .collect::<Option<_>>()?;
        let columns = (0..words.len()).map(|at| all.iter().map(|(_, words)| words[at].value).collect());
        (words.len() <= MOST_WORDS).then(|| (op, columns.collect()))
    }
}

/// A parameter that has only one value is replaced by it. BEAM's register for a timeout is unset after the
/// first wait of a `receive`.
pub fn remove_constant_loop_parameters(function: &mut Function) {
    let loops: Vec<_> = function.order.iter().filter(|&&id| function.block(id).is_loop).copied().collect();
    if loops.is_empty() {
        return;
    }
    let mut replacements: Vec<_> = (0..function.values.len() as u32).map(Value).collect();
    let incoming = function.incoming();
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
