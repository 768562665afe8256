//! The menu that Ctrl-C opens.

use super::{crash, node, process};
use purlin_runtime::{Context, Frozen, Peer};
use purlin_term::atom;
use std::io::{self, IsTerminal, Write};

const MENU: &str = "BREAK: (a)bort (A)bort with dump (c)ontinue (p)roc info (i)nfo\n       \
    (l)oaded (v)ersion (k)ill (D)b-tables (d)istribution\n";

/// Offers the menu on standard input and output, and returns when the node is to carry on.
pub fn run(cx: &Context, frozen: &Frozen) {
    // With standard output gone, the keys still work.
    let show = |text: &[u8]| _ = io::stdout().write_all(text).and_then(|()| io::stdout().flush());
    // Completions may stand below the cursor.
    let clear = if io::stdin().is_terminal() && io::stdout().is_terminal() { "\x1b[J" } else { "" };
    show(format!("\n{clear}{MENU}").as_bytes());
    let processes = |out: &mut Vec<u8>| {
        process::summaries(cx, frozen).iter().try_for_each(|summary| out.write_all(summary.text.as_bytes()))
    };
    let mut text = Vec::new();
    let out = &mut text;
    _ = loop {
        match key(cx) {
            b'a' | b'q' => cx.node().halt(0, false),
            b'A' => crash::dump_and_halt(cx, frozen, "Crash dump requested by user"),
            b'c' => return,
            b'p' => break processes(out),
            b'o' => break node::ports(cx, out),
            b'i' => {
                break node::memory(cx, out).and_then(|()| processes(out)).and_then(|()| {
                    [node::ports, node::tables, node::timers, node::distribution]
                        .into_iter()
                        .try_for_each(|section| section(cx, out))
                });
            }
            b'l' => break node::modules(cx, out),
            b'v' => break out.write_all(node::version(cx).as_bytes()),
            b'd' => break node::distribution(cx, out),
            b'D' => break node::tables(cx, out),
            b'k' => return offer_to_kill(cx, frozen, show),
            b'\n' => {}
            other => {
                let other = char::from(other);
                show(
                    format!("Invalid option '{other}'. Please enter one of the following:\n{MENU}")
                        .as_bytes(),
                );
            }
        }
    };
    show(&text);
}

fn offer_to_kill(cx: &Context, frozen: &Frozen, show: impl Fn(&[u8])) {
    show(b"\n\nProcess Information\n\n--------------------------------------------------\n");
    for summary in process::summaries(cx, frozen).iter().rev() {
        show(format!("{}(k)ill (n)ext (r)eturn:\n", summary.text).as_bytes());
        match key(cx) {
            b'k' => cx.node().exit_signal(cx.pid().into(), Peer::Process(summary.pid), atom!(kill).into()),
            b'n' => {}
            _ => return,
        }
    }
}

/// The first character of the next line. The end of input halts the node.
fn key(cx: &Context) -> u8 {
    let mut line = [0; 64];
    match cx.blocking(|| rustix::io::read(rustix::stdio::stdin(), &mut line)) {
        Ok(1..) => line[0],
        _ => cx.node().halt(0, false),
    }
}
