//! The shapes of list operands.

use super::{Kind, Validator};
use crate::code::Operand;
use crate::error::{Checked, ensure};

const BAD_LENGTH: &str = "a list has the wrong length";

impl Validator<'_> {
    /// Reads and checks the `length` items of a list.
    pub(super) fn list(&mut self, kind: Kind, length: u32) -> Checked<()> {
        let may_be_empty = matches!(
            kind,
            Kind::ValueCases
                | Kind::SizeCases
                | Kind::YRegisters
                | Kind::Environment
                | Kind::Commands
                | Kind::FieldValues
        );
        ensure(length > 0 || may_be_empty, BAD_LENGTH)?;
        match kind {
            Kind::ValueCases => self.groups(length, &[Kind::Constant, Kind::Jump]),
            Kind::SizeCases => self.groups(length, &[Kind::Size, Kind::Jump]),
            Kind::Sources => self.groups(length, &[Kind::Source]),
            Kind::Pairs => self.groups(length, &[Kind::Source, Kind::Source]),
            Kind::Lookups => self.groups(length, &[Kind::Source, Kind::Register]),
            Kind::FieldValues => self.groups(length, &[Kind::Atom, Kind::Source]),
            Kind::FieldTargets => self.groups(length, &[Kind::Atom, Kind::Register]),
            Kind::YRegisters => self.groups(length, &[Kind::Y]),
            Kind::Environment => {
                let (_, lambda) = self.lambdas[self.last_number as usize];
                ensure(length == lambda.free.into(), "the environment's size differs from the lambda's")?;
                self.groups(length, &[Kind::Source])
            }
            Kind::Updates => self.updates(length),
            Kind::Segments => (0..group_count(length, 6)?).try_for_each(|index| self.segment(index == 0)),
            Kind::Commands => self.commands(length),
            _ => Err("an operand is of the wrong kind"),
        }
    }

    fn groups(&mut self, length: u32, group: &[Kind]) -> Checked<()> {
        (0..group_count(length, group.len() as u32)?).try_for_each(|_| self.operands(group))
    }

    fn updates(&mut self, length: u32) -> Checked<()> {
        const OUTSIDE: &str = "an update is outside the record";
        let size = self.last_number;
        for _ in 0..group_count(length, 2)? {
            ensure(self.number(size.into(), OUTSIDE)? > 0, OUTSIDE)?;
            self.operands(&[Kind::Source])?;
        }
        Ok(())
    }

    fn segment(&mut self, is_first: bool) -> Checked<()> {
        let name = self.reader.operand()?;
        let is_string = match self.atom(name)? {
            "integer" | "binary" | "float" | "utf8" | "utf16" | "utf32" => false,
            "append" | "private_append" if is_first => false,
            "string" => true,
            _ => return Err("unknown or misplaced segment type"),
        };
        self.operands(&[Kind::Count, Kind::Unit, Kind::FlagList])?;
        if !is_string {
            return self.operands(&[Kind::Source, Kind::Source]);
        }
        match (self.reader.unsigned()?, self.reader.operand()?) {
            (offset, Operand::Integer(length @ 0..)) => self.string(offset, length as u64),
            _ => Err("a string segment has no length"),
        }
    }

    fn commands(&mut self, mut left: u32) -> Checked<()> {
        while left > 0 {
            let name = self.reader.operand()?;
            let kinds: &[Kind] = match self.atom(name)? {
                "ensure_at_least" => &[Kind::Size, Kind::Divisor],
                "ensure_exactly" | "skip" => &[Kind::Size],
                "integer" | "binary" => &[Kind::Live, Kind::FlagList, Kind::Size, Kind::Unit, Kind::Register],
                "get_tail" => &[Kind::Live, Kind::Unit, Kind::Register],
                "=:=" => &[Kind::Nil, Kind::WordBits, Kind::Size],
                _ => return Err("unknown match command"),
            };
            left = left.checked_sub(1 + kinds.len() as u32).ok_or(BAD_LENGTH)?;
            self.operands(kinds)?;
        }
        Ok(())
    }
}

fn group_count(length: u32, group_size: u32) -> Checked<u32> {
    ensure(length.is_multiple_of(group_size), BAD_LENGTH)?;
    Ok(length / group_size)
}
