//! The sections about all but processes.

use super::ask;
use super::terms::{Binaries, Objects};
use crate::ets;
use purlin_runtime::{Context, Recipient};
use purlin_term::{Atom, Host, Term, atom};
use std::io::{Result, Write};

/// The most bytes that a timer's message is shown in.
const MESSAGE_BYTES: usize = 1000;

fn pairs(list: Option<Term<'_>>) -> impl Iterator<Item = [Term<'_>; 2]> {
    list.unwrap_or(Term::NIL).elements().filter_map(Term::as_array)
}

fn system_info<'p>(cx: &'p Context, item: Atom) -> Option<Term<'p>> {
    crate::erlang::system_info::system_info(cx, item.into()).ok()
}

/// `erlang:system_info(system_version)`, with its newline.
pub fn version(cx: &Context) -> String {
    system_info(cx, atom!(system_version)).and_then(Term::as_string).unwrap_or_default()
}

pub fn memory(cx: &Context, out: &mut impl Write) -> Result<()> {
    writeln!(out, "=memory")?;
    pairs(ask(cx, "erlang", "memory", &[])).try_for_each(|[kind, bytes]| writeln!(out, "{kind:?}: {bytes:?}"))
}

pub fn run_queues(cx: &Context, out: &mut impl Write) -> Result<()> {
    let mut lengths = (1..).zip(cx.node().run_queue_lengths());
    lengths.try_for_each(|(id, length)| writeln!(out, "=scheduler:{id}\nRun Queue Normal Length: {length}"))
}

pub fn ports(cx: &Context, out: &mut impl Write) -> Result<()> {
    for port in cx.node().ports() {
        let id = Term::from(port.id());
        writeln!(out, "=port:{id:?}\nState: CONNECTED\nConnected: {:?}", Term::from(port.connected()))?;
        let links: String = port.links().into_iter().map(|peer| format!("{:?}", cx.term(peer))).collect();
        if !links.is_empty() {
            writeln!(out, "Links: {links}")?;
        }
        let items = [
            ("Registered as", atom!(registered_name)),
            ("Port controls linked-in driver", atom!(name)),
            ("Input", atom!(input)),
            ("Output", atom!(output)),
            ("Queue", atom!(queue_size)),
        ];
        let item = |name: Atom| ask(cx, "erts_internal", "port_info", &[id, name.into()])?.as_array();
        let is_program = item(atom!(os_pid)).is_some_and(|[_, os_pid]| os_pid != Term::UNDEFINED);
        for (label, name) in items {
            let label =
                if is_program && name == atom!(name) { "Port controls external process" } else { label };
            if let Some([_, value]) = item(name) {
                let text = value.as_string().unwrap_or_else(|| format!("{value:?}"));
                writeln!(out, "{label}: {}", text.replace('\n', " "))?;
            }
        }
    }
    Ok(())
}

pub fn tables(cx: &Context, out: &mut impl Write) -> Result<()> {
    for table in ets::tables(cx) {
        let item =
            |name| ask(cx, "ets", "info", &[table, Atom::builtin(name).into()]).unwrap_or(Term::UNDEFINED);
        let id = if item("named_table") == Term::TRUE { item("name") } else { table };
        writeln!(out, "=ets:{:?}\nTable: {id:?}", item("owner"))?;
        let items = [
            ("Name", "name"),
            ("Objects", "size"),
            ("Words", "memory"),
            ("Type", "type"),
            ("Protection", "protection"),
            ("Compressed", "compressed"),
            ("Write Concurrency", "write_concurrency"),
            ("Read Concurrency", "read_concurrency"),
        ];
        items.into_iter().try_for_each(|(label, name)| writeln!(out, "{label}: {:?}", item(name)))?;
    }
    Ok(())
}

pub fn timers(cx: &Context, out: &mut impl Write) -> Result<()> {
    let mut text = Vec::new();
    cx.node().each_timer(|recipient, message, millis| {
        let recipient = match recipient {
            Recipient::Pid(pid) => Term::from(pid),
            Recipient::Name(name) => name.into(),
        };
        let message = String::from_utf8_lossy(&message.display_up_to(MESSAGE_BYTES)).replace('\n', " ");
        _ = writeln!(text, "=timer:{recipient:?}\nMessage: {message}\nTime left: {millis}");
    });
    out.write_all(&text)
}

pub fn distribution(cx: &Context, out: &mut impl Write) -> Result<()> {
    let name = cx.node().node_name().name;
    writeln!(out, "=node:{:?}", Term::from(name))?;
    if name == atom!("nonode@nohost") {
        return writeln!(out, "=no_distribution");
    }
    let visible: Vec<_> = ask(cx, "erlang", "nodes", &[]).unwrap_or(Term::NIL).elements().collect();
    for (channel, [node, controller]) in (1..).zip(pairs(system_info(cx, atom!(dist_ctrl)))) {
        let kind = if visible.contains(&node) { "visible" } else { "hidden" };
        writeln!(out, "={kind}_node:{channel}\nName: {node:?}\nController: {controller:?}")?;
    }
    Ok(())
}

pub fn modules(cx: &Context, out: &mut impl Write) -> Result<()> {
    writeln!(out, "=loaded_modules\nCurrent code: {}", cx.node().code_memory())?;
    for module in cx.subnode().modules(false) {
        if let Some(instance) = cx.subnode().current_version(module) {
            writeln!(out, "=mod:{:?}\nCurrent size: {}", Term::from(module), instance.bytes())?;
        }
    }
    Ok(())
}

pub fn persistent_terms(cx: &Context, out: &mut impl Write, binaries: &mut Binaries) -> Result<()> {
    let mut objects = Objects::default();
    writeln!(out, "=persistent_terms")?;
    for [key, value] in pairs(Some(cx.persistent_list())) {
        writeln!(out, "{}|{}", objects.name(key), objects.name(value))?;
    }
    writeln!(out, "=literals")?;
    objects.write(cx, out, binaries)
}

/// The newest come first, since a leak of atoms shows there.
pub fn atoms(out: &mut impl Write) -> Result<()> {
    writeln!(out, "=atoms")?;
    let mut atoms = (0..Atom::count() as u32).rev().filter_map(Atom::at);
    atoms.try_for_each(|atom| writeln!(out, "{:?}", Term::from(atom)))
}
