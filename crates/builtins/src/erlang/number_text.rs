//! Numbers to text and back.

use crate::bulk;
use purlin_runtime::{Context, bif};
use purlin_term::{Error, List, Result, Term, atom, number};
use smallvec::SmallVec;
use std::borrow::Cow;

const DEFAULT_DECIMALS: i64 = 20;
/// What C's `printf` takes a negative precision to mean.
const C_DECIMALS: i64 = 6;
const MAX_FLOAT_TEXT: usize = 255;
/// Reading more digits than this leaves the scheduler.
const LONG_TEXT: usize = 20_000;
const CHARS_PER_REDUCTION: usize = 16;

type Text = SmallVec<[u8; 32]>;

#[bif(erlang:integer_to_list/1, effect = Pure, needs = Nothing)]
fn decimal_list<'p>(cx: &'p Context, integer: Term<'p>) -> Result<Term<'p>> {
    integer_to_list(cx, integer, 10)
}

#[bif(erlang:integer_to_list/2, effect = Pure, needs = Nothing)]
fn integer_to_list<'p>(cx: &'p Context, integer: Term<'p>, radix: u32) -> Result<Term<'p>> {
    integer_text(cx, integer, radix, |text| cx.byte_list(text, Term::NIL))
}

#[bif(erlang:integer_to_binary/1, effect = Pure, needs = Nothing)]
fn decimal_binary<'p>(cx: &'p Context, integer: Term<'p>) -> Result<Term<'p>> {
    integer_to_binary(cx, integer, 10)
}

#[bif(erlang:integer_to_binary/2, effect = Pure, needs = Nothing)]
fn integer_to_binary<'p>(cx: &'p Context, integer: Term<'p>, radix: u32) -> Result<Term<'p>> {
    integer_text(cx, integer, radix, |text| cx.binary(text))
}

#[inline]
fn integer_text<T>(cx: &Context, integer: Term, radix: u32, build: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let build = |text: &[u8]| {
        cx.charge(text.len() / CHARS_PER_REDUCTION);
        build(text)
    };
    let work = || number::with_integer_text(integer, radix, build);
    if bulk::is_long_integer(integer) { bulk::long(cx, work) } else { work() }.ok_or(Error::Badarg)
}

/// Returns the integer, whatever its length, or an atom that tells the caller what to raise.
#[bif(erts_internal:binary_to_integer/2, effect = Pure, needs = Nothing)]
fn binary_to_integer<'p>(cx: &'p Context, binary: Term<'p>, radix: Term<'p>) -> Term<'p> {
    let parse = || parse_integer(cx, &binary.decode::<Cow<[u8]>>()?, radix.decode()?);
    parse().unwrap_or_else(integer_failure)
}

/// Returns the integer that the list starts with and the rest of the list, or an atom.
#[bif(erts_internal:list_to_integer/2, effect = Pure, needs = Nothing)]
fn list_to_integer<'p>(cx: &'p Context, list: Term<'p>, radix: Term<'p>) -> Term<'p> {
    if !list.is_cons() {
        return if list.is_nil() { atom!(no_integer) } else { atom!(not_a_list) }.into();
    }
    let Ok(radix @ 2..=36) = radix.decode() else { return atom!(badarg).into() };
    let (text, rest) = take_while(list, |before, byte| {
        char::from(byte).is_digit(radix) || before.is_empty() && matches!(byte, b'+' | b'-')
    });
    match parse_integer(cx, &text, radix) {
        Ok(integer) => cx.term((integer, rest)),
        Err(Error::Badarg) => atom!(no_integer).into(),
        Err(error) => integer_failure(error),
    }
}

fn parse_integer<'p>(cx: &'p Context, text: &[u8], radix: u32) -> Result<Term<'p>> {
    let work = || number::parse_integer(cx, text, radix);
    if text.len() > LONG_TEXT { bulk::long(cx, work) } else { work() }
}

/// On `big` the Erlang caller tries for itself, and so comes to raise `system_limit`.
fn integer_failure<'p>(error: Error) -> Term<'p> {
    if error == Error::SystemLimit { atom!(big) } else { atom!(badarg) }.into()
}

/// The leading bytes of `list` that `accept` takes, given those before each, and the rest of the list.
#[inline]
fn take_while(mut list: Term, accept: impl Fn(&[u8], u8) -> bool) -> (Text, Term) {
    let mut text = Text::new();
    while let Some((head, tail)) = list.as_cons()
        && let Ok(byte) = head.decode()
        && accept(&text, byte)
    {
        text.push(byte);
        list = tail;
    }
    (text, list)
}

