//! The NIFs of `zlib`. Its Erlang code queues input and asks for output a chunk at a time, so no call is long.

mod stream;

pub use stream::{adler32_combine, crc32_combine};

use libz_sys as z;
use parking_lot::{Mutex, MutexGuard};
use purlin_runtime::{Context, bif};
use purlin_term::{
    Atom, BinaryQueue, Bits, Error, Handle, OwnedTerm, Pid, Resource, Result, Term, atom, iodata,
};
use stream::Direction::{self, Deflate, Inflate};
use stream::{Code, Stream};

const BYTES_PER_REDUCTION: usize = 4;
const MAX_CHUNK: usize = 1 << 24;

struct Session(Mutex<State>);

impl Resource for Session {
    /// About what an open stream holds.
    fn weight(&self) -> usize {
        32 * 1024
    }
}

struct State {
    controller: Pid,
    codec: Option<Codec>,
    closed: bool,
    /// Output that Erlang code keeps here between calls.
    stash: Option<OwnedTerm>,
}

struct Codec {
    stream: Stream,
    input: BinaryQueue,
    /// Whether the stream has no header.
    raw: bool,
    ended: bool,
    surplus: Surplus,
}

/// What an inflater does with input that follows the end of its stream.
#[derive(Clone, Copy)]
enum Surplus {
    Error,
    Reset,
    Cut,
}

impl State {
    fn codec(&mut self, cx: &Context, direction: Direction) -> Result<&mut Codec> {
        let codec = self.codec.as_mut().filter(|codec| codec.stream.direction() == direction);
        codec.ok_or_else(|| cx.error(atom!(not_initialized)))
    }
}

/// The state of a session that the caller controls.
fn state<'p>(cx: &Context, session: Term<'p>) -> Result<MutexGuard<'p, State>> {
    let state = session.as_resource::<Session>().ok_or(Error::Badarg)?.0.lock();
    if state.controller == cx.pid() { Ok(state) } else { Err(cx.error(atom!(not_on_controlling_process))) }
}

/// Two of zlib's codes are raised, and the others returned.
fn outcome(cx: &Context, code: Code) -> Result<Atom> {
    Ok(match code {
        z::Z_STREAM_ERROR => return Err(cx.error(atom!(stream_error))),
        z::Z_DATA_ERROR => return Err(cx.error(atom!(data_error))),
        z::Z_OK => Atom::OK,
        z::Z_STREAM_END => atom!(stream_end),
        z::Z_MEM_ERROR => atom!(mem_error),
        z::Z_BUF_ERROR => atom!(buf_error),
        z::Z_VERSION_ERROR => atom!(version_error),
        _ => atom!(unknown_error),
    })
}

#[bif(zlib:open_nif/0, effect = Writes, needs = Nothing)]
fn open(cx: &Context) -> Handle<Session> {
    Handle::new(Session(Mutex::new(State { controller: cx.pid(), codec: None, closed: false, stash: None })))
}

#[bif(zlib:close_nif/1, effect = Writes, needs = Nothing)]
fn close(cx: &Context, session: Term) -> Result<Atom> {
    let mut state = state(cx, session)?;
    if state.closed {
        return Err(cx.error(atom!(not_initialized)));
    }
    (state.closed, state.codec, state.stash) = (true, None, None);
    Ok(Atom::OK)
}

#[bif(zlib:set_controller_nif/2, effect = Writes, needs = Nothing)]
fn set_controller(cx: &Context, session: Term, controller: Pid) -> Result<Atom> {
    state(cx, session)?.controller = controller;
    Ok(Atom::OK)
}

fn initialise(
    cx: &Context,
    session: Term,
    window_bits: i32,
    surplus: Surplus,
    create: impl FnOnce() -> std::result::Result<Stream, Code>,
) -> Result<Atom> {
    let mut state = state(cx, session)?;
    if state.closed || state.codec.is_some() {
        return Err(cx.error(atom!(already_initialized)));
    }
    let stream = match create() {
        Ok(stream) => stream,
        Err(code) => return outcome(cx, code),
    };
    state.codec =
        Some(Codec { stream, input: BinaryQueue::default(), raw: window_bits < 0, ended: false, surplus });
    Ok(Atom::OK)
}

