//! The port mapper's protocol. Each connection has a thread; a name lasts as long as its connection.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use purlin_term::external::Input;

pub mod request {
    pub const DUMP: u8 = 100;
    pub const KILL: u8 = 107;
    pub const NAMES: u8 = 110;
    pub const STOP: u8 = 115;
    pub const REGISTER: u8 = 120;
    pub const LOOK_UP: u8 = 122;
}

const REGISTERED: u8 = 118;
const FOUND: u8 = 119;
/// The answer to a node whose protocol has only three creations.
const REGISTERED_OLD: u8 = 121;
const FIRST_VERSION_WITH_WIDE_CREATION: usize = 6;
const LEAST_WIDE_CREATION: u32 = 4;
const MAX_NAME_CHARACTERS: usize = 255;
const MAX_REQUEST_BYTES: usize = 4096;
const STACK_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub struct Options {
    pub port: u16,
    /// Whether `-stop` works, and `-kill` while nodes are registered.
    pub is_relaxed: bool,
    /// How long a client may take over its request.
    pub timeout: Duration,
}

struct Registration {
    port: usize,
    /// The node's own description of itself, which is also the answer to a look-up.
    description: Vec<u8>,
    stream: Arc<TcpStream>,
}

struct Registry {
    nodes: BTreeMap<String, Registration>,
    last_creation: u32,
}

struct Server {
    options: Options,
    registry: Mutex<Registry>,
}