#[bif(erlang:float_to_list/1, effect = Pure, needs = Nothing)]
fn default_float_list(cx: &Context, value: f64) -> Result<Term<'_>> {
    float_to_list(cx, value, Term::NIL.decode()?)
}

#[bif(erlang:float_to_list/2, effect = Pure, needs = Nothing)]
fn float_to_list<'p>(cx: &'p Context, value: f64, options: List) -> Result<Term<'p>> {
    Ok(cx.byte_list(&float_text(value, options)?, Term::NIL))
}

#[bif(erlang:float_to_binary/1, effect = Pure, needs = Nothing)]
fn default_float_binary(cx: &Context, value: f64) -> Result<Term<'_>> {
    float_to_binary(cx, value, Term::NIL.decode()?)
}

#[bif(erlang:float_to_binary/2, effect = Pure, needs = Nothing)]
fn float_to_binary<'p>(cx: &'p Context, value: f64, options: List) -> Result<Term<'p>> {
    Ok(cx.binary(&float_text(value, options)?))
}

enum Notation {
    Shortest,
    Fixed(i64),
    Scientific(i64),
}

fn float_text(value: f64, options: List) -> Result<Text> {
    let (mut notation, mut compact) = (Notation::Scientific(DEFAULT_DECIMALS), false);
    for option in options {
        match option.as_array().map(|[name, count]| (name.atom_name(), count.as_small())) {
            None if option == atom!(short) => notation = Notation::Shortest,
            None if option == atom!(compact) => compact = true,
            Some((Some("decimals"), Some(count))) => notation = Notation::Fixed(count),
            Some((Some("scientific"), Some(count))) => {
                notation = Notation::Scientific(if count < 0 { C_DECIMALS } else { count });
            }
            _ => return Err(Error::Badarg),
        }
    }
    let decimals = |count: i64| u8::try_from(count).map(u16::from).or(Err(Error::Badarg));
    let mut text = match notation {
        Notation::Shortest => number::shortest(value),
        Notation::Fixed(count) => number::fixed(value, decimals(count)?),
        Notation::Scientific(count) => number::scientific(value, decimals(count)?),
    };
    if text.len() > MAX_FLOAT_TEXT {
        return Err(Error::Badarg);
    }
    while let (Notation::Fixed(1..), true, [.., b'0'..=b'9', b'0']) = (&notation, compact, &text[..]) {
        text.pop();
    }
    Ok(text)
}

#[bif(erlang:list_to_float/1, effect = Pure, needs = Nothing)]
fn list_to_float(list: Term) -> Result<f64> {
    let (text, rest) = take_while(list, |_, _| true);
    if rest.is_nil() { parse_float(&text) } else { Err(Error::Badarg) }
}

#[bif(erlang:binary_to_float/1, effect = Pure, needs = Nothing)]
fn binary_to_float(text: Cow<[u8]>) -> Result<f64> {
    parse_float(&text)
}

/// As on BEAM, a zero byte ends the text.
fn parse_float(text: &[u8]) -> Result<f64> {
    text.split(|&byte| byte == 0).next().and_then(number::parse_float).ok_or(Error::Badarg)
}

/// Returns the float that the list starts with and the rest of the list, or `{error, Reason}`.
#[bif(string:list_to_float/1, effect = Pure, needs = Nothing)]
fn leading_float<'p>(cx: &'p Context, list: Term<'p>) -> Term<'p> {
    // Counting the other symbols keeps a long run of floats from being read to its end for each.
    const MOST_SYMBOLS: usize = "-.e-".len();
    let symbols = std::cell::Cell::new(0);
    let (text, _) = take_while(list, |_, byte| {
        symbols.set(symbols.get() + usize::from(!byte.is_ascii_digit()));
        symbols.get() <= MOST_SYMBOLS
    });
    let Some((len, value)) =
        number::float_prefix(&text).and_then(|len| Some((len, number::parse_float(&text[..len])?)))
    else {
        return cx.term((atom!(error), if list.is_list() { atom!(no_float) } else { atom!(not_a_list) }));
    };
    let mut rest = list.elements();
    rest.nth(len - 1);
    cx.term((value, rest.rest()))
}
