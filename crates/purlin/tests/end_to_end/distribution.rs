//! Two nodes on loopback, which find each other through Purlin's `epmd`.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::iter::repeat_with;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use xtask::project;

use crate::{PURLIN, REFERENCE, printed_by, purlin, stock};

/// A port mapper on a port of its own.
struct Epmd {
    port: u16,
    process: Child,
}

impl Epmd {
    fn start() -> Epmd {
        // Below the ports that the kernel hands out, so that no other test's socket takes it meanwhile.
        static TRIED: AtomicU32 = AtomicU32::new(0);
        let next = || (20_000 + (std::process::id() * 8 + TRIED.fetch_add(1, Relaxed)) % 10_000) as u16;
        let port = repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
        let arguments = ["epmd", "-address", "127.0.0.1", "-port", &port.to_string()];
        let epmd = Epmd { port, process: REFERENCE.command(PURLIN).args(arguments).spawn().unwrap() };
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        epmd
    }

    fn serves<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("ERL_EPMD_PORT", self.port.to_string()).env("ERL_EPMD_ADDRESS", "127.0.0.1")
    }

    /// What Purlin's command prints, which must be what the stock one prints.
    fn ask(&self, flag: &str) -> String {
        let [ours, theirs] = [purlin("epmd"), stock("epmd")]
            .map(|mut epmd| self.serves(&mut epmd).arg(flag).output().unwrap());
        assert_eq!(ours, theirs);
        String::from_utf8(ours.stdout).unwrap()
    }

    fn request(&self, request: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.write_all(&[&[0, request.len() as u8], request].concat()).unwrap();
        stream
    }
}

impl Drop for Epmd {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    assert!((0..1000).any(|_| condition() || {
        sleep(Duration::from_millis(10));
        false
    }));
}

#[test]
fn epmd_keeps_a_name_while_its_connection_lasts() {
    let (epmd, register) = (Epmd::start(), b"x\x12\x34M\0\0\x06\0\x06\0\x03one\0\0");
    let start_of = |mut stream: &TcpStream| {
        let mut start = [0; 2];
        stream.read_exact(&mut start).ok().map(|()| start)
    };
    let node = epmd.request(register);
    assert_eq!(start_of(&node), Some([118, 0]));
    assert_eq!(start_of(&epmd.request(register)), Some([118, 1]));
    assert_eq!(start_of(&epmd.request(&register[..12])), None);
    assert_eq!(start_of(&epmd.request(b"zone")), Some([119, 0]));
    assert!(epmd.ask("-names").ends_with("name one at port 4660\n"));
    assert!(epmd.ask("-kill").starts_with("Killing not allowed"));
    drop(node);
    eventually(|| start_of(&epmd.request(b"zone")) == Some([119, 1]));
    assert_eq!(printed_by(epmd.serves(&mut purlin("epmd")).arg("-kill")), "Killed\n");
}

/// Runs a module of `tests/distribution` on `first`. It may start another node with the command `second`.
fn run(module: &str, mut first: Command, second: &[&OsStr]) {
    let (epmd, folder) = (Epmd::start(), tempfile::tempdir().unwrap());
    printed_by(stock("erlc").current_dir(&folder).arg(project(format!("tests/distribution/{module}.erl"))));
    let flags =
        "-setcookie test -start_epmd false -kernel inet_dist_use_interface {127,0,0,1} logger_level none";
    epmd.serves(&mut first).current_dir(&folder).env("HOME", folder.path()).env("ERL_AFLAGS", flags);
    assert_eq!(printed_by(first.args(["-noshell", "-run", module, "main"]).args(second)), "finished\n");
}

#[test]
fn purlin_drives_a_stock_node() {
    run("two_nodes", purlin("erl"), &[REFERENCE.program("erl").as_ref()]);
}

#[test]
fn a_stock_node_drives_purlin() {
    run("two_nodes", stock("erl"), &[PURLIN.as_ref(), "erl".as_ref()]);
}

#[test]
fn tls_carries_the_same_signals() {
    let mut first = purlin("erl");
    let options = project("tests/distribution/tls.conf");
    first.env("ERL_FLAGS", format!("-proto_dist inet_tls -ssl_dist_optfile '{}'", options.display()));
    run("two_nodes", first, &[REFERENCE.program("erl").as_ref()]);
}

#[test]
fn a_mock_peer_sees_the_protocol_and_cannot_harm_the_node() {
    run("mock_peer", purlin("erl"), &[]);
}
