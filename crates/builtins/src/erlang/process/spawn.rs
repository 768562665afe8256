//! Spawning.

use super::flags::{binding, priority, set_setting};
use super::monitors::{local_reference, monitor_options};
use super::{each_option, named};
use purlin_runtime::process::{MonitorOptions, SpawnOptions};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, List, Pid, Reference, Result, Term, atom};

/// The options of `spawn_request` that say how it answers.
struct Replies<'p> {
    tag: Term<'p>,
    on_success: bool,
    on_error: bool,
}

impl<'p> Replies<'p> {
    /// Splits them from the other options. An invalid `reply` stays among those.
    fn extract(cx: &'p Context, options: List<'p>) -> (Replies<'p>, Term<'p>) {
        let mut replies = Replies { tag: atom!(spawn_reply).into(), on_success: true, on_error: true };
        let others = cx.list(options.iter().filter(|&option| replies.take(option).is_none()));
        (replies, others)
    }

    fn take(&mut self, option: Term<'p>) -> Option<()> {
        match named(option)? {
            ("reply_tag", tag) => self.tag = tag,
            ("reply", when) => {
                (self.on_success, self.on_error) = match when.atom_name()? {
                    "yes" => (true, true),
                    "no" => (false, false),
                    "success_only" => (true, false),
                    "error_only" => (false, true),
                    _ => return None,
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn send(&self, cx: &'p Context, request: Reference, outcome: std::result::Result<Pid, Atom>) {
        match outcome {
            Ok(pid) if self.on_success => cx.send_to(cx.pid(), cx.term((self.tag, request, Atom::OK, pid))),
            Err(why) if self.on_error => cx.send_to(cx.pid(), cx.term((self.tag, request, Atom::ERROR, why))),
            _ => {}
        }
    }
}

#[inline]
fn spawn_options<'p>(cx: &Context, list: Term<'p>) -> Option<SpawnOptions<'p>> {
    let mut options = SpawnOptions::default();
    let mut monitor = None;
    each_option(list, |option| {
        if option == atom!(link) {
            options.link = true;
        } else if option == atom!(monitor) {
            monitor = Some(MonitorOptions::default());
        } else {
            match named(option)? {
                ("monitor", list) => monitor = Some(monitor_options(list)?),
                ("priority", level) => options.priority = priority(level)?,
                ("scheduler", id) => options.scheduler = binding(cx, id)?,
                ("sensitive" | "save_calls", _) => return None,
                (name, value) => {
                    let defaults = cx.node().process_defaults();
                    set_setting(options.settings.get_or_insert(defaults), &defaults, name, value)?
                }
            }
        }
        Some(())
    })?;
    options.monitor = monitor.map(|monitor| (monitor.reference(cx.pid()), monitor));
    options.settings.is_none_or(|settings| settings.is_consistent()).then_some(options)
}

#[inline]
fn start(
    cx: &Context,
    (module, function, arguments): (Atom, Atom, Term),
    options: &SpawnOptions,
    announce: impl FnOnce(Pid),
) -> Result<Pid> {
    cx.spawn(module, function, arguments, options, announce).inspect_err(|&error| {
        if error == Error::SystemLimit {
            cx.node().log_error("~s~n", cx.list([cx.string("Too many processes\n")]));
        }
    })
}

#[bif(erlang:spawn/3, effect = Writes, needs = Nothing)]
fn spawn(cx: &Context, module: Atom, function: Atom, arguments: Term) -> Result<Pid> {
    start(cx, (module, function, arguments), &SpawnOptions::default(), drop)
}

#[bif(erlang:spawn_link/3, effect = Writes, needs = Nothing)]
fn spawn_link(cx: &Context, module: Atom, function: Atom, arguments: Term) -> Result<Pid> {
    start(cx, (module, function, arguments), &SpawnOptions { link: true, ..SpawnOptions::default() }, drop)
}

#[bif(erts_internal:spawn_system_process/3, effect = Writes, needs = Node)]
fn spawn_system_process(cx: &Context, module: Atom, function: Atom, arguments: Term) -> Result<Pid> {
    start(
        cx,
        (module, function, arguments),
        &SpawnOptions { is_system: true, ..SpawnOptions::default() },
        drop,
    )
}

#[bif(erlang:spawn_opt/4, effect = Writes, needs = Nothing)]
fn spawn_opt<'p>(
    cx: &'p Context,
    module: Atom,
    function: Atom,
    arguments: List<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    let options = spawn_options(cx, options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let pid = start(cx, (module, function, arguments.term()), &options, drop)?;
    Ok(options.monitor.map_or(pid.into(), |(monitor, _)| cx.term((pid, monitor))))
}

#[bif(erts_internal:spawn_request/4, effect = Writes, needs = Nothing)]
fn spawn_request<'p>(
    cx: &'p Context,
    module: Term<'p>,
    function: Term<'p>,
    arguments: Term<'p>,
    options: Term<'p>,
) -> Term<'p> {
    let (Some(module), Some(function), Some(_)) = (module.as_atom(), function.as_atom(), arguments.as_list())
    else {
        return atom!(badarg).into();
    };
    let Some(options) = options.as_list() else { return atom!(badopt).into() };
    let (replies, options) = Replies::extract(cx, options);
    let options = spawn_options(cx, options);
    let request =
        options.and_then(|options| options.monitor).map_or_else(Reference::unique, |(monitor, _)| monitor);
    let outcome = options.ok_or(atom!(badopt)).and_then(|options| {
        let announce = |pid| replies.send(cx, request, Ok(pid));
        start(cx, (module, function, arguments), &options, announce).map_err(|_| atom!(system_limit))
    });
    if outcome.is_err() {
        replies.send(cx, request, outcome);
    }
    cx.term(request)
}

/// No other node can be reached, so the request fails at once.
#[bif(erts_internal:dist_spawn_request/4, effect = Writes, needs = Nothing)]
fn dist_spawn_request<'p>(
    cx: &'p Context,
    node: Term<'p>,
    call: Term<'p>,
    options: Term<'p>,
    caller: Atom,
) -> Term<'p> {
    let is_valid = node.is_atom() && call.decode::<(Atom, Atom, List)>().is_ok();
    let Some(options) = options.as_list().filter(|_| is_valid) else { return atom!(badarg).into() };
    let is_spawn_opt = caller == atom!(spawn_opt);
    let (replies, _) = Replies::extract(cx, options);
    let request = Reference::unique();
    if is_spawn_opt {
        cx.send_to(cx.pid(), cx.term((atom!(spawn_reply), request, Atom::ERROR, atom!(noconnection))));
        let is_monitor =
            |option: Term| option == atom!(monitor) || matches!(named(option), Some(("monitor", _)));
        return cx.term((request, options.iter().any(is_monitor)));
    }
    replies.send(cx, request, Err(atom!(noconnection)));
    cx.term(request)
}

/// Every request is answered before `spawn_request` returns, so none can be abandoned.
#[bif(erlang:spawn_request_abandon/1, effect = Writes, needs = Nothing)]
fn spawn_request_abandon(request: Term) -> Result<bool> {
    local_reference(request).map(|_| false)
}
