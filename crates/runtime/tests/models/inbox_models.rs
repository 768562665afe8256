#![allow(unsafe_code)]

use crate::inbox::{Inbox, Link, Message, State};
use crate::model;
use loom::cell::UnsafeCell;
use loom::thread;
use purlin_term::{Pid, Term};
use std::sync::Arc;

const PID: Pid = Pid(7);

/// Loom reports it if two threads could reach `heap` without one handing the process to the other.
struct Process {
    inbox: Inbox,
    heap: UnsafeCell<Heap>,
}

#[derive(Default)]
struct Heap {
    received: Vec<i64>,
    notices: usize,
}

// SAFETY: only the holder touches `heap`, which is what loom checks.
unsafe impl Sync for Process {}

impl Process {
    /// The caller holds it.
    fn new() -> Arc<Process> {
        let inbox = Inbox::closed();
        inbox.open();
        Arc::new(Process { inbox, heap: UnsafeCell::default() })
    }

    fn with_heap<T>(&self, with: impl FnOnce(&mut Heap) -> T) -> T {
        // SAFETY: the caller holds the process, or all other threads have ended.
        self.heap.with_mut(|heap| with(unsafe { &mut *heap }))
    }

    /// Receives until the process sleeps, as a scheduler would run it.
    fn run(&self) {
        loop {
            // SAFETY: the caller holds the process.
            if unsafe { self.inbox.start() } {
                self.inbox.clear_notice();
                self.with_heap(|heap| heap.notices += 1);
            }
            // SAFETY: as above.
            let messages = unsafe { self.inbox.take(PID) };
            self.with_heap(|heap| {
                heap.received.extend(messages.map(|message| message.get().as_small().unwrap()))
            });
            if self.inbox.sleep() {
                return;
            }
            self.inbox.pause();
        }
    }

    fn send(&self, to: Pid, number: i64) {
        if self.inbox.push(Message::with_header(Link::to(to), Term::small(number))) {
            self.run();
        }
    }
}

fn spawn(process: &Arc<Process>, body: impl FnOnce(&Process) + 'static) -> thread::JoinHandle<()> {
    let process = process.clone();
    thread::spawn(move || body(&process))
}

#[test]
fn every_message_arrives_once_and_in_its_senders_order() {
    model(|| {
        let process = Process::new();
        let first =
            spawn(&process, |process| [1, 2].into_iter().for_each(|number| process.send(PID, number)));
        let second = spawn(&process, |process| process.send(PID, 3));
        process.run();
        first.join().unwrap();
        second.join().unwrap();
        assert_eq!(process.inbox.state(), State::Asleep);
        let received = process.with_heap(|heap| heap.received.clone());
        assert!(matches!(received[..], [3, 1, 2] | [1, 3, 2] | [1, 2, 3]), "{received:?}");
    });
}

#[test]
fn a_notice_is_not_slept_through() {
    model(|| {
        let process = Process::new();
        let sender = spawn(&process, |process| process.send(PID, 1));
        let notifier = spawn(&process, |process| {
            if process.inbox.notify() == State::Asleep {
                process.run();
            }
        });
        process.run();
        sender.join().unwrap();
        notifier.join().unwrap();
        assert_eq!(process.with_heap(|heap| (heap.received.clone(), heap.notices)), (vec![1], 1));
    });
}

#[test]
fn a_late_message_does_not_reach_the_next_process() {
    model(|| {
        let process = Process::new();
        let late = spawn(&process, |process| process.send(Pid(PID.0 - 1), 1));
        // SAFETY: this thread holds the process.
        unsafe { process.inbox.close() };
        process.inbox.open();
        process.send(PID, 2);
        process.run();
        late.join().unwrap();
        assert_eq!(process.with_heap(|heap| heap.received.clone()), [2]);
    });
}

/// A killer leaves a running victim's links to the victim's thread, so that thread must notice before it
/// goes into a long call.
#[test]
fn a_notice_to_a_running_process_is_seen_when_it_pauses() {
    model(|| {
        let process = Process::new();
        // SAFETY: this thread holds the process.
        unsafe { process.inbox.start() };
        let victim = process.clone();
        let killer = thread::spawn(move || victim.inbox.notify());
        let saw_notice = process.inbox.pause();
        assert_eq!(saw_notice, killer.join().unwrap() == State::Running);
    });
}
