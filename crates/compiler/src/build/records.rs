//! Matching and building native records.

use super::{Builder, Operands, Typed};
use crate::ir::{Comparison, Exit, Op, Target, Test};
use crate::{Environment, Helper, MAX_ARGUMENTS, NATIVE_REGISTERS, Native, ranges};
use purlin_beam::Operand::{Label as To, List};
use purlin_beam::{Kinds, Opcode, Operand, Record, Type};
use purlin_term::layout::{HEAP_SLACK, Kind, TAG_BOXED, TAG_TUPLE, record};
use purlin_term::{RecordDefinition, Term, atom};

const RECORD: Type = ranges::of_kinds(Kinds::RECORD);

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    pub(super) fn native_record(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (IsNativeRecord, &[To(label), record, module, name]) => {
                self.guard(label, &[record, module, name], |this, operands, exit| {
                    this.require_part(operands[0], record::NAME, operands[2], exit);
                    this.require_part(operands[0], record::MODULE, operands[1], exit);
                });
            }
            (IsRecordAccessible, &[To(label), record, scope]) => {
                let own_too = self.name_of(scope) == "auto_local";
                self.guard(label, &[record], |this, record, exit| {
                    this.require_access(record[0], own_too, exit)
                });
            }
            (GetRecordElements, &[To(label), record, List(pairs)]) => {
                let (record, exit) = (self.read(record), self.failure(label));
                for &[field, target] in self.code.operands(pairs).as_chunks().0 {
                    let (operands, get) =
                        ([record, self.read(field)], Some(Native::Helper(Helper::RecordGet)));
                    let value = self.compute(Op::Native, &operands, exit, get, Type::ANY);
                    self.write(target, value);
                }
            }
            (GetRecordField, &[To(label), source, id, field, target]) => {
                let [record, id, field] = [source, id, field].map(|operand| self.read(operand));
                let check = |this: &mut Self, exit| this.require_record(record, id, exit);
                if label == 0 {
                    self.or_else(check, |this| this.tagged_error(atom!(badrecord), source));
                } else {
                    let exit = self.failure(label);
                    check(self, exit);
                }
                let value = self.call_helper(Helper::RecordGet, &[record, field], label, Type::ANY);
                self.write(target, value);
            }
            (PutRecord, &[To(label), id, base, target, _, List(pairs)]) => {
                let pairs = self.code.operands(pairs);
                let record = match (base, id) {
                    (Operand::Nil, Operand::Atom(name)) => self.own_record(name, pairs),
                    (Operand::Nil, _) => self.exported_record(id, pairs, label),
                    _ => Some(self.updated_record(base, pairs, label)),
                };
                let Some(record) = record else { return false };
                self.write(target, record);
            }
            _ => return false,
        }
        true
    }

    /// Leaves unless word number `part` of the record's definition is the atom `expected`.
    fn require_part(&mut self, record: Typed, part: usize, expected: Typed, exit: Exit) {
        let definition = self.load(record, TAG_BOXED, record::DEFINITION as u64);
        let actual = self.load(definition, TAG_TUPLE, part as u64);
        self.compare(Comparison::Same, actual, expected, exit);
    }

    fn require_access(&mut self, record: Typed, own_too: bool, exit: Exit) {
        let [yes, no, module] = [Term::TRUE, Term::FALSE, self.atom(0)].map(|term| self.constant(term));
        if !own_too {
            return self.require_part(record, record::IS_EXPORTED, yes, exit);
        }
        self.skippable(|this, skip| {
            this.require_part(record, record::IS_EXPORTED, no, skip);
            this.require_part(record, record::MODULE, module, exit);
        });
    }

    /// Leaves unless `term` is a record that `id` names. As on BEAM, only a qualified name checks the module.
    fn require_record(&mut self, term: Typed, id: Typed, exit: Exit) {
        if term.ty.kinds != Kinds::RECORD {
            self.test(Test::Record, term, exit);
        }
        let id = self.term_of(id).unwrap_or(Term::NIL);
        if let Some([module, name]) = id.as_array() {
            let [module, name] = [module, name].map(|term| self.constant(term));
            self.require_part(term, record::NAME, name, exit);
            self.require_part(term, record::MODULE, module, exit);
            self.require_access(term, false, exit);
        } else if id != atom!("_") {
            let name = self.constant(id);
            self.require_part(term, record::NAME, name, exit);
        }
    }

    /// Nothing if the module defines no such record, or the fields do not fit it.
    fn own_record(&mut self, name: u32, pairs: &[Operand]) -> Option<Typed> {
        let Record { is_exported, fields, .. } =
            self.module.records.iter().find(|record| record.name == name)?;
        let given: std::collections::HashMap<_, _> =
            pairs.as_chunks().0.iter().map(|&[field, value]| (field, value)).collect();
        let value = |field: &purlin_beam::RecordField| {
            given.get(&Operand::Atom(field.name)).copied().or(field.default)
        };
        let values: Vec<_> = fields.iter().map(value).collect::<Option<_>>()?;
        let [module, name] = [0, name].map(|number| self.atom(number).as_atom());
        let (module, name) = (module?, name?);
        let fields: Vec<_> =
            fields.iter().map(|field| self.atom(field.name).as_immediate()).collect::<Option<_>>()?;
        let definition =
            self.interned(|heap| RecordDefinition::new(heap, module, name, *is_exported, &fields).term());
        let mut words = self.read_all(&values);
        words.insert(0, definition);
        if words.len() >= HEAP_SLACK {
            let tuple = self.tuple(&words);
            return Some(self.run_helper(Helper::RecordOfTuple, &[tuple], RECORD));
        }
        words.insert(0, self.raw(Kind::Record.header(words.len())));
        Some(self.allocate(TAG_BOXED, &words, RECORD))
    }

    /// The definition is that of the module's current version, so the module is loaded first.
    fn exported_record(&mut self, id: Operand, pairs: &[Operand], label: u32) -> Option<Typed> {
        let id = self.read(id);
        let [module, _name] = self.term_of(id)?.as_array()?;
        let module = self.constant(module);
        self.skippable(|this, skip| {
            let (is_loaded, no) =
                (this.run_helper(Helper::IsLoaded, &[module], Type::ANY), this.constant(false));
            this.compare(Comparison::Same, is_loaded, no, skip);
            let name = [this.constant(atom!(code)), this.constant(atom!(ensure_loaded)), this.number(1)];
            let find = Some(Native::Helper(Helper::FindExport));
            let callee = this.compute(Op::Native, &name, skip, find, Type::ANY);
            let (frame, exit) = (this.state.frame().len() as u16, this.failure(0));
            this.compute(
                Op::Call { target: Target::Callee, frame },
                &[module, callee],
                exit,
                None,
                Type::ANY,
            );
        });
        let pairs = self.read_all(pairs);
        let operands = [id, self.tuple(&pairs)];
        Some(self.call_helper(Helper::NewRecord, &operands, label, RECORD))
    }

    fn updated_record(&mut self, record: Operand, pairs: &[Operand], label: u32) -> Typed {
        let (record, pairs): (_, Operands) = (self.read(record), self.read_all(pairs));
        pairs.chunks((MAX_ARGUMENTS - NATIVE_REGISTERS) / 2 * 2).fold(record, |record, pairs| {
            let operands = self.counted(&[record], pairs);
            self.call_helper(Helper::RecordUpdate, &operands, label, RECORD)
        })
    }
}
