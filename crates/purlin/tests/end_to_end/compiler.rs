//! The compiler and the loader: the programs in `tests/compiler` and `tests/random`.

use xtask::project;
use xtask::random::{Campaign, MODES};

use crate::{PURLIN, REFERENCE, passes, printed_by, purlin, stock};

#[test]
fn ir_of_small_functions() {
    let folder = tempfile::tempdir().unwrap();
    printed_by(stock("erlc").current_dir(&folder).arg(project("tests/compiler/ir.erl")));
    let mut erl = purlin("erl");
    erl.current_dir(&folder).env("PURLIN_COMPILE_ALL", "1");
    erl.args(["+JDdump", "ir", "-noshell", "-eval", "{module, _} = code:load_file(ir), halt()."]);
    let output = erl.output().unwrap();
    let dump = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{dump}");
    let functions = dump.split("== ir:").skip(1).filter(|function| !function.starts_with("module_info"));
    let listings: Vec<_> = functions.map(|text| text.split_once("-- machine code").unwrap().0).collect();
    insta::assert_snapshot!(listings.join("\n"));
}

/// In a debug build this also checks the register allocation of each.
#[test]
fn each_function_of_otp_compiles() {
    let mut escript = purlin("escript");
    escript.env("PURLIN_COMPILE_ALL", "1").env("PURLIN_STATS", "1");
    let output = escript.arg(project("tests/compiler/whole_install.erl")).output().unwrap();
    let [total, counters] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{total}{counters}");
    let compiled = counters.lines().find_map(|line| line.split_once("functions compiled")).unwrap().1;
    let [total, compiled] = [&total, compiled].map(|text| text.trim().parse::<u32>().unwrap());
    assert!(total > 20_000 && compiled >= total, "{compiled} of {total}");
}

#[test]
fn random_programs_agree_with_stock() {
    let folder = tempfile::tempdir().unwrap();
    let campaign = Campaign {
        reference: &REFERENCE,
        purlin: PURLIN.as_ref(),
        corpus: folder.path(),
        seeds: 0..=299,
        modes: MODES.iter().collect(),
        existing_only: false,
        compile_on_purlin: false,
        instructions: false,
        jobs: 1,
    };
    let summary = passes(campaign.run());
    assert!(summary.ends_with(" programs agree"), "{summary}");
}

#[test]
fn reloading_leaves_memory_flat() {
    assert_eq!(printed_by(purlin("escript").arg(project("tests/compiler/reload.erl"))), "flat\n");
}

#[test]
fn damaged_code_is_refused_or_compiles() {
    let mut escript = purlin("escript");
    escript.env("PURLIN_COMPILE_ALL", "1").arg(project("tests/compiler/damaged.erl")).arg("200");
    let printed = printed_by(&mut escript);
    assert!(printed.split_whitespace().all(|count| count.parse::<u32>().unwrap() > 100), "{printed}");
}
