//! Builders install a function's dependencies or compile its code, for Lambda's platform and in a
//! temporary folder. This file lists them; `docs/extending.md` says how to add one.

mod builder;
mod builds;
mod command;
pub mod credentials;
mod dotnet;
mod files;
mod go;
mod image;
mod java;
mod layer;
mod mentions;
mod node;
mod project_copy;
mod python;
mod recipe;
mod ruby;
mod rust;
mod tool;
mod unread;

pub use builder::Tree;
pub use builds::{Builds, Layout, layout};
pub use image::resolve_image;
pub use node::BUNDLED_LIST;
pub use unread::{Manifest, UnreadManifest, manifests_in, unread_manifests};

use super::parallel::Memo;
use super::runtimes::Family::{Dotnet, Java, Node, Other, Provided, Python, Ruby};
use super::warnings::Warning;
use crate::config::Build;
use builder::{Builder, Job, Row, Site};

/// Each builder's value of `build`, and the runtimes for which it is tried when `build` is not set.
/// They are tried in this order, and the first that finds its manifest is used.
const BUILDERS: &[Row] = &[
    Row::of::<python::Project>(Build::Python, &[Python, Other]).reading(&[
        "*.txt",
        "*.in",
        "pyproject.toml",
        "Pipfile*",
        "setup.*",
    ]),
    Row::of::<rust::Package>(Build::Rust, &[Provided, Other]).reading(&["Cargo.toml"]),
    Row::of::<go::Module>(Build::Go, &[Provided, Other]).reading(&["go.mod"]),
    Row::of::<java::Maven>(Build::Maven, &[Java, Other]).reading(&["*.xml"]),
    Row::of::<java::Gradle>(Build::Gradle, &[Java, Other]).reading(&["*.gradle", "*.kts"]),
    Row::of::<dotnet::Project>(Build::Dotnet, &[Dotnet, Provided, Other]).reading(&["*proj"]),
    Row::of::<node::Bundle>(Build::Esbuild, &[Node]),
    Row::of::<node::Dependencies>(Build::Node, &[Node, Other]).reading(&[
        "*.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock*",
    ]),
    Row::of::<ruby::Bundle>(Build::Ruby, &[Ruby, Other]).reading(&["Gemfile*", "gems.*"]),
];
