//! The protocol between connected nodes. OTP's own Erlang code does the handshake, and then hands
//! over a port or a process that carries the packets.
//!
//! Locks are taken in this order: a connection's input, the cluster's changes, a connection's state
//! or the cluster's table, a process. Whatever may end a process or a port waits until a connection's
//! state is unlocked, because that end comes back here.

mod bifs;
mod cluster;
mod connection;
mod incoming;
mod outbox;
mod outgoing;
mod packet;
mod protocol;
mod reassembly;
mod relations;
mod spawn;
