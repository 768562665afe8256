//! Each check refuses a file and names the cause.

use purlin_beam::Opcode::*;

use crate::build::*;

#[test]
fn refuses_bad_instructions() {
    let create = |segments: &[Bytes]| op(BsCreateBin, &[f(0), u(0), u(1), u(8), x(0), list(segments)]);
    let segment = |name, source, size| [atom(name), u(1), u(8), nil(), source, size];
    let update = |index| op(UpdateRecord, &[atom("copy"), u(2), x(0), x(0), list(&[u(index), nil()])]);
    let cases = [
        (vec![103, 0], "opcode 103 at code offset 10 is not one"),
        (op(Move, &[x(0), nil()]), "bad code in f/1, at move (code offset 10): expected a register"),
        (op(Move, &[u(0), x(0)]), "expected a register or a constant"),
        (op(Move, &[x(1024), x(0)]), "register number out of range"),
        (op(Move, &[atom("absent"), x(0)]), "atom index out of range"),
        (op(Move, &[literal(1), x(0)]), "literal index out of range"),
        (op(Move, &[typed(x(0), 3), x(0)]), "type index out of range"),
        (op(Move, &[vec![0xf9; 100_000]]), "a number is too long"),
        (op(Fmove, &[fr(0), fr(1)]), "expected a register"),
        (op(Fmove, &[x(0), x(1)]), "wrong kind"),
        (op(TryEnd, &[x(0)]), "wrong kind"),
        (op(Line, &[u(3)]), "line index out of range"),
        (op(Allocate, &[u(1025), u(0)]), "frame is too large"),
        (op(Label, &[u(2)]), "defined twice"),
        (op(Label, &[u(10)]), "label out of range"),
        (op(Jump, &[f(0)]), "label out of range"),
        (op(Jump, &[f(3)]), "does not define"),
        (op(Call, &[u(2), f(3)]), "not a function's entry"),
        (op(Call, &[u(2), f(9)]), "not a function's entry"),
        (op(Call, &[u(1), f(4)]), "differs from the called function's"),
        (op(CallFun, &[u(256)]), "arity above 255"),
        (op(CallExt, &[u(2), u(ABS)]), "differs from the import's"),
        (op(CallExt, &[u(1), u(2)]), "import index out of range"),
        (op(Bif0, &[u(ABS), x(0)]), "differs from the import's"),
        (op(CallFun2, &[u(0), u(2), x(0)]), "differs from the lambda's"),
        (op(CallFun2, &[atom("g"), u(2), x(0)]), "unknown hint"),
        (op(MakeFun3, &[u(1), x(0), list(&[x(0)])]), "lambda index out of range"),
        (op(MakeFun3, &[u(0), x(0), list(&[])]), "environment's size"),
        (op(SelectVal, &[x(0), f(1), list(&[nil()])]), "wrong length"),
        (op(SelectVal, &[x(0), f(1), list(&[x(0), f(1)])]), "expected a constant"),
        (op(GetMapElements, &[f(1), x(0), list(&[nil(), nil()])]), "expected a register"),
        (op(BsMatchString, &[f(1), x(0), u(41), u(0)]), "string out of range"),
        (op(BsTestUnit, &[f(1), x(0), u(0)]), "unit out of range"),
        (op(BsMatch, &[f(1), x(0), list(&[atom("g")])]), "unknown match command"),
        (op(BsMatch, &[f(1), x(0), list(&[atom("skip")])]), "wrong length"),
        (create(&segment("string", u(1), int(5))), "string out of range"),
        (
            create(&[segment("integer", x(0), int(1)), segment("append", x(0), int(1))].concat()),
            "misplaced segment",
        ),
        (update(0), "outside the record"),
        (update(3), "outside the record"),
        (op(OnLoad, &[]), "takes arguments"),
        ([op(Return, &[]), op(FuncInfo, &[atom("demo"), atom("f"), u(1)])].concat(), "not at the start"),
    ];
    for (instruction, cause) in cases {
        File::running(&[instruction]).assert_refused(cause);
    }
}

#[test]
fn refuses_bad_function_ends() {
    File::new(&[]).assert_refused("falls off its end");
    File::new(&[op(Return, &[]), op(Label, &[u(5)])]).assert_refused("falls off its end");
    let ending =
        |end: Bytes| File::running(&[]).edit("Code", |code| drop(code.splice(code.len() - 2.., end)));
    ending(op(Return, &[])).assert_refused("int_code_end is missing");
    ending([op(Jump, &[f(1)]), op(IntCodeEnd, &[])].concat())
        .assert_refused("in g/2, at jump (code offset 21): a jump leaves");
}

#[test]
fn refuses_bad_tables() {
    const HUGE: u32 = i32::MAX as u32;
    let cases = [
        ("AtU8", 0, HUGE, "corrupt AtU8 chunk: the count exceeds"),
        ("AtU8", 0, 0, "no name"),
        ("AtU8", 0, -12i32 as u32, "later version"),
        ("AtU8", 1, 0x04ff_ffff, "not UTF-8"),
        ("Code", 2, 184, "later version"),
        ("Code", 2, 168, "old version"),
        ("Code", 3, HUGE, "label count exceeds"),
        ("ImpT", 0, HUGE, "count exceeds"),
        ("ImpT", 1, 0, "atom index out of range"),
        ("ImpT", 3, 256, "arity above 255"),
        ("ExpT", 1, 3, "name differs"),
        ("ExpT", 2, 2, "arity differs"),
        ("ExpT", 3, 1, "not a function's entry"),
        ("FunT", 3, 2, "arity differs"),
        ("FunT", 5, 3, "more free variables"),
        ("LitT", 0, 10, "beyond its stated size"),
        ("LitT", 1, 0, "does not inflate"),
        ("Line", 3, HUGE, "count exceeds"),
        ("Line", 4, 0, "file index out of range"),
        ("Type", 1, HUGE, "count exceeds"),
        ("Type", 2, 0x0001_3020, "first type"),
    ];
    for (chunk, index, word, cause) in cases {
        File::running(&[]).with_word(chunk, index, word).assert_refused(cause);
    }
    File::running(&[]).edit("ImpT", Vec::clear).assert_refused("missing ImpT chunk");
    File::running(&[])
        .edit("LitT", |chunk| *chunk = literal_chunk(HUGE, &words(&[HUGE])))
        .assert_refused("count exceeds");
}
