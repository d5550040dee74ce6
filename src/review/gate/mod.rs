//! Decides whether a fresh plan is the one that was reviewed.
