//! Built-in functions, one Rust module for each Erlang module.

mod erlang;
mod lists;
mod math;
mod atomics;
mod counters;
mod erts_debug;
mod maps;
mod ets;
mod match_spec;
