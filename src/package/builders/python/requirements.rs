//! A requirements file and those that it includes, as one list that is the same from any folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::super::{credentials, files};
use super::pyproject;
use super::requirement::{extras, pinned_name};
use crate::error::{Error, Result};

const ARCHIVES: &[&str] = &[".whl", ".tar.gz", ".zip"];

#[derive(Debug, Default)]
pub struct Requirements {
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    pub lines: Vec<RequirementsLine>,
    pub constraints: Vec<String>,
    /// The user's file and line number, by the index in `lines`.
    pub places: BTreeMap<usize, (PathBuf, usize)>,
    /// More flags for uv.
    pub args: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum RequirementsLine {
    Option(String),
    Package(String),
    /// A folder or an archive on disk, between the text that goes before and after its URL.
    Local {
        before: String,
        path: PathBuf,
        after: String,
    },
}

impl Requirements {
    /// Reads a file for the project in `dir`.
    pub fn read(file: &Path, dir: &Path) -> Result<Self> {
        let mut list = Self::default();
        list.include(file, dir, false)?;
        Ok(list)
    }

    pub fn names_a_package(&self) -> bool {
        self.lines
            .iter()
            .any(|line| !matches!(line, RequirementsLine::Option(_)))
    }

    /// The command that pins what this list leaves open.
    pub fn lock_command(&self) -> &'static str {
        let is_pipfile = |file: &PathBuf| files::name(file).starts_with("Pipfile");
        if self.files.iter().any(is_pipfile) {
            "pipenv lock"
        } else {
            "uv pip compile"
        }
    }

    /// Adds the lines of a file, as requirements or as constraints.
    pub fn include(&mut self, file: &Path, dir: &Path, constrains: bool) -> Result<()> {
        if self.files.iter().any(|seen| seen == file) {
            return Ok(());
        }
        if !file.is_file() {
            let message = format!("the requirements file `{}` does not exist", file.display());
            return Err(Error::new(message).help("write its path from the file that names it"));
        }
        self.files.push(file.to_owned());
        for (number, line) in logical_lines(&files::read(file)?) {
            let located = |error: Error| error.at(file, number);
            let (first, home) = (self.lines.len(), files::parent(file));
            match option(&line) {
                Some((flag @ ("-r" | "--requirement" | "-c" | "--constraint"), path))
                    if !path.contains("://") =>
                {
                    let constrains = constrains || matches!(flag, "-c" | "--constraint");
                    let path = files::join(files::parent(file), &path.replace('\\', "/"));
                    self.include(&path, dir, constrains).map_err(located)?;
                }
                Some(("-f" | "--find-links", path)) if !path.contains(['$', ':']) => {
                    let url = file_url(&files::join(files::parent(file), path));
                    self.lines
                        .push(RequirementsLine::Option(format!("--find-links {url}")));
                }
                // An editable install is only a pointer to the folder.
                Some(("-e" | "--editable", package)) => {
                    // Even a bare word is a folder here, and must never be asked of an index.
                    let is_bare = !package.contains([':', '/', '$']) && !package.starts_with('.');
                    let package = format!("{}{package}", if is_bare { "./" } else { "" });
                    self.add(&package, dir, home).map_err(located)?;
                }
                Some(_) => self.lines.push(RequirementsLine::Option(line)),
                None if constrains => self.constraints.push(line),
                None => self
                    .add(&without_binary_options(&line), dir, home)
                    .map_err(located)?,
            }
            for index in first..self.lines.len() {
                self.places
                    .entry(index)
                    .or_insert((file.to_owned(), number));
            }
        }
        Ok(())
    }

