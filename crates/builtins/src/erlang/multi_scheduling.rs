//! `system_flag(multi_scheduling, _)`. While any process blocks it, one scheduler is online.

use parking_lot::Mutex;
use purlin_runtime::{Context, Node, Owned};
use purlin_term::{Atom, Error, Pid, Reference, Result, atom};
use std::sync::Arc;

#[derive(Default)]
struct Blockers(Mutex<State>);

#[derive(Default)]
struct State {
    blocks: Vec<Block>,
    /// The schedulers that are to be online once no block is left.
    online: usize,
}

struct Block {
    pid: Pid,
    is_normal: bool,
    /// False while the process waits for the other schedulers to stop.
    is_granted: bool,
    /// The key under which the process owns it.
    key: u64,
}

/// Lifts the blocks of a process that ends.
struct Lift;

impl Owned for Lift {
    fn owner_exited(self: Arc<Self>, node: &'static Node, owner: Pid) {
        change(node, |state| state.blocks.retain(|block| block.pid != owner));
    }
}

fn change<T>(node: &Node, change: impl FnOnce(&mut State) -> T) -> T {
    let mut state = node.state::<Blockers>().0.lock();
    if state.blocks.is_empty() {
        state.online = node.schedulers_online();
    }
    let result = change(&mut state);
    node.set_schedulers_online(if state.blocks.is_empty() { state.online } else { 1 });
    result
}

/// The schedulers that are online, or would be but for a block.
pub fn schedulers_online(node: &Node) -> usize {
    let state = node.state::<Blockers>().0.lock();
    if state.blocks.is_empty() { node.schedulers_online() } else { state.online }
}

/// Returns the former number.
pub fn set_schedulers_online(node: &Node, count: usize) -> Result<usize> {
    let is_valid = (1..=node.config.schedulers).contains(&count);
    is_valid.then(|| change(node, |state| std::mem::replace(&mut state.online, count))).ok_or(Error::Badarg)
}

/// The processes that have asked for `block_normal`, or else for `block`.
pub fn blockers(node: &Node, normal: bool) -> Vec<Pid> {
    let state = node.state::<Blockers>().0.lock();
    let mut pids: Vec<_> =
        state.blocks.iter().filter(|block| block.is_normal == normal).map(|block| block.pid).collect();
    pids.sort_unstable_by_key(|pid| pid.0);
    pids.dedup();
    pids
}

/// The result of `system_info(multi_scheduling)`.
pub fn status(node: &Node) -> Atom {
    match [false, true].map(|normal| blockers(node, normal).is_empty()) {
        _ if node.config.schedulers == 1 => atom!(disabled),
        [false, _] => atom!(blocked),
        [_, false] => atom!(blocked_normal),
        _ => atom!(enabled),
    }
}

/// For a `Control` BIF.
pub fn set(cx: &Context, request: Atom) -> Result<Atom> {
    match request.name() {
        "block" => block(cx, false)?,
        "block_normal" => block(cx, true)?,
        "unblock" => unblock(cx, false),
        "unblock_normal" => unblock(cx, true),
        _ => return Err(Error::Badarg),
    }
    Ok(status(cx.node()))
}

fn block(cx: &Context, is_normal: bool) -> Result<()> {
    let (node, pid) = (cx.node(), cx.pid());
    let is_granted = change(node, |state| {
        let is_granted = node.schedulers_online() == 1 && !node.schedulers_busy()[1..].contains(&true);
        match state.blocks.iter_mut().find(|block| block.pid == pid && !block.is_granted) {
            Some(block) => block.is_granted = is_granted,
            None => {
                let key = Reference::unique().number();
                if node.own(pid, key, Arc::new(Lift)) {
                    state.blocks.push(Block { pid, is_normal, is_granted, key });
                }
            }
        }
        is_granted
    });
    if is_granted { Ok(()) } else { Err(cx.retry()) }
}

fn unblock(cx: &Context, is_normal: bool) {
    change(cx.node(), |state| {
        if let Some(at) =
            state.blocks.iter().position(|block| (block.pid, block.is_normal) == (cx.pid(), is_normal))
        {
            cx.node().disown(cx.pid(), state.blocks.swap_remove(at).key);
        }
    });
}

/// Whether dirty schedulers are blocked too.
pub fn blocks_all(node: &Node) -> bool {
    node.state::<Blockers>().0.lock().blocks.iter().any(|block| !block.is_normal)
}
