//! Open files.

use super::on_path;
use crate::posix::{Binary, Errno, Posix, Reply, status, tagged};
use crate::{sys, transfer};
use parking_lot::Mutex;
use purlin_runtime::{Context, Node, Owned, bif};
use purlin_term::{Atom, Error, Handle, Pid, Resource, Result, Term, atom};
use rustix::fs::{self, Advice, FallocateFlags, FileType, Mode, OFlags, SeekFrom};
use rustix::io::retry_on_intr;
use std::borrow::Cow;
use std::num::NonZeroU64;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

/// A descriptor until it is closed. A call in progress keeps it open until the call returns.
struct Descriptor(Mutex<Option<Arc<OwnedFd>>>);

impl Descriptor {
    fn take(&self) -> Option<Arc<OwnedFd>> {
        self.0.lock().take()
    }
}

impl Owned for Descriptor {
    fn owner_exited(self: Arc<Self>, _node: &'static Node, _owner: Pid) {
        self.take();
    }
}

/// What the reference in a raw file's handle stands for.
pub struct File {
    descriptor: Arc<Descriptor>,
    owner: Pid,
}

impl Resource for File {}

impl Drop for File {
    fn drop(&mut self) {
        self.descriptor.take();
    }
}

impl File {
    fn adopt(cx: &Context, fd: OwnedFd) -> Handle<File> {
        let descriptor = Arc::new(Descriptor(Mutex::new(Some(Arc::new(fd)))));
        let file = Handle::new(File { descriptor, owner: cx.pid() });
        if !cx.node().own(file.owner, file.reference().number(), file.descriptor.clone()) {
            file.descriptor.take();
        }
        file
    }

    pub fn fd(&self) -> Posix<Arc<OwnedFd>> {
        self.descriptor.0.lock().clone().ok_or(Errno::INVAL)
    }

    /// Runs system calls on the file, unless it is closed.
    pub fn with<T>(&self, cx: &Context, calls: impl FnOnce(BorrowedFd) -> Posix<T> + Send) -> Posix<T> {
        let fd = self.fd()?;
        cx.detached(|| calls(fd.as_fd()))
    }
}

/// An offset or a size. Any other number is `einval`, and anything else is `badarg`.
struct Count(Posix<u64>);

impl<'p> purlin_term::FromTerm<'p> for Count {
    fn from_term(term: Term<'p>) -> Option<Self> {
        let count = term.decode::<i64>().ok().and_then(|count| count.try_into().ok());
        term.is_number().then_some(Count(count.ok_or(Errno::INVAL)))
    }
}

#[bif(prim_file:open_nif/2, effect = Writes, needs = Files)]
fn open<'p>(cx: &'p Context, path: Term<'p>, modes: Term<'p>) -> Result<Reply<(Atom, Handle<File>)>> {
    if !modes.is_list() {
        return Err(Error::Badarg);
    }
    let has = |mode: Atom| modes.elements().any(|given| given == mode);
    let (append, exclusive, directory) = (has(atom!(append)), has(atom!(exclusive)), has(atom!(directory)));
    let writes = append || exclusive || has(atom!(write));
    let mut flags = match (has(atom!(read)), writes) {
        (_, false) => OFlags::RDONLY,
        (true, true) => OFlags::RDWR | OFlags::CREATE,
        (false, true) if append => OFlags::WRONLY | OFlags::CREATE,
        (false, true) => OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC,
    };
    flags.set(OFlags::APPEND, append);
    flags.set(OFlags::EXCL, exclusive);
    flags.set(OFlags::SYNC, has(atom!(sync)));
    flags.set(OFlags::DIRECTORY, directory);
    // The OS itself refuses to open a directory for writing.
    let check_type = !(writes || directory || has(atom!(skip_type_check)));
    let fd = on_path(cx, path, |path| {
        let fd = retry_on_intr(|| fs::open(path, flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o666)))?;
        if check_type && FileType::from_raw_mode(fs::fstat(&fd)?.st_mode).is_dir() {
            return Err(Errno::ISDIR);
        }
        Ok(fd)
    });
    Ok(tagged(fd.map(|fd| File::adopt(cx, fd))))
}

#[bif(prim_file:file_desc_to_ref_nif/1, effect = Writes, needs = Os)]
fn from_descriptor(cx: &Context, number: i32) -> Reply<(Atom, Handle<File>)> {
    tagged(sys::duplicate(number).map(|fd| File::adopt(cx, fd)))
}

#[bif(prim_file:close_nif/1, effect = Writes, needs = Files)]
#[bif(prim_file:delayed_close_nif/1, effect = Writes, needs = Files)]
fn close(cx: &Context, file: Handle<File>) -> Reply<Atom> {
    status(file.descriptor.take().ok_or(Errno::INVAL).and_then(|fd| {
        cx.node().disown(file.owner, file.reference().number());
        Arc::into_inner(fd).map_or(Ok(()), |fd| cx.blocking(|| sys::close(fd)))
    }))
}

fn data_or_eof(cx: &Context, bytes: Vec<u8>) -> Term<'_> {
    if bytes.is_empty() { atom!(eof).into() } else { cx.term((Atom::OK, Binary(bytes))) }
}

