//! Spawning.

use super::flags::{binding, priority, set_setting};
use super::monitors::monitor_options;
use super::{each_option, named, priority_option};
use purlin_runtime::process::{MonitorOptions, Priority, SpawnOptions, with_scratch};
use purlin_runtime::trace::SpawnRequest;
use purlin_runtime::{Context, Node, bif};
use purlin_term::{Atom, Error, List, Pid, Reference, Result, Term, atom};

/// The options of `spawn_request` that say how it answers.
pub struct Replies<'p> {
    pub tag: Term<'p>,
    pub on_success: bool,
    pub on_error: bool,
}

impl<'p> Replies<'p> {
    /// Splits them from the other options. An invalid `reply` stays among those.
    pub fn extract(cx: &'p Context, options: List<'p>) -> (Replies<'p>, Term<'p>) {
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

    /// Tells `parent` the new pid or the atom that says why there is none, if it wants to know.
    pub fn send(&self, node: &'static Node, parent: Pid, request: Reference, outcome: Term) {
        let (verdict, is_wanted) =
            if outcome.is_atom() { (Atom::ERROR, self.on_error) } else { (Atom::OK, self.on_success) };
        if is_wanted {
            with_scratch(|heap| node.send(parent, heap.term((self.tag, request, verdict, outcome))));
        }
    }
}

/// The options of `spawn_opt/4`. A monitor's reference is made for `parent`.
#[inline]
pub fn spawn_options<'p>(node: &Node, parent: Pid, list: Term<'p>) -> Option<SpawnOptions<'p>> {
    let mut options = SpawnOptions::default();
    let mut monitor = None;
    each_option(list, |option| {
        if option == atom!(link) {
            (options.link, options.link_has_priority) = (true, false);
        } else if option == atom!(monitor) {
            monitor = Some(MonitorOptions::default());
        } else {
            match named(option)? {
                ("monitor", list) => monitor = Some(monitor_options(node, list)?),
                ("link", list) if node.config.release.priority_messages => {
                    (options.link, options.link_has_priority) = (true, priority_option(node, list)?)
                }
                ("priority", level) => options.priority = priority(level)?,
                ("scheduler", id) => options.scheduler = binding(node, id)?,
                ("sensitive" | "save_calls", _) => return None,
                (name, value) => {
                    let defaults = node.process_defaults();
                    set_setting(options.settings.get_or_insert(defaults), &defaults, name, value)?
                }
            }
        }
        Some(())
    })?;
    options.monitor = monitor.map(|monitor| (monitor.reference(parent), monitor));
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

/// Returns once every online scheduler has run a process, which is how `heart` finds one that is stuck.
#[bif(erts_internal:system_check/1, effect = Control, needs = Node)]
fn system_check<'p>(cx: &'p Context, what: Term) -> Result<Term<'p>> {
    if what != atom!(schedulers) {
        return Err(Error::Badarg);
    }
    let (node, answer) = (cx.node(), cx.term(Reference::unique()));
    let send = (atom!(erlang), atom!(send), cx.list([cx.pid().into(), answer]));
    for id in 1..=node.config.schedulers {
        // An answer is awaited for each, so any scheduler stands in for one that is offline.
        let scheduler = if id <= node.schedulers_online() { id as u16 } else { 0 };
        start(
            cx,
            send,
            &SpawnOptions { scheduler, priority: Priority::Max, ..SpawnOptions::default() },
            drop,
        )?;
    }
    Err(cx.tail_call(atom!(erts_internal), atom!(gather_system_check_result), &[answer]))
}

#[bif(erlang:spawn_opt/4, effect = Writes, needs = Nothing)]
fn spawn_opt<'p>(
    cx: &'p Context,
    module: Atom,
    function: Atom,
    arguments: List<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    let options = spawn_options(cx.node(), cx.pid(), options).ok_or_else(|| cx.badarg(atom!(badopt)))?;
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
    let (replies, list) = Replies::extract(cx, options);
    let options = spawn_options(cx.node(), cx.pid(), list);
    let request =
        options.and_then(|options| options.monitor).map_or_else(Reference::unique, |(monitor, _)| monitor);
    let outcome = options.ok_or(atom!(badopt)).and_then(|options| {
        let (id, is_answered) = (cx.term(request), replies.on_success);
        let shown = SpawnRequest::Local { id, options: list, reply_tag: replies.tag, is_answered };
        let options = SpawnOptions { request: Some(&shown), ..options };
        let announce = |pid: Pid| replies.send(cx.node(), cx.pid(), request, pid.into());
        start(cx, (module, function, arguments), &options, announce).map_err(|_| atom!(system_limit))
    });
    if let Err(why) = outcome {
        replies.send(cx.node(), cx.pid(), request, why.into());
    }
    cx.term(request)
}
