//! The NIFs of `zstd`. Its Erlang code asks for output a block at a time.

mod library;
mod parameters;

use crate::bulk::{self, Rate};
use library::{Codec, Complaint, Dictionary};
use parameters::Setting;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Handle, Pid, Resource, Result, Term, atom, iodata};
use std::sync::Arc;
use zstd_sys::ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_end, ZSTD_e_flush};

struct Session {
    owner: Pid,
    /// `None` once it is closed.
    stream: Mutex<Option<Stream>>,
}

struct Stream {
    codec: Codec,
    has_started: bool,
}

struct Prepared(Arc<Dictionary>);

impl Resource for Session {
    /// About what a stream holds at the default level.
    fn weight(&self) -> usize {
        1 << 20
    }
}

impl Resource for Prepared {
    fn weight(&self) -> usize {
        1 << 17
    }
}

impl Stream {
    fn reset(&mut self) {
        self.codec.reset();
        self.has_started = false;
    }
}

fn failure(cx: &Context, complaint: Complaint) -> Error {
    cx.error((atom!(zstd_error), cx.binary(complaint.to_bytes())))
}

fn outcome(cx: &Context, result: std::result::Result<(), Complaint>) -> Result<Atom> {
    result.map(|()| Atom::OK).map_err(|complaint| failure(cx, complaint))
}

/// The place of an open stream that the caller owns.
fn slot<'p>(cx: &Context, session: Term<'p>) -> Result<MutexGuard<'p, Option<Stream>>> {
    let session = session.as_resource::<Session>().ok_or(Error::Badarg)?;
    if session.owner != cx.pid() {
        return Err(cx.error(atom!(not_on_controlling_process)));
    }
    Ok(session.stream.lock())
}

fn stream<'p>(cx: &Context, session: Term<'p>) -> Result<MappedMutexGuard<'p, Stream>> {
    MutexGuard::try_map(slot(cx, session)?, Option::as_mut).map_err(|_| Error::Badarg)
}

fn open(cx: &Context, compresses: bool) -> Result<Handle<Session>> {
    let stream = Stream { codec: Codec::new(compresses).ok_or(Error::SystemLimit)?, has_started: false };
    Ok(Handle::new(Session { owner: cx.pid(), stream: Mutex::new(Some(stream)) }))
}

#[bif(zstd:init_compress_nif/0, effect = Writes, needs = Nothing)]
fn open_compressor(cx: &Context) -> Result<Handle<Session>> {
    open(cx, true)
}

#[bif(zstd:init_decompress_nif/0, effect = Writes, needs = Nothing)]
fn open_decompressor(cx: &Context) -> Result<Handle<Session>> {
    open(cx, false)
}

#[bif(zstd:compress_close_nif/1, effect = Writes, needs = Nothing)]
#[bif(zstd:decompress_close_nif/1, effect = Writes, needs = Nothing)]
fn close(cx: &Context, session: Term) -> Result<Atom> {
    slot(cx, session)?.take().map(|_| Atom::OK).ok_or(Error::Badarg)
}

#[bif(zstd:compress_reset_nif/1, effect = Writes, needs = Nothing)]
#[bif(zstd:decompress_reset_nif/1, effect = Writes, needs = Nothing)]
fn reset(cx: &Context, session: Term) -> Result<Atom> {
    stream(cx, session)?.reset();
    Ok(Atom::OK)
}

#[bif(zstd:set_compress_parameter_nif/3, effect = Writes, needs = Nothing)]
#[bif(zstd:set_decompress_parameter_nif/3, effect = Writes, needs = Nothing)]
fn set_parameter(cx: &Context, session: Term, key: Term, value: Term) -> Result<Atom> {
    let codec = &mut stream(cx, session)?.codec;
    if !codec.compresses() {
        value.decode::<i32>()?;
    }
    let setting = Setting::named(cx, key, codec.compresses())?;
    outcome(cx, codec.set(setting.parameter, setting.number_of(cx, value)?))
}

#[bif(zstd:get_compress_parameter_nif/2, effect = Reads, needs = Nothing)]
#[bif(zstd:get_decompress_parameter_nif/2, effect = Reads, needs = Nothing)]
fn get_parameter<'p>(cx: &'p Context, session: Term, key: Term) -> Result<Term<'p>> {
    let codec = &mut stream(cx, session)?.codec;
    let setting = Setting::named(cx, key, codec.compresses())?;
    Ok(setting.term_of(cx, codec.get(setting.parameter).map_err(|complaint| failure(cx, complaint))?))
}

#[bif(zstd:set_pledged_src_size_nif/2, effect = Writes, needs = Nothing)]
fn pledge(cx: &Context, session: Term, size: u64) -> Result<Atom> {
    outcome(cx, stream(cx, session)?.codec.pledge(size))
}

#[bif(zstd:load_compress_dictionary_nif/2, effect = Writes, needs = Nothing)]
#[bif(zstd:load_decompress_dictionary_nif/2, effect = Writes, needs = Nothing)]
fn load_dictionary(cx: &Context, session: Term, dictionary: Term) -> Result<Atom> {
    outcome(cx, stream(cx, session)?.codec.load_dictionary(&iodata::to_bytes(dictionary)?))
}

