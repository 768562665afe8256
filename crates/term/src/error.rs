//! Why an operation failed.

/// The reason for an Erlang exception. It is as wide as a term, so that a result is a pair of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Error {
    Badarg,
    Badarith,
    SystemLimit,
    /// The running process's context holds what happens next: a richer exception, or a call.
    Pending,
}

pub type Result<T> = std::result::Result<T, Error>;
