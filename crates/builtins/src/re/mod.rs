//! The BIFs of `re`, on PCRE2.
//!
//! A compiled pattern is plain data that programs store and send, so its binary holds the source and the
//! options, never bytecode. Each thread caches what that compiles to.

mod cache;
mod capture;
mod dialect;
mod options;
mod pcre;
mod search;
mod tables;

use crate::unicode;
use capture::Capture;
use options::Options;
use pcre::{CompileError, Failure, Regex, Settings};
use pcre2_sys::PCRE2_ANCHORED;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, FromTerm, IntoTerm, Result, Term, atom, iodata};
use search::Search;
use std::borrow::Cow;
use std::rc::Rc;

/// A compiled pattern's binary is this, the flags (32 bits, big-endian), the newline and `\R` conventions
/// (a byte each), and the source.
const MAGIC: &[u8; 6] = b"Purlin";
const HEADER_BYTES: usize = 12;

/// A `{re_pattern, Groups, Unicode, CrLf, Binary}` tuple.
struct Compiled<'p> {
    unicode: bool,
    crlf: bool,
    binary: Cow<'p, [u8]>,
}

impl<'p> FromTerm<'p> for Compiled<'p> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        let (tag, _, unicode, crlf, binary): (Atom, i64, i64, i64, _) = term.decode().ok()?;
        (tag == atom!(re_pattern)).then_some(Compiled { unicode: unicode != 0, crlf: crlf != 0, binary })
    }
}

impl Compiled<'_> {
    /// What it compiles to, with the line break conventions of `overrides` where that has any.
    fn regex(&self, overrides: Settings) -> Result<Rc<Regex>> {
        let Some(&[a, b, c, d, newline, bsr, ref source @ ..]) = self.binary.strip_prefix(MAGIC) else {
            return Err(Error::Badarg);
        };
        let choose = |stored, given| if given == 0 { stored } else { given };
        let settings = Settings {
            flags: u32::from_be_bytes([a, b, c, d]) | overrides.flags & PCRE2_ANCHORED,
            newline: choose(newline, overrides.newline),
            bsr: choose(bsr, overrides.bsr),
        };
        cache::compiled(source, settings).map_err(|_| Error::Badarg)
    }
}

impl<'p> IntoTerm<'p> for CompileError {
    fn into_term(self, heap: &'p purlin_term::Heap) -> Term<'p> {
        heap.term((heap.string(&self.message), self.offset))
    }
}

/// A pattern or subject as bytes.
fn text<'p>(cx: &'p Context, term: Term<'p>, is_unicode: bool) -> Result<Cow<'p, [u8]>> {
    if is_unicode { unicode::to_utf8(cx, term) } else { iodata::to_bytes(term) }
}

/// It differs from every OTP's, so that Elixir recompiles the patterns that it has stored.
#[bif(re:version/0, effect = Pure, needs = Nothing)]
fn version(cx: &Context) -> Term<'_> {
    cx.binary(format!("{} Purlin", pcre::version()).as_bytes())
}

#[bif(re:compile/1, effect = Pure, needs = Nothing)]
fn compile_1<'p>(cx: &'p Context, pattern: Term<'p>) -> Result<Term<'p>> {
    compile_2(cx, pattern, Term::NIL)
}

#[bif(re:compile/2, effect = Pure, needs = Nothing)]
fn compile_2<'p>(cx: &'p Context, pattern: Term<'p>, options: Term) -> Result<Term<'p>> {
    let options =
        Options::new(options).filter(|options| !options.needs_run).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let (source, settings) = (text(cx, pattern, options.is_unicode())?, options.settings);
    cx.charge(source.len());
    let regex = match cache::compiled(&source, settings) {
        Ok(regex) => regex,
        Err(error) => return Ok(cx.term((Atom::ERROR, error))),
    };
    let binary = cx.bits_with((HEADER_BYTES + source.len()) * 8, |target| {
        let parts = [&MAGIC[..], &settings.flags.to_be_bytes(), &[settings.newline, settings.bsr], &source];
        target.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, from)| *to = *from);
    });
    let [unicode, crlf] = [options.is_unicode(), regex.has_crlf_newline()].map(u8::from);
    Ok(cx.term((Atom::OK, (atom!(re_pattern), regex.groups, unicode, crlf, binary))))
}

#[bif(re:inspect/2, effect = Pure, needs = Nothing)]
fn inspect<'p>(cx: &'p Context, compiled: Compiled, item: Atom) -> Result<(Atom, Term<'p>)> {
    if item != atom!(namelist) {
        return Err(Error::Badarg);
    }
    let regex = compiled.regex(Settings::default())?;
    let mut names: Vec<_> = regex.names().map(|(name, _)| name).collect();
    names.dedup();
    Ok((item, cx.list(names.into_iter().map(|name| cx.binary(name)))))
}

#[bif(re:run/2, effect = Pure, needs = Nothing)]
fn run_2<'p>(cx: &'p Context, subject: Term<'p>, pattern: Term<'p>) -> Result<Term<'p>> {
    run_3(cx, subject, pattern, Term::NIL)
}

/// The last argument says that the subject has been checked before, which is not taken on trust.
#[bif(re:internal_run/4, effect = Pure, needs = Nothing)]
fn internal_run<'p>(
    cx: &'p Context,
    subject: Term<'p>,
    pattern: Term<'p>,
    options: Term,
    _: bool,
) -> Result<Term<'p>> {
    run_3(cx, subject, pattern, options)
}

#[bif(re:run/3, effect = Pure, needs = Nothing)]
fn run_3<'p>(cx: &'p Context, subject: Term<'p>, pattern: Term<'p>, options: Term) -> Result<Term<'p>> {
    let options = Options::new(options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let (regex, unicode, crlf) = match Compiled::from_term(pattern) {
        Some(_) if options.needs_source() => return Err(Error::Badarg),
        Some(compiled) => (compiled.regex(options.settings)?, compiled.unicode, compiled.crlf),
        None => match cache::compiled(&text(cx, pattern, options.is_unicode())?, options.settings) {
            Ok(regex) => {
                let crlf = options.global && regex.has_crlf_newline();
                (regex, options.is_unicode(), crlf)
            }
            Err(error) if options.report_errors => return Ok(cx.term((Atom::ERROR, (atom!(compile), error)))),
            Err(_) => return Err(Error::Badarg),
        },
    };
    let bytes = text(cx, subject, unicode)?;
    let capture = &Capture::new(&options, &regex, unicode, subject, &bytes)?;
    let subject = regex.subject(&bytes).ok_or(Error::Badarg)?;
    let Options { offset, match_flags: flags, global, .. } = options;
    Ok(match (Search { cx, subject, capture, offset, flags, global, crlf }).run(options.limits) {
        Ok(Some(_)) if capture.is_nothing() => atom!("match").into(),
        Ok(Some(captured)) => cx.term((atom!("match"), captured)),
        Err(Failure::BadOffset) => return Err(Error::Badarg),
        Err(Failure::Steps) if options.report_errors => cx.term((Atom::ERROR, atom!(match_limit))),
        Err(Failure::Depth) if options.report_errors => cx.term((Atom::ERROR, atom!(match_limit_recursion))),
        Ok(None) | Err(_) => atom!(nomatch).into(),
    })
}