#[bif(prim_file:read_nif/2, effect = Writes, needs = Files)]
fn read(cx: &Context, file: Handle<File>, size: Count) -> Reply<Term<'_>> {
    Reply(file.with(cx, |fd| transfer::read(fd, None, size.0? as usize)).map(|bytes| data_or_eof(cx, bytes)))
}

#[bif(prim_file:pread_nif/3, effect = Reads, needs = Files)]
fn read_at(cx: &Context, file: Handle<File>, offset: Count, size: Count) -> Reply<Term<'_>> {
    let bytes = file.with(cx, |fd| transfer::read(fd, Some(offset.0?), size.0? as usize));
    Reply(bytes.map(|bytes| data_or_eof(cx, bytes)))
}

/// Reads a size and a position at `offset`, and then the data that they describe.
#[bif(prim_file:ipread_s32bu_p32bu_nif/3, effect = Reads, needs = Files)]
fn read_indirect<'p>(cx: &'p Context, file: Handle<File>, offset: Count, limit: Term<'p>) -> Reply<Term<'p>> {
    let limit = limit.decode::<i64>().ok().filter(|&limit| limit < 1 << 31).ok_or(Errno::INVAL);
    let found = file.with(cx, |fd| {
        let limit = limit?;
        let Ok(pointer) = transfer::read(fd, Some(offset.0?), 8)?.try_into().map(u64::from_be_bytes) else {
            return Ok(None);
        };
        let (size, position) = ((pointer >> 32) as u32, pointer as u32);
        if i64::from(size) > limit {
            return Ok(None);
        }
        Ok(Some((size, position, transfer::read(fd, Some(position.into()), size as usize)?)))
    });
    Reply(found.map(|found| match found {
        None => atom!(eof).into(),
        Some((size, position, bytes)) if bytes.is_empty() => {
            cx.term((Atom::OK, (size, position, atom!(eof))))
        }
        Some((size, position, bytes)) => cx.term((Atom::OK, (size, position, Binary(bytes)))),
    }))
}

#[bif(prim_file:write_nif/2, effect = Writes, needs = Files)]
fn write(cx: &Context, file: Handle<File>, parts: Vec<Cow<[u8]>>) -> Reply<Atom> {
    status(file.with(cx, |fd| transfer::write(fd, None, &parts)))
}

#[bif(prim_file:pwrite_nif/3, effect = Writes, needs = Files)]
fn write_at(cx: &Context, file: Handle<File>, offset: Count, parts: Vec<Cow<[u8]>>) -> Reply<Atom> {
    status(file.with(cx, |fd| transfer::write(fd, Some(offset.0?), &parts)))
}

#[bif(prim_file:seek_nif/3, effect = Writes, needs = Files)]
fn seek(cx: &Context, file: Handle<File>, mark: Atom, offset: i64) -> Result<Reply<(Atom, u64)>> {
    let target = match mark.name() {
        "bof" => offset.try_into().map(SeekFrom::Start).map_err(|_| Errno::INVAL),
        "cur" => Ok(SeekFrom::Current(offset)),
        "eof" => Ok(SeekFrom::End(offset)),
        _ => return Err(Error::Badarg),
    };
    Ok(tagged(file.with(cx, |fd| fs::seek(fd, target?))))
}

#[bif(prim_file:sync_nif/2, effect = Writes, needs = Files)]
fn sync(cx: &Context, file: Handle<File>, data_only: i32) -> Reply<Atom> {
    status(file.with(cx, |fd| if data_only == 0 { fs::fsync(fd) } else { fs::fdatasync(fd) }))
}

#[bif(prim_file:truncate_nif/1, effect = Writes, needs = Files)]
fn truncate(cx: &Context, file: Handle<File>) -> Reply<Atom> {
    status(file.with(cx, |fd| fs::ftruncate(fd, fs::tell(fd)?)))
}

#[bif(prim_file:allocate_nif/3, effect = Writes, needs = Files)]
fn allocate(cx: &Context, file: Handle<File>, offset: Count, size: Count) -> Reply<Atom> {
    status(
        file.with(cx, |fd| retry_on_intr(|| fs::fallocate(fd, FallocateFlags::empty(), offset.0?, size.0?))),
    )
}

#[bif(prim_file:advise_nif/4, effect = Writes, needs = Files)]
fn advise(cx: &Context, file: Handle<File>, offset: Count, size: Count, advice: Term) -> Reply<Atom> {
    let advice = match advice.atom_name() {
        Some("normal") => Advice::Normal,
        Some("random") => Advice::Random,
        Some("sequential") => Advice::Sequential,
        Some("will_need") => Advice::WillNeed,
        Some("dont_need") => Advice::DontNeed,
        Some("no_reuse") => Advice::NoReuse,
        _ => return Reply(Err(Errno::INVAL)),
    };
    status(file.with(cx, |fd| fs::fadvise(fd, offset.0?, NonZeroU64::new(size.0?), advice)))
}

#[bif(prim_file:get_handle_nif/1, effect = Reads, needs = Files)]
fn get_handle(cx: &Context, file: Handle<File>) -> Reply<Term<'_>> {
    Reply(file.fd().map(|fd| cx.binary(&fd.as_raw_fd().to_ne_bytes())))
}
