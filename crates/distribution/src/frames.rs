//! Packets as bytes: headers, fragments and the atom cache.
//!
//! Outgoing packets spell out their atoms, so a sender encodes them with no lock held.

use crate::protocol::{flag, op};
use hashbrown::HashMap;
use purlin_term::external::{Input, VERSION, decode_bare, encode_bare, encode_tuple_header};
use purlin_term::{Atom, Error, Heap, Host, Result, Term};
use smallvec::SmallVec;
use std::borrow::Cow;

const WHOLE: u8 = 68;
const FIRST_FRAGMENT: u8 = 69;
const NEXT_FRAGMENT: u8 = 70;
/// Starts a packet of a node that has no distribution header.
const PASS_THROUGH: u8 = 112;
/// A whole packet that refers to no cached atom.
const PLAIN_HEADER: [u8; 3] = [VERSION, WHOLE, 0];

const FRAGMENT_BYTES: usize = 64 * 1024;
const FIRST_CAPACITY: usize = 256;
/// The most that a first fragment reserves on the strength of its own count.
const RESERVED_BYTES: usize = 4 << 20;
const CACHE_ENTRIES: usize = 2048;

/// An encoded signal, which takes its final form once the other node's capabilities are known.
pub struct Packet {
    /// `PLAIN_HEADER`, the control message and the payload.
    bytes: Vec<u8>,
    payload_at: usize,
    /// A node that lacks this capability does not get it.
    needs: u64,
}

impl Packet {
    pub fn new(host: &dyn Host, operation: u8, fields: &[Term], payload: Option<Term>) -> Result<Packet> {
        let mut bytes = Vec::with_capacity(FIRST_CAPACITY);
        bytes.extend_from_slice(&PLAIN_HEADER);
        encode_tuple_header(fields.len() as u8 + 1, &mut bytes);
        let bytes = encode_bare(fields, host, encode_bare(&[Term::small(operation.into())], host, bytes)?)?;
        let needs = match (operation, fields) {
            (op::MONITOR | op::DEMONITOR, [_, target, _]) if target.is_atom() => flag::MONITOR_NAME,
            (op::MONITOR | op::DEMONITOR, _) => flag::MONITOR,
            (op::SPAWN_REQUEST, _) => flag::SPAWN,
            (op::ALTERNATE_SIGNAL, _) => flag::ALTERNATE_SIGNALS,
            (op::ALIAS_SEND | op::TRACED_ALIAS_SEND, _) => flag::ALIAS,
            _ => 0,
        };
        Ok(Packet { payload_at: bytes.len(), bytes: encode_bare(payload.as_slice(), host, bytes)?, needs })
    }

    /// An exit or down signal. Where it can be, its reason is a payload, which can be fragmented.
    pub fn with_reason(
        host: &dyn Host,
        flags: u64,
        operation: u8,
        fields: &[Term],
        reason: Term,
    ) -> Result<Packet> {
        if flags & flag::EXIT_PAYLOAD == 0 {
            return Packet::new(host, operation, &[fields, &[reason]].concat(), None);
        }
        let operation = match operation {
            op::EXIT => op::PAYLOAD_EXIT,
            op::EXIT2 => op::PAYLOAD_EXIT2,
            _ => op::PAYLOAD_DOWN,
        };
        Packet::new(host, operation, fields, Some(reason))
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Gives `emit` what goes to a node with these flags. `sequence` names a run of fragments.
    pub fn into_frames(self, flags: u64, sequence: u64, mut emit: impl FnMut(Vec<u8>)) {
        if self.needs & !flags != 0 {
            return;
        }
        let (control, payload) =
            self.bytes[PLAIN_HEADER.len()..].split_at(self.payload_at - PLAIN_HEADER.len());
        if flags & (flag::ATOM_CACHE | flag::FRAGMENTS) == 0 {
            let version: &[u8] = if payload.is_empty() { &[] } else { &[VERSION] };
            emit([&[PASS_THROUGH, VERSION], control, version, payload].concat());
        } else if flags & flag::FRAGMENTS == 0 || payload.len() <= FRAGMENT_BYTES {
            emit(self.bytes);
        } else {
            let (sequence, count) = (sequence.to_be_bytes(), payload.len().div_ceil(FRAGMENT_BYTES));
            for (done, part) in payload.chunks(FRAGMENT_BYTES).enumerate() {
                let left = ((count - done) as u64).to_be_bytes();
                emit(match done {
                    0 => [&[VERSION, FIRST_FRAGMENT][..], &sequence, &left, &[0], control, part].concat(),
                    _ => [&[VERSION, NEXT_FRAGMENT][..], &sequence, &left, part].concat(),
                });
            }
        }
    }
}

/// A whole incoming packet, without its header.
pub struct Received<'a> {
    bytes: Cow<'a, [u8]>,
    atoms: SmallVec<[Atom; 16]>,
    /// Whether each term starts with a version byte.
    is_versioned: bool,
}

impl Received<'_> {
    /// The control message and the payload.
    pub fn terms<'p>(&self, heap: &'p Heap, host: &dyn Host) -> Result<(Term<'p>, Option<Term<'p>>)> {
        let mut input = Input(&self.bytes);
        let next = |input: &mut Input| {
            if self.is_versioned && input.u8()? != VERSION {
                return Err(Error::Badarg);
            }
            decode_bare(heap, host, input, &self.atoms)
        };
        Ok((next(&mut input)?, (!input.0.is_empty()).then(|| next(&mut input)).transpose()?))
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
            packet.bytes.to_mut().reserve(input.0.len().saturating_mul(left as usize).min(RESERVED_BYTES));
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
        const IS_NEW: usize = 8;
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
