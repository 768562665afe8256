//! An outgoing signal, from its terms to its frames.
//!
//! A sender encodes with no lock held, and refers to atoms by their position in a table of the packet's
//! own. The header that ties that table to the connection's cache is written when the packet leaves.

use crate::protocol::{FRAGMENT_BYTES, alternate, flag, frame, op};
use purlin_runtime::process::with_scratch;
use purlin_term::external::{AtomTable, CACHE_ENTRIES, EncodeOptions, Encoder, RunLong, VERSION};
use purlin_term::{Atom, BinaryQueue, Host, ListBuilder, OwnedTerm, Result, Term};
use smallvec::SmallVec;
use std::cell::Cell;
use std::mem::take;

thread_local!(static ATOMS: Cell<Option<Box<AtomTable>>> = const { Cell::new(None) });

type Header = SmallVec<[u8; 40]>;

/// A control message, and what follows it.
#[derive(Clone, Copy)]
pub struct Signal<'a, 'p> {
    pub operation: u8,
    pub fields: &'a [Term<'p>],
    pub payload: Option<Term<'p>>,
}

/// An encoded signal, or what is left of one.
#[derive(Default)]
pub struct Packet {
    atoms: SmallVec<[Atom; 8]>,
    /// The control message, and the payload unless that is long.
    bytes: Vec<u8>,
    control_len: usize,
    long: Option<Box<LongPayload>>,
    /// A node that lacks this capability gets the `fallback` control message, or nothing.
    needs: u64,
    fallback: Option<Box<[u8]>>,
}

/// It shares the large binaries of the term.
#[derive(Default)]
struct LongPayload {
    rest: BinaryQueue,
    /// Names its fragments, once the first has left.
    sequence: Option<u64>,
}

/// What the carrier sends as one.
pub struct Frame {
    header: Header,
    bytes: Vec<u8>,
    /// A list.
    binaries: Option<OwnedTerm>,
}

/// What the other node remembers of earlier frames.
#[derive(Default)]
pub struct Framer {
    cache: Vec<Option<Atom>>,
    last_sequence: u64,
}

impl Signal<'_, '_> {
    fn needs(self) -> u64 {
        match (self.operation, self.fields) {
            (op::MONITOR | op::DEMONITOR, [_, target, _]) if target.is_atom() => flag::MONITOR_NAME,
            (op::MONITOR | op::DEMONITOR, _) => flag::MONITOR,
            (op::SPAWN_REQUEST | op::TRACED_SPAWN_REQUEST, _) => flag::SPAWN,
            (op::ALTERNATE_SIGNAL, _) => flag::ALTERNATE_SIGNALS,
            (op::ALIAS_SEND | op::TRACED_ALIAS_SEND, _) => flag::ALIAS,
            _ => 0,
        }
    }

    /// The control message that makes a priority message an ordinary one.
    fn without_priority(self) -> Option<Self> {
        let (flags, fields) = self.fields.split_first().filter(|_| self.operation == op::ALTERNATE_SIGNAL)?;
        let flags = flags.decode::<u8>().ok().filter(|flags| flags & alternate::EXIT == 0)?;
        let operation = if flags & alternate::TOKEN == 0 { op::ALIAS_SEND } else { op::TRACED_ALIAS_SEND };
        Some(Signal { operation, fields, payload: None })
    }
}

impl Packet {
    /// For a node with these `flags`, which are zero while they are not known.
    pub fn new(host: &dyn Host, flags: u64, signal: Signal, run_long: RunLong) -> Result<Packet> {
        let mut table = ATOMS.take().unwrap_or_default();
        table.clear();
        let mut encoder = Encoder::new(host, EncodeOptions::default());
        if flags & flag::ATOM_CACHE != 0 {
            encoder.refer_to(&mut table);
        }
        encoder.write_tuple_header(signal.fields.len() as u8 + 1);
        encoder.write(Term::small(signal.operation.into()), run_long)?;
        signal.fields.iter().try_for_each(|&field| encoder.write(field, run_long))?;
        let mut packet = Packet { control_len: encoder.size(), needs: signal.needs(), ..Packet::default() };
        signal.payload.map_or(Ok(()), |payload| encoder.write(payload, run_long))?;
        if encoder.shares() || encoder.size() - packet.control_len > FRAGMENT_BYTES {
            let rest = &mut packet.long.insert(Box::default()).rest;
            with_scratch(|heap| rest.push_all(encoder.to_iovec(heap)))?;
            for chunk in rest.chunks() {
                packet
                    .bytes
                    .extend_from_slice(&chunk[..chunk.len().min(packet.control_len - packet.bytes.len())]);
            }
            rest.skip(packet.control_len);
        } else {
            packet.bytes = encoder.take_bytes();
        }
        drop(encoder);
        packet.atoms = SmallVec::from_slice(table.atoms());
        ATOMS.set(Some(table));
        if let Some(ordinary) = signal.without_priority().filter(|_| flags == 0) {
            packet.fallback = Some(Packet::new(host, flags, ordinary, run_long)?.bytes.into());
        }
        Ok(packet)
    }

