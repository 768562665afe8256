//! Files, the terminal and OS processes.
