//! How a port's bytes are divided into messages.

use crate::posix::{Errno, Posix};

/// The `stream`, `{packet, N}` and `{line, L}` options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framing {
    #[default]
    Stream,
    /// Each message follows its length, in this many bytes.
    Packet(usize),
    /// Lines, in pieces of at most this many bytes.
    Line(usize),
}

/// One message from a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    Data(&'a [u8]),
    Line { text: &'a [u8], ended: bool },
}

impl Framing {
    /// Bytes to reserve before an outgoing message.
    pub fn header_size(self) -> usize {
        if let Framing::Packet(size) = self { size } else { 0 }
    }

    /// Fills in the header that `message` starts with.
    pub fn seal(self, message: &mut [u8]) -> Posix<()> {
        let Framing::Packet(size) = self else { return Ok(()) };
        let (header, body) = message.split_at_mut(size);
        if body.len() >> (8 * size) != 0 {
            return Err(Errno::INVAL);
        }
        header.copy_from_slice(&(body.len() as u64).to_be_bytes()[8 - size..]);
        Ok(())
    }
}

/// Holds incoming bytes until they make a message.
pub struct Splitter {
    framing: Framing,
    pub buffer: Vec<u8>,
    /// Bytes at the start of the buffer that are known to hold no newline.
    searched: usize,
}

impl Splitter {
    pub fn new(framing: Framing) -> Splitter {
        Splitter { framing, buffer: Vec::new(), searched: 0 }
    }

    /// Takes each whole message out of the buffer. At the end of input, an unfinished line is one too.
    pub fn split(&mut self, at_end: bool, mut deliver: impl FnMut(Frame)) {
        let mut rest = &self.buffer[..];
        while !rest.is_empty() {
            let next = match self.framing {
                Framing::Stream => Some((Frame::Data(rest), rest.len())),
                Framing::Packet(size) => packet(rest, size),
                Framing::Line(limit) => line(rest, limit, std::mem::take(&mut self.searched), at_end),
            };
            let Some((frame, used)) = next else { break };
            deliver(frame);
            rest = &rest[used..];
        }
        self.searched = rest.len();
        self.buffer.drain(..self.buffer.len() - self.searched);
    }
}

fn packet(bytes: &[u8], header_size: usize) -> Option<(Frame<'_>, usize)> {
    let (header, rest) = bytes.split_at_checked(header_size)?;
    let size = header.iter().fold(0, |size, &byte| size << 8 | usize::from(byte));
    Some((Frame::Data(rest.get(..size)?), header_size + size))
}

fn line(bytes: &[u8], limit: usize, searched: usize, at_end: bool) -> Option<(Frame<'_>, usize)> {
    // A line of the full length still ends in one piece, so look as far as a CR and LF after it.
    let window = &bytes[..bytes.len().min(limit + 2)];
    let searched = searched.min(window.len());
    if let Some(end) = memchr::memchr(b'\n', &window[searched..]).map(|at| searched + at) {
        let text = window[..end].strip_suffix(b"\r").unwrap_or(&window[..end]);
        if text.len() <= limit {
            return Some((Frame::Line { text, ended: true }, end + 1));
        }
    }
    let is_too_long = !matches!(bytes.get(limit..), None | Some([] | [b'\r']));
    let text = &bytes[..bytes.len().min(limit)];
    (is_too_long || at_end).then_some((Frame::Line { text, ended: false }, text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The messages of `input`, which must not depend on how it arrives.
    fn messages(framing: Framing, input: &[u8]) -> Vec<String> {
        let in_steps = |step| {
            let (mut splitter, mut messages) = (Splitter::new(framing), Vec::new());
            for chunk in input.chunks(step).chain([&[][..]]) {
                splitter.buffer.extend(chunk);
                splitter.split(chunk.is_empty(), |frame| {
                    messages.push(match frame {
                        Frame::Line { text, ended: true } => format!("{}$", text.escape_ascii()),
                        Frame::Line { text, .. } | Frame::Data(text) => text.escape_ascii().to_string(),
                    });
                });
            }
            messages
        };
        (1..input.len()).for_each(|step| assert_eq!(in_steps(step), in_steps(input.len()), "step {step}"));
        in_steps(1)
    }

    #[test]
    fn lines_are_cut_at_the_limit() {
        let lines = messages(Framing::Line(3), b"abc\nabc\r\nabcd\n\na\rb\nabc\rd\nabc\r");
        assert_eq!(lines, ["abc$", "abc$", "abc", "d$", "$", "a\\rb$", "abc", "\\rd$", "abc", "\\r"]);
    }

    #[test]
    fn an_unfinished_packet_is_dropped() {
        assert_eq!(messages(Framing::Packet(2), b"\0\x02ab\0\0\0\x01c\0\x05de"), ["ab", "", "c"]);
    }

    #[test]
    fn a_length_must_fit_its_header() {
        let mut message = [0; 257];
        assert_eq!(Framing::Packet(1).seal(&mut message), Err(Errno::INVAL));
        assert_eq!((Framing::Packet(1).seal(&mut message[..256]), message[0]), (Ok(()), 255));
    }
}
