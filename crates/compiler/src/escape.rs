//! Escape analysis. An object or boxed float that only departures use is never made: they get its recipe.

use crate::departure::Recipe;
use crate::ir::{Definition, Exit, Function, Op, Use, Value};
use crate::{Event, MAX_ARGUMENTS};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// Keeping more words alive than this would cost more than the object.
const MOST_WORDS: usize = 16;

/// Gives each departure its recipes, and leaves its instruction only the values that those need. Fails if
/// one needs too many.
pub fn remove_objects(function: &mut Function) -> Option<()> {
    let is_needed = needed(function);
    let is_removed = |value: &u32| {
        !is_needed[*value as usize] && matches!(function.made_by(Value(*value)), Some((Op::Allocate(_), _)))
    };
    let removed = (0..function.values.len() as u32).filter(is_removed).count();
    function.events.extend(std::iter::repeat_n(Event::RemovedObject, removed));
    for at in 0..function.instructions.len() {
        let Op::Leave(number) = function.instructions[at].op else { continue };
        let mut cook = Cook {
            function,
            is_needed: &is_needed,
            made: HashMap::new(),
            recipes: Vec::new(),
            passed: Vec::new(),
        };
        let contents =
            function.operands(&function.instructions[at]).iter().map(|&it| cook.recipe(it)).collect();
        let Cook { recipes, passed, .. } = cook;
        if passed.len() > MAX_ARGUMENTS || recipes.len() > u16::MAX.into() {
            return None;
        }
        let departure = &mut function.departures[number as usize];
        (departure.contents, departure.recipes) = (contents, recipes.into());
        let start = function.operands.len() as u32;
        function.operands.extend(passed);
        function.instructions[at].operands = start..function.operands.len() as u32;
    }
    Some(())
}

/// For each value, whether anything but a departure depends on it.
fn needed(function: &Function) -> Vec<bool> {
    let mut sources = vec![SmallVec::<[Value; 4]>::new(); function.values.len()];
    let mut pending = Vec::new();
    for instruction in function.order.iter().flat_map(|&block| function.body(block)) {
        let operands = function.operands(instruction).iter().map(|operand| operand.value);
        match instruction.result {
            Some(result) if instruction.op.is_pure() && instruction.exit == Exit::None => {
                sources[result.0 as usize].extend(operands)
            }
            _ if matches!(instruction.op, Op::Leave(_)) => {}
            _ => pending.extend(operands),
        }
        for (parameter, argument) in function.exits(instruction).flat_map(|edge| function.bindings(edge)) {
            sources[parameter.0 as usize].push(argument);
        }
    }
    let mut is_needed = vec![false; function.values.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_needed[value.0 as usize], true) {
            pending.extend(&sources[value.0 as usize]);
        }
    }
    is_needed
}

struct Cook<'a, 'm> {
    function: &'a Function<'m>,
    is_needed: &'a [bool],
    made: HashMap<Value, u16>,
    recipes: Vec<Recipe>,
    passed: Vec<Use>,
}

impl Cook<'_, '_> {
    /// It recurses at most once for each instruction of a function, whose size is bounded.
    fn recipe(&mut self, operand: Use) -> u16 {
        let (function, value) = (self.function, operand.value);
        if let Some(&known) = self.made.get(&value) {
            return known;
        }
        let maker = function.made_by(value).filter(|_| !self.is_needed[value.0 as usize]);
        let recipe = match (function.value(value).definition, function.constant(value), maker) {
            (Definition::Handler { label, is_catch }, ..) => Recipe::Handler { label, is_catch },
            (_, Some(word), _) => Recipe::Word(word),
            (.., Some((Op::Box, &[float]))) => Recipe::Boxed(self.recipe(float)),
            (.., Some((Op::Allocate(tag), words))) if words.len() <= MOST_WORDS => {
                Recipe::Object { tag, words: words.iter().map(|&word| self.recipe(word)).collect() }
            }
            _ => {
                self.passed.push(operand);
                Recipe::Passed { number: (self.passed.len() - 1) as u16, is_float: function.is_float(value) }
            }
        };
        let number = self.recipes.len() as u16;
        self.recipes.push(recipe);
        self.made.insert(value, number);
        number
    }
}
