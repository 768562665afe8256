//! A word for each thread, which only that thread writes, so that hot paths share no cache line.

use parking_lot::Mutex;
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

const COUNT: usize = 512;
const NOT_ASKED: usize = usize::MAX;

/// How many seats have ever been taken, and those that are free again.
static USED: AtomicUsize = AtomicUsize::new(0);
static VACATED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: Cell<usize> = const { Cell::new(NOT_ASKED) };
    static TICKET: Ticket = const { Ticket };
}

/// Gives the seat up when its thread ends.
struct Ticket;

#[repr(align(128))]
struct Seat(AtomicUsize);

/// A seat's word keeps its value when another thread takes the seat.
pub struct Seats([Seat; COUNT]);

impl Seats {
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Seats {
        Seats([const { Seat(AtomicUsize::new(0)) }; COUNT])
    }

    /// This thread's word, unless there are too many threads or it is ending.
    #[inline(always)]
    pub fn own(&self) -> Option<&AtomicUsize> {
        self.0.get(OWN.get()).or_else(|| self.0.get(take_seat())).map(|seat| &seat.0)
    }

    /// The words of all threads.
    #[inline]
    pub fn all(&self) -> impl ExactSizeIterator<Item = &AtomicUsize> {
        self.0.iter().take(USED.load(SeqCst)).map(|seat| &seat.0)
    }
}

#[cold]
fn take_seat() -> usize {
    if OWN.get() == NOT_ASKED && TICKET.try_with(|_| ()).is_ok() {
        OWN.set(VACATED.lock().pop().unwrap_or_else(|| USED.fetch_add(1, SeqCst)));
    }
    OWN.get()
}

impl Drop for Ticket {
    fn drop(&mut self) {
        VACATED.lock().extend(Some(OWN.replace(COUNT)).filter(|&seat| seat < COUNT));
    }
}
