//! Reading and changing what a `#file_info{}` holds.

use super::handle::File;
use super::on_path;
use crate::posix::{Reply, status};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Handle, Heap, IntoTerm, Term, atom};
use rustix::fs::{self, Access, AtFlags, CWD, FileType, Gid, Mode, Stat, Timespec, Timestamps, Uid};
use rustix::process::{getegid, geteuid};

/// The times that `calendar` can show: from 1902 to the end of 9999.
const TIMES: (i64, i64) = (-2_145_916_800, 253_402_300_799);

struct Info {
    stat: Stat,
    readable: bool,
    writable: bool,
}

impl<'p> IntoTerm<'p> for Info {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        let Info { stat, readable, writable } = self;
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => atom!(regular),
            FileType::Directory => atom!(directory),
            FileType::Symlink => atom!(symlink),
            FileType::CharacterDevice | FileType::BlockDevice => atom!(device),
            _ => atom!(other),
        };
        let access = match (readable, writable) {
            (true, true) => atom!(read_write),
            (true, false) => atom!(read),
            (false, true) => atom!(write),
            (false, false) => atom!(none),
        };
        let time = |seconds: i64| Term::small(seconds.clamp(TIMES.0, TIMES.1));
        heap.tuple(&[
            atom!(file_info).into(),
            heap.term(stat.st_size),
            kind.into(),
            access.into(),
            time(stat.st_atime),
            time(stat.st_mtime),
            time(stat.st_ctime),
            heap.term(stat.st_mode),
            heap.term(stat.st_nlink),
            heap.term(stat.st_dev),
            heap.term(stat.st_rdev),
            heap.term(stat.st_ino),
            heap.term(stat.st_uid),
            heap.term(stat.st_gid),
        ])
    }
}

#[bif(prim_file:read_info_nif/2, effect = Reads, needs = Files)]
fn read_info(cx: &Context, path: Term, follow_links: i32) -> Reply<Info> {
    Reply(on_path(cx, path, |path| {
        let stat = if follow_links == 0 { fs::lstat(path) } else { fs::stat(path) }?;
        let may = |access| fs::access(path, access).is_ok();
        let both = may(Access::READ_OK | Access::WRITE_OK);
        let readable = both || may(Access::READ_OK);
        Ok(Info { stat, readable, writable: both || (!readable && may(Access::WRITE_OK)) })
    }))
}

#[bif(prim_file:read_handle_info_nif/1, effect = Reads, needs = Files)]
fn read_handle_info(cx: &Context, file: Handle<File>) -> Reply<Info> {
    Reply(file.with(cx, |fd| {
        let stat = fs::fstat(fd)?;
        let rights = if stat.st_uid == geteuid().as_raw() {
            stat.st_mode >> 6
        } else if stat.st_gid == getegid().as_raw() {
            stat.st_mode >> 3
        } else {
            stat.st_mode
        };
        Ok(Info { stat, readable: rights & 4 != 0, writable: rights & 2 != 0 })
    }))
}

#[bif(prim_file:set_permissions_nif/2, effect = Writes, needs = Files)]
fn set_permissions(cx: &Context, path: Term, mode: u32) -> Reply<Atom> {
    // Where set-user-id and set-group-id are refused, the other bits are still set.
    let set = |path: &_, mask| fs::chmod::<&std::ffi::CStr>(path, Mode::from_raw_mode(mode & mask));
    status(on_path(cx, path, |path| set(path, 0o6777).or_else(|_| set(path, 0o777))))
}

#[bif(prim_file:set_owner_nif/3, effect = Writes, needs = Files)]
fn set_owner(cx: &Context, path: Term, user: i32, group: i32) -> Reply<Atom> {
    let given = |id: i32| (id != -1).then_some(id as u32);
    status(on_path(cx, path, |path| {
        fs::chown(path, given(user).map(Uid::from_raw), given(group).map(Gid::from_raw))
    }))
}

#[bif(prim_file:set_time_nif/4, effect = Writes, needs = Files)]
fn set_time(cx: &Context, path: Term, accessed: i64, modified: i64, _created: i64) -> Reply<Atom> {
    let at = |tv_sec| Timespec { tv_sec, tv_nsec: 0 };
    let times = Timestamps { last_access: at(accessed), last_modification: at(modified) };
    status(on_path(cx, path, |path| fs::utimensat(CWD, path, &times, AtFlags::empty())))
}