    /// A control message, and then a binary that holds the encoded payload, which it shares.
    pub fn around(host: &dyn Host, flags: u64, signal: Signal, payload: Term) -> Result<Packet> {
        let mut packet = Packet::new(host, flags, Signal { payload: None, ..signal }, &|work| work())?;
        with_scratch(|heap| packet.long.insert(Box::default()).rest.push_all(heap.list([payload])))?;
        Ok(packet)
    }

    /// Of what has not left yet.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.long.as_ref().map_or(0, |long| long.rest.len())
    }
}

impl Frame {
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let binaries = self.binaries.iter().flat_map(|list| list.get().elements());
        let binaries = binaries.filter_map(|binary| Some(binary.as_bits()?.storage().0));
        [&self.header[..], &self.bytes].into_iter().chain(binaries)
    }

    pub fn size(&self) -> usize {
        self.pieces().map(<[u8]>::len).sum()
    }

    pub fn into_iovec(self, heap: &purlin_term::Heap) -> Term<'_> {
        let mut front = Vec::with_capacity(self.header.len() + self.bytes.len() + purlin_term::Bits::PADDING);
        self.pieces().take(2).for_each(|piece| front.extend_from_slice(piece));
        heap.cons(heap.binary_from_vec(front), self.binaries.map_or(Term::NIL, |list| list.move_to(heap)))
    }
}

impl Framer {
    /// Takes the next frame off `packet`. Nothing is left of one that a node with these flags cannot take.
    pub fn next(&mut self, packet: &mut Packet, flags: u64) -> Option<Frame> {
        if take(&mut packet.needs) & !flags != 0 {
            let Some(control) = packet.fallback.take() else {
                *packet = Packet::default();
                return None;
            };
            let old_len = std::mem::replace(&mut packet.control_len, control.len());
            packet.bytes.splice(..old_len, control);
        }
        let (mut header, size) = (Header::new(), packet.size());
        let mut taken = packet.long.as_ref().map_or(0, |long| long.rest.len());
        match &mut packet.long {
            _ if flags & (flag::ATOM_CACHE | flag::FRAGMENTS) == 0 => {
                header.extend([frame::PASS_THROUGH, VERSION]);
                if size > packet.control_len {
                    packet.bytes.insert(packet.control_len, VERSION);
                }
            }
            Some(long)
                if flags & flag::FRAGMENTS != 0 && (taken > FRAGMENT_BYTES || long.sequence.is_some()) =>
            {
                let is_first = long.sequence.is_none();
                self.last_sequence += u64::from(is_first);
                header.extend([VERSION, if is_first { frame::FIRST_FRAGMENT } else { frame::NEXT_FRAGMENT }]);
                header.extend(long.sequence.get_or_insert(self.last_sequence).to_be_bytes());
                header.extend((taken.div_ceil(FRAGMENT_BYTES) as u64).to_be_bytes());
                if is_first {
                    self.refer_to_cache(&packet.atoms, &mut header);
                }
                taken = taken.min(FRAGMENT_BYTES);
            }
            _ => {
                header.extend_from_slice(&[VERSION, frame::WHOLE]);
                self.refer_to_cache(&packet.atoms, &mut header);
            }
        }
        let binaries = packet.long.as_mut().map(|long| take_binaries(&mut long.rest, taken));
        Some(Frame { header, bytes: take(&mut packet.bytes), binaries })
    }

    /// Writes the entry of each atom, and the names of those that the other node does not have there.
    fn refer_to_cache(&mut self, atoms: &[Atom], header: &mut Header) {
        header.push(atoms.len() as u8);
        if atoms.is_empty() {
            return;
        }
        self.cache.resize(CACHE_ENTRIES, None);
        let nibbles = header.len();
        header.resize(nibbles + atoms.len() / 2 + 1, 0);
        let set_nibble =
            |header: &mut Header, at: usize, value: u8| header[nibbles + at / 2] |= value << (at % 2 * 4);
        let is_long =
            |&atom: &Atom| self.cache[AtomTable::entry(atom)] != Some(atom) && atom.name().len() > 255;
        let has_long_names = atoms.iter().any(is_long);
        set_nibble(header, atoms.len(), has_long_names.into());
        for (at, &atom) in atoms.iter().enumerate() {
            let entry = AtomTable::entry(atom);
            let is_new = self.cache[entry].replace(atom) != Some(atom);
            set_nibble(header, at, (entry >> 8) as u8 | if is_new { frame::NEW_ENTRY } else { 0 });
            header.push(entry as u8);
            if is_new {
                header.extend_from_slice(
                    &(atom.name().len() as u16).to_be_bytes()[usize::from(!has_long_names)..],
                );
                header.extend_from_slice(atom.name().as_bytes());
            }
        }
    }
}

/// The first `count` bytes as a list of binaries.
fn take_binaries(queue: &mut BinaryQueue, mut count: usize) -> OwnedTerm {
    with_scratch(|heap| {
        let mut list = ListBuilder::new(heap);
        while count > 0
            && let Some(head) = queue.head(heap).and_then(Term::as_bits)
        {
            let part = head.slice_bytes(0..count).unwrap_or(head);
            list.push(heap.sub_bits(part));
            queue.skip(part.byte_len());
            count -= part.byte_len();
        }
        OwnedTerm::new(list.finish())
    })
}