    /// Adds a requirement of the project in `dir`, from a file in `home`.
    pub fn add(&mut self, line: &str, dir: &Path, home: &Path) -> Result<()> {
        let Some((before, written, after)) = local(line) else {
            self.lines.push(RequirementsLine::Package(named(line)?));
            return Ok(());
        };
        // pip reads such a path from where it runs: this folder, or one above such as the root.
        let bases = files::upwards(dir).chain(files::upwards(home));
        let mut places = bases.map(|base| files::join(base, &written));
        let Some(path) = places.find(|path| path.exists()) else {
            let message = format!("the requirement `{written}` is not in `{}`", dir.display());
            return Err(Error::new(message).help("write its path from that folder"));
        };
        let manifest = pyproject::read(&path)?;
        let project = &manifest["project"];
        let mut dynamic = files::strings(&project["dynamic"]);
        let is_static =
            project.is_object() && !dynamic.any(|field| field.ends_with("dependencies"));
        if path == dir && is_static {
            // The project's own files are in the zip already.
            let needed = pyproject::dependencies(&manifest, extras(line))?;
            self.lines
                .extend(needed.into_iter().map(RequirementsLine::Package));
        } else {
            let (before, after) = (before.to_owned(), after.to_owned());
            self.lines.push(RequirementsLine::Local {
                before,
                path,
                after,
            });
        }
        Ok(())
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.lines.iter().filter_map(|line| match line {
            RequirementsLine::Local { path, .. } => Some(path.clone()),
            _ => None,
        })
    }

    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.paths().filter(|path| path.is_dir())
    }

    pub fn archives(&self) -> impl Iterator<Item = PathBuf> {
        self.paths().filter(|path| path.is_file())
    }

    pub fn pinned(&self) -> BTreeSet<String> {
        let packages = self.lines.iter().filter_map(|line| match line {
            RequirementsLine::Package(line) => Some(line),
            _ => None,
        });
        packages
            .chain(&self.constraints)
            .filter_map(|line| pinned_name(line))
            .collect()
    }

    /// The list as one file, with each local folder where `place` says.
    pub fn render(&self, place: impl Fn(&Path) -> Result<PathBuf>) -> Result<String> {
        let lines = self.lines.iter().map(|line| match line {
            RequirementsLine::Option(text) | RequirementsLine::Package(text) => {
                Ok(format!("{text}\n"))
            }
            RequirementsLine::Local {
                before,
                path,
                after,
            } => {
                let path = if path.is_dir() {
                    place(path)?
                } else {
                    path.clone()
                };
                Ok(format!("{before}{}{after}\n", file_url(&path)))
            }
        });
        lines.collect()
    }
}

/// Lines with their numbers, continuations joined and comments dropped.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut continued) = (Vec::<(usize, String)>::new(), false);
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let words: Vec<_> = line
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'))
            .collect();
        let line = words.join(" ");
        if continued && let Some((_, start)) = lines.last_mut() {
            start.push_str(line.trim_end_matches('\\'));
        } else {
            lines.push((index + 1, line.trim_end_matches('\\').to_owned()));
        }
        continued = line.ends_with('\\');
    }
    lines.retain(|(_, line)| !line.is_empty());
    lines
}

/// pip ignores these options after a requirement, and uv refuses them.
fn without_binary_options(line: &str) -> String {
    let ignored = ["no-binary", "only-binary", "prefer-binary"];
    let parts = line.split(" --");
    let kept = parts
        .enumerate()
        .filter(|(index, part)| *index == 0 || !ignored.iter().any(|name| part.starts_with(name)));
    kept.map(|(_, part)| part).collect::<Vec<_>>().join(" --")
}

/// Splits `-rFILE`, `-r FILE` or `--requirement=FILE`.
fn option(line: &str) -> Option<(&str, &str)> {
    let end = match line.as_bytes() {
        [b'-', b'-', ..] => line.find([' ', '=']).unwrap_or(line.len()),
        [b'-', ..] => 2,
        _ => return None,
    };
    let (flag, value) = line.split_at_checked(end)?;
    Some((flag, value.trim_matches([' ', '=', '"', '\''])))
}

