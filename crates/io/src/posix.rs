//! POSIX errors as Erlang sees them.

use purlin_term::{Atom, Heap, IntoTerm, Term, atom};
pub use rustix::io::{Errno, Result as Posix};

/// The atom for an error, such as `enoent`.
pub fn error_name(errno: Errno) -> Atom {
    macro_rules! names {
        ($($constant:ident $name:ident)*) => {
            match errno.raw_os_error() {
                $(libc::$constant => atom!($name),)*
                _ => atom!(unknown),
            }
        };
    }
    names! {
        E2BIG e2big  EACCES eacces  EADDRINUSE eaddrinuse  EADDRNOTAVAIL eaddrnotavail
        EAFNOSUPPORT eafnosupport  EAGAIN eagain  EALREADY ealready  EBADF ebadf
        EBADFD ebadfd  EBADMSG ebadmsg  EBUSY ebusy  ECANCELED ecanceled
        ECHILD echild  ECONNABORTED econnaborted  ECONNREFUSED econnrefused  ECONNRESET econnreset
        EDEADLK edeadlk  EDESTADDRREQ edestaddrreq  EDOM edom  EDQUOT edquot
        EEXIST eexist  EFAULT efault  EFBIG efbig  EHOSTDOWN ehostdown
        EHOSTUNREACH ehostunreach  EIDRM eidrm  EILSEQ eilseq  EINPROGRESS einprogress
        EINTR eintr  EINVAL einval  EIO eio  EISCONN eisconn
        EISDIR eisdir  ELIBBAD elibbad  ELOOP eloop  EMFILE emfile
        EMLINK emlink  EMSGSIZE emsgsize  EMULTIHOP emultihop  ENAMETOOLONG enametoolong
        ENETDOWN enetdown  ENETRESET enetreset  ENETUNREACH enetunreach  ENFILE enfile
        ENOBUFS enobufs  ENODATA enodata  ENODEV enodev  ENOENT enoent
        ENOEXEC enoexec  ENOLCK enolck  ENOLINK enolink  ENOMEM enomem
        ENOMSG enomsg  ENOPROTOOPT enoprotoopt  ENOSPC enospc  ENOSR enosr
        ENOSTR enostr  ENOSYS enosys  ENOTBLK enotblk  ENOTCONN enotconn
        ENOTDIR enotdir  ENOTEMPTY enotempty  ENOTSOCK enotsock  ENOTSUP enotsup
        ENOTTY enotty  ENXIO enxio  EOVERFLOW eoverflow  EPERM eperm
        EPIPE epipe  EPROTO eproto  EPROTONOSUPPORT eprotonosupport  EPROTOTYPE eprototype
        ERANGE erange  EREMOTE eremote  EREMOTEIO eremoteio  EROFS erofs
        ESHUTDOWN eshutdown  ESPIPE espipe  ESRCH esrch  ESTALE estale
        ETIME etime  ETIMEDOUT etimedout  ETXTBSY etxtbsy  EUCLEAN euclean
        EUSERS eusers  EXDEV exdev  ESOCKTNOSUPPORT esocktnosupport  EPFNOSUPPORT epfnosupport
        ENONET enonet  ETOOMANYREFS etoomanyrefs
    }
}

/// The value itself, or `{error, Posix}`.
pub struct Reply<T>(pub Posix<T>);

impl<'p, T: IntoTerm<'p>> IntoTerm<'p> for Reply<T> {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        match self.0 {
            Ok(value) => heap.term(value),
            Err(errno) => heap.term((Atom::ERROR, error_name(errno))),
        }
    }
}

/// `ok`, or `{error, Posix}`.
pub fn status(result: Posix<()>) -> Reply<Atom> {
    Reply(result.map(|()| Atom::OK))
}

/// `{ok, Value}`, or `{error, Posix}`.
pub fn tagged<T>(result: Posix<T>) -> Reply<(Atom, T)> {
    Reply(result.map(|value| (Atom::OK, value)))
}

/// Bytes that become a binary without being copied.
pub struct Binary(pub Vec<u8>);

impl<'p> IntoTerm<'p> for Binary {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        heap.binary_from_vec(self.0)
    }
}
