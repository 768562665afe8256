//! Atoms to text and back.

use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use smallvec::SmallVec;
use std::borrow::Cow;

/// The most bytes of UTF-8 in a name.
const MAX_BYTES: usize = 4 * Atom::MAX_CHARS;

#[bif(erlang:atom_to_list/1, effect = Pure, needs = Nothing)]
fn atom_to_list(cx: &Context, atom: Atom) -> Term<'_> {
    cx.string(atom.name())
}

#[bif(erlang:atom_to_binary/2, effect = Pure, needs = Nothing)]
fn atom_to_binary(cx: &Context, atom: Atom, encoding: Atom) -> Result<Term<'_>> {
    let name = atom.name();
    if !is_latin1(encoding)? || name.is_ascii() {
        return Ok(cx.binary(name.as_bytes()));
    }
    let bytes: Option<Vec<u8>> = name.chars().map(|char| char.try_into().ok()).collect();
    Ok(cx.binary(&bytes.ok_or(Error::Badarg)?))
}

#[bif(erlang:list_to_atom/1, effect = Writes, needs = Nothing)]
fn list_to_atom(list: Term) -> Result<Atom> {
    with_list_name(list, Atom::new)
}

#[bif(erlang:list_to_existing_atom/1, effect = Reads, needs = Nothing)]
fn list_to_existing_atom(list: Term) -> Result<Atom> {
    with_list_name(list, existing).or(Err(Error::Badarg))
}

#[bif(erlang:binary_to_atom/2, effect = Writes, needs = Nothing)]
fn binary_to_atom(bytes: Cow<[u8]>, encoding: Atom) -> Result<Atom> {
    Atom::new(&binary_name(&bytes, encoding)?)
}

#[bif(erlang:binary_to_existing_atom/2, effect = Reads, needs = Nothing)]
fn binary_to_existing_atom(bytes: Cow<[u8]>, encoding: Atom) -> Result<Atom> {
    existing(&binary_name(&bytes, encoding).or(Err(Error::Badarg))?)
}

fn existing(name: &str) -> Result<Atom> {
    Atom::existing(name).ok_or(Error::Badarg)
}

fn is_latin1(encoding: Atom) -> Result<bool> {
    let unicode = encoding == atom!(utf8) || encoding == atom!(unicode);
    if unicode || encoding == atom!(latin1) { Ok(!unicode) } else { Err(Error::Badarg) }
}

fn with_list_name(list: Term, intern: impl FnOnce(&str) -> Result<Atom>) -> Result<Atom> {
    let mut name = SmallVec::<[u8; 128]>::new();
    let mut elements = list.elements();
    for element in elements.by_ref().take(Atom::MAX_CHARS) {
        match element.decode::<char>()? {
            char if char.is_ascii() => name.push(char as u8),
            char => name.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    if elements.rest().is_cons() {
        return Err(Error::SystemLimit);
    }
    elements.finish()?;
    intern(str::from_utf8(&name).or(Err(Error::Badarg))?)
}

fn binary_name(bytes: &[u8], encoding: Atom) -> Result<Cow<'_, str>> {
    let latin1 = is_latin1(encoding)?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::SystemLimit);
    }
    if latin1 && !bytes.is_ascii() {
        return Ok(bytes.iter().copied().map(char::from).collect());
    }
    str::from_utf8(bytes).map(Cow::from).map_err(|_| {
        // Whichever fault comes first is the one reported.
        let valid = bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().chars().count());
        if valid >= Atom::MAX_CHARS { Error::SystemLimit } else { Error::Badarg }
    })
}
