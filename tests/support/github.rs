//! A GitHub that remembers what it was told.
