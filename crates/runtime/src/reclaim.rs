//! Freeing code and literals that processes may still point at.
//!
//! OTP's `erts_literal_area_collector` takes all the waiting areas and asks every process to let go of them.
//! A process that is killed answers no request but may run on until its next safe point, so nothing is
//! freed until each thread has begun a new time slice.

use crate::{Context, Node};
use parking_lot::Mutex;
use purlin_term::literal::{self, LiteralArea};
use purlin_term::{Pid, Result, atom};
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub(crate) struct Reclaimer {
    collector: OnceLock<Pid>,
    areas: Mutex<Areas>,
    /// With the epoch that each thread must reach first.
    retired: Mutex<Vec<(u64, Arc<dyn Send + Sync>)>>,
}

#[derive(Default)]
struct Areas {
    waiting: Vec<Arc<LiteralArea>>,
    /// Sorted by address.
    condemned: Option<Arc<Vec<Arc<LiteralArea>>>>,
    /// Until all threads reach this epoch, a message on its way may still point into a condemned area.
    settles_at: Option<u64>,
}

impl Node {
    /// Names the process that runs `erts_literal_area_collector`.
    pub fn set_literal_collector(&self, pid: Pid) {
        self.reclaimer.collector.get_or_init(|| pid);
    }

    pub(crate) fn release_area(&'static self, area: Arc<LiteralArea>) {
        let mut areas = self.reclaimer.areas.lock();
        let is_idle = areas.waiting.is_empty() && areas.condemned.is_none();
        areas.waiting.push(area);
        drop(areas);
        if let (true, Some(&collector)) = (is_idle, self.reclaimer.collector.get()) {
            self.send(collector, atom!(copy_literals).into());
        }
    }

    pub(crate) fn condemned_areas(&self) -> Option<Arc<Vec<Arc<LiteralArea>>>> {
        self.reclaimer.areas.lock().condemned.clone()
    }

    /// Drops `garbage` once no thread can be using it.
    pub(crate) fn retire(&self, garbage: Arc<dyn Send + Sync>) {
        self.reclaimer.retired.lock().push((self.threads.advance(), garbage));
        self.free_retired();
    }

    /// Drops the garbage that no thread can be using any more.
    pub fn free_retired(&self) {
        let oldest = self.threads.oldest_epoch(true);
        let due: Vec<_> =
            self.reclaimer.retired.lock().extract_if(.., |(epoch, _)| *epoch <= oldest).collect();
        drop(due);
    }
}

impl Context {
    /// Retires the condemned areas and condemns those that wait. Returns whether there are any.
    pub fn switch_literal_area(&self) -> Result<bool> {
        let node = self.node();
        let mut areas = node.reclaimer.areas.lock();
        let finished = if areas.settles_at.is_none() { areas.condemned.take() } else { None };
        if areas.condemned.is_none() {
            let mut next = std::mem::take(&mut areas.waiting);
            next.sort_unstable_by_key(|area| area.address());
            literal::condemn(&next);
            areas.condemned = (!next.is_empty()).then(|| Arc::new(next));
            areas.settles_at = areas.condemned.as_ref().map(|_| node.threads.advance());
        }
        self.thread.catch_up(&node.threads);
        areas.settles_at.take_if(|epoch| *epoch <= node.threads.oldest_epoch(false));
        let (is_settled, has_area) = (areas.settles_at.is_none(), areas.condemned.is_some());
        drop(areas);
        if let Some(finished) = finished {
            node.retire(finished);
            // This thread uses none of them, and no later switch may come to free them.
            self.thread.catch_up(&node.threads);
            node.free_retired();
        }
        if is_settled { Ok(has_area) } else { Err(self.retry()) }
    }
}
