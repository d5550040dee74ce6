//! AWS settings, and the calls that are not the store's.

pub mod aliases;
pub mod cloudwatch;
mod download;
pub mod ecr;
mod failure;
mod http;
pub mod identity;
pub mod lambda;
mod role;
mod settings;
mod variables;
pub mod versions;

pub use failure::AwsFailure;
pub use role::{Access, AssumedRole, RoleFailure};
pub use settings::{AwsSettings, positive_variable, settings};
pub use variables::as_variables;
