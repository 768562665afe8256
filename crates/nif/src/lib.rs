//! The `erl_nif` C interface, up to version 2.18, and `erlang:load_nif/2`. `driver` has linked-in drivers.
//!
//! Each `enif_` function does what OTP's `erl_nif` reference says, and trusts its caller to keep to that
//! reference, which is the contract behind every `unsafe` block here. A pointer that may not be null
//! is taken as a Rust reference, or as one of the types in `abi`.
#![allow(unsafe_code)]

mod abi;
mod binaries;
mod call;
mod driver;
mod env;
mod library;
mod load;
mod locks;
mod maps;
mod memory;
mod monitors;
mod processes;
mod queues;
mod resources;
mod select;
mod system;
mod terms;
mod text;
mod threads;
mod tuples;

use purlin_runtime::Node;
use std::sync::OnceLock;

/// Libraries keep their state in C globals, so they serve one node: the first that loads any.
static NODE: OnceLock<&'static Node> = OnceLock::new();

fn node() -> &'static Node {
    NODE.get().expect("only a library that has been loaded calls this")
}
