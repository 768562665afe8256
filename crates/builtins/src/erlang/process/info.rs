//! `process_info`.
//!
//! Items of the signal half are read at once. Those of the heap half are worked out by the process
//! itself at its next safe point, unless it waits in a system call.

use super::flags::{priority_name, setting};
use super::local_pid;
use super::request::{await_answer, request};
use crate::dirty;
use purlin_runtime::process::{Process, Relation, Status};
use purlin_runtime::{Context, Node, Sizes, Stored, bif};
use purlin_term::{Atom, Error, Heap, ListBuilder, Pid, Result, Term, atom};
use std::io::Write;
use std::sync::LazyLock;

/// What `process_info/1` gives, after the registered name if there is one.
const DEFAULT_ITEMS: [&str; 16] = [
    "current_function",
    "initial_call",
    "status",
    "message_queue_len",
    "links",
    "dictionary",
    "trap_exit",
    "error_handler",
    "priority",
    "group_leader",
    "total_heap_size",
    "heap_size",
    "stack_size",
    "reductions",
    "garbage_collection",
    "suspending",
];

/// The items that `process_info/1` leaves out, and that each release has.
const OTHER_ITEMS: &str = "registered_name monitors monitored_by parent trace sequential_trace_token last_calls \
    min_heap_size min_bin_vheap_size fullsweep_after max_heap_size message_queue_data async_dist messages \
    current_stacktrace backtrace label current_location memory garbage_collection_info binary magic_ref catchlevel";

/// The name of each item.
pub fn items() -> impl Iterator<Item = Atom> {
    DEFAULT_ITEMS.into_iter().chain(OTHER_ITEMS.split_whitespace()).map(Atom::builtin)
}

