//! The numbers that the protocol gives to capabilities and to control messages.

/// The most of a payload that goes in one fragment.
pub const FRAGMENT_BYTES: usize = 64 * 1024;

/// The bytes that say what a frame is.
pub mod frame {
    pub const WHOLE: u8 = 68;
    pub const FIRST_FRAGMENT: u8 = 69;
    pub const NEXT_FRAGMENT: u8 = 70;
    /// Starts a packet of a node that has no distribution header.
    pub const PASS_THROUGH: u8 = 112;
    /// Set in a reference to the atom cache that has a name with it.
    pub const NEW_ENTRY: u8 = 8;
}

/// What a node can do, as the handshake tells it.
pub mod flag {
    pub const PUBLISHED: u64 = 1;
    pub const MONITOR: u64 = 1 << 3;
    pub const MONITOR_NAME: u64 = 1 << 5;
    pub const ATOM_CACHE: u64 = 1 << 13;
    pub const SEND_SENDER: u64 = 1 << 19;
    pub const EXIT_PAYLOAD: u64 = 1 << 22;
    pub const FRAGMENTS: u64 = 1 << 23;
    pub const SPAWN: u64 = 1 << 32;
    pub const ALIAS: u64 = 1 << 35;
    pub const ALTERNATE_SIGNALS: u64 = 1 << 37;
    pub const NATIVE_RECORDS: u64 = 1 << 38;

    const UNICODE_IO: u64 = 1 << 12;
    const SMALL_ATOMS: u64 = 1 << 14;
    const BIG_TRACE_LABELS: u64 = 1 << 20;
    const MANDATORY_25_DIGEST: u64 = 1 << 26;
    const OBSOLETE_ATOM_CACHES: u64 = 1 << 1 | 1 << 6;

    /// The current term formats, handshake and link protocol.
    pub const MANDATORY: u64 = 0x4_0307_0f94;
    pub const DEFAULT: u64 = MANDATORY
        | MONITOR
        | MONITOR_NAME
        | UNICODE_IO
        | ATOM_CACHE
        | SMALL_ATOMS
        | SEND_SENDER
        | BIG_TRACE_LABELS
        | EXIT_PAYLOAD
        | FRAGMENTS
        | MANDATORY_25_DIGEST
        | SPAWN
        | ALIAS;
    /// What a node of this release offers.
    pub fn offered(release: &purlin_runtime::Release) -> u64 {
        let when = |has: bool, flag| if has { flag } else { 0 };
        DEFAULT
            | when(release.priority_messages, ALTERNATE_SIGNALS)
            | when(release.native_records, NATIVE_RECORDS)
    }

    /// What a carrier may turn off.
    pub const REJECTABLE: u64 = ATOM_CACHE | FRAGMENTS | OBSOLETE_ATOM_CACHES;
}

/// The first element of a control message. A `TRACED` form also has a sequential trace token.
pub mod op {
    pub const LINK: u8 = 1;
    pub const SEND: u8 = 2;
    pub const EXIT: u8 = 3;
    pub const NAMED_SEND: u8 = 6;
    pub const GROUP_LEADER: u8 = 7;
    pub const EXIT2: u8 = 8;
    pub const TRACED_SEND: u8 = 12;
    pub const TRACED_EXIT: u8 = 13;
    pub const TRACED_NAMED_SEND: u8 = 16;
    pub const TRACED_EXIT2: u8 = 18;
    pub const MONITOR: u8 = 19;
    pub const DEMONITOR: u8 = 20;
    pub const DOWN: u8 = 21;
    pub const SEND_FROM: u8 = 22;
    pub const TRACED_SEND_FROM: u8 = 23;
    pub const PAYLOAD_EXIT: u8 = 24;
    pub const TRACED_PAYLOAD_EXIT: u8 = 25;
    pub const PAYLOAD_EXIT2: u8 = 26;
    pub const TRACED_PAYLOAD_EXIT2: u8 = 27;
    pub const PAYLOAD_DOWN: u8 = 28;
    pub const SPAWN_REQUEST: u8 = 29;
    pub const TRACED_SPAWN_REQUEST: u8 = 30;
    pub const SPAWN_REPLY: u8 = 31;
    pub const TRACED_SPAWN_REPLY: u8 = 32;
    pub const ALIAS_SEND: u8 = 33;
    pub const TRACED_ALIAS_SEND: u8 = 34;
    pub const UNLINK: u8 = 35;
    pub const UNLINK_ACK: u8 = 36;
    /// A message or an exit signal, as its `alternate` flags say.
    pub const ALTERNATE_SIGNAL: u8 = 37;

    /// The form of a send that has a token as its last field.
    pub fn traced(signal: u8) -> u8 {
        match signal {
            SEND => TRACED_SEND,
            NAMED_SEND => TRACED_NAMED_SEND,
            SEND_FROM => TRACED_SEND_FROM,
            ALIAS_SEND => TRACED_ALIAS_SEND,
            EXIT => TRACED_EXIT,
            EXIT2 => TRACED_EXIT2,
            PAYLOAD_EXIT => TRACED_PAYLOAD_EXIT,
            PAYLOAD_EXIT2 => TRACED_PAYLOAD_EXIT2,
            other => other,
        }
    }
}

/// The flags of `op::ALTERNATE_SIGNAL`.
pub mod alternate {
    pub const PRIORITY: u8 = 1;
    pub const TOKEN: u8 = 2;
    pub const TO_ALIAS: u8 = 4;
    pub const EXIT: u8 = 16;
}

/// What a spawn reply says was set up.
pub mod spawned {
    pub const LINKED: u32 = 1;
    pub const MONITORED: u32 = 2;
}
