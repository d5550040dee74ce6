//! The config file, its discovery, and function lists.

mod model;

pub use model::*;
