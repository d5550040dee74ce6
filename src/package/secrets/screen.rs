//! Applying the rule to the files of one zip.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;

use super::{
    PublishedPackageFiles, SIZE_LIMIT, SecretEvidence, SecretScanner, file_name, is_code,
    is_for_tests, is_named, is_tracked, published_in, text_of,
};
use crate::config::{Check, Source, Target};
use crate::error::{Error, Result};
use crate::package::contents::ZipPart;
use crate::package::files::{Blob, excludes};
use crate::package::layout::Layout;
use crate::package::parallel;
use crate::package::warnings::{Warning, Warnings};

/// Fewer files than this are read sooner than a thread is started.
const FILES_PER_THREAD: usize = 64;
const MOST_SHOWN: usize = 5;

/// Where some files of a zip come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    /// The source or an `include`.
    User,
    /// The user's `command`, which may write credentials as well as copy them.
    Command,
    /// A builder, whose output holds credentials only as copies of a local package's files.
    Builder,
}

/// A file of the zip that is the user's own.
struct OwnFile<'a> {
    /// From the top of the folder that it was listed in, as `exclude` matches it.
    path: &'a str,
    blob: &'a Arc<Blob>,
    /// The user's files that it is a copy of, if a build made it.
    originals: Vec<PathBuf>,
}

impl OwnFile<'_> {
    /// Whether git tracks the file or what it was copied from. One tracked original is enough,
    /// since an earlier build may have left untracked copies of it.
    fn is_tracked(&self) -> bool {
        is_tracked(&self.blob.path) || self.originals.iter().any(|path| is_tracked(path))
    }
}

/// Takes the files of one zip, folder by folder, and gives back those that may ship.
pub struct Screen<'a> {
    secrets: &'a SecretScanner,
    target: &'a Target,
    source: &'a Source,
    layout: &'a Layout,
    left_out: Vec<String>,
    errors: Vec<Error>,
    /// The user's code that ships, which tells whether the function needs a file.
    code: Vec<Arc<Blob>>,
}

impl<'a> Screen<'a> {
    pub fn new(
        secrets: &'a SecretScanner,
        target: &'a Target,
        source: &'a Source,
        layout: &'a Layout,
    ) -> Self {
        Self {
            secrets,
            target,
            source,
            layout,
            left_out: Vec::new(),
            errors: Vec::new(),
            code: Vec::new(),
        }
    }

    /// Returns the part without the credentials that must not ship. Errors that stop the build are
    /// kept for [`Self::finish`].
    pub fn sift(&mut self, mut part: ZipPart, maker: Maker) -> Result<ZipPart> {
        let own = self.own_files(&part, maker)?;
        let threads = parallel::cores().min(own.len() / FILES_PER_THREAD);
        let found = parallel::map(&own, threads, |file| {
            self.secrets.evidence_in(file.path, file.blob)
        });
        let already = self.left_out.len();
        for (file, evidence) in own.into_iter().zip(found) {
            let OwnFile { path, blob, .. } = file;
            // A file that `source` or `include` names by itself has no path, and is surely meant.
            if let Some(evidence) = evidence?
                && !path.is_empty()
                && !excludes::names(&self.source.exclude, path)
            {
                self.judge(&file, evidence);
            }
            let is_left_out = self.left_out.last().is_some_and(|last| last == path);
            if !is_left_out && is_code(path) && !is_for_tests(path) && blob.stamp.size <= SIZE_LIMIT
            {
                self.code.push(Arc::clone(blob));
            }
        }
        let left_out = &self.left_out[already..];
        if !left_out.is_empty() {
            let kept = part
                .files
                .iter()
                .filter(|(path, _)| !left_out.contains(path));
            part.files = kept.cloned().collect();
        }
        if maker != Maker::User && self.layout.source_at.is_none() {
            self.find_built_in(&part)?;
        }
        Ok(part)
    }

    /// Notes each key or token that a compiler or a bundler took from a file of the user's.
    fn find_built_in(&mut self, part: &ZipPart) -> Result<()> {
        let mut roots: Vec<&PathBuf> = self.read_by_the_build().collect();
        // A builder lists what it reads, and the source around that may be a whole repository.
        if self.source.command.is_none() && !self.layout.extra_inputs.contains(&self.source.path) {
            roots.retain(|root| **root != self.source.path);
        }
        let mut errors = BTreeMap::new();
        for root in roots {
            for (file, secret) in self.secrets.originals_under(root)?.secrets() {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let inside = file.strip_prefix(root).unwrap_or(file).to_string_lossy();
                let is_passed_over = if is_tracked(file) {
                    is_for_tests(&inside) || self.target.skip_checks.contains(&Check::Secrets)
                } else {
                    // An earlier build's output, with whatever its libraries carry.
                    is_code(name.trim_end_matches(".map"))
                };
                if is_passed_over || is_named(&self.source.exclude, &name) {
                    continue;
                }
                // A copy under its own name has been judged as a file.
                for (path, blob) in part
                    .files
                    .iter()
                    .filter(|(path, _)| file_name(path) != name)
                {
                    if memmem::find(blob.read(&mut Vec::new())?, secret.text.as_bytes()).is_some() {
                        let message = format!(
                            "{} from `{}` was built into `{path}`",
                            secret.what,
                            file.display()
                        );
                        let help = format!(
                            "read it as the function runs, or add `\"!{name}\"` to `exclude` to ship it"
                        );
                        errors.insert(file.clone(), Error::new(message).help(help));
                    }
                }
            }
        }
        self.errors.extend(errors.into_values());
        Ok(())
    }

