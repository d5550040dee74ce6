//! Tests of package.