/// Listens on these addresses and on loopback, or on all if none is given.
pub fn listen(addresses: &[IpAddr], port: u16) -> io::Result<Vec<TcpListener>> {
    let is_everywhere = addresses.is_empty() || addresses.iter().any(IpAddr::is_unspecified);
    let (v6, v4) = match is_everywhere {
        true => (Ipv6Addr::UNSPECIFIED, Ipv4Addr::UNSPECIFIED),
        false => (Ipv6Addr::LOCALHOST, Ipv4Addr::LOCALHOST),
    };
    // A machine may have no IPv6. Where it does, the socket for all addresses may cover IPv4 too.
    let mut listeners: Vec<_> = TcpListener::bind((v6, port)).into_iter().collect();
    match TcpListener::bind((v4, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && is_everywhere && !listeners.is_empty() => {}
        listener => listeners.push(listener?),
    }
    for &address in addresses.iter().filter(|&&address| !is_everywhere && address != v6 && address != v4) {
        listeners.push(TcpListener::bind((address, port))?);
    }
    Ok(listeners)
}

/// Serves until a client kills the daemon.
pub fn serve(listeners: Vec<TcpListener>, options: Options) -> io::Result<()> {
    // Counting on from the clock keeps creations apart even across restarts of the daemon.
    let last_creation = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u32;
    let server =
        &Server { options, registry: Mutex::new(Registry { nodes: BTreeMap::new(), last_creation }) };
    thread::scope(|scope| {
        let thread = || thread::Builder::new().stack_size(STACK_BYTES);
        listeners.iter().try_for_each(|listener| {
            let accept = move || {
                for stream in listener.incoming() {
                    // With no descriptor or thread to spare, it waits for clients to leave.
                    if stream
                        .and_then(|stream| thread().spawn_scoped(scope, || server.answer(stream)))
                        .is_err()
                    {
                        thread::sleep(Duration::from_millis(100));
                    }
                }
            };
            thread().spawn_scoped(scope, accept).map(drop)
        })
    })
}

impl Server {
    fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request that is not valid, or not allowed, closes its connection.
    fn answer(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(self.options.timeout))?;
        stream.set_write_timeout(Some(self.options.timeout))?;
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let length = Some(u16::from_be_bytes(length).into()).filter(|&length| length <= MAX_REQUEST_BYTES);
        let mut bytes = vec![0; length.ok_or(ErrorKind::InvalidData)?];
        stream.read_exact(&mut bytes)?;
        let client = stream.peer_addr()?.ip().to_canonical();
        let is_local = client.is_loopback() || client == stream.local_addr()?.ip().to_canonical();
        let reply = match &bytes[..] {
            [request::LOOK_UP, name @ ..] if !name.is_empty() => {
                match self.registry().nodes.get(&*String::from_utf8_lossy(name)) {
                    Some(node) => [&[FOUND, 0], &node.description[..]].concat(),
                    None => vec![FOUND, 1],
                }
            }
            [request::NAMES] => self.list(|name, node| format!("name {name} at port {}\n", node.port)),
            _ if !is_local => return Ok(()),
            [request::REGISTER, description @ ..] => return self.register(description, Arc::new(stream)),
            [request::DUMP] => self.list(|name, node| {
                format!("active name     <{name}> at port {}, fd = {}\n", node.port, node.stream.as_raw_fd())
            }),
            [request::KILL] if self.options.is_relaxed || self.registry().nodes.is_empty() => {
                _ = stream.write_all(b"OK");
                std::process::exit(0)
            }
            [request::KILL] => b"NO".into(),
            [request::STOP, name @ ..] if self.options.is_relaxed => {
                let stopped = self.registry().nodes.remove(&*String::from_utf8_lossy(name));
                stopped
                    .map_or(b"NOEXIST", |node| {
                        _ = node.stream.shutdown(Shutdown::Both);
                        b"STOPPED"
                    })
                    .into()
            }
            _ => return Ok(()),
        };
        stream.write_all(&reply)
    }

    fn list(&self, line: impl Fn(&str, &Registration) -> String) -> Vec<u8> {
        let lines: String = self.registry().nodes.iter().map(|(name, node)| line(name, node)).collect();
        [&u32::from(self.options.port).to_be_bytes(), lines.as_bytes()].concat()
    }

    fn register(&self, description: &[u8], stream: Arc<TcpStream>) -> io::Result<()> {
        let (port, version, name) = read_description(description).ok_or(ErrorKind::InvalidData)?;
        let mut registry = self.registry();
        let is_refused = name.chars().count() > MAX_NAME_CHARACTERS || registry.nodes.contains_key(name);
        if !is_refused {
            registry.nodes.insert(
                name.into(),
                Registration { port, description: description.into(), stream: stream.clone() },
            );
            registry.last_creation = registry.last_creation.wrapping_add(1).max(LEAST_WIDE_CREATION);
        }
        let creation = registry.last_creation;
        drop(registry);
        let reply = match version >= FIRST_VERSION_WITH_WIDE_CREATION {
            true => [&[REGISTERED, is_refused.into()][..], &creation.to_be_bytes()].concat(),
            false => vec![REGISTERED_OLD, is_refused.into(), 0, (creation % 3 + 1) as u8],
        };
        let mut outcome = (&*stream).write_all(&reply);
        if !is_refused {
            outcome = outcome.and_then(|()| stream.set_read_timeout(None));
            outcome = outcome.and_then(|()| io::copy(&mut &*stream, &mut io::sink()).map(drop));
            let nodes = &mut self.registry().nodes;
            if nodes.get(name).is_some_and(|node| Arc::ptr_eq(&node.stream, &stream)) {
                nodes.remove(name);
            }
        }
        outcome
    }
}

/// The port, the highest protocol version and the name.
fn read_description(description: &[u8]) -> Option<(usize, usize, &str)> {
    let mut input = Input(description);
    let (port, _kind_and_protocol) = (input.length::<2>().ok()?, input.bytes(2).ok()?);
    let (highest, _lowest) = (input.length::<2>().ok()?, input.bytes(2).ok()?);
    let (name, _extra) = (str::from_utf8(input.counted::<2>().ok()?).ok()?, input.counted::<2>().ok()?);
    (!name.is_empty() && !name.contains('\0')).then_some((port, highest, name))
}
