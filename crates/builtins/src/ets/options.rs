//! The options of `ets:new/2` and `ets:setopts/2`.

use super::store::MAX_STRIPES;
use purlin_term::{Atom, Error, FromTerm, List, Pid, Result, Term, atom};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Set,
    OrderedSet,
    Bag,
    DuplicateBag,
}

/// Each grants more than the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    Private = 1,
    Protected,
    Public,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteConcurrency {
    Off,
    On,
    Auto,
    Locks(usize),
}

/// What never changes in a table.
#[derive(Clone, Copy)]
pub struct Settings {
    pub kind: Kind,
    pub key_index: usize,
    pub named: bool,
    pub read_concurrency: bool,
    pub write_concurrency: WriteConcurrency,
    pub compressed: bool,
    /// Only reported: each stripe always has its own counters.
    pub decentralized_counters: bool,
}

/// `{heir, none}`, `{heir, Pid}` or `{heir, Pid, Data}`.
#[derive(Clone, Copy)]
pub struct HeirOption<'p>(pub Option<(Pid, Option<Term<'p>>)>);

pub struct Options<'p> {
    pub settings: Settings,
    pub protection: Protection,
    pub heir: HeirOption<'p>,
}

const MAX_LOCKS: usize = 32768;

impl Kind {
    /// Whether a key has at most one object.
    pub fn is_set(self) -> bool {
        matches!(self, Kind::Set | Kind::OrderedSet)
    }

    pub fn name(self) -> Atom {
        match self {
            Kind::Set => atom!(set),
            Kind::OrderedSet => atom!(ordered_set),
            Kind::Bag => atom!(bag),
            Kind::DuplicateBag => atom!(duplicate_bag),
        }
    }
}

impl<'p> FromTerm<'p> for Protection {
    fn from_term(term: Term<'p>) -> Option<Self> {
        match term.atom_name()? {
            "private" => Some(Protection::Private),
            "protected" => Some(Protection::Protected),
            "public" => Some(Protection::Public),
            _ => None,
        }
    }
}

impl HeirOption<'_> {
    /// `Badarg` for a form that the release lacks.
    pub fn check(self, release: &purlin_runtime::Release) -> Result<()> {
        (release.silent_heirs || !matches!(self.0, Some((_, None)))).then_some(()).ok_or(Error::Badarg)
    }
}

impl<'p> FromTerm<'p> for HeirOption<'p> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        match *term.as_tuple()? {
            [tag, none] if tag == atom!(heir) && none == atom!(none) => Some(HeirOption(None)),
            [tag, pid, data] if tag == atom!(heir) => Some(HeirOption(Some((pid.as_pid()?, Some(data))))),
            [tag, pid] if tag == atom!(heir) => Some(HeirOption(Some((pid.as_pid()?, None)))),
            _ => None,
        }
    }
}

impl<'p> FromTerm<'p> for WriteConcurrency {
    fn from_term(term: Term<'p>) -> Option<Self> {
        match term.atom_name() {
            Some("false") => Some(WriteConcurrency::Off),
            Some("true") => Some(WriteConcurrency::On),
            Some("auto") => Some(WriteConcurrency::Auto),
            _ => {
                let (tag, locks) = <(Atom, usize)>::from_term(term)?;
                let valid =
                    tag == atom!(debug_hash_fixed_number_of_locks) && (1..=MAX_LOCKS).contains(&locks);
                valid.then_some(WriteConcurrency::Locks(locks))
            }
        }
    }
}

impl Settings {
    /// Readers too gain from stripes: they seldom meet a writer, or each other's cache lines.
    pub fn stripes(&self, schedulers: usize) -> usize {
        match self.write_concurrency {
            WriteConcurrency::Locks(locks) => locks,
            _ if schedulers == 1 => 1,
            WriteConcurrency::Off if !self.read_concurrency => 1,
            _ => (4 * schedulers).clamp(16, MAX_STRIPES),
        }
    }
}

impl<'p> Options<'p> {
    /// As on BEAM, `set` and `protected` do not undo an earlier option.
    pub fn parse(options: List<'p>) -> Result<Self> {
        let mut settings = Settings {
            kind: Kind::Set,
            key_index: 0,
            named: false,
            read_concurrency: false,
            write_concurrency: WriteConcurrency::Off,
            compressed: false,
            decentralized_counters: false,
        };
        let (mut protection, mut heir, mut decentralized) = (Protection::Protected, HeirOption(None), None);
        for option in options {
            let pair = option.decode::<(Atom, Term)>().ok().map(|(name, value)| (name.name(), value));
            match (option.atom_name(), pair) {
                (Some("set" | "protected"), _) => {}
                (Some("ordered_set"), _) => settings.kind = Kind::OrderedSet,
                (Some("bag"), _) => settings.kind = Kind::Bag,
                (Some("duplicate_bag"), _) => settings.kind = Kind::DuplicateBag,
                (Some("named_table"), _) => settings.named = true,
                (Some("compressed"), _) => settings.compressed = true,
                (Some(_), _) => protection = option.decode()?,
                (_, Some(("keypos", value))) => settings.key_index = index(value).ok_or(Error::Badarg)?,
                (_, Some(("read_concurrency", value))) => settings.read_concurrency = value.decode()?,
                (_, Some(("write_concurrency", value))) => settings.write_concurrency = value.decode()?,
                (_, Some(("decentralized_counters", value))) => decentralized = Some(value.decode()?),
                _ => heir = option.decode()?,
            }
        }
        let ordered = settings.kind == Kind::OrderedSet;
        if ordered && matches!(settings.write_concurrency, WriteConcurrency::Locks(_)) {
            return Err(Error::Badarg);
        }
        if protection == Protection::Private {
            (settings.read_concurrency, settings.write_concurrency) = (false, WriteConcurrency::Off);
        }
        settings.decentralized_counters = match settings.write_concurrency {
            WriteConcurrency::Off => false,
            WriteConcurrency::On => decentralized.unwrap_or(ordered),
            _ => decentralized.unwrap_or(true),
        };
        Ok(Options { settings, protection, heir })
    }
}

/// The index from zero of a tuple position.
#[inline]
pub fn index(position: Term) -> Option<usize> {
    usize::try_from(position.as_small()? - 1).ok()
}

/// The changes that `ets:setopts/2` asks for, each at most once.
pub fn parse_changes(options: Term<'_>) -> Result<(Option<HeirOption<'_>>, Option<Protection>)> {
    let options: Vec<Term> = if options.is_tuple() { vec![options] } else { options.decode()? };
    let (mut heir, mut protection) = (None, None);
    for option in options {
        let repeated = match option.as_array() {
            Some([tag, value]) if tag == atom!(protection) => protection.replace(value.decode()?).is_some(),
            _ => heir.replace(option.decode()?).is_some(),
        };
        if repeated {
            return Err(Error::Badarg);
        }
    }
    Ok((heir, protection))
}
