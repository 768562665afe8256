//! The counters in `socket:info/1`.

use super::record;
use purlin_term::{Heap, Term};

/// The calls of one kind.
#[derive(Default)]
pub struct Tally {
    pub tries: u64,
    pub waits: u64,
    pub fails: u64,
    packets: u64,
    bytes: u64,
    largest: u64,
}

impl Tally {
    pub fn count(&mut self, bytes: usize) {
        self.packets += 1;
        self.bytes += bytes as u64;
        self.largest = self.largest.max(bytes as u64);
    }
}

#[derive(Default)]
pub struct Counters {
    pub read: Tally,
    pub write: Tally,
    pub accept: Tally,
    pub sendfile: Tally,
}

impl Counters {
    pub fn term<'p>(&self, heap: &'p Heap) -> Term<'p> {
        let Counters { read, write, accept, sendfile } = self;
        let usual = [
            ("read_tries", read.tries),
            ("read_waits", read.waits),
            ("read_fails", read.fails),
            ("read_pkg", read.packets),
            ("read_byte", read.bytes),
            ("read_pkg_max", read.largest),
            ("write_tries", write.tries),
            ("write_waits", write.waits),
            ("write_fails", write.fails),
            ("write_pkg", write.packets),
            ("write_byte", write.bytes),
            ("write_pkg_max", write.largest),
            ("acc_tries", accept.tries),
            ("acc_waits", accept.waits),
            ("acc_fails", accept.fails),
            ("acc_success", accept.packets),
        ];
        let of_files = [
            ("sendfile", sendfile.packets),
            ("sendfile_tries", sendfile.tries),
            ("sendfile_waits", sendfile.waits),
            ("sendfile_fails", sendfile.fails),
            ("sendfile_pkg", sendfile.packets),
            ("sendfile_byte", sendfile.bytes),
            ("sendfile_max", sendfile.largest),
            ("sendfile_pkg_max", sendfile.largest),
        ];
        let counters = usual.into_iter().chain(of_files.into_iter().filter(|_| sendfile.tries > 0));
        record(heap, counters.map(|(name, count)| (name, heap.term(count))))
    }
}
