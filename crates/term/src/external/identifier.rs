//! Pids, ports and references as the 32-bit numbers that their encoded and printed forms share.

use crate::layout::PAYLOAD_SHIFT;
use crate::{Error, ExternalKind, Heap, NodeName, Pid, PortId, Reference, Result, Term, View};
use smallvec::SmallVec;

/// Other nodes expect no more bits than this in a reference's first number.
pub(crate) const FIRST_NUMBER_BITS: u32 = 18;
pub(super) const MAX_REFERENCE_NUMBERS: usize = 5;
/// What does not fit in a local pid's number goes to its serial.
pub(crate) const PID_NUMBER_BITS: u32 = 28;
const LOCAL_BITS: u32 = 64 - PAYLOAD_SHIFT;
const BEAM_LOCAL_BITS: u32 = 60;

/// A pid, port or reference taken apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identifier {
    pub kind: ExternalKind,
    /// `None` for this node, whatever its name.
    pub node: Option<NodeName>,
    /// Least significant first: a pid's number and serial, a port's halves, a reference's words.
    pub numbers: SmallVec<[u32; MAX_REFERENCE_NUMBERS]>,
}

impl Identifier {
    /// Takes `term` apart. A resource's reference is published, so that the numbers lead back to it.
    pub fn of(term: Term) -> Option<Identifier> {
        let (kind, node, numbers) = match term.view() {
            View::Pid(pid) => (ExternalKind::Pid, None, pid_numbers(pid).into_iter().collect()),
            View::Port(PortId(number)) => (ExternalKind::Port, None, halves(number).into_iter().collect()),
            View::Reference(reference) => {
                term.publish();
                let (numbers, count) = reference_numbers(reference);
                (ExternalKind::Reference, None, SmallVec::from_buf_and_len(numbers, count))
            }
            View::External(external) => (external.kind, Some(external.node), external.numbers().collect()),
            _ => return None,
        };
        Some(Identifier { kind, node, numbers })
    }

    /// The term, as the node called `this_node` holds it. `Badarg` if the numbers are out of range.
    pub fn to_term<'p>(&self, heap: &'p Heap, this_node: NodeName) -> Result<Term<'p>> {
        identifier_term(heap, self.kind, self.node.unwrap_or(this_node), &self.numbers, this_node)
    }

    /// The numbers at `at` and after it as one, counting absent ones as zero.
    pub fn pair(&self, at: usize) -> u64 {
        pair(&self.numbers, at)
    }
}

#[inline]
pub(super) fn pid_numbers(Pid(pid): Pid) -> [u32; 2] {
    [(pid % (1 << PID_NUMBER_BITS)) as u32, (pid >> PID_NUMBER_BITS) as u32]
}

/// The numbers, and how many of them count.
#[inline]
pub(super) fn reference_numbers(reference: Reference) -> ([u32; MAX_REFERENCE_NUMBERS], usize) {
    let first = reference.number() as u32 & ((1 << FIRST_NUMBER_BITS) - 1);
    let ([second, third], [fourth, fifth]) =
        (halves(reference.number() >> FIRST_NUMBER_BITS), halves(reference.hint()));
    ([first, second, third, fourth, fifth], if reference.hint() == 0 { 3 } else { 5 })
}

/// As `Identifier::to_term`.
#[inline(always)]
pub(super) fn identifier_term<'p>(
    heap: &'p Heap,
    kind: ExternalKind,
    node: NodeName,
    numbers: &[u32],
    this_node: NodeName,
) -> Result<Term<'p>> {
    // BEAM's local pids and ports have more bits. Those that do not fit name nothing here.
    let local = |number: u64, make: fn(u64) -> Term<'p>| match number >> LOCAL_BITS {
        0 => Ok(make(number)),
        _ if number >> BEAM_LOCAL_BITS == 0 => Ok(heap.external(kind, node, numbers)),
        _ => Err(Error::Badarg),
    };
    match kind {
        _ if !(1..=MAX_REFERENCE_NUMBERS).contains(&numbers.len()) => Err(Error::Badarg),
        kind if node != this_node => Ok(heap.external(kind, node, numbers)),
        ExternalKind::Pid if numbers[0] >> PID_NUMBER_BITS != 0 => Err(Error::Badarg),
        ExternalKind::Pid => {
            local(pair(numbers, 1) << PID_NUMBER_BITS | u64::from(numbers[0]), |number| Pid(number).into())
        }
        ExternalKind::Port => local(pair(numbers, 0), |number| PortId(number).into()),
        ExternalKind::Reference if numbers[0] >> FIRST_NUMBER_BITS != 0 => Err(Error::Badarg),
        // Every unnamed BEAM node shares this node's name, and uses more bits than a local reference has.
        ExternalKind::Reference if pair(numbers, 1) >> (LOCAL_BITS - FIRST_NUMBER_BITS) != 0 => {
            Ok(heap.external(kind, node, numbers))
        }
        ExternalKind::Reference => {
            let number = pair(numbers, 1) << FIRST_NUMBER_BITS | u64::from(numbers[0]);
            Ok(heap.revive(Reference::from_parts(number, pair(numbers, 3))))
        }
    }
}

#[inline]
fn pair(numbers: &[u32], at: usize) -> u64 {
    let number = |at: usize| u64::from(numbers.get(at).copied().unwrap_or(0));
    number(at + 1) << 32 | number(at)
}

#[inline]
fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}
