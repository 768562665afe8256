//! What differs between the releases of Erlang/OTP that Purlin runs.
//!
//! Other code asks for a capability by name, and never compares release numbers.

use std::fmt;
use std::ops::RangeInclusive;

/// One release of Erlang/OTP.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    pub number: u8,
    /// The major version of its ERTS.
    pub erts_major: u32,
    /// The version of `erl_nif.h`, major and minor.
    pub nif_version: (i32, i32),
    /// The highest instruction number.
    pub max_opcode: u8,
    /// Instructions that OTP 27 loads and this release does not.
    pub retired_opcodes: &'static [RangeInclusive<u8>],
    /// The versions of the `Type` chunk that are read. Any other is ignored.
    pub type_versions: RangeInclusive<u32>,
    /// A `.beam` file may hold atoms of over 255 bytes, and literals that are not compressed.
    pub long_atoms_and_plain_literals: bool,
    /// The `DbgB` chunk counts towards a module's checksum.
    pub checksums_debug_info: bool,
    /// `re` reads patterns as PCRE2 does, and a compiled one is a reference. Otherwise it follows PCRE 8.
    pub pcre2: bool,
    /// Priority messages, and exit signals to aliases.
    pub priority_messages: bool,
    /// `sigwinch` and `sigcont` are set with `os:set_signal/2`, in place of going to `prim_tty`.
    pub terminal_signals: bool,
    /// `erlang:system_info(embedded_3pps)` exists.
    pub lists_embedded_libraries: bool,
    /// `prim_socket` wants each level of options by name and number, and takes a name's first meaning.
    pub named_socket_levels: bool,
    /// `socket:recv` is given what has come so far when it must wait. Otherwise that stays in the socket.
    pub hands_over_partial_reads: bool,
    /// `socket` shows the TOS octet as a map of its readings, and takes DSCP names for it.
    pub describes_service_types: bool,
    /// The default of the `buffer` option of `inet`.
    pub inet_buffer: u32,
    /// An ETS table may have an heir that gets no message.
    pub silent_heirs: bool,
    /// ETS gives the cause `default` for a default object that is no tuple.
    pub blames_ets_default: bool,
    /// `maps:keys/1`, `values/1` and `to_list/1` follow a large map's iterator, and not its reverse.
    pub maps_list_forwards: bool,
    pub native_records: bool,
    /// The boot file of `escript`, `dialyzer` and `typer`. A bare name is looked for in the current folder first.
    pub tool_boot_file: &'static str,
    /// The emulator flags that `erlc` adds to keep its node small.
    pub erlc_limits: &'static str,
}

pub const OTP_27: Release = Release {
    number: 27,
    erts_major: 15,
    nif_version: (2, 17),
    max_opcode: 183,
    retired_opcodes: &[],
    type_versions: 3..=3,
    long_atoms_and_plain_literals: false,
    checksums_debug_info: false,
    pcre2: false,
    priority_messages: false,
    terminal_signals: false,
    lists_embedded_libraries: false,
    named_socket_levels: false,
    hands_over_partial_reads: false,
    describes_service_types: false,
    inet_buffer: 1460,
    silent_heirs: false,
    blames_ets_default: false,
    maps_list_forwards: false,
    native_records: false,
    tool_boot_file: "no_dot_erlang",
    erlc_limits: "",
};

pub const OTP_28: Release = Release {
    number: 28,
    erts_major: 16,
    max_opcode: 184,
    // Those with which OTP 24 builds bitstrings.
    retired_opcodes: &[89..=92, 109..=111, 134..=135, 137..=137, 144..=148],
    long_atoms_and_plain_literals: true,
    pcre2: true,
    priority_messages: true,
    terminal_signals: true,
    lists_embedded_libraries: true,
    named_socket_levels: true,
    hands_over_partial_reads: true,
    inet_buffer: 9216,
    silent_heirs: true,
    tool_boot_file: "$ROOT/no_dot_erlang",
    erlc_limits: "+P 65536 +Q 1024",
    ..OTP_27
};

pub const OTP_29: Release = Release {
    number: 29,
    erts_major: 17,
    nif_version: (2, 18),
    max_opcode: 191,
    type_versions: 3..=4,
    checksums_debug_info: true,
    describes_service_types: true,
    blames_ets_default: true,
    maps_list_forwards: true,
    native_records: true,
    ..OTP_28
};

/// Every release that Purlin runs, oldest first.
pub static RELEASES: [Release; 3] = [OTP_27, OTP_28, OTP_29];

