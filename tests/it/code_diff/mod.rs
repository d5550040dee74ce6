//! Tests of code_diff.