    fn own_files<'p>(&self, part: &'p ZipPart, maker: Maker) -> Result<Vec<OwnFile<'p>>> {
        let published = match maker {
            Maker::Builder => None,
            Maker::User | Maker::Command => Some(published_in(&part.files)?),
        };
        let mut folders = Vec::new();
        if maker != Maker::User {
            for root in self.read_by_the_build() {
                folders.push(self.secrets.originals_under(root)?);
            }
        }
        let mut own = Vec::new();
        for (path, blob) in part.files.iter() {
            let mut originals = Vec::new();
            for folder in &folders {
                originals.extend(folder.of(path, blob)?);
            }
            let is_unpublished = |published: &PublishedPackageFiles| {
                !published.has(path, &blob.path.to_string_lossy())
            };
            if !originals.is_empty() || published.as_ref().is_some_and(is_unpublished) {
                own.push(OwnFile {
                    path,
                    blob,
                    originals,
                });
            }
        }
        Ok(own)
    }

    /// The folders and files from which a command or a builder may have copied something.
    fn read_by_the_build(&self) -> impl Iterator<Item = &PathBuf> {
        let inputs = self.source.inputs.iter().flatten();
        let roots = self.layout.extra_inputs.iter().chain(inputs);
        roots
            .chain([&self.source.path])
            .filter(|root| root.exists())
    }

    fn judge(&mut self, file: &OwnFile, evidence: SecretEvidence) {
        let (path, is_tracked) = (file.path, file.is_tracked());
        let is_needed = is_code(path) || file_name(path) == "package.json";
        if !is_tracked && (!is_needed || is_for_tests(path)) {
            self.left_out.push(path.to_owned());
            return;
        }
        let is_excused = is_for_tests(path) || self.target.skip_checks.contains(&Check::Secrets);
        let what = match evidence {
            SecretEvidence::Certain(what) => Some(what),
            SecretEvidence::Likely if is_code(path) && !is_tracked => Some("a password"),
            SecretEvidence::Likely => None,
        };
        if let Some(what) = what
            && !(is_tracked && is_excused)
        {
            self.errors.push(
                Error::new(format!("{what} would ship in `{path}`"))
                    .help(format!("take it out of the file; or {}", choices(path))),
            );
        }
    }

    /// Fails if credentials would ship, or if the function needs a file that was left out.
    pub fn finish(mut self, warnings: &Warnings) -> Result<()> {
        self.left_out.sort();
        self.left_out.dedup();
        if !self.left_out.is_empty() {
            let code: Vec<String> = self
                .code
                .iter()
                .map(|blob| text_of(blob))
                .collect::<Result<_>>()?;
            for path in &self.left_out {
                if code.iter().any(|code| opens(code, file_name(path))) {
                    self.errors.push(
                        Error::new(format!(
                            "the code names `{path}`, which holds credentials and is not in git"
                        ))
                        .help(choices(path)),
                    );
                }
            }
        }
        if self.drops_a_committed_dotenv()? {
            self.left_out.insert(0, ".env".to_owned());
        }
        let count = self.errors.len();
        Error::gather(self.errors, |_| {
            format!("{count} files with credentials would ship")
        })?;
        if let Some(message) = left_out_message(&self.left_out) {
            warnings.add(&self.target.name, Warning::CredentialsLeftOut, message);
        }
        Ok(())
    }

    /// Whether a committed `.env` is left out by the default excludes. It may be meant for the
    /// function.
    fn drops_a_committed_dotenv(&self) -> Result<bool> {
        if self.layout.source_at.is_none() || !is_tracked(&self.source.path.join(".env")) {
            return Ok(false);
        }
        let exclude = excludes::compile(&self.source.exclude)?;
        Ok(exclude.matched(Path::new(".env"), false).is_none())
    }
}

/// The warning about files that were left out, if there are any.
pub fn left_out_message(paths: &[String]) -> Option<String> {
    let choices = choices(paths.first()?);
    let mut shown = format!("`{}`", paths[..paths.len().min(MOST_SHOWN)].join("`, `"));
    if paths.len() > MOST_SHOWN {
        shown += &format!(" and {} more", paths.len() - MOST_SHOWN);
    }
    Some(format!(
        "left out for holding credentials: {shown}. To settle such a file, {choices}"
    ))
}

/// The two settings, either of which settles what happens to a file.
fn choices(path: &str) -> String {
    let pattern = excludes::anchored(path);
    let [out, back] = ["", "!"].map(|sign| toml::Value::from(format!("{sign}{pattern}")));
    format!("add `{out}` to `exclude` if the function does not need it, or `{back}` to ship it")
}

/// Whether some code has a string that ends in this file's name, as in `"certs/client.pem"`.
fn opens(code: &str, name: &str) -> bool {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    // A bare word such as `config` is in strings for many other reasons.
    name.contains(['.', '_'])
        && code.match_indices(name).any(|(at, _)| {
            let (before, after) = (&code[..at], &code[at + name.len()..]);
            (before.ends_with(QUOTES) || before.ends_with('/')) && after.starts_with(QUOTES)
        })
}