/// How an item is found.
#[derive(Clone, Copy)]
enum Reader {
    /// From the signal half of any process.
    Signals(for<'p> fn(&'p Heap, &Process) -> Term<'p>),
    /// From the running process.
    Body(fn(&Context) -> Term<'_>),
    /// As `Body`, but an empty list for a sensitive process.
    Private(fn(&Context) -> Term<'_>),
    /// From the running process's sizes, as they were before the answer added to them.
    Size(for<'p> fn(&'p Context, &Sizes) -> Term<'p>),
    Setting(&'static str),
    Status,
    DictionaryEntry,
}

fn reader(item: Term) -> Option<Reader> {
    use Reader::{Body, Private, Signals, Size};
    if item.as_array().is_some_and(|[name, _key]| name == atom!(dictionary)) {
        return Some(Reader::DictionaryEntry);
    }
    Some(match item.atom_name()? {
        "status" => Reader::Status,
        "registered_name" => Signals(|_, process| process.name().map_or(Term::NIL, Term::from)),
        "links" => Signals(|heap, process| {
            let local = process.links().into_iter().map(|peer| peer.term());
            heap.list(local.chain(process.related_remotely(Relation::Linked, heap)))
        }),
        "monitors" => Signals(|heap, process| heap.list(process.monitors(heap))),
        "monitored_by" => Signals(|heap, process| {
            let local = process.monitored_by().into_iter().map(Term::from).chain(process.watched_by(heap));
            heap.list(local.chain(process.related_remotely(Relation::Watching, heap)))
        }),
        "priority_messages" => Signals(|_, process| process.has_priority_source().into()),
        "trap_exit" => Signals(|_, process| process.traps_exits().into()),
        "priority" => Signals(|_, process| priority_name(process.priority()).into()),
        "group_leader" => Signals(|heap, process| process.group_leader().copy_to(heap)),
        "parent" => Signals(|heap, process| match process.remote_parent() {
            Some(parent) => parent.copy_to(heap),
            None => process.parent().map_or(Term::UNDEFINED, Term::from),
        }),
        "initial_call" => Signals(|heap, process| {
            let call = process.initial_call();
            heap.term((call.module, call.function, call.arity))
        }),
        "suspending" => Body(|cx| {
            // A suspension is outstanding until the other process has answered the request.
            let is_outstanding = |pid| cx.node().process(pid).is_some_and(Process::has_tasks);
            let entry = |(pid, count)| if is_outstanding(pid) { (pid, 0, count) } else { (pid, count, 0) };
            cx.list(cx.process().suspending().into_iter().map(entry))
        }),
        "trace" => {
            Body(|cx| cx.term(cx.node().traces(cx.pid()).iter().fold(0, |all, one| all | one.flags.0)))
        }
        "sequential_trace_token" => Body(|cx| cx.token().map_or(Term::NIL, |token| token.term(cx))),
        // No process can have its calls saved.
        "last_calls" => Body(|cx| cx.node().last_calls(cx, cx.pid())),
        name @ ("min_heap_size" | "min_bin_vheap_size" | "fullsweep_after" | "max_heap_size"
        | "message_queue_data" | "async_dist") => Reader::Setting(name),
        "messages" => Private(|cx| cx.list(cx.messages())),
        "dictionary" => Private(|cx| cx.dictionary_list()),
        "current_stacktrace" => Private(stack_trace),
        "backtrace" => Body(|cx| cx.binary(backtrace_text(cx).as_bytes())),
        "label" => Body(|cx| dictionary_entry(cx, atom!("$process_label").into())),
        "message_queue_len" => Body(|cx| cx.term(cx.messages().len() + cx.process().unreadable_count())),
        "current_function" => Body(current_function),
        "current_location" => Body(current_location),
        "error_handler" => Body(|cx| cx.error_handler().into()),
        "reductions" => Body(|cx| cx.term(cx.reductions())),
        "memory" => Size(|cx, sizes| cx.term(sizes.bytes + cx.process().bytes())),
        "stack_size" => Size(|cx, sizes| cx.term(sizes.stack)),
        "heap_size" => Size(|cx, sizes| cx.term(sizes.heap)),
        "total_heap_size" => Size(|cx, sizes| cx.term(sizes.heap + sizes.old)),
        "garbage_collection" => Body(garbage_collection),
        "garbage_collection_info" => Size(|cx, sizes| cx.list(cx.collection_sizes_at(sizes))),
        "binary" => Body(|cx| held(cx, true)),
        "magic_ref" => Body(|cx| held(cx, false)),
        "catchlevel" => Body(|cx| cx.term(cx.catch_level())),
        _ => return None,
    })
}

fn current_function(cx: &Context) -> Term<'_> {
    match cx.blocked_in() {
        Some(bif) => cx.term((Atom::builtin(bif.module), Atom::builtin(bif.function), bif.arity)),
        None => cx.current_function(),
    }
}

/// A function without a location.
fn bare_frame<'p>(cx: &'p Context, mfa: Term<'p>) -> Term<'p> {
    mfa.as_tuple().map_or(mfa, |mfa| cx.draft_tuple_from(&[mfa, &[Term::NIL]]).finish())
}

fn stack_trace(cx: &Context) -> Term<'_> {
    match cx.blocked_in() {
        Some(_) => cx.cons(bare_frame(cx, current_function(cx)), cx.backtrace()),
        None => cx.backtrace(),
    }
}

/// A process in a long call runs on, and can be suspended only afterwards.
fn status_of(node: &Node, process: &Process) -> Status {
    match process.status() {
        Status::Running if dirty::is_waiting(node, process.pid()) => Status::Runnable,
        Status::Suspended if node.is_away(process.pid()) => Status::Running,
        status => status,
    }
}

fn dictionary_entry<'p>(cx: &'p Context, key: Term<'p>) -> Term<'p> {
    cx.dictionary_get(key).filter(|_| !cx.process().settings().sensitive).unwrap_or(Term::UNDEFINED)
}

fn current_location(cx: &Context) -> Term<'_> {
    let function = current_function(cx);
    let Some(mfa) = function.as_tuple() else { return function };
    let is_current = |frame: &Term| frame.as_tuple().is_some_and(|frame| frame.starts_with(mfa));
    let top = cx.backtrace().elements().next().filter(is_current);
    top.unwrap_or_else(|| bare_frame(cx, function))
}

fn backtrace_text(cx: &Context) -> String {
    let frames = if cx.process().settings().sensitive { Term::NIL } else { cx.backtrace() };
    let line = |[module, function, arity, location]: [Term; 4]| {
        format!("{module:?}:{function:?}/{arity:?} {location:?}\n")
    };
    frames.elements().filter_map(Term::as_array).map(line).collect()
}

fn garbage_collection(cx: &Context) -> Term<'_> {
    let settings = cx.process().settings();
    let names =
        [atom!(max_heap_size), atom!(min_bin_vheap_size), atom!(min_heap_size), atom!(fullsweep_after)];
    let settings = names.into_iter().filter_map(|name| Some((name, setting(cx, &settings, name.name())?)));
    cx.list(settings.chain([(atom!(minor_gcs), cx.term(cx.sizes().minor_collections))]))
}

fn held(cx: &Context, binaries: bool) -> Term<'_> {
    let held = cx.held().into_iter().filter(|held| held.is_binary == binaries);
    cx.list(held.map(|held| (held.address, held.bytes, held.count)))
}

