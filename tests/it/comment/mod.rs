//! Tests of comment.
