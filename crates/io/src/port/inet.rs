//! The part of the `udp_inet` driver that `inet:gethostname/0` uses, which opens a socket to ask.
//! No OS socket is behind the port, so whatever would need one fails with `enotsup`.

const REQUEST_BASE: u32 = 0x03f1_a300;
const OPEN: u32 = 1;
const BIND: u32 = 6;
const SET_OPTIONS: u32 = 7;
const GET_HOST_NAME: u32 = 12;

const ERROR: u8 = 0;
const OK: u8 = 1;

/// The reply to a request of `prim_inet`.
pub fn control(is_udp: bool, operation: u32, data: &[u8]) -> Option<Vec<u8>> {
    Some(match (operation.checked_sub(REQUEST_BASE)?, data) {
        (SET_OPTIONS, _) => vec![OK],
        (OPEN, _) if is_udp => vec![OK],
        // Only "any port of any address" can be granted without a socket.
        (BIND, [_family, place @ ..]) if is_udp && place.iter().all(|&byte| byte == 0) => vec![OK, 0, 0],
        (GET_HOST_NAME, _) => [&[OK], rustix::system::uname().nodename().to_bytes()].concat(),
        _ => [&[ERROR][..], b"enotsup"].concat(),
    })
}
