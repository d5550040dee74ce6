//! Tests of builders.
