//! Parses hand-built, damaged and real files.

mod build;
mod damage;
mod invalid;
mod otp;
mod valid;

use purlin_beam::{Module, Opcode, Operand};
use purlin_release::{OTP_27, Release};

/// The release that the hand-built files are written for.
const RELEASE: &Release = &OTP_27;

/// Decodes every function and follows every index, as a compiler would.
fn walk(mut module: Module) {
    let literals = module.take_literals();
    assert_eq!(literals.iter().count(), literals.len());
    for (index, function) in (0..).zip(&module.functions) {
        assert_eq!(module.function_at(function.entry_label), Some(index));
        let code = module.decode(index);
        assert_eq!(code.instructions.len(), function.instruction_count as usize);
        for instruction in &code.instructions {
            match (instruction.opcode, code.operands(instruction.operands)) {
                (Opcode::Label, &[Operand::Unsigned(label)]) => {
                    assert!(function.labels.contains(&(label as u32)))
                }
                (Opcode::Line, &[Operand::Unsigned(line)]) => {
                    assert!(
                        module.location(line as u32).is_none_or(|at| (at.file as usize) < module.files.len())
                    );
                }
                _ => {}
            }
        }
        for &operand in &code.operands {
            let in_range = match operand {
                Operand::Atom(atom) => (atom as usize) < module.atoms.len(),
                Operand::Literal(literal) => (literal as usize) < literals.len(),
                Operand::BigInteger(big) => code.big_integers[big as usize].len() > 8,
                Operand::List(items) => {
                    code.operands(items).iter().all(|item| !matches!(item, Operand::List(_)))
                }
                Operand::Label(label) => {
                    label == 0 || function.labels.contains(&label) || module.function_at(label).is_some()
                }
                Operand::X(number, index) | Operand::Y(number, index) => {
                    number < 1024 && (index as usize) < module.types.len().max(1)
                }
                _ => true,
            };
            assert!(in_range, "{operand:?} in {}", module.name());
        }
    }
}
