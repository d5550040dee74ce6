//! TLS on loopback.
