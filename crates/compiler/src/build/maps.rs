//! Matching and building maps.

use super::{Builder, Operands, Typed};
use crate::ir::{Exit, Op, Test};
use crate::{BifName, Environment, Event, Helper, MAX_ARGUMENTS, NATIVE_REGISTERS, Native, ranges};
use purlin_beam::Operand::{Label as To, List};
use purlin_beam::{Kinds, Opcode, Operand, Type};
use purlin_term::layout::{Kind, MAX_FLAT_MAP, TAG_BITS, TAG_MAP, TAG_TUPLE};
use purlin_term::{Atom, Term};

const MAP: Type = ranges::of_kinds(Kinds::MAP);

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn map(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (HasMapFields, &[To(label), map, List(keys)]) => {
                let (map, exit) = (self.read(map), self.failure(label));
                for (number, key) in self.read_all(self.code.operands(keys)).into_iter().enumerate() {
                    self.map_get(number, map, key, exit);
                }
            }
            (GetMapElements, &[To(label), map, List(pairs)]) => {
                let (map, exit) = (self.read(map), self.failure(label));
                let pairs = self.code.operands(pairs).as_chunks::<2>().0;
                let keys: Operands = pairs.iter().map(|pair| self.read(pair[0])).collect();
                let values: Operands =
                    keys.into_iter().enumerate().map(|(at, key)| self.map_get(at, map, key, exit)).collect();
                pairs.iter().zip(values).for_each(|(pair, value)| self.write(pair[1], value));
            }
            (PutMapAssoc | PutMapExact, &[To(label), map, target, _, List(pairs)]) => {
                let (map, pairs) = (self.read(map), self.read_all(self.code.operands(pairs)));
                let exact = opcode == PutMapExact;
                let built = if exact { None } else { self.map_of_known_keys(map, &pairs) };
                let map = built.unwrap_or_else(|| self.update_map(map, &pairs, exact, label));
                self.write(target, map);
            }
            _ => return false,
        }
        true
    }

    /// `number` tells the keys of one instruction apart.
    fn map_get(&mut self, number: usize, map: Typed, key: Typed, exit: Exit) -> Typed {
        let map = Typed { ty: MAP, ..map };
        if let Some(place) = self.seen_place(number, map, key) {
            self.note(Event::MapRead);
            let (_, word) = self.expect_place(map, key, place);
            return self.load(map, TAG_MAP, word as u64);
        }
        let slow = Some(Native::Helper(Helper::MapGet));
        self.compute(Op::MapGet { key_first: false }, &[map, key], exit, slow, Type::ANY)
    }

    /// The size of a flat map and the index of a constant key in it, if those are known or have always been the same.
    fn seen_place(&mut self, number: usize, map: Typed, key: Typed) -> Option<(usize, usize)> {
        let (number, term) = (u8::try_from(number).ok()?, self.term_of(key).filter(|key| key.is_immediate()));
        // A key that is constant only where it is inlined is watched too.
        let seen = self.watch_with(number, |this| this.run_helper(Helper::MapPlace, &[map, key], Type::ANY));
        let term = term.filter(|_| self.guesses())?;
        if let Some((Op::Allocate(_), [_, keys, ..])) = self.function.made_by(map.value) {
            let keys = self.term_of(self.typed(keys.value))?.as_tuple()?;
            return Some((keys.len(), keys.iter().position(|known| known.bits() == term.bits())?));
        }
        let place = seen.constant().filter(|&word| word != 0)? as usize >> TAG_BITS;
        Some((place >> 8, place & 0xFF))
    }

    /// Returns the map's header, and the word of the key's value.
    fn expect_place(&mut self, map: Typed, key: Typed, (size, index): (usize, usize)) -> (Typed, usize) {
        let (header, exit) = (self.raw(Kind::FlatMap.header(1 + size)), self.bail(Event::LeftShape));
        self.require_word(map, TAG_MAP, 0, header, exit);
        let keys = self.load(map, TAG_MAP, 1);
        self.require_word(keys, TAG_TUPLE, 1 + index as u64, key, exit);
        (header, 2 + index)
    }

    fn update_by_shape(&mut self, map: Typed, pairs: &[Typed]) -> Option<Typed> {
        let pairs = pairs.as_chunks::<2>().0;
        let places: Vec<_> = pairs
            .iter()
            .take(MAX_FLAT_MAP + 1)
            .enumerate()
            .map(|(at, pair)| self.seen_place(at, map, pair[0]))
            .collect();
        let places: Vec<_> =
            places.into_iter().collect::<Option<_>>().filter(|_| pairs.len() <= MAX_FLAT_MAP)?;
        let (mut header, mut updates) = (None, Vec::new());
        for (&[key, value], place) in pairs.iter().zip(places) {
            let (found, word) = self.expect_place(map, key, place);
            header = Some(found);
            updates.push((word, value));
        }
        self.note(Event::MapUpdate);
        Some(self.updated(map, TAG_MAP, header?, &updates, false))
    }

    fn update_map(&mut self, map: Typed, pairs: &[Typed], exact: bool, label: u32) -> Typed {
        if let Some(updated) = self.update_by_shape(map, pairs) {
            return updated;
        }
        let most = (MAX_ARGUMENTS - NATIVE_REGISTERS) / 2 * 2;
        pairs.chunks(most).fold(map, |map, pairs| match (pairs, exact) {
            (&[key, value], false) => self.run_helper(Helper::MapPut, &[map, key, value], MAP),
            (&[key, value], true) => self.call_helper(Helper::MapUpdate, &[map, key, value], label, MAP),
            _ => {
                let helper = if exact { Helper::MapUpdateAll } else { Helper::MapPutAll };
                let mut keys = pairs.iter().step_by(2).map(|&key| self.term_of(key));
                let is_inline =
                    pairs.len() / 2 <= MAX_FLAT_MAP && keys.all(|key| key.is_some_and(Term::is_immediate));
                let (operands, exit) =
                    (self.counted(&[map], pairs), if exact { self.failure(label) } else { Exit::None });
                let op = if is_inline { Op::MapReplace } else { Op::Native };
                self.compute(op, &operands, exit, Some(Native::Helper(helper)), MAP)
            }
        })
    }

    /// The BIFs of `maps` that do what an instruction does, once their last argument is known to be a map.
    pub(super) fn map_bif(
        &mut self,
        bif: BifName,
        arguments: &[Typed],
        label: u32,
        target: Operand,
    ) -> Option<Typed> {
        let (&map, ("maps", name @ ("find" | "put" | "is_key")) | ("erlang", name @ "is_map_key")) =
            (arguments.last()?, *bif.name)
        else {
            return None;
        };
        if map.ty.kinds != Kinds::MAP {
            self.or_else(
                |this, exit| this.test(Test::Map, map, exit),
                |this| {
                    let exit = this.failure(label);
                    this.emit(Op::Native, arguments, exit, Some(Native::Bif(bif)));
                    this.terminate(Op::Unreachable, &[], Exit::None);
                },
            );
        }
        let key = arguments[0];
        Some(match name {
            "put" => self.update_map(map, &arguments[..2], false, 0),
            "find" => {
                let [ok, error] = [Atom::OK, Atom::ERROR].map(|atom| self.constant(atom));
                self.value_or(target, error, |this, exit| {
                    let value = this.map_get(0, map, key, exit);
                    this.tuple(&[ok, value])
                })
            }
            _ => self.boolean(target, |this, exit| _ = this.map_get(0, map, key, exit)),
        })
    }

    /// A small map whose keys are all constants is built as a tuple is, around one shared tuple of keys.
    fn map_of_known_keys(&mut self, base: Typed, pairs: &[Typed]) -> Option<Typed> {
        let (literal, base) = (base, self.term_of(base)?.as_map()?);
        if base.len() + pairs.len() / 2 > MAX_FLAT_MAP {
            return None;
        }
        let newest_first = pairs.as_chunks().0.iter().rev();
        let mut entries: Vec<(Term, Typed)> =
            newest_first.map(|&[key, value]| Some((self.term_of(key)?, value))).collect::<Option<_>>()?;
        for (word, (key, value)) in (2..).zip(base.iter()) {
            let value =
                if self.mixes_modules() { self.load(literal, TAG_MAP, word) } else { self.constant(value) };
            entries.push((key, value));
        }
        entries.sort_by(|a, b| a.0.compare_exact(b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        let keys = self
            .interned(|heap| heap.tuple(&entries.iter().map(|&(key, _)| heap.copy(key)).collect::<Vec<_>>()));
        let mut words = Operands::from_slice(&[self.raw(Kind::FlatMap.header(1 + entries.len())), keys]);
        words.extend(entries.iter().map(|&(_, value)| value));
        Some(self.allocate(TAG_MAP, &words, MAP))
    }
}
