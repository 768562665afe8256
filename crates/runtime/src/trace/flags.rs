//! The trace flags of a process, and the paths that each makes it watched on.

use purlin_term::Atom;
use std::ops::BitOr;

/// A set of trace flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub u32);

/// A set of paths through the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Watch(pub u8);

macro_rules! flags {
    ($($constant:ident $name:literal $bit:literal,)*) => {
        impl Flags {
            $(pub const $constant: Flags = Flags(1 << $bit);)*
            pub const ALL: Flags = Flags($(1 << $bit)|*);
            /// In the order that `trace_info` lists them.
            const NAMED: &[(&str, Flags)] = &[$(($name, Flags::$constant)),*];
        }
    };
}

flags! {
    RUNNING_PROCS "running_procs" 23,
    RUNNING_PORTS "running_ports" 22,
    PORTS "ports" 24,
    SCHEDULER_ID "scheduler_id" 25,
    SILENT "silent" 19,
    RETURN_TO "return_to" 18,
    ARITY "arity" 17,
    GARBAGE_COLLECTION "garbage_collection" 16,
    EXITING "exiting" 26,
    RUNNING "running" 15,
    SET_ON_FIRST_LINK "set_on_first_link" 11,
    SET_ON_LINK "set_on_link" 10,
    SET_ON_FIRST_SPAWN "set_on_first_spawn" 9,
    PROCS "procs" 13,
    CALL "call" 12,
    SET_ON_SPAWN "set_on_spawn" 8,
    RECEIVE "receive" 7,
    SEND "send" 6,
    MONOTONIC_TIMESTAMP "monotonic_timestamp" 2,
    STRICT_MONOTONIC_TIMESTAMP "strict_monotonic_timestamp" 1,
    TIMESTAMP "timestamp" 0,
}

impl Flags {
    pub const NONE: Flags = Flags(0);
    /// Those that only a port can have.
    pub const PORT_ONLY: Flags = Flags(Flags::PORTS.0 | Flags::RUNNING_PORTS.0);
    const TIMESTAMPS: Flags =
        Flags(Flags::TIMESTAMP.0 | Flags::STRICT_MONOTONIC_TIMESTAMP.0 | Flags::MONOTONIC_TIMESTAMP.0);
    /// Those that both a process and a port can have.
    pub const COMMON: Flags = Flags(
        Flags::TIMESTAMPS.0 | Flags::SILENT.0 | Flags::SCHEDULER_ID.0 | Flags::SEND.0 | Flags::RECEIVE.0,
    );

    /// The flag of this name, or `all` of them.
    pub fn named(name: Atom) -> Option<Flags> {
        let mut known = Flags::NAMED.iter().chain(&[("all", Flags::ALL)]);
        known.find(|(known, _)| *known == name.name()).map(|&(_, flags)| flags)
    }

    pub fn names(self) -> impl Iterator<Item = Atom> {
        Flags::NAMED.iter().filter(move |(_, flag)| self.has(*flag)).map(|(name, _)| Atom::builtin(name))
    }

    /// Whether it has any of `flags`.
    pub fn has(self, flags: Flags) -> bool {
        self.0 & flags.0 != 0
    }

    #[must_use]
    pub fn without(self, flags: Flags) -> Flags {
        Flags(self.0 & !flags.0)
    }

    #[must_use]
    pub fn only(self, flags: Flags) -> Flags {
        Flags(self.0 & flags.0)
    }

    pub(super) fn watch(self) -> Watch {
        Watch::LIFE
            | Watch::SENDS.when(self.has(Flags::SEND))
            | (Watch::ARRIVALS | Watch::TURNS).when(self.has(Flags::RECEIVE))
            | (Watch::CALLS | Watch::METERS).when(self.has(Flags::CALL))
            | Watch::TURNS.when(self.has(Flags::RUNNING | Flags::RUNNING_PROCS))
            | Watch::COLLECTIONS.when(self.has(Flags::GARBAGE_COLLECTION))
    }
}

impl Watch {
    pub const NONE: Watch = Watch(0);
    pub const SENDS: Watch = Watch(1);
    /// Fetching messages from the inbox, and timing out.
    pub const ARRIVALS: Watch = Watch(2);
    /// Taking a message from the mailbox.
    pub const TOKENS: Watch = Watch(4);
    /// Spawning, links, names and exiting.
    pub const LIFE: Watch = Watch(8);
    /// Entering a function that has a pattern.
    pub const CALLS: Watch = Watch(16);
    /// Being woken, going on from a safe point, and leaving the scheduler.
    pub const TURNS: Watch = Watch(32);
    pub const COLLECTIONS: Watch = Watch(64);
    /// Entering any function, to see whether the call named its module.
    pub const EXTERNAL_CALLS: Watch = Watch(128);
    /// All that measuring time and memory needs.
    const METERS: Watch = Watch(Watch::TURNS.0 | Watch::COLLECTIONS.0 | Watch::ARRIVALS.0 | Watch::TOKENS.0);
    /// All that `save_calls` needs.
    pub(super) const SAVING: Watch = Watch(!Watch::COLLECTIONS.0);

    pub(super) fn when(self, condition: bool) -> Watch {
        if condition { self } else { Watch::NONE }
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl BitOr for Watch {
    type Output = Watch;

    fn bitor(self, other: Watch) -> Watch {
        Watch(self.0 | other.0)
    }
}
