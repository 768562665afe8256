//! The atoms that one packet to another node refers to by position.

use crate::Atom;

/// The entries in the atom cache of a connection.
pub const CACHE_ENTRIES: usize = 2048;
const MAX_ATOMS: usize = 255;

/// At most one atom for each entry of the cache.
pub struct AtomTable {
    atoms: [Atom; MAX_ATOMS + 1],
    count: u8,
    /// By entry. A position counts only if the atom there belongs to that entry, so it needs no clearing.
    positions: [u8; CACHE_ENTRIES],
}

impl Default for AtomTable {
    fn default() -> Self {
        AtomTable { atoms: [Atom::FALSE; _], count: 0, positions: [0; _] }
    }
}

impl AtomTable {
    /// Where every connection caches this atom.
    #[inline]
    pub fn entry(atom: Atom) -> usize {
        atom.index() as usize % CACHE_ENTRIES
    }

    /// In the order of their positions.
    pub fn atoms(&self) -> &[Atom] {
        &self.atoms[..self.count.into()]
    }

    pub fn clear(&mut self) {
        self.count = 0;
    }

    /// Adds the atom if it is new. Nothing if the table is full, or another atom has its entry.
    #[inline]
    pub(super) fn position(&mut self, atom: Atom) -> Option<u8> {
        let position = &mut self.positions[Self::entry(atom)];
        let holder = self.atoms[usize::from(*position)];
        if *position < self.count && Self::entry(holder) == Self::entry(atom) {
            return (holder == atom).then_some(*position);
        }
        let next = self.count.checked_add(1)?;
        (self.atoms[usize::from(self.count)], *position, self.count) = (atom, self.count, next);
        Some(*position)
    }
}
