//! Finds the Erlang/OTP install whose `.beam` files Purlin runs, or fetches a pinned one.

mod fetch;
mod install;

use std::path::PathBuf;
use std::{env, io};

pub use install::{Install, OPENSSL, root_of};
use purlin_release::AnyRelease;

/// The variable that names an OTP root.
pub const ROOT_VARIABLE: &str = "PURLIN_OTP";

/// Why no install could be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder does not hold a supported release.
    #[error("cannot use {}: {reason}. Purlin works with Erlang/OTP {AnyRelease}", root.display())]
    Unsupported { root: PathBuf, reason: String },
    /// The pinned OTP is not in the cache and could not be put there.
    #[error(
        "cannot fetch Erlang/OTP {version}: {0}\nTo use an install of Erlang/OTP {AnyRelease} instead, \
         set {ROOT_VARIABLE} to its root or put its erl on PATH",
        version = fetch::PINNED[0].version
    )]
    Fetch(io::Error),
}

/// The install that this executable is part of, else the one named by `PURLIN_OTP`, else that of the
/// `erl` on `PATH`, else the pinned one.
pub fn find() -> Result<Install, Error> {
    if let Some(own) = env::current_exe().ok().and_then(|executable| Install::around(&executable)) {
        return Ok(own);
    }
    match path_variable(ROOT_VARIABLE) {
        Some(root) => Install::open(&root),
        None => on_path().map_or_else(pinned, Ok),
    }
}

/// The install that the `erl` on `PATH` would start, if its release is supported.
pub fn on_path() -> Option<Install> {
    path_variable("ERL_ROOTDIR").and_then(|root| Install::open(&root).ok()).or_else(|| {
        let root = env::split_paths(&env::var_os("PATH")?).find_map(|folder| root_of(&folder.join("erl")))?;
        Install::open(&root).ok()
    })
}

/// Purlin's folder in the user's cache.
pub fn cache() -> io::Result<PathBuf> {
    path_variable("XDG_CACHE_HOME")
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .map(|cache| cache.join("purlin"))
        .ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME is set"))
}

/// The pinned install in the user's cache, which the first call downloads.
pub fn pinned() -> Result<Install, Error> {
    let cache = cache().map_err(Error::Fetch)?;
    let server = env::var("CONDA_CHANNEL_ALIAS").unwrap_or_else(|_| fetch::DEFAULT_CHANNEL_ALIAS.into());
    Install::open(&fetch::root(&fetch::PINNED, &server, &cache).map_err(Error::Fetch)?)
}

/// The value of an environment variable, unless it is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
