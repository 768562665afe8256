//! What the optimiser counts, so that tests can show that they reach all of it.

macro_rules! events {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event {
            $($variant,)*
        }

        impl Event {
            /// In the order of the variants.
            pub const NAMES: &[&str] = &[$($name,)*];
        }
    };
}

events! {
    InlinedLocal = "inlined local call",
    InlinedRemote = "inlined remote call",
    InlinedFun = "inlined fun",
    GuessedFun = "guessed fun",
    GuessedApply = "guessed apply",
    MutualLoop = "mutual recursion as loop",
    ListLoop = "list building as loop",
    LocalThrow = "throw as jump",
    FoldedTest = "folded test",
    FoldedArithmetic = "folded arithmetic",
    ReusedLoad = "reused load",
    SplitReturn = "split return",
    MergedObjects = "merged objects",
    RemovedObject = "removed object",
    SmallArithmetic = "small arithmetic",
    FloatArithmetic = "float arithmetic",
    FloatComparison = "float comparison",
    TupleComparison = "tuple comparison",
    FreshMatch = "inline start of match",
    SmallLoop = "small loop variable",
    FloatLoop = "float loop variable",
    MapRead = "map read by shape",
    MapUpdate = "map update by shape",
    Rebuilt = "rebuilt for a loop",
    LeftUnreached = "left at new code",
    LeftType = "left at new type",
    LeftOverflow = "left at overflow",
    LeftShape = "left at new shape",
    LeftTarget = "left at new target",
    LeftStaleCall = "left stale call",
    LeftStaleLoop = "left stale loop",
}
