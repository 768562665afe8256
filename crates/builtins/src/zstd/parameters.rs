//! The names and values of `zstd`'s settings.

use super::library::Parameter::{self, Compress, Decompress};
use purlin_runtime::Context;
use purlin_term::{Atom, Result, Term, atom};
use zstd_sys::{ZSTD_cParameter::*, ZSTD_dParameter::*};

const FLAG: &[&str] = &["false", "true"];
const STRATEGIES: &[&str] =
    &["default", "fast", "dfast", "greedy", "lazy", "lazy2", "btlazy2", "btopt", "btultra", "btultra2"];

/// A parameter, and the atoms that stand for its values from 0 up. It takes integers if there are none.
pub struct Setting {
    pub parameter: Parameter,
    choices: &'static [&'static str],
}

impl Setting {
    pub fn named(cx: &Context, key: Term, compresses: bool) -> Result<Setting> {
        let (parameter, choices) = match (key.as_atom().map_or("", Atom::name), compresses) {
            ("compressionLevel", true) => (Compress(ZSTD_c_compressionLevel), &[][..]),
            ("strategy", true) => (Compress(ZSTD_c_strategy), STRATEGIES),
            ("enableLongDistanceMatching", true) => (Compress(ZSTD_c_enableLongDistanceMatching), FLAG),
            ("contentSizeFlag", true) => (Compress(ZSTD_c_contentSizeFlag), FLAG),
            ("checksumFlag", true) => (Compress(ZSTD_c_checksumFlag), FLAG),
            ("dictIDFlag", true) => (Compress(ZSTD_c_dictIDFlag), FLAG),
            ("windowLog", true) => (Compress(ZSTD_c_windowLog), &[][..]),
            ("hashLog", true) => (Compress(ZSTD_c_hashLog), &[][..]),
            ("chainLog", true) => (Compress(ZSTD_c_chainLog), &[][..]),
            ("searchLog", true) => (Compress(ZSTD_c_searchLog), &[][..]),
            ("minMatch", true) => (Compress(ZSTD_c_minMatch), &[][..]),
            ("targetLength", true) => (Compress(ZSTD_c_targetLength), &[][..]),
            ("targetCBlockSize", true) => (Compress(ZSTD_c_targetCBlockSize), &[][..]),
            ("ldmHashLog", true) => (Compress(ZSTD_c_ldmHashLog), &[][..]),
            ("ldmMinMatch", true) => (Compress(ZSTD_c_ldmMinMatch), &[][..]),
            ("ldmBucketSizeLog", true) => (Compress(ZSTD_c_ldmBucketSizeLog), &[][..]),
            ("ldmHashRateLog", true) => (Compress(ZSTD_c_ldmHashRateLog), &[][..]),
            ("windowLogMax", false) => (Decompress(ZSTD_d_windowLogMax), &[][..]),
            _ => return Err(cx.error((atom!(badarg), (atom!(invalid_key), key)))),
        };
        Ok(Setting { parameter, choices })
    }

    pub fn number_of(&self, cx: &Context, value: Term) -> Result<i32> {
        let name = value.as_atom().map(Atom::name);
        let number = match self.choices {
            [] => value.decode().ok(),
            choices => choices.iter().position(|&choice| Some(choice) == name).map(|at| at as i32),
        };
        number.ok_or_else(|| cx.error((atom!(badarg), (atom!(invalid_value), value))))
    }

    pub fn term_of<'p>(&self, cx: &'p Context, number: i32) -> Term<'p> {
        self.choices.get(number as usize).map_or_else(|| cx.term(number), |name| Atom::builtin(name).into())
    }
}
