//! Builders install a function's dependencies or compile its code, for Lambda's platform and in a
//! temporary folder. This file lists them; `CONTRIBUTING.md` says how to add one.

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
pub use builds::{TargetBuilds, layout};
pub use image::resolve_image;
pub use node::BUNDLED_LIST;
pub use unread::{DependencyManifest, UnreadManifest, manifests_in, unread_manifests};

use super::runtimes::Family::{Dotnet, Java, Node, Other, Provided, Python, Ruby};
use super::warnings::Warning;
use crate::config::Build;
use builder::{BuildJob, Builder, BuilderRow, Site};

/// Each builder's value of `build`, and the runtimes for which it is tried when `build` is not set.
/// They are tried in this order, and the first that finds its manifest is used.
const BUILDERS: &[BuilderRow] = &[
    BuilderRow::of::<python::PythonProject>(Build::Python, &[Python, Other]).reading(&[
        "*.txt",
        "*.in",
        "pyproject.toml",
        "Pipfile*",
        "setup.*",
    ]),
    BuilderRow::of::<rust::CargoPackage>(Build::Rust, &[Provided, Other]).reading(&["Cargo.toml"]),
    BuilderRow::of::<go::GoModule>(Build::Go, &[Provided, Other]).reading(&["go.mod"]),
    BuilderRow::of::<java::Maven>(Build::Maven, &[Java, Other]).reading(&["*.xml"]),
    BuilderRow::of::<java::Gradle>(Build::Gradle, &[Java, Other]).reading(&["*.gradle", "*.kts"]),
    BuilderRow::of::<dotnet::DotnetProject>(Build::Dotnet, &[Dotnet, Provided, Other])
        .reading(&["*proj"]),
    BuilderRow::of::<node::EsbuildBundle>(Build::Esbuild, &[Node]),
    BuilderRow::of::<node::NodeDependencies>(Build::Node, &[Node, Other]).reading(&[
        "*.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock*",
    ]),
    BuilderRow::of::<ruby::RubyBundle>(Build::Ruby, &[Ruby, Other])
        .reading(&["Gemfile*", "gems.*"]),
];
