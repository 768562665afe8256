//! The environment and identity of the OS process.

use crate::native;
use parking_lot::RwLock;
use purlin_runtime::{Context, Node, bif};
use purlin_term::{Error, Result, Term};
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

/// Values by name.
pub type Variables = BTreeMap<Vec<u8>, Vec<u8>>;

/// The node's own copy of the environment, because `setenv` is not safe among threads.
struct Environment(RwLock<Variables>);

impl Default for Environment {
    fn default() -> Self {
        Environment(RwLock::new(
            std::env::vars_os().map(|(name, value)| (name.into_vec(), value.into_vec())).collect(),
        ))
    }
}

/// The environment that Erlang code sees, and that programs started by it inherit.
pub fn environment(node: &Node) -> &RwLock<Variables> {
    &node.state::<Environment>().0
}

/// The bytes of a variable's value.
pub fn variable_value(cx: &Context, value: Term) -> Result<Vec<u8>> {
    native::encode(cx, value).filter(|_| value.is_list()).ok_or(Error::Badarg)
}

/// The bytes of a variable's name.
pub fn variable_name(cx: &Context, name: Term) -> Result<Vec<u8>> {
    let name = variable_value(cx, name)?;
    if name.contains(&b'=') { Err(Error::Badarg) } else { Ok(name) }
}

#[bif(os:env/0, effect = Reads, needs = Os)]
fn env(cx: &Context) -> Term<'_> {
    let variables = environment(cx.node()).read();
    cx.list(variables.iter().map(|(name, value)| (native::to_list(cx, name), native::to_list(cx, value))))
}

#[bif(os:getenv/1, effect = Reads, needs = Os)]
fn getenv<'p>(cx: &'p Context, name: Term<'p>) -> Result<Term<'p>> {
    let name = variable_name(cx, name)?;
    Ok(environment(cx.node()).read().get(&name).map_or(Term::FALSE, |value| native::to_list(cx, value)))
}

#[bif(os:putenv/2, effect = Writes, needs = Os)]
fn putenv(cx: &Context, name: Term, value: Term) -> Result<bool> {
    let (name, value) = (variable_name(cx, name)?, variable_value(cx, value)?);
    environment(cx.node()).write().insert(name, value);
    Ok(true)
}

#[bif(os:unsetenv/1, effect = Writes, needs = Os)]
fn unsetenv(cx: &Context, name: Term) -> Result<bool> {
    let name = variable_name(cx, name)?;
    environment(cx.node()).write().remove(&name);
    Ok(true)
}

#[bif(os:getpid/0, effect = Reads, needs = Os)]
fn getpid(cx: &Context) -> Term<'_> {
    cx.string(&std::process::id().to_string())
}
