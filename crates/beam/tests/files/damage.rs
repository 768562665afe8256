//! Damaged files never cause a panic, and whatever parses also decodes.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use purlin_beam::{Module, chunk, md5};

use crate::{build::File, otp, walk};

/// A small file with every chunk, and real ones with bit syntax, maps, funs, floats and receives.
fn samples() -> Vec<Vec<u8>> {
    let real = otp::beam_files()
        .into_iter()
        .filter(|path| ["base64.beam", "timer.beam", "maps.beam"].iter().any(|name| path.ends_with(name)));
    real.map(|path| std::fs::read(path).unwrap()).chain([File::running(&[]).bytes()]).collect()
}

#[test]
fn every_truncation_is_refused() {
    let bytes = File::running(&[]).bytes();
    for length in 0..bytes.len() {
        assert!(Module::parse(&bytes[..length], crate::otp::release()).is_err());
        assert_eq!(md5(&bytes[..length], crate::otp::release()), None);
    }
    for id in ["AtU8", "Code", "ImpT", "ExpT", "FunT", "LitT", "Line", "Type"] {
        for length in 1..chunk(&bytes, id.as_bytes().try_into().unwrap()).unwrap().len() {
            File::running(&[]).edit(id, |contents| contents.truncate(length)).assert_refused("");
        }
    }
}

#[test]
fn mutations_are_refused_or_decode() {
    for sample in samples() {
        // Half of the changes go to the code, which debug information would otherwise dwarf.
        let code = chunk(&sample, *b"Code").unwrap();
        let code_start = code.as_ptr().addr() - sample.as_ptr().addr();
        let config = Config {
            cases: 3000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let changes = prop::collection::vec(any::<(bool, Index, u8)>(), 1..3);
        let outcome = TestRunner::new(config).run(&changes, |changes| {
            let mut bytes = sample.clone();
            for (in_code, at, byte) in changes {
                bytes[if in_code { code_start + at.index(code.len()) } else { at.index(sample.len()) }] =
                    byte;
            }
            match Module::parse(&bytes, crate::otp::release()) {
                Ok(module) => walk(module),
                Err(error) => assert!(!error.to_string().is_empty()),
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
