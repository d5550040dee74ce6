//! AWS settings, and the calls that are not the store's.

mod download;
pub mod ecr;
mod failure;
mod http;
pub mod identity;
pub mod lambda;
mod role;
mod settings;
mod variables;

pub use failure::Failure;
pub use role::{Access, Role, RoleFailure};
pub use settings::{Settings, positive_variable, settings};
pub use variables::as_variables;