#[bif(zlib:deflateInit_nif/6, effect = Writes, needs = Nothing)]
fn deflate_init(
    cx: &Context,
    session: Term,
    level: i32,
    method: i32,
    window_bits: i32,
    memory_level: i32,
    strategy: i32,
) -> Result<Atom> {
    let create = || Stream::deflater([level, method, window_bits, memory_level, strategy]);
    initialise(cx, session, window_bits, Surplus::Error, create)
}

#[bif(zlib:inflateInit_nif/3, effect = Writes, needs = Nothing)]
fn inflate_init(cx: &Context, session: Term, window_bits: i32, surplus: usize) -> Result<Atom> {
    let surplus = *[Surplus::Error, Surplus::Reset, Surplus::Cut].get(surplus).ok_or(Error::Badarg)?;
    initialise(cx, session, window_bits, surplus, || Stream::inflater(window_bits))
}

#[bif(zlib:deflateSetDictionary_nif/2, effect = Writes, needs = Nothing)]
fn deflate_set_dictionary<'p>(cx: &'p Context, session: Term, dictionary: Term) -> Result<Term<'p>> {
    let dictionary = iodata::to_bytes(dictionary)?;
    let mut state = state(cx, session)?;
    let codec = state.codec(cx, Deflate)?;
    match codec.stream.set_dictionary(&dictionary) {
        z::Z_OK => Ok(cx.term(if codec.raw { adler32(0, &dictionary) } else { codec.stream.adler() })),
        code => outcome(cx, code).map(Term::from),
    }
}

#[bif(zlib:inflateSetDictionary_nif/2, effect = Writes, needs = Nothing)]
fn inflate_set_dictionary(cx: &Context, session: Term, dictionary: Term) -> Result<Atom> {
    let dictionary = iodata::to_bytes(dictionary)?;
    outcome(cx, state(cx, session)?.codec(cx, Inflate)?.stream.set_dictionary(&dictionary))
}

#[bif(zlib:inflateGetDictionary_nif/1, effect = Reads, needs = Nothing)]
fn inflate_get_dictionary<'p>(cx: &'p Context, session: Term) -> Result<Term<'p>> {
    match state(cx, session)?.codec(cx, Inflate)?.stream.dictionary() {
        Ok(dictionary) => Ok(cx.binary_from_vec(dictionary)),
        Err(code) => outcome(cx, code).map(Term::from),
    }
}

#[bif(zlib:deflateParams_nif/3, effect = Writes, needs = Nothing)]
fn deflate_params(cx: &Context, session: Term, level: i32, strategy: i32) -> Result<Atom> {
    outcome(cx, state(cx, session)?.codec(cx, Deflate)?.stream.set_parameters(level, strategy))
}

fn reset(cx: &Context, session: Term, direction: Direction) -> Result<Atom> {
    let mut state = state(cx, session)?;
    let codec = state.codec(cx, direction)?;
    (codec.input, codec.ended) = (BinaryQueue::default(), false);
    let code = codec.stream.reset();
    state.stash = None;
    outcome(cx, code)
}

#[bif(zlib:deflateReset_nif/1, effect = Writes, needs = Nothing)]
fn deflate_reset(cx: &Context, session: Term) -> Result<Atom> {
    reset(cx, session, Deflate)
}

#[bif(zlib:inflateReset_nif/1, effect = Writes, needs = Nothing)]
fn inflate_reset(cx: &Context, session: Term) -> Result<Atom> {
    reset(cx, session, Inflate)
}

fn end(cx: &Context, session: Term, direction: Direction) -> Result<Atom> {
    let mut state = state(cx, session)?;
    let codec = state.codec(cx, direction)?;
    let unfinished = !codec.input.is_empty() || direction == Inflate && !codec.ended;
    let code = codec.stream.end();
    (state.codec, state.stash) = (None, None);
    outcome(cx, if code == z::Z_OK && unfinished { z::Z_DATA_ERROR } else { code })
}

#[bif(zlib:deflateEnd_nif/1, effect = Writes, needs = Nothing)]
fn deflate_end(cx: &Context, session: Term) -> Result<Atom> {
    end(cx, session, Deflate)
}

#[bif(zlib:inflateEnd_nif/1, effect = Writes, needs = Nothing)]
fn inflate_end(cx: &Context, session: Term) -> Result<Atom> {
    end(cx, session, Inflate)
}

#[bif(zlib:enqueue_nif/2, effect = Writes, needs = Nothing)]
fn enqueue(cx: &Context, session: Term, binaries: Term) -> Result<Atom> {
    let mut state = state(cx, session)?;
    state.codec.as_mut().ok_or_else(|| cx.error(atom!(not_initialized)))?.input.push_all(binaries)?;
    Ok(Atom::OK)
}

