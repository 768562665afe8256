//! Terms as a crash dump spells them: an immediate in place, anything else as the address of a line.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hashbrown::{HashMap, HashSet};
use purlin_runtime::Context;
use purlin_term::external::{EncodeOptions, encode};
use purlin_term::{Term, View};
use std::io::{self, Write};

/// A longer binary gets a section of its own, which the viewer reads only when asked.
const INLINE_BYTES: usize = 64;

/// The large binaries that have a section, by address and length.
#[derive(Default)]
pub struct Binaries(HashMap<(usize, usize), usize>);

/// The objects that some roots lead to. Each is written once, however often it is referred to.
#[derive(Default)]
pub struct Objects<'p> {
    seen: HashSet<u64>,
    pending: Vec<Term<'p>>,
}

impl<'p> Objects<'p> {
    /// How a line refers to `term`.
    pub fn name(&mut self, term: Term<'p>) -> String {
        match term.view() {
            View::Nil => "N".into(),
            View::Small(value) => format!("I{value}"),
            View::Pid(_) => format!("P{term:?}"),
            View::Port(port) => format!("p<0.{}>", port.0),
            View::Atom(atom) if !atom.name().contains(char::is_control) => {
                format!("A{:X}:{}", atom.name().len(), atom.name())
            }
            _ => {
                if self.seen.insert(term.bits()) {
                    self.pending.push(term);
                }
                format!("H{:X}", term.bits())
            }
        }
    }

    /// Writes the line of each object that has been named, and then the sections of new binaries.
    pub fn write(mut self, cx: &Context, out: &mut impl Write, binaries: &mut Binaries) -> io::Result<()> {
        let mut new_binaries = Vec::new();
        while let Some(term) = self.pending.pop() {
            write!(out, "{:X}:", term.bits())?;
            match term.view() {
                View::Cons(head, tail) => write!(out, "l{}|{}", self.name(head), self.name(tail))?,
                View::Tuple(elements) => write!(out, "t{:X}:{}", elements.len(), self.names(elements))?,
                View::Map(map) if !map.is_empty() => {
                    // The format's hash map, with every pair in its first node. Bit 63 makes an address
                    // that no object has.
                    let cell = |at: usize| format!("{:X}{at:08X}", term.bits() | 1 << 63);
                    let cells: Vec<_> = (0..map.len()).map(|at| format!("H{}", cell(at))).collect();
                    write!(out, "Mh{0:X}:{0:X}:{1}", map.len(), cells.join(","))?;
                    for (at, (key, value)) in map.iter().enumerate() {
                        write!(out, "\n{}:l{}|{}", cell(at), self.name(key), self.name(value))?;
                    }
                }
                View::Bits(bits) if bits.is_binary() && bits.byte_len() > INLINE_BYTES => {
                    let (storage, offset) = bits.storage();
                    let place =
                        (storage.as_ptr().addr().wrapping_mul(8).wrapping_add(offset), bits.byte_len());
                    let next = binaries.0.len() + 1;
                    let number = *binaries.0.entry(place).or_insert(next);
                    new_binaries.extend((number == next).then_some((number, bits)));
                    write!(out, "Yc{number:X}:0:{:X}", bits.byte_len())?;
                }
                _ => {
                    let bytes = encode(term, cx.node(), EncodeOptions::default());
                    write!(out, "E{}", counted(&bytes.map_err(|_| io::ErrorKind::FileTooLarge)?))?;
                }
            }
            writeln!(out)?;
        }
        new_binaries
            .into_iter()
            .try_for_each(|(number, bits)| writeln!(out, "=binary:{number:X}\n{}", counted(&bits.bytes())))
    }

    fn names(&mut self, terms: &[Term<'p>]) -> String {
        terms.iter().map(|&term| self.name(term)).collect::<Vec<_>>().join(",")
    }
}

fn counted(bytes: &[u8]) -> String {
    format!("{:X}:{}", bytes.len(), STANDARD.encode(bytes))
}
