//! Microstate accounting, with the two states that a scheduler always measures: at work and asleep.

use crate::Dirty;
use parking_lot::Mutex;
use purlin_runtime::{Context, Node, clock};
use purlin_term::{Error, Result, Term, atom};

/// Nanoseconds at work and asleep, for each scheduler.
type Times = Vec<[u64; 2]>;

#[derive(Default)]
struct Accounts(Mutex<Account>);

#[derive(Default)]
struct Account {
    counted: Times,
    /// The totals when counting last went on from here, unless it is off.
    since: Option<Times>,
}

fn totals(node: &Node) -> Times {
    let busy = super::statistics::busy_nanos(node, &[Dirty::Cpu, Dirty::Io]);
    let now = clock::monotonic_nanos() as u64;
    busy.into_iter().map(|busy| [busy, now.saturating_sub(busy)]).collect()
}

impl Account {
    fn update(&mut self, node: &Node) {
        let now = totals(node);
        self.counted.resize(now.len(), [0; 2]);
        if let Some(since) = &mut self.since {
            let passed = now.as_flattened().iter().zip(since.as_flattened());
            for (counted, (now, since)) in self.counted.as_flattened_mut().iter_mut().zip(passed) {
                *counted += now.saturating_sub(*since);
            }
            *since = now;
        }
    }
}

/// `system_flag(microstate_accounting, Action)`. Returns whether it was on.
pub(super) fn switch(node: &Node, action: Term) -> Result<bool> {
    let mut account = node.state::<Accounts>().0.lock();
    account.update(node);
    let was_on = account.since.is_some();
    match action.atom_name() {
        Some("true") => account.since = Some(totals(node)),
        Some("false") => account.since = None,
        Some("reset") => account.counted.clear(),
        _ => return Err(Error::Badarg),
    }
    Ok(was_on)
}

/// `statistics(microstate_accounting)`.
pub(super) fn report(cx: &Context) -> Term<'_> {
    let mut account = cx.node().state::<Accounts>().0.lock();
    account.update(cx.node());
    let config = &cx.node().config;
    let kinds = [
        (atom!(scheduler), config.schedulers),
        (atom!(dirty_cpu_scheduler), config.dirty_cpu_schedulers),
        (atom!(dirty_io_scheduler), config.dirty_io_schedulers),
    ];
    let threads = kinds.into_iter().flat_map(|(kind, count)| (1..=count).map(move |id| (kind, id)));
    cx.list(threads.zip(&account.counted).map(|((kind, id), &[busy, asleep])| {
        let counters = cx.term(cx.map([(atom!(emulator), busy), (atom!(sleep), asleep)]));
        cx.map([(atom!(counters), counters), (atom!(id), cx.term(id)), (atom!(type), kind.into())])
    }))
}
