//! Tests of the `purlin` executable, most of them against a stock Erlang/OTP.

mod compiler;
mod distribution;
mod dumps;
mod install;
mod launcher;
mod node;
mod profile;
mod suites;

use std::process::Command;
use std::sync::LazyLock;

use xtask::Reference;

const PURLIN: &str = env!("CARGO_BIN_EXE_purlin");

static REFERENCE: LazyLock<Reference> = LazyLock::new(|| passes(Reference::find()));

fn purlin(subcommand: &str) -> Command {
    let mut command = REFERENCE.limited(PURLIN);
    command.arg(subcommand);
    command
}

fn stock(program: &str) -> Command {
    REFERENCE.limited(REFERENCE.program(program))
}

/// Like `unwrap`, but shows a report of many lines as it was written.
#[track_caller]
fn passes<T>(result: Result<T, impl std::fmt::Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}

/// The standard output of a command that must succeed.
#[track_caller]
fn printed_by(command: &mut Command) -> String {
    passes(xtask::output_of(command))
}
