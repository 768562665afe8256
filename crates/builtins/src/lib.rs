//! Built-in functions, one Rust module for each Erlang module.

mod erlang;
mod lists;
mod math;
