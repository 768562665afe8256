//! Every module of the reference OTP.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use purlin_beam::Module;
use purlin_release::Release;
use xtask::{Reference, output_of};

fn root() -> PathBuf {
    Reference::find().unwrap().root
}

pub fn release() -> &'static Release {
    static RELEASE: LazyLock<&Release> =
        LazyLock::new(|| Release::numbered(Reference::find().unwrap().release).unwrap());
    &RELEASE
}

pub fn beam_files() -> Vec<PathBuf> {
    let entries =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries(&root().join("lib"))
        .flat_map(|application| entries(&application.join("ebin")).collect::<Vec<_>>())
        .collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "beam"));
    files.sort();
    assert!(files.len() > 100, "{} is not an OTP root", root().display());
    files
}

fn parse(path: &Path) -> Module {
    Module::parse(&fs::read(path).unwrap(), release())
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
fn every_module_parses_and_decodes() {
    for path in beam_files() {
        let module = parse(&path);
        assert_eq!(path.file_stem().unwrap(), module.name());
        crate::walk(module);
    }
}

#[test]
fn checksums_match_beam_lib() {
    let sample: Vec<_> = beam_files().into_iter().step_by(10).collect();
    let print = "[begin {ok, {_, Sum}} = beam_lib:md5(F), io:format(\"~s~n\", [binary:encode_hex(Sum)]) end || F <- init:get_plain_arguments()]";
    let reference = Reference::find().unwrap();
    let mut erl = reference.command(reference.program("erl"));
    let expected =
        output_of(erl.args(["-noshell", "-eval", print, "-s", "erlang", "halt", "-extra"]).args(&sample))
            .unwrap();
    let actual: Vec<_> =
        sample.iter().map(|path| format!("{:032X}", u128::from_be_bytes(parse(path).md5))).collect();
    assert_eq!(actual, expected.lines().collect::<Vec<_>>());
}
