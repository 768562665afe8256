//! The single pass that checks a module's code and finds its functions.

mod labels;
mod lists;
mod operands;

use labels::Labels;
pub(crate) use operands::Kind;

use purlin_release::Release;

use crate::code::Operand;
use crate::error::{Checked, Error, ensure};
use crate::module::{Function, Module};
use crate::opcode::Opcode;
use crate::reader::Reader;
use crate::tables::{Entry, Lambda};

/// Checks `code` against the module's tables, and fills in `functions` and `on_load`.
pub(crate) fn code(
    module: &mut Module,
    lambdas: &[(Entry, Lambda)],
    code: &[u8],
    label_count: usize,
    release: &Release,
) -> Result<(), Error> {
    let mut validator = Validator {
        module,
        lambdas,
        opcodes: std::array::from_fn(|number| {
            Opcode::from_number(number as u8).filter(|_| release.has_opcode(number as u8))
        }),
        reader: Reader::new(code),
        size: code.len(),
        labels: Labels::new(label_count),
        calls: Vec::new(),
        last_number: 0,
        start: 0,
    };
    validator.functions().map_err(|cause| validator.explain(cause, code, validator.start))?;
    for call in &validator.calls {
        let callee = validator.labels.function_of(call.label).map(|index| &validator.module.functions[index]);
        let cause = match callee.filter(|callee| callee.entry_label == call.label) {
            Some(callee) if callee.arity == call.arity => continue,
            Some(_) => "the arity differs from the called function's",
            None => "the called label is not a function's entry",
        };
        return Err(validator.explain(cause, code, call.offset));
    }
    Ok(())
}

/// A local call, which is checked once all functions are known.
struct Call {
    label: u32,
    arity: u8,
    offset: u32,
}

struct Validator<'a> {
    module: &'a mut Module,
    lambdas: &'a [(Entry, Lambda)],
    /// The instructions of the release, by number.
    opcodes: [Option<Opcode>; 256],
    reader: Reader<'a>,
    size: usize,
    labels: Labels,
    calls: Vec<Call>,
    /// The latest label definition, arity, count, import or lambda: what later operands must agree with.
    last_number: u32,
    /// The offset of the current instruction.
    start: u32,
}

impl Validator<'_> {
    fn offset(&self) -> u32 {
        (self.size - self.reader.rest().len()) as u32
    }

    fn functions(&mut self) -> Checked<()> {
        while self.reader.rest().first() != Some(&(Opcode::IntCodeEnd as u8)) {
            self.header()?;
            self.body()?;
        }
        self.module.functions.shrink_to_fit();
        Ok(())
    }

    /// Reads `label`, an optional `line`, `func_info` and the entry `label`.
    fn header(&mut self) -> Checked<()> {
        const MALFORMED: &str = "a function does not start with label, func_info and label";
        let start = self.offset();
        self.labels.begin_function();
        ensure(self.instruction()? == Opcode::Label, MALFORMED)?;
        let error_label = self.last_number;
        let has_line = self.reader.rest().first() == Some(&(Opcode::Line as u8));
        if has_line {
            self.instruction()?;
        }
        let mut func_info = self.reader;
        ensure(self.instruction()? == Opcode::FuncInfo, MALFORMED)?;
        let arity = self.last_number as u8;
        let (_opcode, _module) = (func_info.byte()?, func_info.operand()?);
        let Operand::Atom(name) = func_info.operand()? else { return Err(MALFORMED) };
        ensure(self.instruction()? == Opcode::Label, MALFORMED)?;
        let entry_label = self.last_number;
        self.module.functions.push(Function {
            name,
            arity,
            entry_label,
            error_label,
            is_nif: false,
            instruction_count: 3 + u32::from(has_line),
            labels: error_label.min(entry_label)..error_label.max(entry_label) + 1,
            bytes: start..u32::MAX,
        });
        Ok(())
    }

    fn body(&mut self) -> Checked<()> {
        let index = self.module.functions.len() - 1;
        let mut function = self.module.functions[index].clone();
        let mut reachable = true;
        while !self.at_function_end() {
            function.instruction_count += 1;
            match self.instruction()? {
                Opcode::Label => {
                    function.labels.start = function.labels.start.min(self.last_number);
                    function.labels.end = function.labels.end.max(self.last_number + 1);
                    reachable = true;
                }
                Opcode::FuncInfo => return Err("func_info is not at the start of a function"),
                Opcode::NifStart => function.is_nif = true,
                Opcode::OnLoad => {
                    ensure(function.arity == 0, "the on_load function takes arguments")?;
                    ensure(
                        self.module.on_load.replace(index as u32).is_none(),
                        "there are two on_load functions",
                    )?;
                }
                // Some compilers write nothing after a call that always raises.
                Opcode::CallExt if self.at_function_end() => {
                    reachable &= !self.always_raises(self.last_number)
                }
                opcode => reachable &= !opcode.is_terminator(),
            }
        }
        ensure(!reachable, "the function falls off its end")?;
        self.labels.end_function()?;
        function.bytes.end = self.offset();
        self.module.functions[index] = function;
        Ok(())
    }

    fn always_raises(&self, import: u32) -> bool {
        let (import, atoms) = (self.module.imports[import as usize], &self.module.atoms);
        &atoms[import.module] == "erlang"
            && matches!(
                (&atoms[import.function], import.arity),
                ("error", 1..=3) | ("exit" | "throw", 1) | ("nif_error", 1..=2)
            )
    }

    /// Whether `int_code_end` or the next function's header follows.
    #[inline(always)]
    fn at_function_end(&self) -> bool {
        let mut ahead = self.reader;
        let next = |ahead: &mut Reader| ahead.byte().ok().and_then(Opcode::from_number);
        match next(&mut ahead) {
            Some(Opcode::Label) if ahead.unsigned().is_ok() => match next(&mut ahead) {
                Some(Opcode::Line) => ahead.unsigned().is_ok() && next(&mut ahead) == Some(Opcode::FuncInfo),
                opcode => opcode == Some(Opcode::FuncInfo),
            },
            opcode => opcode == Some(Opcode::IntCodeEnd),
        }
    }

    #[inline]
    fn instruction(&mut self) -> Checked<Opcode> {
        self.start = self.offset();
        let opcode = self.opcodes[usize::from(self.reader.byte()?)].ok_or("unknown opcode")?;
        for &kind in opcode.signature() {
            self.operand(kind)?;
        }
        Ok(opcode)
    }

    /// Describes a failed check of the instruction at `offset`.
    #[cold]
    fn explain(&self, cause: &'static str, code: &[u8], offset: u32) -> Error {
        let function = self.module.functions.iter().find(|function| function.bytes.contains(&offset));
        let function = match function {
            Some(function) => format!("{}/{}", &self.module.atoms[function.name], function.arity),
            None => "a function header".to_owned(),
        };
        let offset = offset as usize;
        let Some(&number) = code.get(offset) else {
            return Error::Chunk { chunk: "Code", cause: "int_code_end is missing" };
        };
        match self.opcodes[usize::from(number)] {
            Some(opcode) => Error::Code { function, instruction: opcode.name(), offset, cause },
            None => Error::Opcode { number, offset },
        }
    }
}