#[bif(zlib:deflate_nif/4, effect = Writes, needs = Nothing)]
fn deflate<'p>(cx: &'p Context, session: Term, input: usize, output: usize, flush: i32) -> Result<Term<'p>> {
    state(cx, session)?.codec(cx, Deflate)?.step(cx, input, output, flush)
}

#[bif(zlib:inflate_nif/4, effect = Writes, needs = Nothing)]
fn inflate<'p>(cx: &'p Context, session: Term, input: usize, output: usize, flush: i32) -> Result<Term<'p>> {
    let mut state = state(cx, session)?;
    let codec = state.codec(cx, Inflate)?;
    if codec.ended && !codec.input.is_empty() {
        match codec.surplus {
            Surplus::Error => return Err(cx.error(atom!(data_error))),
            Surplus::Reset => codec.ended = codec.stream.reset() != z::Z_OK,
            Surplus::Cut => (codec.input, state.stash) = (BinaryQueue::default(), None),
        }
    }
    state.codec(cx, Inflate)?.step(cx, input, output, flush)
}

impl Codec {
    /// Turns one chunk of queued input into at most one chunk of output.
    fn step<'p>(
        &mut self,
        cx: &'p Context,
        input_limit: usize,
        output_limit: usize,
        flush: i32,
    ) -> Result<Term<'p>> {
        if output_limit > MAX_CHUNK {
            return Err(Error::Badarg);
        }
        let mut output = Vec::with_capacity(output_limit + Bits::PADDING);
        let (mut code, mut consumed) = (z::Z_OK, 0);
        for chunk in self.input.chunks() {
            let taken;
            (code, taken) = self.stream.run(
                &chunk[..chunk.len().min(input_limit)],
                &mut output,
                output_limit,
                z::Z_NO_FLUSH,
            );
            consumed += taken;
            if code != z::Z_OK || taken < chunk.len() || consumed >= input_limit {
                break;
            }
        }
        self.input.skip(consumed);
        let has_room = |output: &[u8]| output.len() < output_limit;
        if code == z::Z_OK && self.input.is_empty() && has_room(&output) {
            (code, _) = self.stream.run(&[], &mut output, output_limit, flush);
        }
        cx.charge((consumed + output.len()) / BYTES_PER_REDUCTION);

        let is_stuck = consumed == 0 && output.is_empty() && !self.input.is_empty();
        if code < 0 && code != z::Z_BUF_ERROR {
            return outcome(cx, code).map(Term::from);
        }
        self.ended |= code == z::Z_STREAM_END;
        if is_stuck {
            return Err(cx.error(atom!(data_error)));
        }
        let is_finished = self.input.is_empty() && has_room(&output);
        let chunks = cx.list((!output.is_empty()).then(|| cx.binary_from_vec(output)));
        Ok(match code {
            _ if is_finished => cx.term((atom!(finished), chunks)),
            z::Z_NEED_DICT => cx.term((atom!(need_dictionary), self.stream.adler(), chunks)),
            _ => cx.term((atom!("continue"), chunks)),
        })
    }
}

#[bif(zlib:getStash_nif/1, effect = Reads, needs = Nothing)]
fn get_stash<'p>(cx: &'p Context, session: Term) -> Result<Term<'p>> {
    let state = state(cx, session)?;
    Ok(state.stash.as_ref().map_or(atom!(empty).into(), |stash| cx.term((Atom::OK, stash.copy_to(cx)))))
}

#[bif(zlib:clearStash_nif/1, effect = Writes, needs = Nothing)]
fn clear_stash(cx: &Context, session: Term) -> Result<Atom> {
    state(cx, session)?.stash.take().map(|_| Atom::OK).ok_or_else(|| cx.error(Atom::ERROR))
}

#[bif(zlib:setStash_nif/2, effect = Writes, needs = Nothing)]
fn set_stash(cx: &Context, session: Term, value: Term) -> Result<Atom> {
    let mut state = state(cx, session)?;
    if state.stash.is_some() {
        return Err(cx.error(Atom::ERROR));
    }
    state.stash = Some(OwnedTerm::new(value));
    Ok(Atom::OK)
}

/// Continues an Adler-32 checksum.
pub fn adler32(sum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum);
    hasher.write(bytes);
    hasher.finish()
}
