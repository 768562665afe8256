//! What work on the words of terms costs in a time slice.

/// Each is the number of words that make one reduction.
#[derive(Clone, Copy)]
pub enum Work {
    /// Following a term's pointers, to copy or measure it.
    Trace = 16,
    /// Copying a flat block, with its pointers moved.
    Move = 32,
    /// Making a result of any shape.
    Build = 64,
    /// Writing the elements of one tuple.
    Fill = 128,
}

impl Work {
    /// The cost of `words`.
    #[inline]
    pub fn reductions(self, words: usize) -> usize {
        words / self as usize
    }
}
