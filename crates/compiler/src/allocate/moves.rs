//! Places, and how to move between many at once.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// General from zero, in the order of arguments; float from `FIRST_FLOAT`.
    Register(u8),
    Slot(u16),
    /// A word of the context's argument array.
    Argument(u16),
    /// The scratch register that holds the fun or `Callee` of a call.
    Callee,
    /// The scratch register that breaks cycles.
    Spare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Place(Place),
    Constant(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Move(Place, Source),
    /// Makes the frame this many slots, first making sure that the stack has room.
    Grow(u16),
    Shrink(u16),
}

pub type Moves = SmallVec<[(Place, Source); 12]>;

/// Appends steps that act as if all `moves` were made at once. No place may be set twice.
pub fn sequence(mut moves: Moves, steps: &mut Vec<Step>) {
    moves.retain(|&mut (to, from)| from != Source::Place(to));
    while let Some(&(first, _)) = moves.first() {
        let before = moves.len();
        let mut at = 0;
        while let Some(&(to, from)) = moves.get(at) {
            if moves.iter().any(|&(_, other)| other == Source::Place(to)) {
                at += 1;
            } else {
                steps.push(Step::Move(to, from));
                moves.swap_remove(at);
            }
        }
        if moves.len() == before {
            steps.push(Step::Move(Place::Spare, Source::Place(first)));
            for (_, from) in moves.iter_mut().filter(|(_, from)| *from == Source::Place(first)) {
                *from = Source::Place(Place::Spare);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::HashMap;

    fn place(number: usize) -> Place {
        if number < 5 { Place::Register(number as u8) } else { Place::Slot(number as u16) }
    }

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn each_place_ends_with_what_its_source_began_with(sources in prop::collection::vec(0..11usize, 0..10)) {
            let source = |from| if from == 10 { Source::Constant(7) } else { Source::Place(place(from)) };
            let moves: Moves = sources.iter().enumerate().map(|(to, &from)| (place(to), source(from))).collect();
            let mut steps = Vec::new();
            sequence(moves.clone(), &mut steps);
            let mut held = HashMap::new();
            let read = |held: &HashMap<Place, Source>, from| match from {
                Source::Place(place) => held.get(&place).copied().unwrap_or(from),
                constant => constant,
            };
            for step in steps {
                let Step::Move(to, from) = step else { panic!("only moves are expected") };
                held.insert(to, read(&held, from));
            }
            for (to, from) in moves {
                prop_assert_eq!(read(&held, Source::Place(to)), from);
            }
        }
    }
}
