//! The `system_info` items that are text in the format of a crash dump.

use super::memory;
use purlin_runtime::Context;
use purlin_runtime::process::Status;
use purlin_term::{Host, Pid, Term};

/// Nothing for another item.
pub fn report<'p>(cx: &'p Context, name: &str) -> Option<Term<'p>> {
    let text: String = match name {
        "info" => {
            let sizes = memory::measure(cx.node()).map(|(kind, bytes)| format!("{}: {bytes}\n", kind.name()));
            format!("=memory\n{}", sizes.concat())
        }
        "procs" => cx.node().pids().into_iter().filter_map(|pid| process(cx, pid)).collect(),
        "loaded" => {
            let modules =
                cx.subnode().modules(false).into_iter().map(|name| format!("{:?}\n", Term::from(name)));
            format!("Current code: {}\n{}", cx.node().code_memory(), modules.collect::<String>())
        }
        "dist" => format!("=node:{:?}\n", Term::from(cx.node().node_name().name)),
        _ => return None,
    };
    Some(cx.binary(text.as_bytes()))
}

/// What the signal half tells.
fn process(cx: &Context, pid: Pid) -> Option<String> {
    let process = cx.node().process(pid)?;
    let state = match process.status() {
        Status::Running => "Running",
        Status::Runnable => "Scheduled",
        Status::Waiting => "Waiting",
        Status::Suspended => "Suspended",
    };
    let name = process.name().map(|name| format!("Name: {:?}\n", Term::from(name))).unwrap_or_default();
    let call = process.initial_call();
    let [pid, module, function] = [pid.into(), call.module.into(), Term::from(call.function)];
    let (parent, links) = (process.parent().map_or(Term::NIL, Term::from), cx.list(process.links()));
    Some(format!(
        "=proc:{pid:?}\nState: {state}\n{name}Spawned as: {module:?}:{function:?}/{}\n\
         Spawned by: {parent:?}\nLink list: {links:?}\n",
        call.arity
    ))
}