#[bif(zstd:ref_compress_dictionary_nif/2, effect = Writes, needs = Nothing)]
#[bif(zstd:ref_decompress_dictionary_nif/2, effect = Writes, needs = Nothing)]
fn use_dictionary(cx: &Context, session: Term, dictionary: Handle<Prepared>) -> Result<Atom> {
    outcome(cx, stream(cx, session)?.codec.use_dictionary(&dictionary.0))
}

#[bif(zstd:compress_stream_nif/3, effect = Writes, needs = Nothing)]
#[bif(zstd:decompress_stream_nif/3, effect = Writes, needs = Nothing)]
fn run<'p>(cx: &'p Context, session: Term, input: Term<'p>, directive: Term) -> Result<Term<'p>> {
    let stream = &mut *stream(cx, session)?;
    let input = input.as_binary().ok_or(Error::Badarg)?;
    let bytes = input.bytes();
    // Older releases say only whether the frame ends.
    let directive = match directive.as_bool() {
        Some(ends) => {
            if ends {
                ZSTD_e_end
            } else {
                ZSTD_e_continue
            }
        }
        None => *[ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end]
            .get(directive.decode::<usize>()?)
            .ok_or(Error::Badarg)?,
    };
    let compresses = stream.codec.compresses();
    if !compresses && !stream.has_started && bytes.is_empty() && directive == ZSTD_e_end {
        // Starting a frame would lock the settings.
        return Ok(cx.term((atom!(done), input)));
    }
    stream.has_started = true;
    let mut work = || stream.codec.run(&bytes, directive);
    // A decompressor's work is bounded by its block of output.
    let step = if compresses { bulk::metered(cx, Rate::Cell, bytes.len(), work) } else { work() };
    let step = step.inspect_err(|_| stream.reset()).map_err(|complaint| failure(cx, complaint))?;
    cx.charge(Rate::Scan.reductions(step.output.len()));
    let output = cx.binary(&step.output);
    Ok(match input.slice_bytes(step.consumed..bytes.len()) {
        Some(rest) if step.consumed < bytes.len() => cx.term((atom!("continue"), rest, output)),
        _ if directive == ZSTD_e_continue => cx.term((atom!("continue"), output)),
        _ => cx.term((if step.has_more { atom!(flush) } else { atom!(done) }, output)),
    })
}

fn prepare<'p>(cx: &'p Context, bytes: Term, level: Option<i32>, refusal: Atom) -> Result<Term<'p>> {
    let bytes = bytes.as_bytes().ok_or(Error::Badarg)?;
    Ok(match bulk::metered(cx, Rate::Cell, bytes.len(), || Dictionary::new(&bytes, level)) {
        Some(dictionary) => cx.term(Handle::new(Prepared(Arc::new(dictionary)))),
        None => cx.term((Atom::ERROR, refusal)),
    })
}

#[bif(zstd:create_cdict_nif/2, effect = Writes, needs = Nothing)]
fn prepare_to_compress<'p>(cx: &'p Context, bytes: Term, level: i32) -> Result<Term<'p>> {
    prepare(cx, bytes, Some(level), atom!(invalid_compress_dict))
}

#[bif(zstd:create_ddict_nif/1, effect = Writes, needs = Nothing)]
fn prepare_to_decompress<'p>(cx: &'p Context, bytes: Term) -> Result<Term<'p>> {
    prepare(cx, bytes, None, atom!(invalid_decompress_dict))
}

#[bif(zstd:getDictId_fromCDict_nif/1, effect = Reads, needs = Nothing)]
#[bif(zstd:getDictId_fromDDict_nif/1, effect = Reads, needs = Nothing)]
fn prepared_id(dictionary: Handle<Prepared>) -> u32 {
    dictionary.0.id()
}

#[bif(zstd:getDictId_fromDict_nif/1, effect = Pure, needs = Nothing)]
fn dictionary_id(dictionary: Term) -> Result<u32> {
    Ok(library::dictionary_id(&iodata::to_bytes(dictionary)?))
}

#[bif(zstd:getDictId_fromFrame_nif/1, effect = Pure, needs = Nothing)]
fn frame_dictionary_id(frame: Term) -> Result<u32> {
    Ok(library::frame_header(&iodata::to_bytes(frame)?).map_or(0, |header| header.dictID))
}

#[bif(zstd:get_frame_header_nif/1, effect = Pure, needs = Nothing)]
fn frame_header<'p>(cx: &'p Context, frame: Term) -> Result<Term<'p>> {
    let header =
        library::frame_header(&iodata::to_bytes(frame)?).map_err(|complaint| failure(cx, complaint))?;
    let size = Some(header.frameContentSize).filter(|&size| size != u64::MAX);
    let is_data = header.frameType == zstd_sys::ZSTD_FrameType_e::ZSTD_frame;
    let fields = cx.map([
        (atom!(frameContentSize), size.map_or(atom!(undefined).into(), |size| cx.term(size))),
        (atom!(windowSize), cx.term(header.windowSize)),
        (atom!(blockSizeMax), cx.term(header.blockSizeMax)),
        (atom!(frameType), cx.term(if is_data { atom!(ZSTD_frame) } else { atom!(ZSTD_skippableFrame) })),
        (atom!(headerSize), cx.term(header.headerSize)),
        (atom!(dictID), cx.term(header.dictID)),
        (atom!(checksumFlag), cx.term(header.checksumFlag != 0)),
    ]);
    Ok(cx.term((Atom::OK, fields)))
}
