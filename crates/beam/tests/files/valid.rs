//! What well-formed files decode to.

use crate::RELEASE;
use purlin_beam::{
    ANY_TYPE, FLOAT_WORDS, FUN_WORDS, Kinds, Lambda, Location, Opcode, Operand, Type, chunk, md5,
};

use crate::build::*;

/// The operands of the first instruction in the body of `f/1`.
fn first_operands(file: &File) -> Vec<Operand> {
    let code = file.parse().decode(0);
    code.operands(code.instructions[4].operands).to_vec()
}

#[test]
fn reads_the_tables() {
    let mut module =
        File::running(&[op(Opcode::GcBif1, &[f(0), u(1), u(ABS), x(0), x(0)]), op(Opcode::NifStart, &[])])
            .parse();
    assert!(module.atoms.iter().eq(ATOMS));
    let imports = module
        .imports
        .iter()
        .map(|import| (import.module, import.function, import.arity, import.used_as_bif));
    assert!(imports.eq([(3, 4, 1, true), (3, 5, 1, false)]));
    assert_eq!(module.exports, [0]);
    assert_eq!(module.lambdas, [Lambda { function: 1, free: 1, index: 0, old_uniq: 99 }]);
    let functions =
        module.functions.iter().map(|it| (it.name, it.arity, it.error_label, it.entry_label, it.is_nif));
    assert!(functions.eq([(1, 1, 1, 2, true), (2, 2, 3, 4, false)]));
    assert_eq!([3, 4].map(|label| module.function_at(label)), [None, Some(1)]);
    assert_eq!(module.files, ["demo.erl", "a.hrl"]);
    let locations = [None, Some(Location { file: 0, line: 7 }), Some(Location { file: 1, line: 70_000 })];
    assert_eq!([0, 1, 2].map(|line| module.location(line)), locations);
    assert_eq!(module.type_at(1), Type { kinds: Kinds::INTEGER, min: Some(-1), max: Some(9), unit: 1 });
    assert_eq!(module.type_at(2), Type { kinds: Kinds::BITSTRING, min: None, max: None, unit: 8 });
    assert!(module.take_literals().iter().eq([[131, 104, 0]]));
}

#[test]
fn decodes_each_kind_of_operand() {
    let (most_negative, big) = ([0xff, 0x80, 0, 0, 0, 0, 0, 0, 0], [0, 0x80, 0, 0, 0, 0, 0, 0, 0]);
    let items = [
        typed(x(1), 1),
        y(1023),
        atom("g"),
        nil(),
        literal(0),
        int(300),
        long(&[0xff, 0xfe]),
        long(&most_negative),
        long(&big),
    ];
    let code = File::running(&[op(Opcode::PutTuple2, &[x(0), list(&items)])]).parse().decode(0);
    let names = code.instructions.iter().map(|instruction| instruction.opcode.name());
    assert!(names.eq(["label", "line", "func_info", "label", "put_tuple2", "return"]));
    use Operand::*;
    let &[X(0, ANY_TYPE), List(items)] = code.operands(code.instructions[4].operands) else {
        panic!("{code:?}")
    };
    let expected = [
        X(1, 1),
        Y(1023, ANY_TYPE),
        Atom(2),
        Nil,
        Literal(0),
        Integer(300),
        Integer(-2),
        Integer(i64::MIN),
        BigInteger(0),
    ];
    assert_eq!(code.operands(items), expected);
    assert_eq!(code.big_integers, [big]);
}

#[test]
fn sums_allocation_lists() {
    let file = File::running(&[op(Opcode::TestHeap, &[allocation(5, 2, 1), u(0)])]);
    assert_eq!(first_operands(&file)[0], Operand::Unsigned(5 + 2 * FLOAT_WORDS + FUN_WORDS));
}

#[test]
fn caps_impossible_tuple_sizes() {
    let file = File::running(&[op(Opcode::TestArity, &[f(1), x(0), u(u32::MAX)])]);
    assert_eq!(first_operands(&file)[2], Operand::Unsigned(purlin_beam::TUPLE_LIMIT));
}

#[test]
fn ignores_types_of_another_version() {
    let file = File::running(&[op(Opcode::Move, &[typed(x(1), 40), x(0)])]).with_word("Type", 0, 2);
    assert_eq!(first_operands(&file)[0], Operand::X(1, ANY_TYPE));
    assert_eq!(file.parse().type_at(ANY_TYPE), Type::ANY);
}

#[test]
fn accepts_a_file_stripped_of_lines() {
    assert_eq!(File::running(&[]).edit("Line", Vec::clear).parse().location(1), None);
}

#[test]
fn a_call_that_raises_may_end_a_function() {
    File::new(&[op(Opcode::CallExt, &[u(1), u(ERROR)])]).parse();
    File::new(&[op(Opcode::CallExt, &[u(1), u(ABS)])]).assert_refused("falls off its end");
}

#[test]
fn finds_chunks() {
    let bytes = File::running(&[]).bytes();
    assert_eq!(chunk(&bytes, *b"StrT"), Some(&b"hello"[..]));
    assert_eq!(chunk(&bytes, *b"Docs"), None);
    assert_eq!(chunk(&bytes[..bytes.len() - 1], *b"StrT"), None);
}

#[test]
fn the_checksum_covers_only_what_affects_behaviour() {
    let checksum = Some(File::running(&[]).parse().md5);
    assert_eq!(
        md5(&File::running(&[]).with_word("FunT", 6, 1).edit("Line", Vec::clear).bytes(), RELEASE),
        checksum
    );
    assert_ne!(md5(&File::running(&[]).edit("StrT", Vec::clear).bytes(), RELEASE), checksum);
}
