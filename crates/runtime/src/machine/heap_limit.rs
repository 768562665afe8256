//! `max_heap_size`, which limits a process's live data and stack.

use crate::Context;
use crate::process::Settings;
use purlin_term::{Host, Term, atom};

const REPORT: &str = "     Context:            maximum heap size reached~n     Max Heap Size:      ~p~n     \
    Total Heap Size:    ~p~n     Kill:               ~p~n     Error Logger:       ~p~n     \
    Message Queue Len:  ~p~n     GC Info:            ~p~n     Stacktrace:         ~p~n";

impl Context {
    /// The words that count against the limit, if they exceed it.
    fn excessive_size(&self, settings: &Settings) -> Option<usize> {
        let body = self.body();
        let shared = if settings.max_heap_counts_binaries { body.old.shared_bytes() / 8 } else { 0 };
        let words = body.old.words() + body.stack.used(self.stack_pointer) + shared;
        (words > settings.max_heap_size && settings.max_heap_size > 0).then_some(words)
    }

    /// Asks for a collection if the stack has grown too much. One cannot be made where a stack grows.
    #[cold]
    pub(super) fn check_heap_limit_soon(&self) {
        if self.excessive_size(&self.process().settings()).is_some() {
            self.request_collection();
        }
    }

    /// Follows each collection of a process that has a limit.
    #[cold]
    pub(super) fn enforce_heap_limit(&mut self, was_major: bool) {
        let settings = self.process().settings();
        let Some(words) = self.excessive_size(&settings) else { return };
        if !was_major {
            // Part of it may be garbage. A process that would live on waits for its next major collection.
            if settings.max_heap_kills {
                self.collect(true);
            }
            return;
        }
        if settings.max_heap_logs {
            self.report_heap_limit(&settings, words);
            // The report leaves only garbage, and the caller counts on an empty young heap.
            self.heap.clear();
        }
        if settings.max_heap_kills {
            self.node().terminate(self.pid().into(), atom!(killed).into());
            self.interrupt();
        }
    }

    fn report_heap_limit(&self, settings: &Settings, words: usize) {
        let name = Some(self.node().node_name().name).filter(|&name| name != atom!("nonode@nohost"));
        let format = format!("     Process:            ~p {}~n{REPORT}", name.map_or("", |_| "on node ~p"));
        let details = [
            self.term(settings.max_heap_size),
            self.term(words),
            settings.max_heap_kills.into(),
            Term::TRUE,
            self.term(self.seen_message_count()),
            self.collection_info(),
            self.backtrace(),
        ];
        let arguments = [self.pid().into()].into_iter().chain(name.map(Term::from)).chain(details);
        self.node().log_error(&format, self.list(arguments));
    }
}
