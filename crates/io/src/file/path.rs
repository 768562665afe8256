//! Operations on files and directories by name.

use super::{c_string, on_path, path_bytes};
use crate::posix::{Binary, Errno, Posix, Reply, status, tagged};
use crate::transfer;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Term};
use rustix::fs::{self, Mode, OFlags, RawDir};
use rustix::io::retry_on_intr;
use std::ffi::CStr;
use std::os::fd::AsFd;

const BLOCK: usize = 32 * 1024;

fn on_paths(cx: &Context, first: Term, second: Term, call: fn(&CStr, &CStr) -> Posix<()>) -> Reply<Atom> {
    status(path_bytes(second).and_then(|second| on_path(cx, first, |first| call(first, c_string(&second)?))))
}

#[bif(prim_file:read_file_nif/1, effect = Reads, needs = Files)]
fn read_file(cx: &Context, path: Term) -> Reply<(Atom, Binary)> {
    tagged(on_path(cx, path, |path| {
        let file = retry_on_intr(|| fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()))?;
        let size = fs::fstat(&file)?.st_size as usize;
        if size > 0 {
            return transfer::read(file.as_fd(), None, size).map(Binary);
        }
        // A pipe or a file under /proc has no size to go by.
        let mut bytes = Vec::new();
        loop {
            let (before, more) = (bytes.len(), bytes.len().max(BLOCK));
            transfer::read_onto(file.as_fd(), None, more, &mut bytes)?;
            if bytes.len() < before + more {
                return Ok(Binary(bytes));
            }
        }
    }))
}

#[bif(prim_file:list_dir_nif/1, effect = Reads, needs = Files)]
fn list_dir<'p>(cx: &'p Context, path: Term<'p>) -> Reply<(Atom, Term<'p>)> {
    let names = on_path(cx, path, |path| {
        let directory = fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let (mut buffer, mut names) = (Vec::with_capacity(BLOCK), Vec::new());
        let mut entries = RawDir::new(directory, buffer.spare_capacity_mut());
        while let Some(entry) = entries.next() {
            names.extend(entry?.file_name().to_bytes_with_nul());
        }
        Ok(names)
    });
    tagged(names.map(|names| {
        let names = names.split(|&byte| byte == 0).filter(|name| !matches!(*name, b"" | b"." | b".."));
        names.fold(Term::NIL, |list, name| cx.cons(cx.binary(name), list))
    }))
}

#[bif(prim_file:read_link_nif/1, effect = Reads, needs = Files)]
fn read_link(cx: &Context, path: Term) -> Reply<(Atom, Binary)> {
    tagged(on_path(cx, path, |path| Ok(Binary(fs::readlink(path, Vec::new())?.into_bytes()))))
}

#[bif(prim_file:make_hard_link_nif/2, effect = Writes, needs = Files)]
fn make_hard_link(cx: &Context, existing: Term, new: Term) -> Reply<Atom> {
    on_paths(cx, existing, new, |existing, new| fs::link(existing, new))
}

#[bif(prim_file:make_soft_link_nif/2, effect = Writes, needs = Files)]
fn make_soft_link(cx: &Context, existing: Term, new: Term) -> Reply<Atom> {
    on_paths(cx, existing, new, |existing, new| fs::symlink(existing, new))
}

#[bif(prim_file:rename_nif/2, effect = Writes, needs = Files)]
fn rename(cx: &Context, old: Term, new: Term) -> Reply<Atom> {
    on_paths(cx, old, new, |old, new| {
        fs::rename(old, new).map_err(|errno| match errno {
            Errno::NOTEMPTY => Errno::EXIST,
            _ if old == c"/" => Errno::INVAL,
            _ => errno,
        })
    })
}

#[bif(prim_file:make_dir_nif/1, effect = Writes, needs = Files)]
fn make_dir(cx: &Context, path: Term) -> Reply<Atom> {
    status(on_path(cx, path, |path| fs::mkdir(path, Mode::from_raw_mode(0o777))))
}

#[bif(prim_file:del_file_nif/1, effect = Writes, needs = Files)]
fn delete_file(cx: &Context, path: Term) -> Reply<Atom> {
    let result = on_path(cx, path, |path| fs::unlink(path));
    status(result.map_err(|errno| if errno == Errno::ISDIR { Errno::PERM } else { errno }))
}

#[bif(prim_file:del_dir_nif/1, effect = Writes, needs = Files)]
fn delete_dir(cx: &Context, path: Term) -> Reply<Atom> {
    let identity = |path: &CStr| fs::stat(path).map(|stat| (stat.st_dev, stat.st_ino));
    status(on_path(cx, path, |path| match fs::rmdir(path) {
        Err(Errno::NOTEMPTY | Errno::EXIST) if identity(path) == identity(c".") => Err(Errno::INVAL),
        Err(Errno::NOTEMPTY) => Err(Errno::EXIST),
        result => result,
    }))
}

#[bif(prim_file:get_cwd_nif/0, effect = Reads, needs = Files)]
fn get_cwd(cx: &Context) -> Reply<(Atom, Binary)> {
    tagged(cx.blocking(|| Ok(Binary(rustix::process::getcwd(Vec::new())?.into_bytes()))))
}

#[bif(prim_file:set_cwd_nif/1, effect = Writes, needs = Os)]
fn set_cwd(cx: &Context, path: Term) -> Reply<Atom> {
    status(on_path(cx, path, |path| rustix::process::chdir(path)))
}

/// Drive letters and short names exist only on Windows.
#[bif(prim_file:get_device_cwd_nif/1, effect = Pure, needs = Nothing)]
#[bif(prim_file:altname_nif/1, effect = Pure, needs = Nothing)]
fn windows_only(_argument: Term) -> Reply<Atom> {
    Reply(Err(Errno::NOTSUP))
}
