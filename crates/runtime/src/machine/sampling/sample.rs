//! One call stack, and the datagram that carries it. Making one neither allocates nor locks.
//!
//! A datagram has a count of four bytes and then the frames, the newest first. A frame is a byte for its
//! kind, a byte for its arity, and two texts that each end with a byte that UTF-8 lacks.

use crate::code::Mfa;
use arrayvec::ArrayVec;

/// No datagram is longer.
pub const MAX_SAMPLE_BYTES: usize = 32 * 1024;
const MAX_FRAMES: usize = 256;
/// A repeated sequence of up to this many calls shows once.
const MAX_CYCLE: usize = 8;
const END_OF_TEXT: u8 = 0xFF;
/// The root of a stack whose older frames were not read.
const CUT_OFF: Name = Name::Runtime("older frames");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    Function(Mfa),
    Native(Mfa),
    Runtime(&'static str),
}

/// One frame of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place<'a> {
    /// An Erlang function, or else a BIF or NIF.
    Function { module: &'a str, function: &'a str, arity: u8, is_native: bool },
    /// Work of the runtime, in words or as the name of a helper, such as `MapPut`.
    Runtime(&'a str),
}

/// Frames, the newest first.
#[derive(Default)]
pub(super) struct Sample {
    names: ArrayVec<Name, MAX_FRAMES>,
    is_cut_off: bool,
}

impl Sample {
    /// Adds the caller of the last frame.
    pub fn push(&mut self, name: Name) {
        // A fun that stands for a BIF has its name.
        if matches!((self.names.last(), name), (Some(&Name::Native(callee)), Name::Function(mfa)) if callee == mfa)
        {
            return;
        }
        self.is_cut_off |= self.names.try_push(name).is_err();
        let (names, end) = (&self.names, self.names.len());
        let repeats = |&cycle: &usize| {
            names[end - 1 - cycle] == names[end - 1] && names[..end - cycle].ends_with(&names[end - cycle..])
        };
        if let Some(cycle) = (1..=MAX_CYCLE.min(end / 2)).find(repeats) {
            self.names.truncate(end - cycle);
        }
    }

    pub fn cut_off(&mut self) {
        self.is_cut_off = true;
    }

    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    /// Writes the datagram for `count` samples of this stack.
    pub fn write(&self, count: u32, bytes: &mut ArrayVec<u8, MAX_SAMPLE_BYTES>) {
        const ROOM_FOR_CUT_OFF: usize = 32;
        bytes.extend(count.to_le_bytes());
        let mut write = |name: &Name, spare: usize| {
            let (kind, arity, texts) = match *name {
                Name::Function(mfa) => (b'f', mfa.arity, [mfa.module.name(), mfa.function.name()]),
                Name::Native(mfa) => (b'n', mfa.arity, [mfa.module.name(), mfa.function.name()]),
                Name::Runtime(work) => (b'r', 0, [work, ""]),
            };
            let (first, second) = (texts[0].as_bytes(), texts[1].as_bytes());
            let parts = [&[kind, arity], first, &[END_OF_TEXT], second, &[END_OF_TEXT]];
            parts.iter().map(|part| part.len()).sum::<usize>() + spare <= bytes.remaining_capacity()
                && parts.iter().all(|part| bytes.try_extend_from_slice(part).is_ok())
        };
        if !self.names.iter().all(|name| write(name, ROOM_FOR_CUT_OFF)) || self.is_cut_off {
            write(&CUT_OFF, 0);
        }
    }
}

/// The number of samples that a datagram stands for, and their frames from the newest down.
pub fn read_sample(datagram: &[u8]) -> Option<(u32, impl Iterator<Item = Place<'_>>)> {
    let (&count, mut rest) = datagram.split_first_chunk()?;
    let frames = std::iter::from_fn(move || {
        let (&[kind, arity], texts) = rest.split_first_chunk()?;
        let mut parts = texts.splitn(3, |&byte| byte == END_OF_TEXT);
        let (module, function) = (str::from_utf8(parts.next()?).ok()?, str::from_utf8(parts.next()?).ok()?);
        rest = parts.next()?;
        Some(match kind {
            b'r' => Place::Runtime(module),
            _ => Place::Function { module, function, arity, is_native: kind == b'n' },
        })
    });
    Some((u32::from_le_bytes(count), frames))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(names: impl IntoIterator<Item = &'static str>) -> Vec<String> {
        let (mut sample, mut bytes) = (Sample::default(), ArrayVec::new());
        names.into_iter().for_each(|name| sample.push(Name::Runtime(name)));
        sample.write(3, &mut bytes);
        let (count, frames) = read_sample(&bytes).unwrap();
        assert_eq!(count, 3);
        frames.map(|frame| if let Place::Runtime(name) = frame { name.into() } else { panic!() }).collect()
    }

    #[test]
    fn recursion_shows_once() {
        let folded = |stack: &'static str| sent(stack.split(' ')).join(" ");
        assert_eq!(folded("f f f main"), "f main");
        assert_eq!(folded("leaf a b b a b a b main"), "leaf a b main");
        assert_eq!(folded("inner fold outer fold main"), "inner fold outer fold main");
    }

    #[test]
    fn a_stack_that_does_not_fit_says_so() {
        for width in [1, 1000] {
            let frames = sent((0..1000).map(|number| &*format!("{number:width$}").leak()));
            assert_eq!((frames[0].trim(), &*frames[frames.len() - 1]), ("0", "older frames"));
        }
    }
}
