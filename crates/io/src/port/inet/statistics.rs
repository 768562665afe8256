//! What `inet:getstat/2` reports.

use super::Inet;
use crate::posix::{Errno, Posix};

/// The packets that have gone one way.
#[derive(Default)]
pub struct Sizes {
    count: u64,
    total: u64,
    largest: u64,
    deviation: f64,
}

impl Sizes {
    pub fn count(&mut self, bytes: usize) {
        self.count += 1;
        self.total += bytes as u64;
        self.largest = self.largest.max(bytes as u64);
        let count = self.count as f64;
        self.deviation += (bytes as f64 - self.total as f64 / count - self.deviation) / count;
    }

    fn average(&self) -> u64 {
        self.total / self.count.max(1)
    }
}

impl Inet<'_> {
    pub(super) fn statistics(&self, items: &[u8], reply: &mut Vec<u8>) -> Posix<()> {
        let (received, sent) = (&self.state.received, &self.state.sent);
        for &item in items {
            let (value, width) = match item {
                1 => (received.count, 4),
                2 => (received.largest, 4),
                3 => (received.average(), 4),
                4 => (received.deviation.abs() as u64, 4),
                5 => (sent.count, 4),
                6 => (sent.largest, 4),
                7 => (sent.average(), 4),
                8 => (self.state.output.len() as u64, 4),
                9 => (received.total, 8),
                10 => (sent.total, 8),
                _ => return Err(Errno::INVAL),
            };
            reply.push(item);
            reply.extend(&value.to_be_bytes()[8 - width..]);
        }
        Ok(())
    }
}
