//! `socket:ioctl`.

use super::names::{HARDWARE_KINDS, INTERFACE_FLAGS, Names};
use super::{Attempt, Failure, Socket, ok, record, sockaddr, text, with_open};
use crate::address::Address;
use crate::posix::Errno;
use crate::sys::net::{self, InterfaceRequest as Request};
use crate::sys::netdb;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Handle, Heap, Result, Term, atom};

const UNREAD: i32 = libc::FIONREAD as i32;
const AT_MARK: i32 = 0x8905;
const ADDRESSES: i32 = libc::SIOCGIFCONF as i32;
const NAME: i32 = libc::SIOCGIFNAME as i32;

const GENERAL: Names =
    Names(&[("nread", UNREAD), ("atmark", AT_MARK), ("gifconf", ADDRESSES), ("gifname", NAME)]);

#[derive(Clone, Copy)]
enum Form {
    Int,
    Flags,
    Address,
    Hardware,
    DeviceMap,
}

const GETTERS: [(&str, Request, Form); 10] = [
    ("gifmap", Request::GetMap, Form::DeviceMap),
    ("gifindex", Request::GetIndex, Form::Int),
    ("gifmtu", Request::GetMtu, Form::Int),
    ("giftxqlen", Request::GetQueueLength, Form::Int),
    ("gifflags", Request::GetFlags, Form::Flags),
    ("gifaddr", Request::GetAddress, Form::Address),
    ("gifdstaddr", Request::GetDestination, Form::Address),
    ("gifbrdaddr", Request::GetBroadcast, Form::Address),
    ("gifnetmask", Request::GetNetmask, Form::Address),
    ("gifhwaddr", Request::GetHardware, Form::Hardware),
];

const SETTERS: [(&str, Request, Form); 7] = [
    ("sifmtu", Request::SetMtu, Form::Int),
    ("siftxqlen", Request::SetQueueLength, Form::Int),
    ("sifflags", Request::SetFlags, Form::Flags),
    ("sifaddr", Request::SetAddress, Form::Address),
    ("sifdstaddr", Request::SetDestination, Form::Address),
    ("sifbrdaddr", Request::SetBroadcast, Form::Address),
    ("sifnetmask", Request::SetNetmask, Form::Address),
];

/// The name and number of each request, for `nif_supports`.
pub fn supported(heap: &Heap) -> Term<'_> {
    let requests =
        GETTERS.iter().chain(&SETTERS).map(|&(name, request, _)| (Atom::builtin(name), request as u64));
    heap.list_with_tail(requests, GENERAL.pairs(heap))
}

fn find(table: &[(&str, Request, Form)], number: u64) -> Attempt<(Request, Form)> {
    Ok(table
        .iter()
        .find(|entry| entry.1 as u64 == number)
        .map(|entry| (entry.1, entry.2))
        .ok_or(Errno::NOTSUP)?)
}

/// The fields of an `ifmap`.
fn device_map<'p>(heap: &'p Heap, value: &[u8; 24]) -> Term<'p> {
    let long = |at: usize| u64::from_ne_bytes(std::array::from_fn(|index| value[at + index]));
    let fields = [
        ("mem_start", long(0)),
        ("mem_end", long(8)),
        ("base_addr", u16::from_ne_bytes([value[16], value[17]]).into()),
        ("irq", value[18].into()),
        ("dma", value[19].into()),
        ("port", value[20].into()),
    ];
    record(heap, fields.map(|(name, number)| (name, heap.term(number))))
}

#[bif(prim_socket:nif_ioctl/2, effect = Reads, needs = Network)]
fn ask(cx: &Context, socket: Handle<Socket>, request: i32) -> Result<Term<'_>> {
    with_open(cx, &socket, |socket| match request {
        UNREAD => ok(cx, rustix::io::ioctl_fionread(socket.fd()?)?),
        AT_MARK => ok(cx, net::is_at_mark(socket.fd()?)?),
        ADDRESSES => {
            let describe = |interface: netdb::Interface| {
                let address = interface.address.filter(|address| address.family() == libc::AF_INET)?;
                Some(record(
                    cx,
                    [("name", text(cx, &interface.name)), ("addr", sockaddr::encode(cx, &address))],
                ))
            };
            ok(cx, cx.list(netdb::interfaces()?.into_iter().filter_map(describe)))
        }
        _ => Err(Errno::NOTSUP.into()),
    })
}

#[bif(prim_socket:nif_ioctl/3, effect = Reads, needs = Network)]
fn get<'p>(cx: &'p Context, socket: Handle<Socket>, request: u64, interface: Term<'p>) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        if request == NAME as u64 {
            return ok(cx, super::net::interface_name(cx, interface.decode()?)?.ok_or(Errno::NODEV)?);
        }
        let (request, form) = find(&GETTERS, request)?;
        let value = net::interface_request(socket.fd()?, request, &interface.decode::<Vec<u8>>()?, &[])?;
        let (short, body) =
            (u16::from_ne_bytes([value[0], value[1]]).into(), &value[2..size_of::<libc::sockaddr>()]);
        let answer = match form {
            Form::Int => cx.term(net::native_int(&value)),
            Form::Flags => INTERFACE_FLAGS.flags(cx, short),
            Form::Address => sockaddr::encode(cx, &Address::new(short, &[body]).ok_or(Errno::INVAL)?),
            Form::DeviceMap => device_map(cx, &value),
            Form::Hardware => record(cx, [("family", HARDWARE_KINDS.term(short)), ("addr", cx.binary(body))]),
        };
        ok(cx, answer)
    })
}

#[bif(prim_socket:nif_ioctl/4, effect = Writes, needs = Network)]
fn set<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    request: u64,
    name: Vec<u8>,
    value: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        let (request, form) = find(&SETTERS, request)?;
        let bytes = match form {
            Form::Int => value.decode::<i32>()?.to_ne_bytes().to_vec(),
            Form::Flags => {
                let [low, high, ..] = net::interface_request(socket.fd()?, Request::GetFlags, &name, &[])?;
                let mut flags = u16::from_ne_bytes([low, high]);
                for (flag, is_on) in value.as_map().ok_or(Failure::Badarg)?.iter() {
                    flags = if is_on.decode()? {
                        flags | flag.decode::<u16>()?
                    } else {
                        flags & !flag.decode::<u16>()?
                    };
                }
                flags.to_ne_bytes().to_vec()
            }
            Form::Address | Form::Hardware | Form::DeviceMap => {
                sockaddr::decode(value).or(Err(Failure::NotNow(atom!(sockaddr))))?.storage.to_vec()
            }
        };
        net::interface_request(socket.fd()?, request, &name, &bytes)?;
        Ok(Term::OK)
    })
}
