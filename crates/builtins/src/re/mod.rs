//! The BIFs of `re`, on PCRE2.
//!
//! A compiled pattern holds its source and options, never bytecode. Each thread caches what that compiles to.

mod cache;
mod capture;
mod compiled;
mod dialect;
mod options;
mod pcre;
mod search;
mod tables;

use crate::unicode;
use capture::Capture;
use compiled::Compiled;
use options::Options;
use pcre::{CompileError, Failure, Settings};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, FromTerm, IntoTerm, Result, Term, atom, iodata};
use search::Search;
use std::borrow::Cow;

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

#[bif(re:compile/1, effect = Reads, needs = Nothing)]
fn compile_1<'p>(cx: &'p Context, pattern: Term<'p>) -> Result<Term<'p>> {
    compile_2(cx, pattern, Term::NIL)
}

#[bif(re:compile/2, effect = Reads, needs = Nothing)]
fn compile_2<'p>(cx: &'p Context, pattern: Term<'p>, options: Term<'p>) -> Result<Term<'p>> {
    let decoded = Options::new(options, cx.node().config.release).filter(|options| !options.needs_run);
    let decoded = decoded.ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let source = text(cx, pattern, decoded.is_unicode())?;
    cx.charge(source.len());
    Ok(match cache::compiled(&source, decoded.settings) {
        Ok(_) if decoded.export => cx.term((Atom::OK, compiled::exported(cx, &source, &decoded, options))),
        Ok(regex) => cx.term((Atom::OK, compiled::term(cx, &source, &decoded, &regex))),
        Err(error) => cx.term((Atom::ERROR, error)),
    })
}

/// Whichever system exported the pattern, its source is compiled again.
#[bif(re:import/1, effect = Reads, needs = Nothing)]
fn import<'p>(cx: &'p Context, exported: Term<'p>) -> Result<Term<'p>> {
    let (source, options) = compiled::source_and_options(exported).ok_or(Error::Badarg)?;
    let options = Options::new(options, cx.node().config.release).ok_or(Error::Badarg)?;
    let source = text(cx, source, options.is_unicode())?;
    cx.charge(source.len());
    let regex = cache::compiled(&source, options.settings).or(Err(Error::Badarg))?;
    Ok(compiled::term(cx, &source, &options, &regex))
}

#[bif(re:inspect/2, effect = Pure, needs = Nothing)]
fn inspect<'p>(cx: &'p Context, compiled: Compiled, item: Atom) -> Result<(Atom, Term<'p>)> {
    if item != atom!(namelist) {
        return Err(Error::Badarg);
    }
    let regex =
        compiled.regex(Settings { is_legacy: !cx.node().config.release.pcre2, ..Settings::default() })?;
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
    let options = Options::new(options, cx.node().config.release).filter(|options| !options.export);
    let options = options.ok_or_else(|| cx.badarg(atom!(badopt)))?;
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
    let Options { offset, match_flags: flags, global, settings: Settings { is_legacy, .. }, .. } = options;
    Ok(match (Search { cx, subject, capture, offset, flags, global, crlf, is_legacy }).run(options.limits) {
        Ok(Some(_)) if capture.is_nothing() => atom!("match").into(),
        Ok(Some(captured)) => cx.term((atom!("match"), captured)),
        Err(Failure::BadOffset) => return Err(Error::Badarg),
        Err(Failure::Steps) if options.report_errors => cx.term((Atom::ERROR, atom!(match_limit))),
        Err(Failure::Depth) if options.report_errors => cx.term((Atom::ERROR, atom!(match_limit_recursion))),
        Ok(None) | Err(_) => atom!(nomatch).into(),
    })
}
