//! The order in which blocks are emitted: each is followed by its likeliest successor.

use crate::ir::{BlockId, EdgeId, Exit, Function, Op};

/// Blocks that run less often than this, against the first, come after all the others.
const RARE: f32 = 0.02;

/// Each block comes after one that leads to it. Without weights, only the cold ones move.
pub fn order(function: &Function, is_weighed: bool) -> Vec<BlockId> {
    let mut order = Vec::with_capacity(function.order.len());
    let mut is_reached = vec![false; function.blocks.len()];
    let mut is_placed = is_reached.clone();
    is_reached[function.order[0].0 as usize] = true;
    for rank in 0..=2 {
        let is_due = |id: BlockId| {
            let block = function.block(id);
            rank >= if block.is_cold { 2 } else { u8::from(block.weight < RARE) }
        };
        for &first in &function.order {
            let mut next = Some(first).filter(|&id| is_reached[id.0 as usize] && is_due(id));
            while let Some(block) = next.filter(|id| !is_placed[id.0 as usize]) {
                is_placed[block.0 as usize] = true;
                order.push(block);
                for edge in function.body(block).iter().flat_map(|instruction| function.exits(instruction)) {
                    is_reached[function.edge(edge).target.0 as usize] = true;
                }
                let weight = |id: BlockId| function.block(id).weight;
                next = (last_edges(function, block).map(|edge| function.edge(edge).target))
                    .filter(|&id| is_weighed && !is_placed[id.0 as usize] && is_due(id))
                    .reduce(|best, id| if weight(id) > weight(best) { id } else { best });
            }
        }
    }
    order
}

/// The edges that can fall through to the next block: that of a last jump, and that of a test just before it.
fn last_edges(function: &Function, block: BlockId) -> impl Iterator<Item = EdgeId> {
    let last = function.body(block).last().and_then(|last| function.exits(last).next());
    last.into_iter().chain(reversible(function, block))
}

/// The edge of a test that only a jump follows.
pub fn reversible(function: &Function, block: BlockId) -> Option<EdgeId> {
    let [.., test, last] = function.body(block) else { return None };
    let Exit::Edge(edge) = test.exit else { return None };
    (last.op == Op::Jump && !matches!(test.op, Op::Poll | Op::Valid)).then_some(edge)
}
