//! Built-in functions, one Rust module for each Erlang module.

mod atomics;
mod binary;
mod bulk;
mod counters;
mod dirty;
mod dirty_jobs;
mod dump;
mod erlang;
mod erts_debug;
mod ets;
mod internal_state;
mod lists;
mod maps;
mod match_spec;
mod math;
mod persistent_term;
mod re;
mod records;
mod unicode;
mod zlib;
mod zstd;

pub use dirty::Dirty;
pub use dump::break_menu;
pub use erlang::options::Options;
pub use erlang::process::identity::next_unique_integer;
pub use erlang::process::{
    NodeEvent, Replies, announce_node, is_distributed, monitor_options, priority_option, spawn_options,
};
pub use erlang::system_info::Taints;
pub use erlang::topology::Topology;
