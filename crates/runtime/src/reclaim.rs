//! Freeing code and literals that processes may still point at.
//!
//! OTP's `erts_literal_area_collector` takes one area at a time and asks every process to let go of it.
//! A process that is killed answers no request but may run on until its next safe point, so nothing is
//! freed until each thread has begun a new time slice.

use crate::{Context, Node};
use parking_lot::Mutex;
use purlin_term::literal::LiteralArea;
use purlin_term::{Pid, Result, atom};
use std::collections::VecDeque;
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
    waiting: VecDeque<Arc<LiteralArea>>,
    condemned: Option<Arc<LiteralArea>>,
    /// Until all threads reach this epoch, a message on its way may still point into the condemned area.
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
        areas.waiting.push_back(area);
        drop(areas);
        if let (true, Some(&collector)) = (is_idle, self.reclaimer.collector.get()) {
            self.send(collector, atom!(copy_literals).into());
        }
    }

    pub(crate) fn condemned_area(&self) -> Option<Arc<LiteralArea>> {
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
    /// Retires the condemned area and condemns the next. Returns whether there is one.
    pub fn switch_literal_area(&self) -> Result<bool> {
        let node = self.node();
        let mut areas = node.reclaimer.areas.lock();
        let finished = if areas.settles_at.is_none() { areas.condemned.take() } else { None };
        if areas.condemned.is_none() {
            areas.condemned = areas.waiting.pop_front();
            areas.settles_at = areas.condemned.as_ref().map(|area| {
                area.condemn();
                node.threads.advance()
            });
        }
        self.thread.catch_up(&node.threads);
        areas.settles_at.take_if(|epoch| *epoch <= node.threads.oldest_epoch(false));
        let (is_settled, has_area) = (areas.settles_at.is_none(), areas.condemned.is_some());
        drop(areas);
        finished.into_iter().for_each(|area| node.retire(area));
        if is_settled { Ok(has_area) } else { Err(self.retry()) }
    }
}