/// A module, and the names and arities of some of its functions.
type Functions = (&'static str, &'static [(&'static str, u8)]);

/// The BIFs and NIFs that only some releases have. Elsewhere each is absent, or written in Erlang.
/// An empty list stands for the whole module.
#[rustfmt::skip]
const PARTIAL_BIFS: &[(RangeInclusive<u8>, Functions)] = &[
    (27..=27, ("erlang", &[("system_monitor", 0), ("system_monitor", 1), ("system_monitor", 2)])),
    (27..=27, ("prim_tty", &[
        ("read_nif", 2), ("tty_create", 0), ("tty_init", 3), ("tty_read_signal", 2), ("tty_select", 3),
        ("tty_set", 1),
    ])),
    (27..=28, ("prim_socket", &[("nif_getopt", 4)])),
    (27..=28, ("prim_tty", &[
        ("tgetent_nif", 1), ("tgetflag_nif", 1), ("tgetnum_nif", 1), ("tgetstr_nif", 1), ("tgoto_nif", 1),
        ("tgoto_nif", 2), ("tgoto_nif", 3),
    ])),
    (28..=29, ("code", &[("get_debug_info", 1)])),
    (28..=29, ("erl_debugger", &[("supported", 0)])),
    (28..=29, ("erlang", &[("exit", 3), ("hibernate", 0), ("link", 2)])),
    (28..=29, ("erts_debug", &[("unaligned_bitstring", 2)])),
    (28..=29, ("erts_internal", &[("processes_next", 1), ("system_monitor", 1), ("system_monitor", 3)])),
    (28..=29, ("persistent_term", &[("put_new", 2)])),
    (28..=29, ("prim_tty", &[
        ("read_nif", 3), ("tty_create", 1), ("tty_init", 2), ("tty_is_open", 2), ("tty_select", 2),
    ])),
    (28..=29, ("re", &[("import", 1)])),
    (28..=29, ("zstd", &[])),
    (29..=29, ("erlang", &[("exit_signal", 3), ("is_integer", 3), ("is_record", 1)])),
    (29..=29, ("prim_socket", &[("nif_getopt", 5), ("nif_recvmmsg", 6), ("nif_sendmmsg", 4)])),
    (29..=29, ("prim_tty", &[
        ("setupterm_nif", 0), ("tigetflag_nif", 1), ("tigetnum_nif", 1), ("tigetstr_nif", 1), ("tinfo_nif", 0),
        ("tputs_nif", 2),
    ])),
    (29..=29, ("records", &[
        ("create", 4), ("get", 2), ("get_definition", 2), ("get_field_names", 1), ("get_module", 1),
        ("get_name", 1), ("is_exported", 1), ("update", 4),
    ])),
];

impl Release {
    /// The release with this number, if Purlin runs it.
    pub fn numbered(number: u8) -> Option<&'static Release> {
        RELEASES.iter().find(|release| release.number == number)
    }

    /// Whether a function that Purlin writes in Rust is one of this release's.
    pub fn has_bif(&self, module: &str, function: &str, arity: u8) -> bool {
        let mut others = PARTIAL_BIFS.iter().filter(|(releases, _)| !releases.contains(&self.number));
        !others.any(|(_, (name, functions))| {
            *name == module && (functions.is_empty() || functions.contains(&(function, arity)))
        })
    }

    /// Whether it loads the instruction with this number, given that some release does.
    pub fn has_opcode(&self, number: u8) -> bool {
        number <= self.max_opcode && !self.retired_opcodes.iter().any(|retired| retired.contains(&number))
    }
}

/// Shows the numbers of all the releases, as in "27, 28 or 29".
pub struct AnyRelease;

impl fmt::Display for AnyRelease {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [first, middle @ .., last] = &RELEASES;
        write!(f, "{}", first.number)?;
        middle.iter().try_for_each(|release| write!(f, ", {}", release.number))?;
        write!(f, " or {}", last.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bif_belongs_to_its_releases() {
        let releases_with = |module, function, arity| -> Vec<u8> {
            RELEASES
                .iter()
                .filter(|release| release.has_bif(module, function, arity))
                .map(|r| r.number)
                .collect()
        };
        assert_eq!(releases_with("erlang", "link", 1), [27, 28, 29]);
        assert_eq!(releases_with("erlang", "link", 2), [28, 29]);
        assert_eq!(releases_with("erlang", "system_monitor", 2), [27]);
    }
}
