//! Matching and building maps.

use super::{Builder, Operands, Typed};
use crate::ir::{Exit, Op, Test};
use crate::{BifName, Environment, Helper, MAX_ARGUMENTS, NATIVE_REGISTERS, Native, ranges};
use purlin_beam::Operand::{Label as To, List};
use purlin_beam::{Kinds, Opcode, Operand, Type};
use purlin_term::layout::{Kind, MAX_FLAT_MAP, TAG_MAP};
use purlin_term::{Atom, Term};

const MAP: Type = ranges::of_kinds(Kinds::MAP);

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn map(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (HasMapFields, &[To(label), map, List(keys)]) => {
                let (map, exit) = (self.read(map), self.failure(label));
                for key in self.read_all(self.code.operands(keys)) {
                    self.map_get(map, key, exit);
                }
            }
            (GetMapElements, &[To(label), map, List(pairs)]) => {
                let (map, exit) = (self.read(map), self.failure(label));
                let pairs = self.code.operands(pairs).as_chunks::<2>().0;
                let keys: Operands = pairs.iter().map(|pair| self.read(pair[0])).collect();
                for (key, pair) in keys.into_iter().zip(pairs) {
                    let value = self.map_get(map, key, exit);
                    self.write(pair[1], value);
                }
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

    fn update_map(&mut self, map: Typed, pairs: &[Typed], exact: bool, label: u32) -> Typed {
        let most = (MAX_ARGUMENTS - NATIVE_REGISTERS) / 2 * 2;
        pairs.chunks(most).fold(map, |map, pairs| match (pairs, exact) {
            (&[key, value], false) => self.run_helper(Helper::MapPut, &[map, key, value], MAP),
            (&[key, value], true) => self.call_helper(Helper::MapUpdate, &[map, key, value], label, MAP),
            _ => {
                let helper = if exact { Helper::MapUpdateAll } else { Helper::MapPutAll };
                let mut keys = pairs.iter().step_by(2).map(|&key| self.term_of(key));
                let is_inline =
                    pairs.len() / 2 <= MAX_FLAT_MAP && keys.all(|key| key.is_some_and(Term::is_immediate));
                if is_inline {
                    self.reserve(2 + MAX_FLAT_MAP);
                }
                let (operands, exit) =
                    (self.counted(&[map], pairs), if exact { self.failure(label) } else { Exit::None });
                let op = if is_inline { Op::MapReplace } else { Op::Native };
                self.compute(op, &operands, exit, Some(Native::Helper(helper)), MAP)
            }
        })
    }

    /// The BIFs of `maps` that do what an instruction does, once their last argument is known to be a map.
    pub(super) fn map_bif(&mut self, bif: BifName, arguments: &[Typed], label: u32) -> Option<Typed> {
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
                self.value_or(error, |this, exit| {
                    let value = this.map_get(map, key, exit);
                    this.tuple(&[ok, value])
                })
            }
            _ => self.boolean(|this, exit| _ = this.map_get(map, key, exit)),
        })
    }

    /// A small map whose keys are all constants is built as a tuple is, around one shared tuple of keys.
    fn map_of_known_keys(&mut self, base: Typed, pairs: &[Typed]) -> Option<Typed> {
        let base = self.term_of(base)?.as_map()?;
        if base.len() + pairs.len() / 2 > MAX_FLAT_MAP {
            return None;
        }
        let newest_first = pairs.as_chunks().0.iter().rev();
        let mut entries: Vec<(Term, Typed)> =
            newest_first.map(|&[key, value]| Some((self.term_of(key)?, value))).collect::<Option<_>>()?;
        entries.extend(base.iter().map(|(key, value)| (key, self.constant(value))));
        entries.sort_by(|a, b| a.0.compare_exact(b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        let keys = self
            .interned(|heap| heap.tuple(&entries.iter().map(|&(key, _)| heap.copy(key)).collect::<Vec<_>>()));
        let mut words = Operands::from_slice(&[self.raw(Kind::FlatMap.header(1 + entries.len())), keys]);
        words.extend(entries.iter().map(|&(_, value)| value));
        Some(self.allocate(TAG_MAP, &words, MAP))
    }
}
