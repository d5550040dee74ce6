//! Applies that were cut off, and drift.
