//! What changed inside a zip.
