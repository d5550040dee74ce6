//! Immutable objects, in S3 or a local directory.
