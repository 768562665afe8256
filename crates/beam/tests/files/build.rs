//! Assembles small files.

use crate::RELEASE;
use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use purlin_beam::{Module, Opcode};

pub type Bytes = Vec<u8>;

pub const ATOMS: [&str; 12] =
    ["demo", "f", "g", "erlang", "abs", "error", "string", "append", "integer", "skip", "copy", "né"];
/// The imports `erlang:abs/1` and `erlang:error/1`.
pub const ABS: u32 = 0;
pub const ERROR: u32 = 1;

fn tagged(tag: u8, value: u32) -> Bytes {
    match value {
        0..16 => vec![(value as u8) << 4 | tag],
        16..2048 => vec![((value >> 8) as u8) << 5 | 0x08 | tag, value as u8],
        _ => [&[0x78 | tag, 0][..], &value.to_be_bytes()].concat(),
    }
}

pub fn u(value: u32) -> Bytes {
    tagged(0, value)
}

pub fn int(value: u32) -> Bytes {
    tagged(1, value)
}

/// An integer from at least two big-endian digits.
pub fn long(digits: &[u8]) -> Bytes {
    match digits.len() as u8 {
        length @ ..9 => [&[(length - 2) << 5 | 0x19], digits].concat(),
        length => [&[0xf9], &u(u32::from(length) - 9)[..], digits].concat(),
    }
}

pub fn nil() -> Bytes {
    tagged(2, 0)
}

/// A name that is not in `ATOMS` gives the first index out of range.
pub fn atom(name: &str) -> Bytes {
    tagged(2, ATOMS.iter().position(|&atom| atom == name).unwrap_or(ATOMS.len()) as u32 + 1)
}

pub fn x(number: u32) -> Bytes {
    tagged(3, number)
}

pub fn y(number: u32) -> Bytes {
    tagged(4, number)
}

pub fn f(label: u32) -> Bytes {
    tagged(5, label)
}

fn extended(kind: u32, parts: &[Bytes]) -> Bytes {
    [tagged(7, kind), parts.concat()].concat()
}

pub fn list(items: &[Bytes]) -> Bytes {
    extended(1, &[u(items.len() as u32), items.concat()])
}

pub fn fr(number: u32) -> Bytes {
    extended(2, &[u(number)])
}

pub fn allocation(words: u32, floats: u32, funs: u32) -> Bytes {
    extended(3, &[3, 0, words, 1, floats, 2, funs].map(u))
}

pub fn literal(index: u32) -> Bytes {
    extended(4, &[u(index)])
}

pub fn typed(register: Bytes, index: u32) -> Bytes {
    extended(5, &[register, u(index)])
}

pub fn op(opcode: Opcode, operands: &[Bytes]) -> Bytes {
    [vec![opcode as u8], operands.concat()].concat()
}

pub fn words(words: &[u32]) -> Bytes {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

pub fn literal_chunk(stated_size: u32, contents: &[u8]) -> Bytes {
    let mut encoder = ZlibEncoder::new(words(&[stated_size]), Compression::fast());
    encoder.write_all(contents).unwrap();
    encoder.finish().unwrap()
}

/// A file as a list of chunks.
pub struct File(Vec<(&'static str, Bytes)>);

impl File {
    /// A module that exports `f/1` (labels 1 and 2) with this body. `g/2` (labels 3 and 4) is a
    /// lambda with one free variable. Labels 5 to 9 are unused.
    pub fn new(body: &[Bytes]) -> File {
        let header = |label, name, arity| {
            let func_info = op(Opcode::FuncInfo, &[atom("demo"), atom(name), u(arity)]);
            [
                op(Opcode::Label, &[u(label)]),
                op(Opcode::Line, &[u(1)]),
                func_info,
                op(Opcode::Label, &[u(label + 1)]),
            ]
            .concat()
        };
        let end = vec![Opcode::Return as u8, Opcode::IntCodeEnd as u8];
        let code = [words(&[16, 0, 182, 10, 2]), header(1, "f", 1), body.concat(), header(3, "g", 2), end];
        let atoms = ATOMS.map(|name| [&[name.len() as u8], name.as_bytes()].concat());
        let lines = [words(&[0, 0, 2, 2, 1]), int(7), tagged(2, 1), int(70_000), b"\0\x05a.hrl".to_vec()];
        // Any term; an integer from -1 to 9; a binary.
        let types =
            [words(&[3, 3]), vec![0x0f, 0xff, 0x30, 0x20], words(&[!0, !0, 0, 9]), vec![0x40, 0x02, 7]];
        File(vec![
            ("AtU8", [words(&[ATOMS.len() as u32]), atoms.concat()].concat()),
            ("Code", code.concat()),
            ("StrT", b"hello".to_vec()),
            ("ImpT", words(&[2, 4, 5, 1, 4, 6, 1])),
            ("ExpT", words(&[1, 2, 1, 2])),
            ("FunT", words(&[1, 3, 2, 4, 0, 1, 99])),
            ("LitT", literal_chunk(11, &[0, 0, 0, 1, 0, 0, 0, 3, 131, 104, 0])),
            ("Line", lines.concat()),
            ("Type", types.concat()),
        ])
    }

    /// The module whose `f/1` runs `instructions` and returns.
    pub fn running(instructions: &[Bytes]) -> File {
        File::new(&[instructions.concat(), op(Opcode::Return, &[])])
    }

    pub fn edit(mut self, id: &str, change: impl FnOnce(&mut Bytes)) -> File {
        change(&mut self.0.iter_mut().find(|chunk| chunk.0 == id).unwrap().1);
        self
    }

    /// Overwrites the 32-bit word number `index` of a chunk.
    pub fn with_word(self, id: &str, index: usize, word: u32) -> File {
        self.edit(id, |chunk| chunk[index * 4..][..4].copy_from_slice(&word.to_be_bytes()))
    }

    pub fn bytes(&self) -> Bytes {
        let mut form = b"BEAM".to_vec();
        for (id, contents) in &self.0 {
            form.extend([id.as_bytes(), &words(&[contents.len() as u32]), contents].concat());
            form.resize(form.len().next_multiple_of(4), 0);
        }
        [b"FOR1".to_vec(), words(&[form.len() as u32]), form].concat()
    }

    pub fn parse(&self) -> Module {
        Module::parse(&self.bytes(), RELEASE).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        let message = Module::parse(&self.bytes(), RELEASE).expect_err(cause).to_string();
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
}
