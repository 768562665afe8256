//! Crash dumps and the break menu, which show a whole node in the format that `crashdump_viewer` reads.
//!
//! The node is frozen first. Then each process describes its own heap half, as for `process_info`.

mod break_menu;
mod crash;
mod node;
mod process;
mod terms;

pub use break_menu::run as break_menu;
pub use crash::halt_with_dump;

use purlin_runtime::Context;
use purlin_runtime::bif::Bif;
use purlin_term::{Pid, Term};
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// How long a process in a blocking call or a NIF is waited for.
const PATIENCE: Duration = Duration::from_secs(1);

/// The result of a BIF, unless it fails.
fn ask<'p>(
    cx: &'p Context,
    module: &'static str,
    function: &'static str,
    arguments: &[Term<'p>],
) -> Option<Term<'p>> {
    Bif::find(module, function, arguments.len() as u8)?.call(cx, arguments).ok()
}

/// The `system_info` items that are sections of a dump. Processes are not stopped to describe their heaps.
pub fn report<'p>(cx: &'p Context, item: &str) -> Option<Term<'p>> {
    let mut text = Vec::new();
    let out = &mut text;
    let written = match item {
        "info" => node::memory(cx, out),
        "loaded" => node::modules(cx, out),
        "dist" => node::distribution(cx, out),
        "procs" => {
            let mut all = cx.node().pids().into_iter().filter_map(|pid| cx.node().process(pid));
            all.try_for_each(|one| out.write_all(process::signal_half(cx, one, one.status()).as_bytes()))
        }
        _ => return None,
    };
    written.ok().map(|()| cx.binary_from_vec(text))
}

/// What `work` gives in each of these processes that reaches a safe point.
fn survey<T: Send + 'static>(
    cx: &Context,
    pids: impl Iterator<Item = Pid>,
    work: impl Fn(&Context) -> T + Send + Sync + 'static,
) -> BTreeMap<u64, T> {
    let (work, (sender, receiver)) = (Arc::new(work), mpsc::channel());
    let mut answers = BTreeMap::new();
    for pid in pids {
        if pid == cx.pid() {
            answers.insert(pid.0, work(cx));
            continue;
        }
        let (work, sender) = (Arc::downgrade(&work), sender.clone());
        let task =
            move |cx: &mut Context| _ = Weak::upgrade(&work).map(|work| sender.send((pid.0, work(cx))));
        _ = cx.node().run_on(pid, Box::new(task));
    }
    drop(sender);
    cx.blocking(|| {
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(answer) => answers.extend([answer]),
                // A process that holds `work` is in the middle of it.
                Err(RecvTimeoutError::Timeout) if Arc::strong_count(&work) > 1 => {}
                Err(_) => break answers,
            }
        }
    })
}
