//! A B+ tree of rows. Nodes hold the positions of their keys, so a search seldom reads a row.

use super::{Cut, Keys, Probe, Row};
use arrayvec::ArrayVec;
use purlin_term::{OwnedTerm, Term};
use std::ops::{ControlFlow, Range};

/// A node splits when it reaches this many items.
const CAPACITY: usize = if cfg!(test) { 6 } else { 32 };

#[derive(Default)]
pub struct Tree {
    root: Option<Subtree>,
    bytes: usize,
}

/// Never empty between operations.
struct Node<T> {
    positions: ArrayVec<u128, CAPACITY>,
    items: ArrayVec<T, CAPACITY>,
}

enum Subtree {
    Leaf(Box<Node<Row>>),
    /// Each position and `low` is a lower bound of its child. Those of the first child are not used.
    Inner(Box<Node<Child>>),
}

struct Child {
    /// Only needed if the child to the left has keys at the same position.
    low: Option<OwnedTerm>,
    tree: Subtree,
}

/// Rows that can move from one tree to another as a whole.
pub struct Leaf(Box<Node<Row>>);

impl<T> Node<T> {
    fn new(bytes: &mut usize) -> Box<Self> {
        *bytes += size_of::<Self>();
        Box::new(Node { positions: ArrayVec::new(), items: ArrayVec::new() })
    }

    fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    fn insert(&mut self, at: usize, (position, item): (u128, T)) {
        self.positions.insert(at, position);
        self.items.insert(at, item);
    }

    #[inline]
    fn remove(&mut self, at: usize) -> (u128, T) {
        (self.positions.remove(at), self.items.remove(at))
    }

    /// Moves the items from `at` on to the end of `other`.
    fn move_tail(&mut self, at: usize, other: &mut Self) {
        other.positions.extend(self.positions.drain(at..));
        other.items.extend(self.items.drain(at..));
    }

    /// Inserts an item, and returns a new right neighbour if that fills the node.
    #[inline]
    fn insert_or_split(&mut self, at: usize, item: (u128, T), bytes: &mut usize) -> Option<Box<Self>> {
        self.insert(at, item);
        self.items.is_full().then(|| {
            let mut right = Node::new(bytes);
            // Ascending keys leave nearly full nodes behind them.
            self.move_tail(if at == CAPACITY - 1 { CAPACITY - 2 } else { CAPACITY / 2 }, &mut right);
            right
        })
    }

    /// The first index from `start` on that is not `before` a point at `position`. Only items at that
    /// very position are asked.
    #[inline]
    fn partition(&self, start: usize, position: u128, before: impl Fn(&T) -> bool) -> usize {
        let at = start + self.positions[start..].partition_point(|&other| other < position);
        if self.positions.get(at) != Some(&position) {
            return at;
        }
        let ties = self.positions[at..].iter().take_while(|&&other| other == position).count();
        at + self.items[at..at + ties].partition_point(before)
    }
}

impl Node<Row> {
    /// The index of the key, or else where it belongs.
    #[inline]
    fn search(&self, keys: Keys, probe: &Probe) -> Result<usize, usize> {
        let order = |row: &Row| probe.settle(|| keys.of(row));
        let at = self.partition(0, probe.position, |row| order(row).is_lt());
        let found = self.positions.get(at) == Some(&probe.position) && order(&self.items[at]).is_eq();
        if found { Ok(at) } else { Err(at) }
    }
}

impl Node<Child> {
    /// The last child whose lower bound is not above a point at `position`.
    #[inline]
    fn child(&self, position: u128, reaches: impl Fn(Term) -> bool) -> usize {
        self.partition(1, position, |child| child.low.as_ref().is_none_or(|low| reaches(low.get()))) - 1
    }

    #[inline]
    fn child_for(&self, probe: &Probe) -> usize {
        self.child(probe.position, |low| probe.settle(|| low).is_le())
    }

