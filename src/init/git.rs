//! What git knows about the repository, without asking its remote.

use std::path::{Path, PathBuf};

use crate::git;

/// The branch that `origin` calls its default; failing that, `main` or `master`.
pub fn default_branch(repository: &Path) -> String {
    let remote = ask(
        repository,
        &["symbolic-ref", "--short", "refs/remotes/origin/HEAD"],
    );
    let remote = remote.and_then(|branch| Some(branch.strip_prefix("origin/")?.to_owned()));
    let exists =
        |name: &&str| ask(repository, &["show-ref", &format!("refs/heads/{name}")]).is_some();
    remote.unwrap_or_else(|| {
        ["main", "master"]
            .into_iter()
            .find(exists)
            .unwrap_or("main")
            .into()
    })
}

/// Where the remote `origin` is.
pub struct OriginRemote {
    host: String,
    /// As `owner/name`.
    pub repository: String,
}

impl OriginRemote {
    /// Reads the remote's URL, in its HTTPS or SSH form.
    pub fn of(repository: &Path) -> Option<Self> {
        let url = ask(repository, &["config", "remote.origin.url"])?;
        let address = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
        let address = address.rsplit('@').next()?;
        let address = address.trim_end_matches('/').trim_end_matches(".git");
        let parts: Vec<&str> = address.split(['/', ':']).collect();
        match parts[..] {
            [host, .., owner, name] if url.contains(':') && !host.is_empty() => Some(Self {
                host: host.to_lowercase(),
                repository: format!("{owner}/{name}"),
            }),
            _ => None,
        }
    }

    /// A host such as `github.com-work` or `work` is an SSH alias, and is taken for github.com.
    pub fn is_enterprise_server(&self) -> bool {
        let is_hosted = self
            .host
            .split(['-', '_'])
            .any(|part| part == "github.com" || part.ends_with(".github.com"));
        self.host.contains('.') && !is_hosted && !self.host.ends_with(".ghe.com")
    }

    /// Who issues the jobs' OIDC tokens, unless it is github.com.
    pub fn oidc_issuer(&self) -> Option<String> {
        if self.host.ends_with(".ghe.com") {
            Some(format!("token.actions.{}", self.host))
        } else if self.is_enterprise_server() {
            Some(format!("{}/_services/token", self.host))
        } else {
            None
        }
    }
}

/// Whether any file is kept in Git LFS.
pub fn uses_lfs(repository: &Path) -> bool {
    ask(repository, &["ls-files", ":(attr:filter=lfs)"]).is_some_and(|files| !files.is_empty())
}

/// The files and whole folders on disk that git ignores, and that a job's checkout therefore lacks.
pub fn ignored(repository: &Path) -> Vec<PathBuf> {
    let list = [
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ];
    let names = ask(repository, &list).unwrap_or_default();
    let names = names.split('\0').filter(|name| !name.is_empty());
    names
        .map(|name| repository.join(name.trim_end_matches('/')))
        .collect()
}

/// Whether the file is committed and unchanged, so that git could restore it.
pub fn is_committed(repository: &Path, file: &Path) -> bool {
    let file = file.to_string_lossy();
    let status = [
        "--literal-pathspecs",
        "status",
        "--porcelain",
        "--ignored",
        "--untracked-files",
        "--",
        &file,
    ];
    ask(repository, &status).is_some_and(|changes| changes.is_empty())
}

/// What git prints, if it succeeds.
fn ask(repository: &Path, args: &[&str]) -> Option<String> {
    let answer = git::text(git::command(repository).args(args))
        .inspect_err(|error| tracing::debug!("git {} failed: {error}", args.join(" ")))
        .ok()?;
    Some(answer.trim_start().to_owned())
}
