//! The flags of the command line that only BIFs act on.

use super::topology::Topology;
use purlin_runtime::Node;
use std::sync::OnceLock;

/// Their values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// `+c`. The OS corrects its monotonic clock either way.
    pub time_correction: bool,
    /// `+e`. As on BEAM, it limits nothing.
    pub ets_limit: usize,
    /// `+zhft`: the milliseconds that `halt` may spend on flushing, unless it is told otherwise.
    pub halt_flush_timeout: Option<u32>,
    /// `+sct`.
    pub topology: Option<Topology>,
    /// False with `+ssrct` or `+sct`.
    pub detects_topology: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            time_correction: true,
            ets_limit: 8192,
            halt_flush_timeout: None,
            topology: None,
            detects_topology: true,
        }
    }
}

impl Options {
    /// Gives them to a node that has not started.
    pub fn install(self, node: &Node) {
        node.state::<OnceLock<Options>>().get_or_init(|| self);
    }

    pub(crate) fn of(node: &Node) -> &Options {
        node.state::<OnceLock<Options>>().get_or_init(Options::default)
    }
}
