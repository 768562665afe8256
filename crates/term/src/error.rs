//! Why an operation failed.

/// The reason for an Erlang exception. It is one byte, so results stay in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Badarg,
    Badarith,
    SystemLimit,
    /// The running process's context holds what happens next: a richer exception, or a call.
    Pending,
}

pub type Result<T> = std::result::Result<T, Error>;
