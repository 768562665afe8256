//! Atoms and strings, in Latin-1 or UTF-8.

use crate::abi::{Array, CTerm, Out, Text, Unused};
use crate::env::Env;
use purlin_term::{Atom, Term};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{c_int, c_uint};

/// An `ErlNifCharEncoding`.
type Encoding = c_int;

pub const LATIN1: Encoding = 1;
const UTF8: Encoding = 2;
/// The slots of a distribution connection's atom cache that BEAM uses.
const ATOM_CACHE_SLOTS: c_uint = 2039;
const RECENT_ATOMS: usize = 127;

thread_local! {
    static RECENT: [Cell<(&'static [u8], CTerm)>; RECENT_ATOMS] =
        const { [const { Cell::new((&[], CTerm::NONE)) }; RECENT_ATOMS] };
}

fn decode(bytes: &[u8], encoding: Encoding) -> Option<Cow<'_, str>> {
    match encoding {
        LATIN1 if !bytes.is_ascii() => Some(bytes.iter().map(|&byte| char::from(byte)).collect()),
        LATIN1 | UTF8 => str::from_utf8(bytes).ok().map(Cow::from),
        _ => None,
    }
}

fn encode(character: char, encoding: Encoding, buffer: &mut [u8; 4]) -> Option<&[u8]> {
    match encoding {
        LATIN1 => {
            buffer[0] = character.try_into().ok()?;
            Some(&buffer[..1])
        }
        UTF8 => Some(character.encode_utf8(buffer).as_bytes()),
        _ => None,
    }
}

fn name_of(atom: CTerm, encoding: Encoding) -> Option<Cow<'static, [u8]>> {
    let name = atom.get().atom_name()?;
    match encoding {
        LATIN1 if !name.is_ascii() => name.chars().map(|character| u8::try_from(character).ok()).collect(),
        LATIN1 | UTF8 => Some(name.as_bytes().into()),
        _ => None,
    }
}

pub fn new_atom(name: &[u8], encoding: Encoding) -> Option<Atom> {
    Atom::new(&decode(name, encoding)?).ok()
}

pub fn existing_atom(name: &[u8], encoding: Encoding) -> Option<Atom> {
    Atom::existing(&decode(name, encoding)?)
}

fn make_atom(env: Option<&Env>, name: &[u8]) -> CTerm {
    // Most names are constants, so the address is a good guess at the atom, and saves hashing the name.
    let slot = name.as_ptr().addr() % RECENT_ATOMS;
    let (known, atom) = RECENT.with(|recent| recent[slot].get());
    if known.len() == name.len() && !name.is_empty() && (0..name.len()).all(|at| known[at] == name[at]) {
        return atom;
    }
    let Some(atom) = new_atom(name, LATIN1) else { return env.map_or(CTerm::NONE, Env::badarg) };
    let term = Term::from(atom).into();
    if name.is_ascii() {
        RECENT.with(|recent| recent[slot].set((atom.name().as_bytes(), term)));
    }
    term
}

fn make_string(env: &Env, bytes: &[u8], encoding: Encoding) -> CTerm {
    match encoding {
        LATIN1 => env.heap().byte_list(bytes, Term::NIL).into(),
        _ => decode(bytes, encoding).map_or_else(|| env.badarg(), |text| env.heap().string(&text).into()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_atom(env: Option<&Env>, name: Text) -> CTerm {
    make_atom(env, name.bytes())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_atom_len(env: Option<&Env>, name: Array<u8>, len: usize) -> CTerm {
    make_atom(env, name.first(len))
}

macro_rules! atoms {
    ($($find:ident: $terminated:ident $counted:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $terminated(_: Unused, name: Text, atom: Out<CTerm>, encoding: Encoding) -> c_int {
            atom.give($find(name.bytes(), encoding).map(Term::from))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $counted(
            _: Unused,
            name: Array<u8>,
            len: usize,
            atom: Out<CTerm>,
            encoding: Encoding,
        ) -> c_int {
            atom.give($find(name.first(len), encoding).map(Term::from))
        }
    )*};
}

atoms! {
    new_atom: enif_make_new_atom enif_make_new_atom_len;
    existing_atom: enif_make_existing_atom enif_make_existing_atom_len;
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_atom(
    _: Unused,
    atom: CTerm,
    buffer: Out<u8>,
    room: c_uint,
    encoding: Encoding,
) -> c_int {
    let Some(name) = name_of(atom, encoding).filter(|name| name.len() < room as usize) else { return 0 };
    buffer.set_text(&name);
    name.len() as c_int + 1
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_atom_length(_: Unused, atom: CTerm, length: Out<c_uint>, encoding: Encoding) -> c_int {
    length.give(name_of(atom, encoding).map(|name| name.len() as c_uint))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_atom_cache_index(_: Unused, atom: CTerm, index: Out<c_uint>) -> c_int {
    index.give(atom.get().as_atom().map(|atom| atom.index() % ATOM_CACHE_SLOTS))
}

#[unsafe(no_mangle)]
extern "C" fn enif_max_atom_cache_index() -> c_uint {
    ATOM_CACHE_SLOTS - 1
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_string(env: &Env, text: Text, encoding: Encoding) -> CTerm {
    make_string(env, text.bytes(), encoding)
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_string_len(env: &Env, text: Array<u8>, len: usize, encoding: Encoding) -> CTerm {
    make_string(env, text.first(len), encoding)
}

/// Shows `take` each character's bytes until it refuses one. Returns whether it took them all, or
/// nothing if the list is no string.
fn each_character(list: CTerm, encoding: Encoding, mut take: impl FnMut(&[u8]) -> bool) -> Option<bool> {
    let mut elements = list.get().elements();
    for element in &mut elements {
        if !take(encode(element.decode().ok()?, encoding, &mut [0; 4])?) {
            return Some(false);
        }
    }
    elements.finish().ok().map(|()| true)
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_string(
    _: Unused,
    list: CTerm,
    buffer: Out<u8>,
    room: c_uint,
    encoding: Encoding,
) -> c_int {
    if room == 0 {
        return 0;
    }
    let mut bytes = SmallVec::<[u8; 256]>::new();
    let is_whole = each_character(list, encoding, |character| {
        let fits = bytes.len() + character.len() < room as usize;
        bytes.extend(character.iter().copied().filter(|_| fits));
        fits
    });
    buffer.set_text(if is_whole.is_none() && encoding == UTF8 { &[] } else { &bytes });
    is_whole.map_or(0, |is_whole| (bytes.len() as c_int + 1) * if is_whole { 1 } else { -1 })
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_string_length(
    _: Unused,
    list: CTerm,
    length: Out<c_uint>,
    encoding: Encoding,
) -> c_int {
    let mut total = 0;
    let is_string = each_character(list, encoding, |character| {
        total += character.len();
        true
    });
    length.give(is_string.and(c_uint::try_from(total).ok()))
}

/// Writes a term for the `%T` of the `printf` functions.
#[unsafe(no_mangle)]
extern "C" fn purlin_nif_print(file: *mut libc::FILE, term: CTerm, limit: usize) -> usize {
    let text = if term == CTerm::NONE { b"<no term>".into() } else { term.get().display_up_to(limit) };
    // SAFETY: the file is open.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), file) }
}
