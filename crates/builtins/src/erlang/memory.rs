//! `erlang:memory`, from what each part of the node counts.

use crate::ets;
use purlin_runtime::{Context, Node, bif};
use purlin_term::{Atom, Error, Result, Term, atom, binary_memory};

/// Each kind of memory with its bytes, all from one moment so that the sums hold.
pub fn measure(node: &Node) -> [(Atom, usize); 9] {
    let (processes, (atom, atom_used)) = (node.process_memory(), Atom::memory());
    let (binary, code, ets) = (binary_memory(), node.code_memory(), ets::memory(&node.root));
    let system = atom + binary + code + ets + size_of::<Node>();
    [
        (atom!(total), processes + system),
        (atom!(processes), processes),
        (atom!(processes_used), processes),
        (atom!(system), system),
        (atom!(atom), atom),
        (atom!(atom_used), atom_used),
        (atom!(binary), binary),
        (atom!(code), code),
        (atom!(ets), ets),
    ]
}

#[bif(erlang:memory/0, effect = Reads, needs = Node)]
fn all(cx: &Context) -> Term<'_> {
    cx.list(measure(cx.node()))
}

#[bif(erlang:memory/1, effect = Reads, needs = Node)]
fn some<'p>(cx: &'p Context, kinds: Term<'p>) -> Result<Term<'p>> {
    let sizes = measure(cx.node());
    let find = |kind: Term| sizes.into_iter().find(|&(known, _)| kind == known).ok_or(Error::Badarg);
    match kinds.as_list() {
        Some(kinds) => Ok(cx.term(kinds.iter().map(find).collect::<Result<Vec<_>>>()?)),
        None => Ok(cx.term(find(kinds)?.1)),
    }
}
