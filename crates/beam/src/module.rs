//! A validated module.

use std::ops::Range;

use purlin_release::Release;

use crate::code::{Code, TypeIndex};
use crate::container::Chunks;
use crate::error::{Checked, Error, ensure};
use crate::lines::{self, Location};
use crate::literals::Literals;
use crate::opcode::Opcode;
use crate::reader::Reader;
use crate::records::{self, Record};
use crate::tables::{self, Atoms, Import, Lambda};
use crate::types::{self, Type};
use crate::validate;

/// A function of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// An atom index.
    pub name: u32,
    pub arity: u8,
    /// The label that calls go to, just after `func_info`.
    pub entry_label: u32,
    /// The label before `func_info`. A jump to it raises `function_clause`.
    pub error_label: u32,
    /// Whether it has a `nif_start`, so that a NIF may replace it.
    pub is_nif: bool,
    /// How many instructions [`Module::decode`] gives.
    pub instruction_count: u32,
    /// Covers every label that it defines. The compiler numbers them without gaps.
    pub labels: Range<u32>,
    pub(crate) bytes: Range<u32>,
}

impl Function {
    /// A number for one of its instructions that no other instruction of the module has. It is below 2^31.
    pub fn instruction_number(&self, index: u32) -> u32 {
        self.bytes.start + index
    }
}

/// The contents of a `.beam` file. Every index in it or in its code is in range.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub atoms: Atoms,
    pub imports: Vec<Import>,
    /// Function indices, in file order.
    pub exports: Vec<u32>,
    pub lambdas: Vec<Lambda>,
    /// In file order.
    pub functions: Vec<Function>,
    /// The index of the function to run on loading.
    pub on_load: Option<u32>,
    /// The bytes that string operands point into.
    pub strings: Vec<u8>,
    /// An unchecked external term, or empty.
    pub attributes: Vec<u8>,
    /// An unchecked external term, or empty.
    pub compile_info: Vec<u8>,
    pub md5: [u8; 16],
    /// Source file names. The first is `<module>.erl`.
    pub files: Vec<String>,
    /// Empty if the file has no types that the release reads.
    pub types: Vec<Type>,
    pub records: Vec<Record>,
    /// Whether it was compiled with `beam_debug_info`.
    pub has_debug_info: bool,
    /// Whether it was compiled with `line_coverage`.
    pub has_executable_lines: bool,
    /// Whether it was compiled with `force_line_counters`.
    pub forces_line_counters: bool,
    pub(crate) literals: Literals,
    pub(crate) locations: Vec<Location>,
    /// Entry labels with their function indices, sorted.
    entries: Vec<(u32, u32)>,
    code: Vec<u8>,
}

impl Module {
    /// The memory that its larger tables take.
    pub fn bytes(&self) -> usize {
        let chunks = [&self.code, &self.strings, &self.attributes, &self.compile_info];
        let tables =
            size_of_val(&*self.functions) + size_of_val(&*self.locations) + size_of_val(&*self.imports);
        size_of::<Module>() + tables + chunks.iter().map(|chunk| chunk.len()).sum::<usize>()
    }

