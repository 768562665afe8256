//! Makes folders that are shaped like an OTP install and have Purlin as their ERTS.
//!
//! Release tools copy `erts-*/bin`, some following links and some keeping them. So that folder holds
//! all that a node needs, and no link: the executable as `beam.smp`, a script for each command, the
//! preloaded modules, OTP's own helper programs, and its OpenSSL if it came with one.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use purlin_otp::Install;

use super::links::{self, COMMANDS};
use super::{Failure, Result, os, print};

/// The name by which scripts and monitoring tools know the emulator.
const EMULATOR: &str = "beam.smp";
/// OTP's programs that are not part of its emulator, and never start one but through `erlexec`.
const HELPERS: [&str; 10] = [
    "dyn_erl",
    "erl.src",
    "erl_call",
    "heart",
    "inet_gethost",
    "run_erl",
    "start",
    "start.src",
    "start_erl.src",
    "to_erl",
];
/// The helpers that are in the root's `bin/` as well.
const PUBLIC_HELPERS: [&str; 4] = ["erl_call", "run_erl", "start", "to_erl"];

/// Gives a new install a file or folder of the old one.
type Share = fn(&Path, &Path) -> io::Result<()>;

/// Runs `purlin install`.
pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let (folder, usage) = (arguments.first(), Failure::new("Usage: purlin install DIR").with_status(2));
    let folder = folder.filter(|name| arguments.len() == 1 && !name.as_encoded_bytes().starts_with(b"-"));
    let folder = Path::new(folder.ok_or(usage)?);
    let source = purlin_otp::find()?;
    let install = || {
        let root = path::absolute(folder)?;
        let existing = root.ancestors().find_map(|folder| folder.canonicalize().ok()).unwrap_or_default();
        if existing.starts_with(source.root.canonicalize()?) {
            return Err(io::Error::other("it is inside the install that it would be a copy of"));
        }
        fs::create_dir_all(&root)?;
        if fs::read_dir(&root)?.next().is_some() {
            return Err(io::Error::other("it is not empty"));
        }
        lay_out(&source, &root, copy_tree, copy_tree).map(|()| root)
    };
    let root = install()
        .map_err(|error| Failure::new(format!("purlin: cannot install in {}: {error}", folder.display())))?;
    Ok(print(format!("Installed. Put {} first on PATH.\n", root.join("bin").display())))
}

/// `source` if its ERTS is Purlin, or else an install whose libraries are links into it. That one is kept in
/// the user's cache or, for a user who has none, among the temporary files.
pub fn linked(source: &Install) -> io::Result<Install> {
    if source.is_purlin {
        return Ok(source.clone());
    }
    os::set_variable(purlin_otp::ROOT_VARIABLE, &source.root);
    let executable = env::current_exe()?;
    let name = links::name_for((&executable, &source.root));
    // Only an install's own programs are copies, so it is out of date only if they change.
    let stamp = |path: &Path| fs::metadata(path).map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
    let stamp = links::name_for((stamp(&executable)?, stamp(&source.preloaded())?, &source.erts_version));
    let refresh = |parent: PathBuf| {
        let root = parent.join("roots").join(&name);
        if fs::read_to_string(root.join(".stamp")).ok().as_ref() != Some(&stamp) {
            let same_file: Share = |from, to| fs::hard_link(from, to).or_else(|_| copy_tree(from, to));
            lay_out(source, &root, |from, to| symlink(from, to), same_file)?;
            put(&root.join(".stamp"), |path| fs::write(path, &stamp))?;
        }
        Ok(Install { root, is_purlin: true, ..source.clone() })
    };
    purlin_otp::cache().and_then(refresh).or_else(|_| refresh(links::private_folder()?))
}

fn lay_out(source: &Install, root: &Path, share: Share, share_binary: Share) -> io::Result<()> {
    let new = Install { root: root.into(), is_purlin: true, ..source.clone() };
    let erts = format!("erts-{}", source.erts_version);
    let (bin, programs) = (root.join("bin"), new.programs());
    fs::create_dir_all(&bin)?;
    fs::create_dir_all(new.preloaded())?;

    let is_data = |name: &str| name != "bin" && !name.starts_with("erts-") && !name.starts_with('.');
    share_files(&source.root, root, share, is_data)?;
    share_files(&source.root.join(&erts), &root.join(&erts), share, is_data)?;
    let is_boot_file =
        |name: &str| name.ends_with(".boot") || name.ends_with(".script") || name == "start_erl";
    share_files(&source.root.join("bin"), &bin, copy_tree, is_boot_file)?;
    share_files(&source.preloaded(), &new.preloaded(), copy_tree, |name| name.ends_with(".beam"))?;
    let is_helper = |name: &str| HELPERS.contains(&name) && !COMMANDS.contains(&name);
    share_files(&source.programs(), &programs, copy_tree, is_helper)?;
    if let Some(openssl) = source.own_openssl() {
        fs::create_dir_all(new.c_libraries())?;
        put(&new.c_libraries().join(purlin_otp::OPENSSL), |path| share_binary(&openssl, path))?;
    }

    put(&programs.join(EMULATOR), |path| share_binary(&env::current_exe()?, path))?;
    for command in COMMANDS.iter().chain(&["erlexec"]) {
        put(&programs.join(command), |path| write_script(path, command))?;
    }
    let helpers = PUBLIC_HELPERS.into_iter().filter(|name| is_helper(name) && programs.join(name).exists());
    let commands = COMMANDS.iter().chain(&["purlin"]).map(|&name| (name, EMULATOR));
    for (name, target) in commands.chain(helpers.map(|name| (name, name))) {
        put(&bin.join(name), |path| symlink(format!("../{erts}/bin/{target}"), path))?;
    }
    Ok(())
}

fn write_script(path: &Path, command: &str) -> io::Result<()> {
    let text = format!(
        "#!/bin/sh\nself=$0\n[ ! -L \"$self\" ] || self=$(readlink -f \"$self\")\n\
         exec \"${{self%/*}}/{EMULATOR}\" {command} \"$@\"\n"
    );
    fs::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}

/// Shares the chosen entries of a folder, which an install that was trimmed may lack.
fn share_files(from: &Path, to: &Path, share: Share, is_chosen: impl Fn(&str) -> bool) -> io::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if is_chosen(&name.to_string_lossy()) && from.join(&name).exists() {
            put(&to.join(&name), |path| share(&from.join(&name), path))?;
        }
    }
    Ok(())
}

/// Makes or replaces a file in one step, since nodes may be running from the folder.
fn put(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_file_name(format!(".draft-{}", std::process::id()));
    let result = make(&draft).and_then(|()| fs::rename(&draft, path));
    // Renaming one hard link onto another of the same file leaves both.
    _ = fs::remove_file(&draft);
    result.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Copies a file or folder, following links.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.path().exists() {
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
