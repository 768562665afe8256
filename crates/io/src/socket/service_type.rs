//! The TOS octet of IPv4, which is read both as RFC 1349's fields and as RFC 2474's code point.

use super::names::{Names, SERVICE_TYPES};
use super::{field, record};
use purlin_runtime::Context;
use purlin_term::{Term, atom};

const TYPE_BITS: i32 = 0x1e;

#[rustfmt::skip]
const PRECEDENCES: Names = Names(&[
    ("routine", 0), ("priority", 1), ("immediate", 2), ("flash", 3), ("flashoverride", 4), ("critical_ecp", 5),
    ("internetcontrol", 6), ("netcontrol", 7),
]);

#[rustfmt::skip]
const CODE_POINTS: Names = Names(&[
    ("cs0", 0), ("le", 1), ("cs1", 8), ("af11", 10), ("af12", 12), ("af13", 14), ("cs2", 16), ("af21", 18),
    ("af22", 20), ("af23", 22), ("cs3", 24), ("af31", 26), ("af32", 28), ("af33", 30), ("cs4", 32), ("af41", 34),
    ("af42", 36), ("af43", 38), ("cs5", 40), ("voice_admit", 44), ("nqb", 45), ("ef", 46), ("cs6", 48), ("cs7", 56),
]);

pub fn encode(cx: &Context, octet: i32) -> Term<'_> {
    if !cx.node().config.release.describes_service_types {
        return SERVICE_TYPES.term(octet);
    }
    let kind = match SERVICE_TYPES.term(octet & TYPE_BITS) {
        _ if octet & TYPE_BITS == 0 => atom!(default).into(),
        name if name.is_atom() => name,
        _ => cx.term((octet & TYPE_BITS) >> 1),
    };
    let fields = record(cx, [("precedence", PRECEDENCES.term(octet >> 5)), ("tos", kind)]);
    record(cx, [("native", cx.term(octet)), ("tos", fields), ("dscp", CODE_POINTS.term(octet >> 2))])
}

pub fn decode(cx: &Context, value: Term) -> Option<i32> {
    let plain = SERVICE_TYPES.number(value);
    if plain.is_some() || !cx.node().config.release.describes_service_types {
        return plain;
    }
    let Some(fields) = value.as_map() else { return Some(CODE_POINTS.number(value)? << 2) };
    let kind = match field(fields, "tos")? {
        name if name == atom!(default) => 0,
        name if name.is_atom() => SERVICE_TYPES.number(name)?,
        number => number.decode::<i32>().ok()? << 1 & TYPE_BITS,
    };
    Some((PRECEDENCES.number(field(fields, "precedence")?)? & 7) << 5 | kind)
}
