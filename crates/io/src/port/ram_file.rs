//! `ram_file_drv`: a file in memory, behind `file:open/2`'s `ram` mode.

use crate::posix::{Errno, Posix, error_name};
use parking_lot::Mutex;
use purlin_runtime::Port;
use purlin_term::{Error, Result, Term, atom};
use std::ops::Range;

const OPEN: u8 = 1;
const READ: u8 = 2;
const SEEK: u8 = 3;
const WRITE: u8 = 4;
const SYNC: u8 = 9;
const TRUNCATE: u8 = 14;
const READ_AT: u8 = 17;
const WRITE_AT: u8 = 18;
const DATA_SYNC: u8 = 19;
const GET: u8 = 30;
const SIZE: u8 = 37;
const ADVISE: u8 = 38;
const ALLOCATE: u8 = 39;

const MAY_READ: i32 = 1;
const MAY_WRITE: i32 = 2;

/// The protocol's numbers have 32 bits and a sign.
const MAX_SIZE: usize = i32::MAX as usize;

pub struct RamFile {
    file: Mutex<File>,
    gives_binaries: bool,
}

#[derive(Default)]
struct File {
    mode: i32,
    bytes: Vec<u8>,
    position: usize,
}

enum Answer {
    Done,
    Number(usize),
    Data(Range<usize>),
}

impl RamFile {
    pub fn new(gives_binaries: bool) -> RamFile {
        RamFile { file: Mutex::default(), gives_binaries }
    }

    /// Carries out a request and sends the answer to the port's owner. Returns the request's size.
    pub fn command(&self, port: &Port, request: &[u8]) -> Result<usize> {
        let (&operation, arguments) = request.split_first().ok_or(Error::Badarg)?;
        let mut file = self.file.lock();
        let tagged = |tag: u8, number: usize| [&[tag][..], &(number as u32).to_be_bytes()].concat();
        let (header, data) = match file.perform(operation, arguments) {
            Ok(Answer::Done) => (vec![0], None),
            Err(errno) => ([&[1], error_name(errno).name().as_bytes()].concat(), None),
            Ok(Answer::Data(range)) => (tagged(2, range.len()), Some(file.bytes[range].to_vec())),
            Ok(Answer::Number(number)) => (tagged(3, number), None),
        };
        drop(file);
        port.send_with(|heap| {
            let tail = match data {
                Some(data) if self.gives_binaries => heap.binary_from_vec(data),
                data => heap.byte_list(&data.unwrap_or_default(), Term::NIL),
            };
            heap.term((port.id(), (atom!(data), heap.byte_list(&header, tail))))
        });
        Ok(request.len())
    }
}

impl File {
    fn perform(&mut self, operation: u8, mut arguments: &[u8]) -> Posix<Answer> {
        let mut number = || {
            let (number, rest) = arguments.split_first_chunk().ok_or(Errno::INVAL)?;
            arguments = rest;
            Ok(i32::from_be_bytes(*number))
        };
        let size = |number: i32| usize::try_from(number).map_err(|_| Errno::INVAL);
        Ok(match operation {
            OPEN => {
                *self = File { mode: number()?, bytes: arguments.into(), position: 0 };
                Answer::Number(0)
            }
            _ if self.mode == 0 => return Err(Errno::BADF),
            SYNC | DATA_SYNC | ADVISE | ALLOCATE => Answer::Done,
            GET => Answer::Data(0..self.bytes.len()),
            SIZE => Answer::Number(self.bytes.len()),
            READ_AT => Answer::Data(self.readable(size(number()?)?, size(number()?)?)?),
            READ => {
                let range = self.readable(self.position, size(number()?)?)?;
                self.position += range.len();
                Answer::Data(range)
            }
            WRITE_AT => self.write(size(number()?)?, arguments)?,
            WRITE => {
                let answer = self.write(self.position, arguments)?;
                self.position += arguments.len();
                answer
            }
            SEEK => {
                let (offset, origin) = (number()?, size(number()?)?);
                let origin = *[0, self.position, self.bytes.len()].get(origin).ok_or(Errno::INVAL)?;
                let position = origin.checked_add_signed(offset as isize).filter(|&at| at <= MAX_SIZE);
                self.position = position.ok_or(Errno::INVAL)?;
                Answer::Number(self.position)
            }
            TRUNCATE if self.mode & MAY_WRITE == 0 => return Err(Errno::ACCESS),
            TRUNCATE => {
                self.resize(self.position)?;
                Answer::Done
            }
            _ => return Err(Errno::INVAL),
        })
    }

    fn readable(&self, at: usize, count: usize) -> Posix<Range<usize>> {
        let end = self.bytes.len();
        if self.mode & MAY_READ == 0 { Err(Errno::BADF) } else { Ok(at.min(end)..(at + count).min(end)) }
    }

    fn write(&mut self, at: usize, bytes: &[u8]) -> Posix<Answer> {
        if self.mode & MAY_WRITE == 0 {
            return Err(Errno::BADF);
        }
        self.resize(self.bytes.len().max(at + bytes.len()))?;
        self.bytes[at..][..bytes.len()].copy_from_slice(bytes);
        Ok(Answer::Number(bytes.len()))
    }

    fn resize(&mut self, size: usize) -> Posix<()> {
        if size > MAX_SIZE {
            return Err(Errno::INVAL);
        }
        self.bytes.try_reserve(size.saturating_sub(self.bytes.len())).map_err(|_| Errno::NOMEM)?;
        self.bytes.resize(size, 0);
        Ok(())
    }
}
