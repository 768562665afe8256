//! `erts_debug`'s small jobs, which test what happens around a process on a dirty scheduler.

use crate::Dirty;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::thread::sleep;
use std::time::Duration;

#[bif(erts_debug:dirty/3, effect = Control, needs = Node)]
fn on_any<'p>(cx: &'p Context, kind: Atom, job: Atom, argument: Term<'p>) -> Result<Term<'p>> {
    let mut kinds = [None, Some(Dirty::Cpu), Some(Dirty::Io)].into_iter();
    run(cx, kinds.find(|&known| name_of(known) == kind).ok_or(Error::Badarg)?, job, argument)
}

#[bif(erts_debug:dirty_cpu/2, effect = Control, needs = Node)]
fn on_cpu<'p>(cx: &'p Context, job: Atom, argument: Term<'p>) -> Result<Term<'p>> {
    run(cx, Some(Dirty::Cpu), job, argument)
}

#[bif(erts_debug:dirty_io/2, effect = Control, needs = Node)]
fn on_io<'p>(cx: &'p Context, job: Atom, argument: Term<'p>) -> Result<Term<'p>> {
    run(cx, Some(Dirty::Io), job, argument)
}

fn name_of(kind: Option<Dirty>) -> Atom {
    match kind {
        None => atom!(normal),
        Some(Dirty::Cpu) => atom!(dirty_cpu),
        Some(Dirty::Io) => atom!(dirty_io),
    }
}

fn on_scheduler<T>(cx: &Context, kind: Option<Dirty>, call: impl FnOnce() -> T + Send) -> T {
    let (node, process) = (cx.node(), cx.process());
    cx.end_slice();
    match kind.filter(|_| Dirty::is_active(node)) {
        Some(kind) => cx.detached(|| kind.run(node, process, call)),
        None => call(),
    }
}

fn run<'p>(cx: &'p Context, kind: Option<Dirty>, job: Atom, argument: Term<'p>) -> Result<Term<'p>> {
    let wait = |millis| on_scheduler(cx, kind, || sleep(Duration::from_millis(millis)));
    let tell = |news: Atom| cx.send(argument, cx.term((news, cx.pid())));
    match job.name() {
        "wait" => wait(argument.decode()?),
        "send" => tell(Atom::OK)?,
        "copy" => {
            return Ok(cx.long_work(|| cx.term((0..1000).map(|_| cx.copy(argument)).collect::<Vec<_>>())));
        }
        "error" => {
            let is_known = matches!(
                argument.atom_name(),
                Some("notsup" | "undef" | "badarith" | "noproc" | "system_limit")
            );
            return Err(if is_known { cx.error(argument) } else { Error::Badarg });
        }
        "ready_wait6_done" => {
            tell(atom!(ready))?;
            wait(6000);
            tell(atom!(done))?;
        }
        "alive_waitexiting" | "alive_waitexitingonly" => {
            tell(atom!(alive))?;
            let process = cx.process();
            on_scheduler(cx, kind, || {
                while process.is_alive() {
                    sleep(Duration::from_millis(10));
                }
            });
        }
        "scheduler" if argument == atom!(type) => return Ok(on_scheduler(cx, kind, || name_of(kind)).into()),
        // It counts down by two with a change of scheduler for each step, and fails if it misses zero.
        "reschedule" => {
            let count: u32 = argument.decode()?;
            let kinds = [kind, None, Some(Dirty::Cpu), Some(Dirty::Io)].into_iter().cycle();
            kinds.take(count as usize / 2).for_each(|kind| on_scheduler(cx, kind, || ()));
            return count.is_multiple_of(2).then_some(Term::OK).ok_or(Error::Badarg);
        }
        _ => return Err(Error::Badarg),
    }
    Ok(Term::OK)
}
