//! Faults that would otherwise show only when the function is invoked.
