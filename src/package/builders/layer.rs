//! The folder of a layer in which each runtime looks for code.

use std::path::Path;

use super::runtime::Family;
use crate::config::Target;

/// Where the files of `dir` go in the zip: the root, unless they are a layer's and not laid out yet.
pub fn folder_for(target: &Target, family: Family, dir: &Path) -> String {
    let folder = folder(target, family);
    let top = folder.split('/').next().unwrap_or_default();
    let laid_out = [top, "bin", "extensions"].map(|name| dir.join(name).is_dir());
    if laid_out.contains(&true) {
        String::new()
    } else {
        folder.to_owned()
    }
}

/// Empty for a function.
pub fn folder(target: &Target, family: Family) -> &'static str {
    match family {
        _ if !target.is_layer => "",
        Family::Python => "python",
        Family::Node => "nodejs",
        Family::Java => "java/lib",
        Family::Ruby => "ruby/lib",
        Family::Dotnet | Family::Provided | Family::Other => "",
    }
}
