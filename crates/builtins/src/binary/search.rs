//! `binary:match`, `matches` and `split`.

use super::needles::Needles;
use crate::bulk::{Rate, long};
use crate::erlang::binaries::{Binary, part_range};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Bits, Error, Handle, ListBuilder, Result, Term, atom};
use std::ops::{ControlFlow, Range};

/// A search of more bytes than this may leave the scheduler.
const LONG_SUBJECT: usize = 1 << 20;

#[derive(Default)]
struct Options {
    scope: Range<usize>,
    global: bool,
    trim: bool,
    trim_all: bool,
}

impl Options {
    #[inline]
    fn new(list: Term, subject: Bits, splits: bool) -> Result<Options> {
        let mut options = Options { scope: 0..subject.byte_len(), ..Options::default() };
        if !list.is_list() {
            return Err(Error::Badarg);
        }
        for option in list.elements() {
            match option.as_array() {
                Some([name, part]) if name == atom!(scope) => {
                    options.scope = part_range(part.decode()?, subject.byte_len())?;
                }
                _ if splits && option == atom!(global) => options.global = true,
                _ if splits && option == atom!(trim) => options.trim = true,
                _ if splits && option == atom!(trim_all) => options.trim_all = true,
                _ => return Err(Error::Badarg),
            }
        }
        Ok(options)
    }
}

fn tag(needles: &Needles) -> Atom {
    if needles.is_single() { atom!(bm) } else { atom!(ac) }
}

#[bif(binary:compile_pattern/1, effect = Writes, needs = Nothing)]
fn compile_pattern(pattern: Term) -> Result<(Atom, Handle<Needles<'static>>)> {
    let needles = Needles::new(pattern)?.compiled();
    Ok((tag(&needles), Handle::new(needles)))
}

/// Reports the first match in scope, or all of them if the search is global.
#[inline(always)]
fn search(
    cx: &Context,
    subject: Bits,
    pattern: Term,
    options: &Options,
    mut found: impl FnMut(Range<usize>),
) -> Result<()> {
    let plain;
    let searcher = match pattern.as_array() {
        Some([name, resource]) => {
            resource.as_resource().filter(|needles| name == tag(needles)).ok_or(Error::Badarg)?.searcher()
        }
        None => {
            plain = Needles::new(pattern)?;
            plain.searcher()
        }
    };
    let bytes = subject.slice_bytes(options.scope.clone()).ok_or(Error::Badarg)?.bytes();
    let (mut searched, mut count) = (bytes.len(), 0);
    let mut run = || {
        searcher.find(&bytes, |range| {
            found(options.scope.start + range.start..options.scope.start + range.end);
            count += 1;
            if options.global {
                return ControlFlow::Continue(());
            }
            searched = range.end;
            ControlFlow::Break(())
        })
    };
    let _ = if bytes.len() > LONG_SUBJECT { long(cx, run) } else { run() };
    cx.charge(Rate::Copy.reductions(searched) + count);
    Ok(())
}

#[bif(binary:match/2, effect = Pure, needs = Nothing)]
fn match_2<'p>(cx: &'p Context, subject: Binary, pattern: Term) -> Result<Term<'p>> {
    match_3(cx, subject, pattern, Term::NIL)
}

#[bif(binary:match/3, effect = Pure, needs = Nothing)]
fn match_3<'p>(cx: &'p Context, Binary(subject): Binary, pattern: Term, options: Term) -> Result<Term<'p>> {
    let mut result = atom!(nomatch).into();
    let options = Options::new(options, subject, false)?;
    search(cx, subject, pattern, &options, |range| result = cx.term((range.start, range.len())))?;
    Ok(result)
}

#[bif(binary:matches/2, effect = Pure, needs = Nothing)]
fn matches_2<'p>(cx: &'p Context, subject: Binary, pattern: Term) -> Result<Term<'p>> {
    matches_3(cx, subject, pattern, Term::NIL)
}

#[bif(binary:matches/3, effect = Pure, needs = Nothing)]
fn matches_3<'p>(cx: &'p Context, Binary(subject): Binary, pattern: Term, options: Term) -> Result<Term<'p>> {
    let mut matches = ListBuilder::new(cx);
    let options = Options { global: true, ..Options::new(options, subject, false)? };
    search(cx, subject, pattern, &options, |range| matches.push((range.start, range.len())))?;
    Ok(matches.finish())
}

#[bif(binary:split/2, effect = Pure, needs = Nothing)]
fn split_2<'p>(cx: &'p Context, subject: Binary<'p>, pattern: Term) -> Result<Term<'p>> {
    split_3(cx, subject, pattern, Term::NIL)
}

#[bif(binary:split/3, effect = Pure, needs = Nothing)]
fn split_3<'p>(
    cx: &'p Context,
    Binary(subject): Binary<'p>,
    pattern: Term,
    options: Term,
) -> Result<Term<'p>> {
    let options = Options::new(options, subject, true)?;
    let mut parts = ListBuilder::new(cx);
    // With `trim`, empty parts wait until one that is not empty follows them.
    let (mut start, mut withheld) = (0, 0);
    let mut cut = |separator: Range<usize>| {
        if start == separator.start && (options.trim || options.trim_all) {
            withheld += usize::from(!options.trim_all);
        } else if let Some(part) = subject.slice_bytes(start..separator.start) {
            (0..std::mem::take(&mut withheld)).for_each(|_| parts.push(cx.binary(b"")));
            parts.push(part);
        }
        start = separator.end;
    };
    search(cx, subject, pattern, &options, &mut cut)?;
    cut(subject.byte_len()..subject.byte_len());
    Ok(parts.finish())
}
