//! `halt/2`.

use super::{each_option, named};
use purlin_runtime::{Context, bif};
use purlin_term::{Error, Result, Term, View, atom};
use std::time::Duration;

const MAX_SLOGAN_CHARS: usize = 1023;
const FLUSH_TIMEOUT_STATUS: i32 = 255;

#[bif(erlang:halt/2, effect = Control, needs = Node)]
fn halt<'p>(cx: &'p Context, how: Term, options: Term) -> Result<Term<'p>> {
    let (mut flush, mut flush_timeout) = (true, crate::Options::of(cx.node()).halt_flush_timeout);
    each_option(options, |option| {
        match named(option)? {
            ("flush", value) => flush = value.as_bool()?,
            ("flush_timeout", value) if value == atom!(infinity) => flush_timeout = None,
            ("flush_timeout", millis) => flush_timeout = Some(millis.decode::<u32>().ok()?),
            _ => return None,
        }
        Some(())
    })
    .ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let status = match how.view() {
        View::Small(status @ 0..) => status as u8,
        View::Big(status) if !status.negative => status.digits.first().map_or(0, |&low| low as u8),
        View::Atom(name) if name == atom!(abort) => std::process::abort(),
        _ => {
            let slogan: String =
                how.as_string().ok_or(Error::Badarg)?.chars().take(MAX_SLOGAN_CHARS).collect();
            crate::dump::halt_with_dump(cx, &slogan)
        }
    };
    if let Some(millis) = flush_timeout.filter(|_| flush) {
        let give_up = move || {
            std::thread::sleep(Duration::from_millis(millis.into()));
            std::process::exit(FLUSH_TIMEOUT_STATUS)
        };
        std::thread::Builder::new().spawn(give_up).map_err(|_| Error::SystemLimit)?;
    }
    cx.node().halt(status.into(), flush)
}
