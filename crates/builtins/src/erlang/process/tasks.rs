//! Having a process collect, check its code, yield, or stand still.

use super::flags::priority;
use super::request::{Reply, await_answer, request};
use super::{each_option, local_pid, named};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Pid, Result, Term, atom};

/// The most that one `bump_reductions` counts for.
const MAX_BUMP: usize = 4000;

fn is_major(mode: Term) -> Result<bool> {
    (mode == atom!(major) || mode == atom!(minor)).then(|| mode == atom!(major)).ok_or(Error::Badarg)
}

#[bif(erts_internal:garbage_collect/1, effect = Control, needs = Nothing)]
fn garbage_collect(cx: &Context, mode: Term) -> Result<bool> {
    let major = is_major(mode)?;
    _ = cx.node().run_on(cx.pid(), Box::new(move |cx| cx.collect(major)));
    cx.heed_signals();
    Ok(true)
}

#[bif(erts_internal:check_process_code/1, effect = Control, needs = Nothing)]
fn check_process_code(cx: &Context, module: Atom) -> Result<bool> {
    Err(await_answer(cx, request(cx, cx.pid(), Atom::FALSE, move |cx| cx.uses_old_code(module).into())))
}

#[bif(erts_internal:request_system_task/3, effect = Control, needs = Nothing)]
fn request_system_task(cx: &Context, target: Term, level: Term, task: Term) -> Result<Atom> {
    request_system_task_for(cx, cx.pid(), target, level, task)
}

#[bif(erts_internal:request_system_task/4, effect = Control, needs = Node)]
fn request_system_task_for(
    cx: &Context,
    requester: Pid,
    target: Term,
    level: Term,
    task: Term,
) -> Result<Atom> {
    let target = local_pid(cx, target)?;
    let Some(&[kind, id, ref argument @ ..]) = task.as_tuple() else { return Err(Error::Badarg) };
    let argument = argument.first().copied().unwrap_or(Term::NIL);
    let level = if level == atom!(inherit) {
        cx.process().priority()
    } else {
        priority(level).ok_or(Error::Badarg)?
    };
    let reply = || {
        let mut reply = Reply::new(cx, requester, &[kind, id], Atom::FALSE);
        reply.priority = level;
        reply
    };
    match kind.atom_name() {
        Some("system_task_test") => reply().ask(target, |_| Term::TRUE),
        Some("garbage_collect") => {
            let major = is_major(argument)?;
            reply().ask(target, move |cx| {
                cx.collect(major);
                Term::TRUE
            });
        }
        Some("check_process_code") => {
            let module = argument.decode()?;
            reply().inspect(target, move |cx| cx.uses_old_code(module).into());
        }
        _ => return Err(Error::Badarg),
    }
    cx.heed_signals();
    Ok(Atom::OK)
}

#[bif(erts_literal_area_collector:send_copy_request/3, effect = Control, needs = Node)]
fn send_copy_request<'p>(cx: &'p Context, target: Pid, area: Term<'p>, how: Atom) -> Atom {
    let envelope = [atom!(copy_literals).into(), cx.term((area, how, target))];
    Reply::new(cx, cx.pid(), &envelope, Atom::OK).ask(Some(target), |cx| {
        cx.release_literals();
        Term::OK
    });
    cx.heed_signals();
    Atom::OK
}

#[bif(erlang:bump_reductions/1, effect = Control, needs = Nothing)]
fn bump_reductions(cx: &Context, count: Term) -> Result<bool> {
    let count = count.as_small().and_then(|count| usize::try_from(count).ok()).ok_or(Error::Badarg)?;
    cx.charge(count.min(MAX_BUMP));
    Ok(true)
}

#[bif(erlang:yield/0, effect = Control, needs = Nothing)]
fn yield_now(cx: &Context) -> bool {
    cx.end_slice();
    true
}

/// Returns the result, an error's reason, or the reference of a message that will hold one of those.
#[bif(erts_internal:suspend_process/2, effect = Writes, needs = Nothing)]
fn suspend_process<'p>(cx: &'p Context, target: Term<'p>, options: Term<'p>) -> Term<'p> {
    let (mut waits, mut reply_tag, mut unless_suspending) = (true, None, false);
    let parsed = each_option(options, |option| {
        match (option.atom_name(), named(option)) {
            (Some("unless_suspending"), _) => unless_suspending = true,
            (Some("asynchronous"), _) => waits = false,
            (_, Some(("asynchronous", tag))) => (waits, reply_tag) = (false, Some(tag)),
            _ => return None,
        }
        Some(())
    });
    let Some(target) = target.as_pid().filter(|&pid| pid != cx.pid()) else { return atom!(badarg).into() };
    if parsed.is_none() {
        return atom!(badopt).into();
    }
    let suspends = !unless_suspending || cx.suspensions(target) == 0;
    let is_alive = if suspends { cx.suspend(target) } else { cx.node().is_alive(target) };
    let failure = if is_alive { atom!(exited) } else { atom!(badarg) };
    // A process that runs a task is at a safe point, where it sees that it is suspended.
    if waits {
        return request(cx, target, failure, move |_| suspends.into());
    }
    if let Some(tag) = reply_tag {
        Reply::new(cx, cx.pid(), &[tag], failure).ask(Some(target), |cx| {
            Term::from(if cx.process().is_suspended() { atom!(suspended) } else { atom!(not_suspended) })
        });
    }
    suspends.into()
}

#[bif(erlang:resume_process/1, effect = Writes, needs = Nothing)]
fn resume_process(cx: &Context, target: Pid) -> Result<bool> {
    cx.resume(target).then_some(true).ok_or(Error::Badarg)
}
