//! The names of OTP's commands, and the folders and `PATH` entries that lead to Purlin under them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, PathBuf};
use std::{env, io};

use super::os;

/// The commands that Purlin stands in for.
pub const COMMANDS: &[&str] = &["erl", "erlc", "escript", "ct_run", "dialyzer", "typer", "epmd"];

/// A temporary folder that only this user can write to.
pub fn private_folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let temporary = purlin_otp::path_variable("TMPDIR").unwrap_or_else(|| "/tmp".into());
    let private = path::absolute(temporary)?.join(format!("purlin-{user}"));
    let make = || {
        unless_present(DirBuilder::new().mode(0o700).create(&private))?;
        let found = fs::symlink_metadata(&private)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
            return Err(io::Error::other("it is not a folder that only this user can write to"));
        }
        Ok(())
    };
    make().map_err(|error| {
        io::Error::other(format!("cannot use {}: {error}. Set TMPDIR to move it", private.display()))
    })?;
    Ok(private)
}

/// A file name that stands for `key`.
pub fn name_for(key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn unless_present(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// Moves or adds `folders` to the front of `PATH`.
pub fn lead_path(folders: &[PathBuf]) {
    let others = path_entries().into_iter().filter(|entry| !folders.contains(entry));
    set_path(folders.iter().cloned().chain(others));
}

fn path_entries() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into())).collect()
}

fn set_path(entries: impl Iterator<Item = PathBuf>) {
    let entries: Vec<OsString> = entries.map(PathBuf::into).collect();
    os::set_variable("PATH", entries.join(":".as_ref()));
}
