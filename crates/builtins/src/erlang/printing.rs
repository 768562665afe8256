//! Printing terms without the I/O system, and reading printed identifiers back.

use purlin_runtime::{Context, bif};
use purlin_term::external::Identifier;
use purlin_term::{Atom, Error, ExternalKind, Host, NodeName, Result, Term};
use std::io::{self, Write};

#[bif(erlang:display/1, effect = Writes, needs = Os)]
fn display(term: Term) -> bool {
    // The terminal may be in raw mode, where a line feed alone does not return the cursor.
    let mut line = Vec::new();
    for part in term.display().split(|&byte| byte == b'\n') {
        line.extend_from_slice(part);
        line.extend_from_slice(b"\r\n");
    }
    // This is the last resort for output, so there is nowhere to report a failure.
    let mut output = io::stdout().lock();
    _ = output.write_all(&line).and_then(|()| output.flush());
    true
}

#[bif(erts_internal:term_to_string/2, effect = Writes, needs = Nothing)]
fn term_to_string<'p>(cx: &'p Context, term: Term<'p>, limit: Term<'p>) -> Result<Term<'p>> {
    let limit = match limit.decode() {
        Ok(limit @ 2..=i32::MAX) => limit as usize,
        _ if limit == Atom::UNDEFINED => return Ok(cx.list(term.display())),
        _ => return Err(Error::Badarg),
    };
    let mut text = term.display_up_to(limit + 1);
    if text.len() > limit {
        text.splice(limit.., *b"... ");
    }
    Ok(cx.list(text))
}

#[bif(erlang:pid_to_list/1, effect = Pure, needs = Nothing)]
fn pid_to_list<'p>(cx: &'p Context, pid: Term<'p>) -> Result<Term<'p>> {
    printed_if(cx, pid, pid.is_pid())
}

#[bif(erlang:port_to_list/1, effect = Pure, needs = Nothing)]
fn port_to_list<'p>(cx: &'p Context, port: Term<'p>) -> Result<Term<'p>> {
    printed_if(cx, port, port.is_port())
}

/// It writes, because `list_to_ref/1` can find a resource only once it has been printed.
#[bif(erlang:ref_to_list/1, effect = Writes, needs = Nothing)]
fn ref_to_list<'p>(cx: &'p Context, reference: Term<'p>) -> Result<Term<'p>> {
    printed_if(cx, reference, reference.is_reference())
}

#[bif(erlang:fun_to_list/1, effect = Pure, needs = Nothing)]
fn fun_to_list<'p>(cx: &'p Context, fun: Term<'p>) -> Result<Term<'p>> {
    printed_if(cx, fun, fun.as_fun().is_some())
}

fn printed_if<'p>(cx: &'p Context, term: Term, right_type: bool) -> Result<Term<'p>> {
    if right_type { Ok(cx.list(term.display())) } else { Err(Error::Badarg) }
}

#[bif(erlang:list_to_pid/1, effect = Reads, needs = Node)]
fn list_to_pid<'p>(cx: &'p Context, text: Term<'p>) -> Result<Term<'p>> {
    let (node, numbers) = read_numbers(cx, text, "<")?;
    let [number, serial] = numbers[..] else { return Err(Error::Badarg) };
    identifier(cx, node, ExternalKind::Pid, &[number, serial])
}

#[bif(erlang:list_to_port/1, effect = Reads, needs = Node)]
fn list_to_port<'p>(cx: &'p Context, text: Term<'p>) -> Result<Term<'p>> {
    let (node, numbers) = read_numbers::<u64>(cx, text, "#Port<")?;
    let [number] = numbers[..] else { return Err(Error::Badarg) };
    identifier(cx, node, ExternalKind::Port, &[number as u32, (number >> 32) as u32])
}

#[bif(erlang:list_to_ref/1, effect = Reads, needs = Node)]
fn list_to_ref<'p>(cx: &'p Context, text: Term<'p>) -> Result<Term<'p>> {
    let (node, mut numbers) = read_numbers(cx, text, "#Ref<")?;
    numbers.reverse();
    if matches!(numbers.len(), 3 | 5) || node.is_some() {
        identifier(cx, node, ExternalKind::Reference, &numbers)
    } else {
        Err(Error::Badarg)
    }
}

/// The node and the numbers in `PrefixNode.N.N>`. The node is this one or one that has been connected.
fn read_numbers<T: TryFrom<u64>>(
    cx: &Context,
    text: Term,
    prefix: &str,
) -> Result<(Option<NodeName>, Vec<T>)> {
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let parse = |text: String| {
        let mut numbers = text.strip_prefix(prefix)?.strip_suffix('>')?.split('.').map(number);
        let node = match numbers.next()?? {
            0 => None,
            index => {
                let name = Atom::at(index.try_into().ok()?)?;
                Some(NodeName { name, creation: cx.node().remote()?.creation(name)? })
            }
        };
        Some((node, numbers.map(|number| number?.try_into().ok()).collect::<Option<_>>()?))
    };
    text.as_string().and_then(parse).ok_or(Error::Badarg)
}

fn identifier<'p>(
    cx: &'p Context,
    node: Option<NodeName>,
    kind: ExternalKind,
    numbers: &[u32],
) -> Result<Term<'p>> {
    Identifier { kind, node, numbers: numbers.into() }.to_term(cx, cx.node().node_name())
}