/// `{Item, Value}`. An item of the heap half needs `process` to be the running one.
fn describe<'p>(
    cx: &'p Context,
    process: &Process,
    (status, sizes): (Status, &Sizes),
    item: Term<'p>,
) -> Option<Term<'p>> {
    let value = match reader(item)? {
        Reader::Signals(read) => read(cx, process),
        Reader::Private(_) if process.settings().sensitive => Term::NIL,
        Reader::Body(read) | Reader::Private(read) => read(cx),
        Reader::Size(read) => read(cx, sizes),
        Reader::Setting(name) => setting(cx, &process.settings(), name)?,
        Reader::DictionaryEntry => dictionary_entry(cx, *item.as_tuple()?.last()?),
        Reader::Status => status.atom().into(),
    };
    Some(cx.term((item, value)))
}

/// The result for one valid item or a list of them.
fn answer<'p>(cx: &'p Context, process: &Process, status: Status, items: Term<'p>) -> Term<'p> {
    let reads_messages = |item: Term| item == atom!(messages) || item == atom!(total_heap_size);
    if reads_messages(items) || items.elements().any(reads_messages) {
        process.reject_unreadable();
    }
    let before = (status, &cx.sizes());
    if items.is_list() {
        cx.list(items.elements().filter_map(|item| describe(cx, process, before, item)))
    } else if items == atom!(registered_name) {
        process.name().map_or(Term::NIL, |name| cx.term((items, name)))
    } else {
        describe(cx, process, before, items).unwrap_or(Term::UNDEFINED)
    }
}

/// Programs poll this to shed load, so a process that sleeps is not woken for it.
fn queue_len_at_once(cx: &Context, pid: Pid, process: &Process) -> Option<usize> {
    let readable = if pid == cx.pid() { cx.message_count() } else { process.message_count_if_asleep()? };
    Some(readable + process.unreadable_count()).filter(|_| cx.node().is_alive(pid))
}

#[bif(erlang:process_info/1, effect = Control, needs = Nothing)]
fn process_info<'p>(cx: &'p Context, pid: Term<'p>) -> Result<Term<'p>> {
    let mut items = ListBuilder::new(cx);
    if pid.as_pid().and_then(|pid| cx.node().process(pid)?.name()).is_some() {
        items.push(atom!(registered_name));
    }
    static NAMES: LazyLock<[Atom; 16]> = LazyLock::new(|| DEFAULT_ITEMS.map(Atom::builtin));
    NAMES.iter().for_each(|&item| items.push(item));
    process_info_items(cx, pid, items.finish())
}

#[bif(erlang:process_info/2, effect = Control, needs = Nothing)]
fn process_info_items<'p>(cx: &'p Context, pid: Term<'p>, items: Term<'p>) -> Result<Term<'p>> {
    let pid = local_pid(cx, pid)?;
    let process = pid.and_then(|pid| cx.node().process(pid));
    if items == atom!(message_queue_len)
        && let Some(len) = pid.zip(process).and_then(|(pid, process)| queue_len_at_once(cx, pid, process))
    {
        return Ok(cx.term((items, len)));
    }
    let list = if items.is_list() { items } else { cx.cons(items, Term::NIL) };
    let mut needs_body = false;
    for item in list.as_list().ok_or(Error::Badarg)? {
        let exists = item != atom!(priority_messages) || cx.node().config.release.priority_messages;
        match reader(item).filter(|_| exists).ok_or(Error::Badarg)? {
            Reader::Body(_) | Reader::Private(_) | Reader::Size(_) | Reader::DictionaryEntry => {
                needs_body = true
            }
            Reader::Signals(_) | Reader::Setting(_) | Reader::Status => {}
        }
    }
    let Some((pid, process)) = pid.zip(process) else { return Ok(Term::UNDEFINED) };
    // Read before the request wakes the process.
    let status = status_of(cx.node(), process);
    if needs_body && pid != cx.pid() {
        let items = Stored::new(items);
        let request =
            request(cx, pid, Atom::UNDEFINED, move |cx| answer(cx, cx.process(), status, items.copy_to(cx)));
        return Err(await_answer(cx, request));
    }
    let answer = answer(cx, process, status, items);
    // If the process has ended meanwhile, its record may have told of another.
    Ok(if cx.node().is_alive(pid) { answer } else { Term::UNDEFINED })
}

#[bif(erts_internal:process_display/2, effect = Control, needs = Os)]
fn process_display<'p>(cx: &'p Context, pid: Term<'p>, what: Term<'p>) -> Term<'p> {
    let display = |pid: Pid| {
        request(cx, pid, atom!(badarg), |cx| {
            _ = std::io::stderr().write_all(backtrace_text(cx).as_bytes());
            Term::TRUE
        })
    };
    if what != atom!(backtrace) {
        atom!(badopt).into()
    } else {
        pid.as_pid().map_or(atom!(badarg).into(), display)
    }
}