    /// Drops the child at `at` if it is empty, or joins it to a neighbour if both are small.
    fn tidy(&mut self, at: usize, bytes: &mut usize) {
        let len = |at: usize| self.items.get(at).map_or(CAPACITY, |child| child.tree.len());
        if len(at) == 0 {
            return *bytes -= self.remove(at).1.bytes();
        }
        let Some(right) = (at.max(1)..=at + 1).find(|&right| len(right - 1) + len(right) <= CAPACITY * 3 / 4)
        else {
            return;
        };
        let (position, mut child) = self.remove(right);
        match (&mut self.items[right - 1].tree, &mut child.tree) {
            (Subtree::Leaf(left), Subtree::Leaf(right)) => right.move_tail(0, left),
            (Subtree::Inner(left), Subtree::Inner(right)) => {
                right.positions[0] = position;
                std::mem::swap(&mut right.items[0].low, &mut child.low);
                right.move_tail(0, left);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
        *bytes -= child.bytes();
    }
}

impl Child {
    /// A leaf with its lower bound, to go to the right of a key at `previous`.
    fn leaf(keys: Keys, previous: Option<u128>, leaf: Box<Node<Row>>, bytes: &mut usize) -> (u128, Child) {
        let position = leaf.positions[0];
        let low = (previous == Some(position)).then(|| OwnedTerm::new(keys.of(&leaf.items[0])));
        *bytes += low.as_ref().map_or(0, OwnedTerm::bytes);
        (position, Child { low, tree: Subtree::Leaf(leaf) })
    }

    /// An inner node, which gives up the lower bound of its first child.
    fn inner(mut node: Box<Node<Child>>) -> (u128, Child) {
        (node.positions[0], Child { low: node.items[0].low.take(), tree: Subtree::Inner(node) })
    }

    /// The memory of the bound and of the top node.
    fn bytes(&self) -> usize {
        let node = match self.tree {
            Subtree::Leaf(_) => size_of::<Node<Row>>(),
            Subtree::Inner(_) => size_of::<Node<Child>>(),
        };
        node + self.low.as_ref().map_or(0, OwnedTerm::bytes)
    }
}

enum Inserted {
    Added,
    Replaced(Row),
    Split((u128, Child)),
}

impl Subtree {
    fn len(&self) -> usize {
        match self {
            Subtree::Leaf(leaf) => leaf.len(),
            Subtree::Inner(inner) => inner.len(),
        }
    }

    fn insert(&mut self, keys: Keys, probe: &Probe, row: Row, bytes: &mut usize) -> Inserted {
        let right = match self {
            Subtree::Leaf(leaf) => match leaf.search(keys, probe) {
                Ok(at) => return Inserted::Replaced(std::mem::replace(&mut leaf.items[at], row)),
                Err(at) => leaf
                    .insert_or_split(at, (probe.position, row), bytes)
                    .map(|right| Child::leaf(keys, leaf.positions.last().copied(), right, bytes)),
            },
            Subtree::Inner(inner) => {
                let at = inner.child_for(probe);
                match inner.items[at].tree.insert(keys, probe, row, bytes) {
                    Inserted::Split(right) => inner.insert_or_split(at + 1, right, bytes).map(Child::inner),
                    other => return other,
                }
            }
        };
        right.map_or(Inserted::Added, Inserted::Split)
    }

    fn remove(&mut self, keys: Keys, probe: &Probe, bytes: &mut usize) -> Option<Row> {
        match self {
            Subtree::Leaf(leaf) => Some(leaf.remove(leaf.search(keys, probe).ok()?).1),
            Subtree::Inner(inner) => {
                let at = inner.child_for(probe);
                let row = inner.items[at].tree.remove(keys, probe, bytes)?;
                if inner.items[at].tree.len() <= CAPACITY / 4 {
                    inner.tidy(at, bytes);
                }
                Some(row)
            }
        }
    }

    fn visit<'s, T>(
        &'s self,
        keys: Keys,
        mut from: Option<&Cut>,
        reverse: bool,
        visit: &mut impl FnMut(u128, &'s Row) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        match self {
            Subtree::Leaf(leaf) => {
                let range = from.map_or(0..leaf.len(), |cut| {
                    let before = |row: &Row| cut.follows(keys, cut.position, || keys.of(row));
                    let at = leaf.partition(0, cut.position, before);
                    if reverse { 0..at } else { at..leaf.len() }
                });
                directed(range, reverse).try_for_each(|at| visit(leaf.positions[at], &leaf.items[at]))
            }
            Subtree::Inner(inner) => {
                let range = from.map_or(0..inner.len(), |cut| {
                    let at = inner.child(cut.position, |low| cut.follows(keys, cut.position, || low));
                    if reverse { 0..at + 1 } else { at..inner.len() }
                });
                directed(range, reverse)
                    .try_for_each(|at| inner.items[at].tree.visit(keys, from.take(), reverse, visit))
            }
        }
    }

    /// The row at `index`; if there are too few, `index` is reduced by their number.
    fn nth(&self, index: &mut usize) -> Option<&Row> {
        match self {
            Subtree::Leaf(leaf) => leaf.items.get(*index).or_else(|| {
                *index -= leaf.len();
                None
            }),
            Subtree::Inner(inner) => inner.items.iter().find_map(|child| child.tree.nth(index)),
        }
    }

    fn collect_leaves(self, leaves: &mut Vec<Leaf>) {
        match self {
            Subtree::Leaf(leaf) if leaf.len() == 0 => {}
            Subtree::Leaf(leaf) => leaves.push(Leaf(leaf)),
            Subtree::Inner(inner) => {
                inner.items.into_iter().for_each(|child| child.tree.collect_leaves(leaves))
            }
        }
    }
}

#[inline]
fn directed(mut range: Range<usize>, reverse: bool) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || if reverse { range.next_back() } else { range.next() })
}

