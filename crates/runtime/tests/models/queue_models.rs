use crate::model;
use crate::queue::{Priority, RunQueue};
use loom::thread;
use std::sync::Arc;

fn pop_or_park(queue: &RunQueue<u32>) -> u32 {
    loop {
        match queue.pop() {
            Some(item) => return item,
            None => queue.park(None),
        }
    }
}

fn drain(queue: &RunQueue<u32>) -> Vec<u32> {
    std::iter::from_fn(|| queue.pop()).collect()
}

#[test]
fn a_push_wakes_a_parking_thread() {
    model(|| {
        let queue = Arc::new(RunQueue::default());
        let pushers = [1, 2].map(|item| {
            let queue = queue.clone();
            thread::spawn(move || queue.push(item, Priority::Normal))
        });
        assert_eq!(pop_or_park(&queue) + pop_or_park(&queue), 3);
        pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
    });
}

#[test]
fn a_nudge_brings_a_thief_and_each_item_runs_once() {
    model(|| {
        let (own, idle) = (Arc::new(RunQueue::default()), Arc::new(RunQueue::default()));
        let (victim, queue) = (own.clone(), idle.clone());
        let thief = thread::spawn(move || {
            queue.park(None);
            queue.steal_from(&victim);
            drain(&queue)
        });
        (1..=3).for_each(|item| own.push(item, Priority::Normal));
        idle.nudge();
        let mut ran = drain(&own);
        ran.extend(thief.join().unwrap());
        ran.sort_unstable();
        assert_eq!(ran, [1, 2, 3]);
    });
}

#[test]
fn priorities_are_strict_but_low_gets_a_turn() {
    model(|| {
        let queue = RunQueue::default();
        queue.push(0, Priority::Low);
        queue.push(1, Priority::Normal);
        queue.push(20, Priority::High);
        queue.push(30, Priority::Max);
        assert!(queue.has_urgent());
        let take_turn = |_| {
            queue.pop().inspect(|&item| {
                if item == 1 {
                    queue.push(item, Priority::Normal);
                }
            })
        };
        assert_eq!((0..12).filter_map(take_turn).collect::<Vec<_>>(), [30, 20, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1]);
    });
}
