//! What is left out of a zip.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};

/// The patterns that are left out of every zip. A change here changes users' hashes.
/// `docs/reference/packaging.md` lists them.
pub const DEFAULT: &[&str] = &[
    // Version control
    ".git",
    ".gitattributes",
    ".gitignore",
    ".gitmodules",
    ".hg/",
    ".jj/",
    ".svn/",
    // Terraform, OpenTofu and Terragrunt
    ".terraform/",
    ".terraform.lock.hcl",
    ".terraformrc",
    ".terragrunt-cache/",
    ".terragrunt-source-manifest",
    ".terragrunt-stack/",
    "*.tfplan",
    "*.tfstate",
    "*.tfstate.*",
    "*.tfvars",
    "*.tfvars.json",
    "tfplan",
    // Caches
    "__pycache__/",
    ".DS_Store",
    ".mypy_cache/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".venv/",
    // Secrets and registry credentials
    ".env",
    ".env.local",
    ".env.*.local",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".yarnrc.yml",
    "pip.conf",
    "uv.toml",
    // Our own
    ".lambdaseal/",
    "lambdaseal.toml",
];

/// The defaults, then each list in turn, so that a later `!pattern` brings a file back.
pub fn after_defaults(lists: &[&[String]]) -> Vec<String> {
    let defaults = DEFAULT.iter().map(|pattern| (*pattern).to_owned());
    defaults.chain(lists.concat()).collect()
}

/// A gitignore pattern for exactly this path.
pub fn anchored(path: &str) -> String {
    let escape = |c: char| {
        "\\*?[]{} "
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    format!("/{}", path.chars().flat_map(escape).collect::<String>())
}

/// Whether one of the user's patterns brings this very file back by its name. `!/certs/a.pem`
/// and `!a.pem` do; `!*.pem` and `!certs/` may let in a file that nobody thought of.
pub fn names(exclude: &[String], path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    exclude.iter().any(|pattern| {
        let last = pattern.rsplit('/').next().unwrap_or(pattern);
        pattern.starts_with('!')
            && last.trim_start_matches('!').replace('\\', "") == name
            && compile(std::slice::from_ref(pattern))
                .is_ok_and(|matcher| matcher.matched(path, false).is_whitelist())
    })
}

/// A matcher for paths relative to the folder being listed.
pub fn compile(patterns: &[String]) -> Result<Gitignore> {
    let invalid = |error: ignore::Error| {
        Error::usage("cannot read a pattern in `exclude`")
            .detail(error.to_string())
            .help("write it as in a .gitignore file")
    };
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        // Git would silently match nothing with `./tests`.
        let (negation, rest) = pattern.split_at(usize::from(pattern.starts_with('!')));
        let rest = rest.strip_prefix('.').filter(|path| path.starts_with('/'));
        let pattern = rest.map_or(pattern.clone(), |path| format!("{negation}{path}"));
        builder.add_line(None, &pattern).map_err(invalid)?;
    }
    builder.build().map_err(invalid)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_default() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/packaging.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        for pattern in super::DEFAULT {
            assert!(manual.contains(&format!("`{pattern}`")), "{pattern}");
        }
    }
}
