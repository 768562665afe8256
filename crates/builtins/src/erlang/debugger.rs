//! The BIFs of the native debugger, as in a BEAM that was started without `+D`.
//!
//! The rest of `erl_debugger` raises `undef` there, which its Erlang stubs do too.

use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, atom};

#[bif(erl_debugger:supported/0, effect = Pure, needs = Nothing)]
fn supported() -> bool {
    false
}

#[bif(code:get_debug_info/1, effect = Reads, needs = Nothing)]
fn debug_info(cx: &Context, module: Atom) -> Result<Atom> {
    match cx.subnode().current_version(module).ok_or(Error::Badarg)?.beam().has_debug_info {
        true => Err(cx.not_implemented((atom!(code), atom!(get_debug_info), 1))),
        false => Ok(atom!(none)),
    }
}
