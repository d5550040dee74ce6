//! Downloading each provider once for all the stacks of a run.
//!
//! The tool's own plugin cache does the work, but it has two gaps. Two `init`s must not fill it at
//! once. And it is passed over, and overwritten under a running plan, by a stack whose lock file
//! lacks this platform's checksum, as one that was made on a laptop does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tokio::sync::RwLock;
use tracing::debug;

use super::Terraform;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::text;

const LOCK_FILE: &str = ".terraform.lock.hcl";
const FILE_LIMIT: u64 = 4_000_000;
const CACHE_DIR: &str = "TF_PLUGIN_CACHE_DIR";
/// Without it, a stack that has no lock file downloads everything again.
const EVEN_WITHOUT_LOCK: &str = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE";

/// An entry of a lock file, as the tool writes it.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let head = r#"provider "(?<source>[^"]+)" \{\s*version\s*= "(?<version>[^"]+)"[^\[}]*\["#;
    Regex::new(&format!(r"(?<head>{head})(?<hashes>[^\]]*)\]")).expect("a valid pattern")
});

/// The checksums of each provider, by its source and version.
type Checksums = BTreeMap<(String, String), BTreeSet<String>>;

/// What the `init`s of this run have put in the cache.
#[derive(Default)]
pub struct ProviderCache(RwLock<Checksums>);

impl ProviderCache {
    /// Runs `init` with the cache, which is in `dir` unless the user has set one up.
    pub async fn init(&self, terraform: &mut Terraform, dir: &Path) -> Result<()> {
        let stack = &terraform.stack;
        let lock_file = stack.dir.join(LOCK_FILE);
        let is_read_only = stack.init_args.iter().any(|arg| arg.contains("lockfile"));
        let wanted = checksums(&read(&lock_file));

        let cached = self.0.read().await;
        let has_all =
            !wanted.is_empty() && wanted.keys().all(|provider| cached.contains_key(provider));
        // Terragrunt's `init` also runs in the folders of the unit's dependencies.
        if has_all && !is_read_only && !terraform.is_terragrunt() {
            return init(terraform, dir, &cached).await;
        }
        drop(cached);
        let mut cached = self.0.write().await;
        if is_read_only {
            debug!("`{}` has a read-only lock file: no cache", stack.name);
            return terraform.init().await;
        }
        init(terraform, dir, &cached).await?;
        for (provider, hashes) in checksums(&read(&lock_file)) {
            cached.entry(provider).or_insert(hashes);
        }
        Ok(())
    }
}

async fn init(terraform: &mut Terraform, dir: &Path, cached: &Checksums) -> Result<()> {
    let lock_file = terraform.stack.dir.join(LOCK_FILE);
    let wanted = complete(&lock_file, cached)?;
    let is_cached_copy = |(provider, hashes)| {
        let theirs: Option<&BTreeSet<String>> = cached.get(provider);
        theirs.is_none_or(|theirs| theirs.is_subset(hashes))
    };
    if !wanted.iter().all(is_cached_copy) {
        let stack = &terraform.stack.name;
        debug!("`{stack}` locks other checksums than those of the cached providers: no cache");
        return terraform.init().await;
    }
    if !user_has_cache() {
        let dir = dir.to_string_lossy().into_owned();
        terraform.init_env.push((CACHE_DIR, dir));
    }
    if wanted.is_empty() {
        terraform.init_env.push((EVEN_WITHOUT_LOCK, "true".into()));
    }
    terraform.init().await?;
    // For a provider from the cache, the tool has noted the checksum of this platform alone.
    complete(&lock_file, cached).map(drop)
}

fn user_has_cache() -> bool {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let in_home = |file| Some(Path::new(&variable("HOME")?).join(file));
    let named = variable("TF_CLI_CONFIG_FILE").map(PathBuf::from);
    let files = [named, in_home(".terraformrc"), in_home(".tofurc")];
    let mut settings = files.iter().flatten().map(|file| read(file));
    variable(CACHE_DIR).is_some() || settings.any(|text| text.contains("plugin_cache_dir"))
}

/// A file's text, or nothing if there is no such file.
fn read(file: &Path) -> String {
    let text = file.exists().then(|| text::read(file, FILE_LIMIT));
    let text = text.and_then(|text| text.or_log(format_args!("read {}", file.display())));
    text.unwrap_or_default()
}

/// Adds the cached providers' checksums to a lock file, and returns all that it then has.
fn complete(lock_file: &Path, cached: &Checksums) -> Result<Checksums> {
    let old = read(lock_file);
    let new = with_checksums(&old, cached);
    if new != old {
        fs_err::write(lock_file, &new)?;
    }
    Ok(checksums(&new))
}

fn checksums(lock: &str) -> Checksums {
    ENTRY
        .captures_iter(lock)
        .map(|captures| entry(&captures))
        .collect()
}

fn entry(found: &Captures) -> ((String, String), BTreeSet<String>) {
    let hashes = found["hashes"].split('"').skip(1).step_by(2);
    let provider = (found["source"].to_owned(), found["version"].to_owned());
    (provider, hashes.map(str::to_owned).collect())
}

/// Adds cached checksums to a lock file's text. Two entries that share a checksum describe one
/// release, so each may have the other's too.
fn with_checksums(lock: &str, cached: &Checksums) -> String {
    let completed = ENTRY.replace_all(lock, |found: &Captures| {
        let (provider, own) = entry(found);
        match cached.get(&provider) {
            Some(theirs) if !theirs.is_disjoint(&own) && !theirs.is_subset(&own) => {
                let lines = own.union(theirs).map(|hash| format!("    \"{hash}\",\n"));
                format!("{}\n{}  ]", &found["head"], lines.collect::<String>())
            }
            _ => found[0].to_owned(),
        }
    });
    completed.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(version: &str, hashes: &[&str]) -> String {
        let hashes: String = hashes
            .iter()
            .map(|hash| format!("    \"{hash}\",\n"))
            .collect();
        format!(
            "provider \"example.com/a/b\" {{\n  version     = \"{version}\"\n  \
             constraints = \"~> 1.0\"\n  hashes = [\n{hashes}  ]\n}}\n"
        )
    }

    #[test]
    fn a_lock_file_gains_checksums_only_from_the_same_release() {
        let cached = checksums(&lock("1.0.0", &["h1:linux", "zh:a"]));
        assert_eq!(
            with_checksums(&lock("1.0.0", &["h1:darwin", "zh:a"]), &cached),
            lock("1.0.0", &["h1:darwin", "h1:linux", "zh:a"])
        );
        for other in [lock("1.0.0", &["zh:other"]), lock("1.0.1", &["zh:a"])] {
            assert_eq!(with_checksums(&other, &cached), other);
        }
    }
}
