//! Runs the tool on one stack.
