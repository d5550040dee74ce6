//! Terraform, OpenTofu and Terragrunt: running them, and reading what they write.

pub mod backend;
pub mod config;
pub mod evaluate;
mod load;
pub mod plan;
pub mod secrets;
pub mod source;
pub mod tool;
pub mod trace;
