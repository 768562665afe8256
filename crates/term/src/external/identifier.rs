//! Pids, ports and references as the 32-bit numbers that their encoded and printed forms share.

use crate::layout::PAYLOAD_SHIFT;
use crate::{Error, ExternalKind, Heap, NodeName, Pid, PortId, Reference, Result, Term, View};
use smallvec::{SmallVec, smallvec};

/// Other nodes expect no more bits than this in a reference's first number.
pub(crate) const FIRST_NUMBER_BITS: u32 = 18;
const MAX_REFERENCE_NUMBERS: usize = 5;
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
            View::Pid(Pid(pid)) => {
                let (number, serial) = (pid % (1 << PID_NUMBER_BITS), pid >> PID_NUMBER_BITS);
                (ExternalKind::Pid, None, smallvec![number as u32, serial as u32])
            }
            View::Port(PortId(number)) => (ExternalKind::Port, None, halves(number).into_iter().collect()),
            View::Reference(reference) => {
                term.publish();
                let first = reference.number() as u32 & ((1 << FIRST_NUMBER_BITS) - 1);
                let [second, third] = halves(reference.number() >> FIRST_NUMBER_BITS);
                let mut numbers: SmallVec<_> = smallvec![first, second, third];
                if reference.hint() != 0 {
                    numbers.extend(halves(reference.hint()));
                }
                (ExternalKind::Reference, None, numbers)
            }
            View::External(external) => (external.kind, Some(external.node), external.numbers().collect()),
            _ => return None,
        };
        Some(Identifier { kind, node, numbers })
    }

    /// The term, as the node called `this_node` holds it. `Badarg` if the numbers are out of range.
    pub fn to_term<'p>(&self, heap: &'p Heap, this_node: NodeName) -> Result<Term<'p>> {
        let node = self.node.unwrap_or(this_node);
        // BEAM's local pids and ports have more bits. Those that do not fit name nothing here.
        let local = |number: u64, make: fn(u64) -> Term<'p>| match number >> LOCAL_BITS {
            0 => Ok(make(number)),
            _ if number >> BEAM_LOCAL_BITS == 0 => Ok(heap.external(self.kind, node, &self.numbers)),
            _ => Err(Error::Badarg),
        };
        match self.kind {
            _ if !(1..=MAX_REFERENCE_NUMBERS).contains(&self.numbers.len()) => Err(Error::Badarg),
            kind if node != this_node => Ok(heap.external(kind, node, &self.numbers)),
            ExternalKind::Pid if self.numbers[0] >> PID_NUMBER_BITS != 0 => Err(Error::Badarg),
            ExternalKind::Pid => {
                local(self.pair(1) << PID_NUMBER_BITS | u64::from(self.numbers[0]), |number| {
                    Pid(number).into()
                })
            }
            ExternalKind::Port => local(self.pair(0), |number| PortId(number).into()),
            ExternalKind::Reference if self.numbers[0] >> FIRST_NUMBER_BITS != 0 => Err(Error::Badarg),
            // Every unnamed BEAM node shares this node's name, and uses more bits than a local reference has.
            ExternalKind::Reference if self.pair(1) >> (LOCAL_BITS - FIRST_NUMBER_BITS) != 0 => {
                Ok(heap.external(self.kind, node, &self.numbers))
            }
            ExternalKind::Reference => {
                let number = self.pair(1) << FIRST_NUMBER_BITS | u64::from(self.numbers[0]);
                Ok(heap.revive(Reference::from_parts(number, self.pair(3))))
            }
        }
    }

    /// The numbers at `at` and after it as one, counting absent ones as zero.
    pub fn pair(&self, at: usize) -> u64 {
        let number = |at: usize| u64::from(self.numbers.get(at).copied().unwrap_or(0));
        number(at + 1) << 32 | number(at)
    }
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}
