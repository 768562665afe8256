//! The NIFs that read the terminfo database, for the releases that have `io_ansi`.

use super::text::c_text;
use parking_lot::RwLock;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term, atom, iodata};
use std::num::NonZeroU16;
use term::terminfo::TermInfo;
use term::terminfo::parm::{Param, Variables, expand};
use term::terminfo::parser::compiled::stringnames;

/// Flags and numbers may also be asked for by their termcap codes.
const CODES: [(&str, &str); 10] = [
    ("Co", "colors"),
    ("co", "cols"),
    ("li", "lines"),
    ("pa", "pairs"),
    ("bs", "OTbs"),
    ("cc", "ccc"),
    ("mi", "mir"),
    ("ms", "msgr"),
    ("ut", "bce"),
    ("xn", "xenl"),
];

/// The entry for `TERM`.
#[derive(Default)]
struct Entry(RwLock<Option<TermInfo>>);

fn look_up<T>(
    cx: &Context,
    name: Term,
    find: impl FnOnce(&TermInfo, &str) -> Option<T>,
) -> Result<Option<T>> {
    let name = c_text(name)?;
    let name = CODES.iter().find(|(code, _)| *code == name).map_or(&*name, |(_, name)| name);
    Ok(cx.node().state::<Entry>().0.read().as_ref().and_then(|entry| find(entry, name)))
}

#[bif(prim_tty:setupterm_nif/0, effect = Writes, needs = Os)]
fn load(cx: &Context) -> Term<'_> {
    match TermInfo::from_env() {
        Ok(entry) => {
            *cx.node().state::<Entry>().0.write() = Some(entry);
            Term::OK
        }
        Err(_) => cx.term((Atom::ERROR, (atom!(setupterm), atom!(enoent)))),
    }
}

#[bif(prim_tty:tigetnum_nif/1, effect = Reads, needs = Nothing)]
fn number(cx: &Context, name: Term) -> Result<i64> {
    Ok(look_up(cx, name, |entry, name| entry.numbers.get(name).copied())?.map_or(-1, i64::from))
}

#[bif(prim_tty:tigetflag_nif/1, effect = Reads, needs = Nothing)]
fn flag(cx: &Context, name: Term) -> Result<bool> {
    Ok(look_up(cx, name, |entry, name| entry.bools.get(name).copied())? == Some(true))
}

/// `false` if the terminal lacks the capability, and `badarg` if there is none of that name.
#[bif(prim_tty:tigetstr_nif/1, effect = Reads, needs = Nothing)]
fn sequence<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    let find = |entry: &TermInfo, name: &str| match entry.strings.get(name) {
        Some(sequence) => Some(cx.term((Atom::OK, cx.binary(sequence)))),
        None => stringnames.contains(&name).then_some(Term::FALSE),
    };
    look_up(cx, name, find)?.ok_or(Error::Badarg)
}

#[bif(prim_tty:tputs_nif/2, effect = Pure, needs = Nothing)]
fn fill_in<'p>(cx: &'p Context, sequence: Term<'p>, arguments: Vec<i32>) -> Result<(Atom, Term<'p>)> {
    let sequence = iodata::to_bytes(sequence)?;
    let sequence = sequence.strip_suffix(&[0]).unwrap_or(&sequence);
    if may_divide_by_zero(sequence) {
        return Err(Error::Badarg);
    }
    let parameters: Vec<_> = arguments.into_iter().map(Param::Number).collect();
    let filled = expand(sequence, &parameters, &mut Variables::new()).or(Err(Error::Badarg))?;
    Ok((Atom::OK, cx.binary(&filled)))
}

/// `expand` would panic on that. Real entries divide only by constants.
fn may_divide_by_zero(sequence: &[u8]) -> bool {
    let text = String::from_utf8_lossy(sequence);
    let divisor = |before: &str| before.strip_suffix('}')?.rsplit_once("%{")?.1.parse::<NonZeroU16>().ok();
    text.match_indices("%/").chain(text.match_indices("%m")).any(|(at, _)| divisor(&text[..at]).is_none())
}

#[bif(prim_tty:tinfo_nif/0, effect = Pure, needs = Nothing)]
fn capabilities(cx: &Context) -> Result<Atom> {
    Err(cx.not_implemented((atom!(io_ansi), atom!(tinfo), 0)))
}
