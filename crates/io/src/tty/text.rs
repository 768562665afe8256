//! What a terminal can do, and how wide its characters are.
//!
//! Every terminal but a dumb one is taken to follow ECMA-48, so these read no terminfo database.

use crate::posix::Binary;
use crate::sys;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Result, Term, atom, iodata};

/// Control sequences by their termcap names.
const SEQUENCES: [(&str, &str); 11] = [
    ("cl", "\x1b[H\x1b[2J"),
    ("cd", "\x1b[J"),
    ("ce", "\x1b[K"),
    ("up", "\x1b[A"),
    ("do", "\n"),
    ("nd", "\x1b[C"),
    ("ta", "\t"),
    ("IC", "\x1b[%p1%d@"),
    ("DC", "\x1b[%p1%dP"),
    ("u6", "\x1b[%i%d;%dR"),
    ("u7", "\x1b[6n"),
];

pub(super) fn c_text(text: Term) -> Result<String> {
    Ok(String::from_utf8_lossy(&iodata::to_bytes(text)?).trim_end_matches('\0').to_owned())
}

#[bif(prim_tty:tgetent_nif/1, effect = Pure, needs = Nothing)]
fn select_terminal<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    let dumb = matches!(&*c_text(name)?, "" | "dumb" | "unknown");
    Ok(if dumb { cx.term((Atom::ERROR, atom!(enotsup))) } else { Term::OK })
}

#[bif(prim_tty:tgetnum_nif/1, effect = Pure, needs = Nothing)]
fn number(name: Term) -> Result<i32> {
    Ok(match &*c_text(name)? {
        "co" => 80,
        "li" => 24,
        _ => -1,
    })
}

#[bif(prim_tty:tgetflag_nif/1, effect = Pure, needs = Nothing)]
fn flag(name: Term) -> Result<bool> {
    Ok(matches!(&*c_text(name)?, "am" | "bs" | "xn"))
}

#[bif(prim_tty:tgetstr_nif/1, effect = Pure, needs = Nothing)]
fn sequence<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    // Termcap looks at the first two letters alone.
    let name = c_text(name)?;
    let found = SEQUENCES.iter().find(|(known, _)| name.starts_with(known));
    Ok(found.map_or(Term::FALSE, |(_, sequence)| cx.term((Atom::OK, cx.binary(sequence.as_bytes())))))
}

#[bif(prim_tty:tgoto_nif/3, effect = Pure, needs = Nothing)]
fn fill_in(sequence: Term, column: i32, row: i32) -> Result<(Atom, Binary)> {
    let filled = c_text(sequence)?.replace("%p1%d", &row.to_string()).replace("%p2%d", &column.to_string());
    Ok((Atom::OK, Binary(filled.into_bytes())))
}

#[bif(prim_tty:tgoto_nif/2, effect = Pure, needs = Nothing)]
fn fill_in_column(sequence: Term, column: i32) -> Result<(Atom, Binary)> {
    fill_in(sequence, column, 0)
}

#[bif(prim_tty:tgoto_nif/1, effect = Pure, needs = Nothing)]
fn fill_in_zeros(sequence: Term) -> Result<(Atom, Binary)> {
    fill_in(sequence, 0, 0)
}

#[bif(prim_tty:setlocale/1, effect = Reads, needs = Nothing)]
fn locale_is_utf8(_tty: Term) -> bool {
    sys::locale_is_utf8()
}

#[bif(prim_tty:tty_encoding/1, effect = Pure, needs = Nothing)]
fn encoding(_tty: Term) -> Atom {
    atom!(utf8)
}

#[bif(prim_tty:isprint/1, effect = Reads, needs = Nothing)]
fn is_printable(character: i32) -> bool {
    character.try_into().is_ok_and(sys::is_printable)
}

#[bif(prim_tty:sizeof_wchar/0, effect = Pure, needs = Nothing)]
fn wide_character_size() -> usize {
    size_of::<libc::wchar_t>()
}

#[bif(prim_tty:wcwidth/1, effect = Reads, needs = Nothing)]
fn character_width(cx: &Context, character: i32) -> Term<'_> {
    sys::character_width(character).map_or_else(|| not_printable(cx), |width| cx.term(width))
}

#[bif(prim_tty:wcswidth/1, effect = Reads, needs = Nothing)]
fn text_width<'p>(cx: &'p Context, text: Term<'p>) -> Result<Term<'p>> {
    let bytes = iodata::to_bytes(text)?;
    let characters =
        bytes.as_chunks().0.iter().map(|&wide| i32::from_ne_bytes(wide)).take_while(|&wide| wide != 0);
    let width: Option<u64> = characters.map(|wide| sys::character_width(wide).map(u64::from)).sum();
    Ok(width.map_or_else(|| not_printable(cx), |width| cx.term((Atom::OK, width))))
}

fn not_printable(cx: &Context) -> Term<'_> {
    cx.term((Atom::ERROR, atom!(not_printable)))
}