    /// Reads and checks a whole file, as `release` would.
    pub fn parse(bytes: &[u8], release: &Release) -> Result<Module, Error> {
        let chunks = Chunks::find(bytes)?;
        let header = CodeHeader::parse(chunks.code).map_err(Error::in_chunk("Code"))?;
        let newer_format = release.long_atoms_and_plain_literals;
        if header.max_opcode > release.max_opcode.into()
            || Atoms::has_long_form(chunks.atoms) && !newer_format
        {
            return Err(Error::TooNew);
        }
        if header.max_opcode < Opcode::Swap as u32 {
            return Err(Error::TooOld);
        }
        let atoms = Atoms::parse(chunks.atoms).map_err(Error::in_chunk("AtU8"))?;
        let lambdas = tables::lambdas(chunks.lambdas, &atoms).map_err(Error::in_chunk("FunT"))?;
        let (files, locations) = lines::parse(chunks.lines, &atoms[0]).map_err(Error::in_chunk("Line"))?;
        let [has_executable_lines, forces_line_counters] = lines::coverage_flags(chunks.lines);
        let mut module = Module {
            has_executable_lines,
            forces_line_counters,
            imports: tables::imports(chunks.imports, &atoms).map_err(Error::in_chunk("ImpT"))?,
            literals: Literals::parse(chunks.literals, newer_format).map_err(Error::in_chunk("LitT"))?,
            types: types::parse(chunks.types, release).map_err(Error::in_chunk("Type"))?,
            strings: chunks.strings.to_vec(),
            attributes: chunks.attributes.to_vec(),
            compile_info: chunks.compile_info.to_vec(),
            md5: chunks.md5(release),
            has_debug_info: !chunks.debug_info.is_empty(),
            code: header.code.to_vec(),
            atoms,
            files,
            locations,
            ..Module::default()
        };
        if release.native_records {
            module.records = records::parse(chunks.records, &module).map_err(Error::in_chunk("Recs"))?;
        }
        validate::code(&mut module, &lambdas, header.code, header.label_count, release)?;
        module.entries = module.functions.iter().map(|function| function.entry_label).zip(0..).collect();
        module.entries.sort_unstable();
        module.exports = tables::exports(chunks.exports, &module).map_err(Error::in_chunk("ExpT"))?;
        module.lambdas = lambdas
            .iter()
            .map(|(entry, lambda)| Ok(Lambda { function: entry.resolve(&module)?, ..*lambda }))
            .collect::<Checked<_>>()
            .map_err(Error::in_chunk("FunT"))?;
        Ok(module)
    }

    /// The module's name.
    pub fn name(&self) -> &str {
        &self.atoms[0]
    }

    /// The index of the function whose entry is `label`.
    pub fn function_at(&self, label: u32) -> Option<u32> {
        let found = self.entries.binary_search_by_key(&label, |&(entry, _)| entry).ok()?;
        Some(self.entries[found].1)
    }

    /// Hands over the literals. A second call gives none.
    pub fn take_literals(&mut self) -> Literals {
        std::mem::take(&mut self.literals)
    }

    /// Makes it as if the file had no table of lines.
    pub fn forget_lines(&mut self) {
        self.locations = Vec::new();
    }

    /// The place that a `line` operand names, if it names one.
    pub fn location(&self, line_operand: u32) -> Option<Location> {
        self.locations.get(line_operand as usize).copied().filter(|&location| location != Location::default())
    }

    /// The type of a register operand.
    pub fn type_at(&self, index: TypeIndex) -> Type {
        self.types.get(index as usize).copied().unwrap_or(Type::ANY)
    }

    /// The instructions of a function. Panics if `function` is not an index into `functions`.
    pub fn decode(&self, function: u32) -> Code {
        let Function { bytes, instruction_count, .. } = &self.functions[function as usize];
        let bytes = &self.code[bytes.start as usize..bytes.end as usize];
        Code::decode(bytes, *instruction_count as usize, !self.types.is_empty())
            .expect("parse has read these bytes with the same reader")
    }
}

struct CodeHeader<'a> {
    max_opcode: u32,
    label_count: usize,
    code: &'a [u8],
}

impl<'a> CodeHeader<'a> {
    /// Room for the unused label numbers of hand-written assembly.
    const SPARE_LABELS: usize = 1 << 16;

    fn parse(chunk: &'a [u8]) -> Checked<Self> {
        let mut reader = Reader::new(chunk);
        let size = reader.u32()?;
        let mut fields = Reader::new(reader.bytes(size as usize)?);
        ensure(fields.u32()? == 0, "unknown instruction set version")?;
        let header = CodeHeader {
            max_opcode: fields.u32()?,
            label_count: fields.u32()? as usize,
            code: reader.rest(),
        };
        let _function_count = fields.u32()?;
        ensure(header.code.len() <= i32::MAX as usize, "the code exceeds 2 GiB")?;
        ensure(
            header.label_count <= header.code.len() + Self::SPARE_LABELS,
            "the label count exceeds the chunk's size",
        )?;
        Ok(header)
    }
}
