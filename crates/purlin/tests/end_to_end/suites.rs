//! The suites under `tests/`.

use xtask::differential::Comparison;
use xtask::{erlang_files, project};

use crate::{PURLIN, REFERENCE, passes, printed_by, purlin, stock};

fn differential(tier: &str, gc_stress: bool) {
    let comparison =
        Comparison { reference: &REFERENCE, purlin: PURLIN.as_ref(), gc_stress, tier: Some(tier) };
    passes(comparison.check_all(&passes(erlang_files("tests/erlang"))));
}

#[test]
fn erlang_programs_agree_with_stock() {
    differential("", false);
}

#[test]
fn erlang_programs_agree_with_stock_when_optimised() {
    differential("optimised", false);
}

#[test]
fn erlang_programs_agree_with_stock_under_gc_stress() {
    differential("eager", true);
}

#[test]
fn edge_cases() {
    let mut command = REFERENCE.command(PURLIN);
    printed_by(command.arg("exec").arg(project("tests/edge-cases/run")).arg("erl"));
}

/// Stock OTP compiles the cases here, which keeps the compiler's own run out of the stress.
#[test]
fn edge_cases_under_gc_stress() {
    let (sources, folder) = (passes(erlang_files("tests/edge-cases")), tempfile::tempdir().unwrap());
    printed_by(stock("erlc").current_dir(&folder).args(&sources));
    let modules = sources.iter().map(|source| source.file_stem().unwrap().display());
    let calls: String = modules.map(|module| format!("ok = {module}:main(), ")).collect();
    let mut erl = purlin("erl");
    erl.current_dir(&folder).env("PURLIN_GC_STRESS", "1");
    printed_by(erl.args(["-noshell", "-eval", &format!("{calls}halt().")]));
}

#[track_caller]
fn scenario(name: &str) {
    let printed = printed_by(REFERENCE.scenarios(PURLIN.as_ref()).arg(name));
    assert!(printed.contains("1 passed"), "{printed}");
}

#[test]
fn scenario_cli() {
    scenario("cli");
}

#[test]
fn scenario_erlc() {
    scenario("erlc");
}

#[test]
fn scenario_escript() {
    scenario("escript");
}

#[test]
fn scenario_nif() {
    scenario("nif");
}

#[test]
fn scenario_ports() {
    scenario("ports");
}

#[test]
fn scenario_hot_upgrade() {
    scenario("hot-upgrade");
}
