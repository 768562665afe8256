//! The compiler and the loader: the programs in `tests/compiler` and `tests/random`.

use xtask::project;
use xtask::random::{Campaign, MODES};

use crate::{PURLIN, REFERENCE, passes, printed_by, purlin, stock};

/// The IR of the functions of `tests/compiler/MODULE.erl` whose heading ends with `label`, once `expression` has run.
fn listings(module: &str, variables: [(&str, &str); 1], expression: &str, label: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    printed_by(stock("erlc").current_dir(&folder).arg(project(format!("tests/compiler/{module}.erl"))));
    let mut erl = purlin("erl");
    erl.current_dir(&folder).envs(variables);
    erl.args(["+JDdump", module, "-noshell", "-eval", &format!("{expression}, halt().")]);
    let output = erl.output().unwrap();
    let dump = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{dump}");
    let start = format!("== {module}:");
    let functions = dump.split(&start).skip(1).filter(|function| !function.starts_with("module_info"));
    let functions =
        functions.filter(|text| text.lines().next().is_some_and(|heading| heading.ends_with(label)));
    functions.map(|text| text.split_once("-- machine code").unwrap().0).collect::<Vec<_>>().join("\n")
}

#[test]
fn ir_of_small_functions() {
    insta::assert_snapshot!(listings(
        "ir",
        [("PURLIN_COMPILE_ALL", "1")],
        "{module, _} = code:load_file(ir)",
        ""
    ));
}

#[test]
fn ir_of_optimised_functions() {
    insta::assert_snapshot!(listings("hot", [("PURLIN_TIER", "eager")], "hot:run()", "optimised"));
}

#[test]
fn a_function_of_50000_instructions_runs_in_each_tier() {
    for tier in ["", "optimised"] {
        let mut escript = purlin("escript");
        assert_eq!(
            printed_by(escript.env("PURLIN_TIER", tier).arg(project("tests/compiler/huge.erl"))),
            "agrees\n"
        );
    }
}

#[test]
fn an_unknown_tier_is_refused() {
    let output = purlin("erl")
        .env("PURLIN_TIER", "second")
        .args(["-noshell", "-s", "erlang", "halt"])
        .output()
        .unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains("PURLIN_TIER is 'second'"), "{error}");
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
    for tier in ["", "optimised"] {
        let mut escript = purlin("escript");
        assert_eq!(
            printed_by(escript.env("PURLIN_TIER", tier).arg(project("tests/compiler/reload.erl"))),
            "flat\n"
        );
    }
}

#[test]
fn damaged_code_is_refused_or_compiles() {
    let mut escript = purlin("escript");
    escript.env("PURLIN_COMPILE_ALL", "1").arg(project("tests/compiler/damaged.erl")).arg("200");
    let printed = printed_by(&mut escript);
    assert!(printed.split_whitespace().all(|count| count.parse::<u32>().unwrap() > 100), "{printed}");
}
