//! File names, arguments and environment variables, between Erlang text and the bytes of the OS.

use purlin_runtime::{Context, FileNameEncoding, NameWarnings, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::borrow::Cow;

fn push(bytes: &mut Vec<u8>, character: char, encoding: FileNameEncoding) -> Option<()> {
    match encoding {
        _ if character == '\0' => return None,
        FileNameEncoding::Utf8 if !character.is_ascii() => {
            bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        _ => bytes.push(character.try_into().ok()?),
    }
    Some(())
}

/// The bytes of a deep list of characters, an atom or a binary. They hold no zero.
pub fn encode(cx: &Context, text: Term) -> Option<Vec<u8>> {
    let encoding = cx.node().config.file_name_encoding;
    if let Some(bytes) = text.as_bytes() {
        return (!bytes.contains(&0)).then(|| bytes.into_owned());
    }
    let mut bytes = Vec::with_capacity(128);
    if let Some(name) = text.atom_name() {
        name.chars().try_for_each(|character| push(&mut bytes, character, encoding))?;
        return Some(bytes);
    }
    let (mut rest, mut outer) = (text, Vec::new());
    loop {
        match rest.as_cons() {
            Some((head, tail)) if head.is_list() => {
                outer.push(tail);
                rest = head;
            }
            Some((head, tail)) => {
                push(&mut bytes, head.decode().ok()?, encoding)?;
                rest = tail;
            }
            None if rest.is_nil() => match outer.pop() {
                Some(tail) => rest = tail,
                None => return Some(bytes),
            },
            None => return None,
        }
    }
}

/// The characters of `bytes`, unless they are not valid in the node's encoding.
fn decode<'p>(cx: &'p Context, bytes: &[u8]) -> Option<Term<'p>> {
    match cx.node().config.file_name_encoding {
        FileNameEncoding::Latin1 => Some(cx.list(bytes.iter().copied())),
        FileNameEncoding::Utf8 => Some(cx.string(str::from_utf8(bytes).ok()?)),
    }
}

/// The characters of `bytes`, or the bytes themselves if they are not valid in the node's encoding.
pub fn to_list<'p>(cx: &'p Context, bytes: &[u8]) -> Term<'p> {
    decode(cx, bytes).unwrap_or_else(|| cx.list(bytes.iter().copied()))
}

#[bif(file:native_name_encoding/0, effect = Reads, needs = Nothing)]
fn native_name_encoding(cx: &Context) -> Atom {
    match cx.node().config.file_name_encoding {
        FileNameEncoding::Latin1 => atom!(latin1),
        FileNameEncoding::Utf8 => atom!(utf8),
    }
}

#[bif(prim_file:internal_name2native/1, effect = Reads, needs = Nothing)]
fn name_to_native<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    let mut bytes = encode(cx, name).filter(|_| !name.is_atom()).ok_or(Error::Badarg)?;
    bytes.push(0);
    Ok(cx.binary(&bytes))
}

#[bif(prim_file:internal_native2name/1, effect = Reads, needs = Nothing)]
fn native_to_name<'p>(cx: &'p Context, bytes: Cow<'p, [u8]>) -> Term<'p> {
    decode(cx, &bytes).unwrap_or_else(|| {
        let action = match cx.node().config.name_warnings {
            NameWarnings::Warn => atom!(warning),
            NameWarnings::Ignore => atom!(ignore),
            NameWarnings::Error => Atom::ERROR,
        };
        cx.term((Atom::ERROR, action))
    })
}

#[bif(prim_file:is_translatable/1, effect = Reads, needs = Nothing)]
fn is_translatable(cx: &Context, bytes: Cow<[u8]>) -> bool {
    cx.node().config.file_name_encoding == FileNameEncoding::Latin1 || str::from_utf8(&bytes).is_ok()
}

#[bif(prim_file:internal_normalize_utf8/1, effect = Control, needs = Nothing)]
fn normalize_utf8<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    str::from_utf8(&name.decode::<Cow<[u8]>>()?).map_err(|_| Error::Badarg)?;
    Err(cx.tail_call(atom!(unicode), atom!(characters_to_nfc_list), &[name]))
}
