//! The NIFs of `prim_file`.

mod handle;
mod info;
mod path;

pub use handle::File;

use crate::posix::{Errno, Posix};
use purlin_runtime::Context;
use purlin_term::Term;
use std::borrow::Cow;
use std::ffi::CStr;

/// Runs system calls on a name from `prim_file:internal_name2native/1`.
fn on_path<T>(cx: &Context, path: Term, calls: impl FnOnce(&CStr) -> Posix<T> + Send) -> Posix<T> {
    let bytes = path_bytes(path)?;
    let path = c_string(&bytes)?;
    cx.detached(|| calls(path))
}

fn path_bytes(path: Term<'_>) -> Posix<Cow<'_, [u8]>> {
    path.as_bytes().ok_or(Errno::INVAL)
}

fn c_string(bytes: &[u8]) -> Posix<&CStr> {
    CStr::from_bytes_with_nul(bytes).map_err(|_| Errno::INVAL)
}