impl Tree {
    #[inline]
    pub fn get(&self, keys: Keys, probe: &Probe) -> Option<&Row> {
        let mut tree = self.root.as_ref()?;
        loop {
            match tree {
                Subtree::Leaf(leaf) => return leaf.items.get(leaf.search(keys, probe).ok()?),
                Subtree::Inner(inner) => tree = &inner.items[inner.child_for(probe)].tree,
            }
        }
    }

    #[inline]
    pub fn get_mut(&mut self, keys: Keys, probe: &Probe) -> Option<&mut Row> {
        let mut tree = self.root.as_mut()?;
        loop {
            match tree {
                Subtree::Leaf(leaf) => {
                    let at = leaf.search(keys, probe).ok()?;
                    return leaf.items.get_mut(at);
                }
                Subtree::Inner(inner) => {
                    let at = inner.child_for(probe);
                    tree = &mut inner.items[at].tree;
                }
            }
        }
    }

    /// Stores `row`, and returns the one that had its key.
    pub fn insert(&mut self, keys: Keys, probe: &Probe, row: Row) -> Option<Row> {
        let root = self.root.get_or_insert_with(|| Subtree::Leaf(Node::new(&mut self.bytes)));
        match root.insert(keys, probe, row, &mut self.bytes) {
            Inserted::Added => None,
            Inserted::Replaced(old) => Some(old),
            Inserted::Split(right) => {
                let mut top = Node::new(&mut self.bytes);
                top.insert(0, (0, Child { low: None, tree: self.root.take()? }));
                top.insert(1, right);
                self.root = Some(Subtree::Inner(top));
                None
            }
        }
    }

    pub fn remove(&mut self, keys: Keys, probe: &Probe) -> Option<Row> {
        let row = self.root.as_mut()?.remove(keys, probe, &mut self.bytes);
        while let Some(Subtree::Inner(top)) = &mut self.root
            && top.len() <= 1
        {
            let only = top.items.pop();
            let low = only.as_ref().and_then(|child| child.low.as_ref());
            self.bytes -= size_of::<Node<Child>>() + low.map_or(0, OwnedTerm::bytes);
            self.root = only.map(|child| child.tree);
        }
        row
    }

    /// Visits the rows after `from` in order, or those before it in reverse.
    pub fn visit<'s, T>(
        &'s self,
        keys: Keys,
        from: &Cut,
        reverse: bool,
        visit: &mut impl FnMut(u128, &'s Row) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        self.root.iter().try_for_each(|root| root.visit(keys, Some(from), reverse, visit))
    }

    pub fn nth(&self, mut index: usize) -> Option<&Row> {
        self.root.as_ref()?.nth(&mut index)
    }

    /// Memory apart from the rows.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Appends the leaves to `leaves` in order.
    pub fn into_leaves(self, leaves: &mut Vec<Leaf>) {
        self.root.into_iter().for_each(|root| root.collect_leaves(leaves));
    }

    /// A tree of leaves that are in order.
    pub fn from_leaves(keys: Keys, leaves: Vec<Leaf>) -> Tree {
        let mut bytes = leaves.len() * size_of::<Node<Row>>();
        let mut previous = None;
        let bound = |Leaf(leaf): Leaf| {
            let previous = std::mem::replace(&mut previous, leaf.positions.last().copied());
            Child::leaf(keys, previous, leaf, &mut bytes)
        };
        let mut level: Vec<_> = leaves.into_iter().map(bound).collect();
        while level.len() > 1 {
            let mut children = std::mem::take(&mut level).into_iter();
            while children.len() > 0 {
                let mut node = Node::new(&mut bytes);
                children.by_ref().take(CAPACITY * 3 / 4).for_each(|child| node.insert(node.len(), child));
                level.push(Child::inner(node));
            }
        }
        Tree { root: level.pop().map(|(_, child)| child.tree), bytes }
    }
}

impl Leaf {
    pub fn positions(&self) -> &[u128] {
        &self.0.positions
    }

    pub fn rows(&self) -> &[Row] {
        &self.0.items
    }
}