/// Turns `git+URL#egg=name` into `name @ git+URL`: uv builds only what it can find in `allow_sdist`.
fn named(line: &str) -> Result<String> {
    if !line.starts_with("git+") {
        return Ok(line.to_owned());
    }
    let (url, rest) = line.split_at(line.find([' ', ';']).unwrap_or(line.len()));
    let (repository, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (eggs, others): (Vec<_>, Vec<_>) = fragment
        .split('&')
        .partition(|part| part.starts_with("egg="));
    let name = eggs
        .first()
        .and_then(|egg| egg.strip_prefix("egg="))
        .ok_or_else(|| {
            Error::new(format!(
                "`{}` does not name its package",
                credentials::hide(url)
            ))
            .help("write it as `NAME @ git+URL`, and add that name to `allow_sdist`")
        })?;
    let url = format!("{repository}#{}", others.join("&"));
    Ok(format!(
        "{name} @ {} {}",
        url.trim_end_matches('#'),
        rest.trim()
    ))
}

/// Splits a requirement around its path, if it is on disk.
fn local(line: &str) -> Option<(&str, String, &str)> {
    let is_path = |text: &str| text.starts_with(['.', '/']) || text.starts_with("file:");
    let named = line
        .split_once('@')
        .filter(|(name, rest)| !name.contains(['/', ':']) && is_path(rest.trim_start()));
    let start = named.map_or(0, |(_, rest)| line.len() - rest.trim_start().len());
    let (before, rest) = line.split_at(start);
    let end = ["[", ";", "#", " --"]
        .iter()
        .filter_map(|mark| rest.find(mark))
        .min();
    let path = rest[..end.unwrap_or(rest.len())].trim_end();
    let bare = !path.contains([':', '@', '$'])
        && (path.contains('/') || ARCHIVES.iter().any(|ending| path.ends_with(ending)));
    if (!is_path(path) && !bare) || path.contains('$') {
        return None;
    }
    let written = match path.strip_prefix("file:") {
        Some(url) => percent_decode_str(url.strip_prefix("//").unwrap_or(url))
            .decode_utf8_lossy()
            .into_owned(),
        None => path.replace('\\', "/"),
    };
    Some((before, written, &rest[path.len()..]))
}

pub fn file_url(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    format!(
        "file://{}",
        utf8_percent_encode(&path.to_string_lossy(), ESCAPED)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_continuations_are_resolved() {
        let text =
            "# top\r\na==1 \\\r\n  --hash=sha256:00  # why\r\n\r\nb @ https://h/b.whl#sha256=1\rc";
        let lines = [
            (2, "a==1 --hash=sha256:00"),
            (5, "b @ https://h/b.whl#sha256=1"),
            (6, "c"),
        ];
        assert_eq!(
            logical_lines(text),
            lines.map(|(n, line)| (n, line.to_owned()))
        );
    }

    #[test]
    fn only_paths_on_disk_are_local() {
        for (line, parts) in [
            (
                "../lib[fast] ; os_name == 'posix'",
                ("", "../lib", "[fast] ; os_name == 'posix'"),
            ),
            ("libs/common", ("", "libs/common", "")),
            ("lib @ file:///a%20b", ("lib @ ", "/a b", "")),
            (
                "a-1-py3-none-any.whl --hash=sha256:0",
                ("", "a-1-py3-none-any.whl", " --hash=sha256:0"),
            ),
        ] {
            assert_eq!(local(line), Some((parts.0, parts.1.to_owned(), parts.2)));
        }
        for line in [
            "a==1",
            "a @ https://h/a.whl",
            "git+ssh://git@h/a.git@v1",
            "a[x]>=1",
        ] {
            assert_eq!(local(line), None, "{line}");
        }
    }

    #[test]
    fn a_git_requirement_gets_its_name_in_front() {
        let line = "git+ssh://git@h/a.git@v1#egg=a[x]&subdirectory=py; os_name == 'posix'";
        let expected = "a[x] @ git+ssh://git@h/a.git@v1#subdirectory=py ; os_name == 'posix'";
        assert_eq!(named(line).unwrap(), expected);
        let error = named("git+https://me:secret@h/a.git")
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("`git+https://***@h/a.git` does not name"),
            "{error}"
        );
    }
}
