//! The terms that stand for a compiled pattern.
//!
//! Under PCRE 8's rules it is plain data that programs store and send. Under PCRE2's it holds a reference,
//! and has a separate form for export.

use super::cache;
use super::options::Options;
use super::pcre::{Regex, Settings};
use pcre2_sys::PCRE2_ANCHORED;
use purlin_term::{Atom, Error, FromTerm, Handle, Heap, Resource, Result, Term, atom};
use std::borrow::Cow;
use std::rc::Rc;

/// A pattern's bytes are this, the flags (32 bits, big-endian), the newline and `\R` conventions (a byte
/// each), and the source.
const MAGIC: &[u8; 6] = b"Purlin";
/// An exported pattern's header is this, a checksum, the version of its bytecode, and whether it is Unicode.
const EXPORT_MAGIC: &[u8; 8] = b"re-PCRE2";
/// BEAM compiles the source again when it does not know the version.
const NO_BYTECODE: u8 = 0;

struct PatternBytes(Vec<u8>);

impl Resource for PatternBytes {
    fn weight(&self) -> usize {
        self.0.len()
    }
}

/// A `{re_pattern, Groups, Unicode, CrLf, BinaryOrReference}` tuple.
pub struct Compiled<'p> {
    pub unicode: bool,
    pub crlf: bool,
    is_legacy: bool,
    bytes: Cow<'p, [u8]>,
}

impl<'p> FromTerm<'p> for Compiled<'p> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        let (tag, _, unicode, crlf, body): (Atom, i64, i64, i64, Term) = term.decode().ok()?;
        let held = body.as_resource::<PatternBytes>();
        let bytes = held.map_or_else(|| body.decode().ok(), |held| Some(Cow::Borrowed(&*held.0)))?;
        let compiled = Compiled { unicode: unicode != 0, crlf: crlf != 0, is_legacy: held.is_none(), bytes };
        (tag == atom!(re_pattern)).then_some(compiled)
    }
}

impl Compiled<'_> {
    /// What it compiles to. The line break conventions of `overrides`, where that has any, replace its own
    /// under PCRE 8's rules, and must agree with them under PCRE2's.
    pub fn regex(&self, overrides: Settings) -> Result<Rc<Regex>> {
        let is_legacy = overrides.is_legacy;
        let bytes = self.bytes.strip_prefix(MAGIC).filter(|_| self.is_legacy == is_legacy);
        let Some(&[a, b, c, d, newline, bsr, ref source @ ..]) = bytes else { return Err(Error::Badarg) };
        let choose = |stored, given| if is_legacy && given != 0 { given } else { stored };
        let settings = Settings {
            flags: u32::from_be_bytes([a, b, c, d]) | overrides.flags & PCRE2_ANCHORED,
            newline: choose(newline, overrides.newline),
            bsr: choose(bsr, overrides.bsr),
            is_legacy,
        };
        cache::compiled(source, settings)
            .ok()
            .filter(|regex| is_legacy || regex.follows(overrides))
            .ok_or(Error::Badarg)
    }
}

/// The term that `re:run` takes.
pub fn term<'p>(heap: &'p Heap, source: &[u8], options: &Options, regex: &Regex) -> Term<'p> {
    let Settings { flags, newline, bsr, is_legacy } = options.settings;
    let bytes = [&MAGIC[..], &flags.to_be_bytes(), &[newline, bsr], source].concat();
    let body = if is_legacy { heap.binary(&bytes) } else { heap.term(Handle::new(PatternBytes(bytes))) };
    let [unicode, crlf] = [options.is_unicode(), regex.has_crlf_newline()].map(u8::from);
    heap.term((atom!(re_pattern), regex.groups, unicode, crlf, body))
}

/// `{re_exported_pattern, Header, Source, Options, Bytecode}`, with no bytecode.
pub fn exported<'p>(heap: &'p Heap, source: &[u8], decoded: &Options, options: Term<'p>) -> Term<'p> {
    let header = [&EXPORT_MAGIC[..], &[0; 4], &[NO_BYTECODE, decoded.is_unicode().into()]].concat();
    heap.term((
        atom!(re_exported_pattern),
        heap.binary(&header),
        heap.binary(source),
        options,
        heap.binary(&[]),
    ))
}

/// What an exported pattern was compiled from.
pub fn source_and_options(exported: Term<'_>) -> Option<(Term<'_>, Term<'_>)> {
    let (tag, header, source, options, _): (Atom, Cow<[u8]>, _, _, Term) = exported.decode().ok()?;
    (tag == atom!(re_exported_pattern) && header.starts_with(EXPORT_MAGIC)).then_some((source, options))
}
