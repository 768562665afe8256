//! Turns the groups of a match into what the `capture` option asks for.

use super::options::Options;
use super::pcre::{Regex, UNSET};
use purlin_term::{Bits, Error, Heap, List, Result, Term, iodata};
use smallvec::{SmallVec, smallvec};

/// The groups that one value may come from. The first that is set is used.
type Candidates = SmallVec<[usize; 2]>;

enum Selection {
    Nothing,
    /// Every group from this one to the last that is set.
    From(usize),
    Listed(SmallVec<[Candidates; 4]>),
}

#[derive(Clone, Copy)]
enum Format {
    Index,
    Binary,
    Bytes,
    Characters,
}

/// What to report of each match in one subject.
pub struct Capture<'a, 'p> {
    selection: Selection,
    format: Format,
    bytes: &'a [u8],
    /// The subject, if parts of it can be shared.
    binary: Option<Bits<'p>>,
}

impl<'a, 'p> Capture<'a, 'p> {
    /// `Badarg` if the option is malformed.
    pub fn new(
        options: &Options,
        regex: &Regex,
        unicode: bool,
        subject: Term<'p>,
        bytes: &'a [u8],
    ) -> Result<Self> {
        let format = match options.format.atom_name() {
            Some("index") => Format::Index,
            Some("binary") => Format::Binary,
            Some("list") if unicode => Format::Characters,
            Some("list") => Format::Bytes,
            _ => return Err(Error::Badarg),
        };
        let selection = match options.values.atom_name() {
            Some("all") => Selection::From(0),
            Some("all_but_first") => Selection::From(1),
            Some("first") => Selection::Listed(smallvec![smallvec![0]]),
            Some("none") => Selection::Nothing,
            Some("all_names") => {
                let names: SmallVec<[_; 8]> = regex.names().collect();
                let by_name = names.chunk_by(|a, b| a.0 == b.0);
                listed(by_name.map(|same| same.iter().map(|(_, group)| *group).collect()).collect())
            }
            _ => listed(
                options
                    .values
                    .decode::<List>()?
                    .iter()
                    .map(|value| candidates(regex, value))
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Capture { selection, format, bytes, binary: subject.as_binary() })
    }

    /// Whether the answer is only `match` or `nomatch`.
    pub fn is_nothing(&self) -> bool {
        matches!(self.selection, Selection::Nothing)
    }

    /// The list of values for one match.
    pub fn values(&self, heap: &'p Heap, groups: &[[usize; 2]]) -> Term<'p> {
        let group = |number: usize| groups.get(number).copied().filter(|&[start, _]| start != UNSET);
        match &self.selection {
            Selection::Nothing => Term::NIL,
            Selection::From(first) => {
                heap.list((*first..groups.len()).map(|number| self.value(heap, group(number))))
            }
            Selection::Listed(values) => heap
                .list(values.iter().map(|numbers| self.value(heap, numbers.iter().copied().find_map(group)))),
        }
    }

    fn value(&self, heap: &'p Heap, group: Option<[usize; 2]>) -> Term<'p> {
        // `\K` in a lookahead can put the start after the end.
        let [start, end] = group.unwrap_or([0, 0]);
        let bytes = self.bytes.get(start..end).unwrap_or_default();
        match self.format {
            Format::Index => heap.term((group.map_or(-1, |_| start as i64), end as i64 - start as i64)),
            Format::Binary => match self.binary.and_then(|binary| binary.slice_bytes(start..end)) {
                Some(part) => heap.sub_bits(part),
                None => heap.binary(bytes),
            },
            Format::Bytes => heap.byte_list(bytes, Term::NIL),
            Format::Characters => heap.string(&String::from_utf8_lossy(bytes)),
        }
    }
}

fn listed(values: SmallVec<[Candidates; 4]>) -> Selection {
    if values.is_empty() { Selection::Nothing } else { Selection::Listed(values) }
}

/// The groups that a number or a name stands for.
fn candidates(regex: &Regex, value: Term) -> Result<Candidates> {
    if let Ok(number @ 0..) = value.decode::<i32>() {
        return Ok(smallvec![number as usize]);
    }
    let name =
        value.atom_name().map_or_else(|| iodata::to_bytes(value), |name| Ok(name.as_bytes().into()))?;
    Ok(regex.names().filter(|(known, _)| **known == *name).map(|(_, group)| group).collect())
}
