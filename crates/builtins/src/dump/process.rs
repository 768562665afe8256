//! The sections about processes.

use super::survey;
use super::terms::{Binaries, Objects};
use purlin_runtime::process::{Process, Status};
use purlin_runtime::{Context, Frozen};
use purlin_term::{Pid, Term, atom};
use std::io::{self, Write};

/// One process's `=proc` section.
pub struct Summary {
    pub pid: Pid,
    pub text: String,
    /// Whether it told of its heap half.
    pub has_answered: bool,
}

/// The summaries of the frozen processes that are still alive.
pub fn summaries(cx: &Context, frozen: &Frozen) -> Vec<Summary> {
    let mut heap_halves = survey(cx, frozen.processes().iter().map(|&(pid, _)| pid), heap_half);
    let summary = |&(pid, status): &(Pid, Status)| {
        let heap_half = heap_halves.remove(&pid.0);
        let text =
            signal_half(cx, cx.node().process(pid)?, status) + heap_half.as_deref().unwrap_or_default();
        Some(Summary { pid, text, has_answered: heap_half.is_some() })
    };
    frozen.processes().iter().filter_map(summary).collect()
}

pub fn signal_half(cx: &Context, process: &Process, status: Status) -> String {
    let state = match status {
        Status::Running => "Running",
        Status::Runnable => "Scheduled",
        Status::Waiting => "Waiting",
        Status::Suspended => "Suspended",
    };
    let mut text = format!("=proc:{:?}\nState: {state}\n", Term::from(process.pid()));
    text.extend(process.name().map(|name| format!("Name: {:?}\n", Term::from(name))));
    let (call, parent) = (process.initial_call(), process.parent().map_or(Term::NIL, Term::from));
    let call = function_name(cx.term((call.module, call.function, call.arity)));
    text += &format!("Spawned as: {call}\nSpawned by: {parent:?}\n");

    let links = process.links().into_iter().map(|peer| format!("{:?}", cx.term(peer)));
    let monitors = process.monitors(cx).into_iter().map(|(_, target)| format!("{{to,{target:?},monitor}}"));
    let watchers =
        process.monitored_by().into_iter().map(|from| format!("{{from,{:?},monitor}}", cx.term(from)));
    let relations: Vec<_> = links.chain(monitors).chain(watchers).collect();
    if !relations.is_empty() {
        text += &format!("Link list: [{}]\n", relations.join(", "));
    }
    text
}

fn heap_half(cx: &Context) -> String {
    let sizes = cx.sizes();
    format!(
        "Message queue length: {}\nReductions: {}\nStack+heap: {}\nOldHeap: {}\nMemory: {}\nProgram counter: {}\n",
        cx.messages().len(),
        cx.reductions(),
        sizes.heap,
        sizes.old,
        sizes.bytes + cx.process().bytes(),
        function_name(cx.current_function()),
    )
}

/// `m:f/a` for a tuple that starts with those three.
fn function_name(function: Term) -> String {
    match function.as_tuple() {
        Some([module, name, arity, ..]) => format!("{module:?}:{name:?}/{arity:?}"),
        _ => "unknown function".into(),
    }
}

/// Writes the running process's calls, messages and dictionary, unless it is sensitive.
pub fn write_contents(cx: &Context, out: &mut impl Write, binaries: &mut Binaries) -> io::Result<()> {
    if cx.process().settings().sensitive {
        return Ok(());
    }
    let (pid, mut objects) = (Term::from(cx.pid()), Objects::default());
    writeln!(out, "=proc_stack:{pid:?}")?;
    for (depth, frame) in cx.backtrace().elements().enumerate() {
        let location =
            frame.as_tuple().and_then(|frame| frame.get(3)).into_iter().flat_map(|list| list.elements());
        let line = location.filter_map(Term::as_array).find(|&[key, _]| key == atom!(line));
        let line = line.map(|[_, line]| format!(", line {line:?}")).unwrap_or_default();
        writeln!(out, "{depth}:SReturn addr ({}{line})", function_name(frame))?;
    }
    if cx.messages().len() > 0 {
        writeln!(out, "=proc_messages:{pid:?}")?;
        cx.messages().try_for_each(|message| writeln!(out, "{}:N", objects.name(message)))?;
    }
    let dictionary = cx.dictionary_list();
    if !dictionary.is_nil() {
        writeln!(out, "=proc_dictionary:{pid:?}")?;
        dictionary.elements().try_for_each(|entry| writeln!(out, "{}", objects.name(entry)))?;
    }
    writeln!(out, "=proc_heap:{pid:?}")?;
    objects.write(cx, out, binaries)
}
