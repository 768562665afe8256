//! Incoming frames: their headers, the atom cache, and the joining of fragments.

use crate::protocol::frame::{FIRST_FRAGMENT, NEW_ENTRY, NEXT_FRAGMENT, PASS_THROUGH, WHOLE};
use hashbrown::HashMap;
use purlin_term::external::{CACHE_ENTRIES, DecodeOptions, Input, VERSION, decode_bare};
use purlin_term::{Atom, Bits, Error, Heap, Host, Result, Term};
use smallvec::SmallVec;
use std::borrow::Cow;

/// The most fragments that a first one reserves room for, on the strength of its own count.
const RESERVED_FRAGMENTS: u64 = 32;

/// A whole incoming packet, without its header.
pub struct Received<'a> {
    bytes: Cow<'a, [u8]>,
    atoms: SmallVec<[Atom; 16]>,
    /// Whether each term starts with a version byte.
    is_versioned: bool,
}

impl Received<'_> {
    /// The control message, and the payload if there is one.
    pub fn terms<'p>(
        &'p mut self,
        heap: &'p Heap,
        host: &dyn Host,
    ) -> Result<(Term<'p>, Option<Result<Term<'p>>>)> {
        // As a binary, joined fragments can be shared by a large binary in the payload.
        let source = match &mut self.bytes {
            Cow::Owned(joined) => heap.binary_from_vec(std::mem::take(joined)).as_bits(),
            Cow::Borrowed(_) => None,
        };
        let mut input = Input(source.map_or(&self.bytes, |source| source.storage().0));
        let next = |input: &mut Input| {
            if self.is_versioned && input.u8()? != VERSION {
                return Err(Error::Badarg);
            }
            decode_bare(heap, host, input, DecodeOptions { safe: false, source, cached: &self.atoms })
        };
        Ok((next(&mut input)?, (!input.0.is_empty()).then(|| next(&mut input))))
    }
}

/// What the packets of one connection leave for the next.
#[derive(Default)]
pub struct Reassembler {
    cache: Vec<Option<Atom>>,
    /// By sequence: the number of the last fragment, and all so far.
    partial: HashMap<u64, (u64, Received<'static>)>,
}

impl Reassembler {
    /// The packet that `frame` completes, if any. An empty frame is a tick.
    pub fn accept<'a>(&mut self, frame: &'a [u8]) -> Result<Option<Received<'a>>> {
        let (kind, mut input) = match frame {
            [] => return Ok(None),
            [PASS_THROUGH, rest @ ..] => {
                return Ok(Some(Received { bytes: rest.into(), atoms: SmallVec::new(), is_versioned: true }));
            }
            [VERSION, kind @ (WHOLE | FIRST_FRAGMENT | NEXT_FRAGMENT), rest @ ..] => (*kind, Input(rest)),
            _ => return Err(Error::Badarg),
        };
        if kind == WHOLE {
            let atoms = self.cached_atoms(&mut input)?;
            return Ok(Some(Received { bytes: input.0.into(), atoms, is_versioned: false }));
        }
        let (sequence, left) = (u64::from_be_bytes(input.array()?), u64::from_be_bytes(input.array()?));
        let mut packet = match self.partial.remove(&sequence) {
            None if kind == FIRST_FRAGMENT && left > 0 => {
                Received { atoms: self.cached_atoms(&mut input)?, bytes: Cow::default(), is_versioned: false }
            }
            Some((last, packet)) if kind == NEXT_FRAGMENT && left == last - 1 => packet,
            _ => return Err(Error::Badarg),
        };
        if kind == FIRST_FRAGMENT {
            packet
                .bytes
                .to_mut()
                .reserve(input.0.len() * left.min(RESERVED_FRAGMENTS) as usize + Bits::PADDING);
        }
        packet.bytes.to_mut().extend_from_slice(input.0);
        if left == 1 {
            return Ok(Some(packet));
        }
        self.partial.insert(sequence, (left, packet));
        Ok(None)
    }

    /// Reads a header's references to the cache, and stores the entries that are new.
    fn cached_atoms(&mut self, input: &mut Input) -> Result<SmallVec<[Atom; 16]>> {
        const IS_NEW: usize = NEW_ENTRY as usize;
        let count = input.length::<1>()?;
        if count == 0 {
            return Ok(SmallVec::new());
        }
        self.cache.resize(CACHE_ENTRIES, None);
        let nibbles = input.bytes(count / 2 + 1)?;
        let nibble = |at: usize| usize::from(nibbles[at / 2] >> (at % 2 * 4) & 15);
        let has_long_atoms = nibble(count) & 1 == 1;
        let read = |at| {
            let entry = &mut self.cache[(nibble(at) % IS_NEW) << 8 | input.length::<1>()?];
            if nibble(at) & IS_NEW != 0 {
                let name = if has_long_atoms { input.counted::<2>()? } else { input.counted::<1>()? };
                *entry = Some(Atom::new(str::from_utf8(name).or(Err(Error::Badarg))?)?);
            }
            entry.ok_or(Error::Badarg)
        };
        (0..count).map(read).collect()
    }
}
