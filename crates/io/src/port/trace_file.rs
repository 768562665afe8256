//! `trace_file_drv`, which writes trace events to a file or to a ring of files.

use crate::posix::{Errno, Posix, error_name};
use parking_lot::Mutex;
use purlin_runtime::Port;
use purlin_term::{Error, Result, Term, iodata};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub const NAME: &str = "trace_file_drv";
const FLUSH: u32 = b'f' as u32;
/// A zero byte and the event's size.
const HEADER_BYTES: usize = 5;

#[derive(Default)]
pub struct TraceFile(Mutex<Option<Log>>);

struct Log {
    file: BufWriter<File>,
    bytes: usize,
    opened: Instant,
    ring: Option<Ring>,
}

/// Files numbered from zero to `count`. One number is left out, which shows where the ring starts.
struct Ring {
    name: Vec<u8>,
    /// Where the number goes in the name.
    number_at: usize,
    count: usize,
    max_bytes: usize,
    /// Unless it is zero, this decides in place of the size.
    period: Duration,
    turns: usize,
}

impl Ring {
    fn path(&self, turn: usize) -> PathBuf {
        let (stem, tail) = self.name.split_at(self.number_at);
        let number = (turn % (self.count + 1)).to_string();
        OsStr::from_bytes(&[stem, number.as_bytes(), tail].concat()).into()
    }
}

/// Reads `trace_file_drv [w Bytes Count Milliseconds NumberAt] n Name`.
fn parse(command: &[u8]) -> Option<(PathBuf, Option<Ring>)> {
    let options = command.strip_prefix(NAME.as_bytes())?.trim_ascii_start();
    if let Some(name) = options.strip_prefix(b"n ") {
        return Some((OsStr::from_bytes(name).into(), None));
    }
    let mut words = options.strip_prefix(b"w ")?.splitn(5, |&byte| byte == b' ');
    let mut number = || Some(str::from_utf8(words.next()?).ok()?.parse::<u32>().ok()? as usize);
    let (max_bytes, count, millis, number_at) = (number()?, number()?, number()?, number()?);
    let name = words.next()?.strip_prefix(b"n ").filter(|name| number_at < name.len())?.to_vec();
    let ring =
        Ring { name, number_at, count, max_bytes, period: Duration::from_millis(millis as u64), turns: 0 };
    Some((ring.path(0), Some(ring)))
}

fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

impl Log {
    fn create(path: PathBuf, ring: Option<Ring>) -> io::Result<Log> {
        Ok(Log { file: BufWriter::new(File::create(path)?), bytes: 0, opened: Instant::now(), ring })
    }

    fn append(&mut self, size: u32, event: &[u8]) -> io::Result<()> {
        self.file.write_all(&[0])?;
        self.file.write_all(&size.to_be_bytes())?;
        self.file.write_all(event)?;
        self.bytes += HEADER_BYTES + event.len();
        let is_full = |ring: &mut Ring| match ring.period {
            Duration::ZERO => self.bytes >= ring.max_bytes,
            period => self.opened.elapsed() >= period,
        };
        if let Some(mut ring) = self.ring.take_if(is_full) {
            self.file.flush()?;
            ring.turns += 1;
            if let Some(oldest) = ring.turns.checked_sub(ring.count) {
                // Its reader may have removed it already.
                _ = std::fs::remove_file(ring.path(oldest));
            }
            *self = Log::create(ring.path(ring.turns), Some(ring))?;
        }
        Ok(())
    }
}

impl TraceFile {
    pub fn open(&self, command: &[u8]) -> Posix<()> {
        let (path, ring) = parse(command).ok_or(Errno::INVAL)?;
        *self.0.lock() = Some(Log::create(path, ring).map_err(errno)?);
        Ok(())
    }

    /// Returns the size of the event. The port ends if it cannot be written.
    pub fn write(&self, port: &Port, data: Term) -> Result<usize> {
        let event = iodata::to_bytes(data)?;
        let size = event.len().try_into().map_err(|_| Error::Badarg)?;
        let written = self.0.lock().as_mut().map(|log| log.append(size, &event));
        if let Some(Err(error)) = written {
            port.exit(error_name(errno(error)).into());
        }
        Ok(event.len())
    }

    pub fn flush(&self) -> Posix<()> {
        self.0.lock().as_mut().map_or(Ok(()), |log| log.file.flush().map_err(errno))
    }

    /// The reply is a zero byte, or a one and the name of an error.
    pub fn control(&self, operation: u32) -> Option<Vec<u8>> {
        let failure = |errno| [&[1], error_name(errno).name().as_bytes()].concat();
        (operation == FLUSH).then(|| self.flush().map_or_else(failure, |()| vec![0]))
    }

    pub fn close(&self) {
        *self.0.lock() = None;
    }
}
