//! An S3 that remembers what it was told.
