//! Finds the files that a provisioner runs or uploads, so that an edit to one after review is seen.
//!
//! A command is not parsed as any one shell would parse it. Each word of it that leads to a file of
//! the repository counts, so `cd scripts && bash "./run.sh" --config=prod.json` names two. What a
//! command writes must not count, or a second try would be refused. So a file that git does not
//! track is left out, and so is the target of a `>`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::config::repository_root;
use crate::log::OrLog as _;
use crate::package::Tracked;
use crate::terraform::evaluate::{Disk, Log, Value, is_handoff_file};

/// The settings whose words may name a file. `inline` runs on another machine, so it is not here.
const SETTINGS: [&str; 7] = [
    "working_dir",
    "interpreter",
    "command",
    "environment",
    "script",
    "scripts",
    UPLOAD,
];
/// The one setting that may name a whole folder.
const UPLOAD: &str = "source";
/// Where the tools keep downloaded modules and copies of the repository's, which git does not track.
const COPIES: [&str; 2] = [".terraform", ".terragrunt-cache"];

/// The name and the contents of each file that a provisioner names.
///
/// `provisioner` is the evaluated block, and `of_self` are the resource's own attributes that it
/// reads, as in `self.triggers.script`.
pub fn named_by(provisioner: &Value, of_self: &[Value], disk: &Disk, log: &Log) -> Vec<Value> {
    // The block's label, such as `local-exec`, is the one key.
    let by_label = provisioner.as_map().and_then(|map| map.values().next());
    let Some(settings) = by_label.and_then(Value::as_map) else {
        return Vec::new();
    };
    let text_of = |value: &Value| {
        value.partial_text().unwrap_or_else(|| {
            log.doubt("the text of a provisioner is too long to follow");
            String::new()
        })
    };
    let written = SETTINGS.iter().filter_map(|name| settings.get(*name));
    let texts: Vec<String> = of_self.iter().chain(written).map(text_of).collect();
    let words = words(&texts.join("\n"));

    // A command may change to any folder that it names.
    let mut folders = vec![disk.absolute(".")];
    for word in &words {
        for found in places(word, &folders, disk) {
            if found.is_dir() && !folders.contains(&found) {
                folders.push(found);
            }
        }
    }
    let mut files: Vec<(PathBuf, PathBuf)> = Vec::new();
    for path in words.iter().flat_map(|word| places(word, &folders, disk)) {
        files.extend(path.file_name().map(|name| (name.into(), path.clone())));
    }
    let upload = settings.get(UPLOAD).map(text_of).unwrap_or_default();
    let uploads = upload.lines().filter(|line| !line.is_empty());
    for folder in uploads.flat_map(|line| places(line, &folders[..1], disk)) {
        files.extend(files_under(&folder, log));
    }

    let mut seen = BTreeSet::new();
    files.retain(|(_, path)| seen.insert(path.clone()) && is_source(path));
    let entry = |(name, path): &(PathBuf, PathBuf)| {
        let name = Value::text(&name.to_string_lossy());
        Value::derived("script", [&name, &disk.read(path, log)])
    };
    files.iter().map(entry).collect()
}

/// All that may be a path: each line, each quoted text and each word, in that order.
fn words(text: &str) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r#">[ \t]*["']?[^\s;&|"'<>()]+"#,
            // A shell's variable or a verb of `format` may stand before a path, as in `$PWD/run.sh`.
            r"[$%]\w+",
            r#""([^"\n]+)"|'([^'\n]+)'"#,
            r#"(?:\\ |[^\s"'`;&|<>()=,:{}\[\]\x00])+"#,
        ]
        .map(|text| Regex::new(text).expect("a valid pattern"))
    });
    let [redirection, variable, quoted, word] = &*PATTERNS;
    let text = redirection.replace_all(text, " ");
    let text = variable.replace_all(&text, "\0");
    let lines = text.split(['\n', '\0']).map(str::trim);
    let quoted = quoted.captures_iter(&text).map(|found| {
        let (_, [inside]) = found.extract();
        inside.rsplit('\0').next().unwrap_or(inside)
    });
    let words = word.find_iter(&text).map(|found| found.as_str());
    let mut seen = BTreeSet::new();
    lines
        .chain(quoted)
        .chain(words.flat_map(|word| [word, word.trim_start_matches('@')]))
        .filter(|word| !word.is_empty() && seen.insert(*word))
        .map(|word| word.replace("\\ ", " ").replace('\\', "/"))
        .collect()
}

/// What a word leads to from any of the folders, within the repository and its modules.
fn places(word: &str, folders: &[PathBuf], disk: &Disk) -> Vec<PathBuf> {
    // A word that begins with a slash may be what follows an unknown folder.
    let below = folders
        .iter()
        .map(|folder| folder.join(word.trim_start_matches('/')));
    let all = below
        .chain([PathBuf::from(word)])
        .map(|path| disk.absolute(path));
    all.filter(|path| disk.holds(path) && path.exists())
        .collect()
}

/// Each file below a folder, with its name there.
fn files_under(folder: &Path, log: &Log) -> Vec<(PathBuf, PathBuf)> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name();
        name != ".git" && !COPIES.iter().any(|copy| name == *copy)
    };
    let walk = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) => {
                let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
                files.push((name.to_owned(), entry.path().to_owned()));
            }
            Err(error) => log.doubt(&error.to_string()),
        }
    }
    files
}

/// Whether a path is a file that comes with the checkout. Where git cannot tell, any file is.
fn is_source(path: &Path) -> bool {
    if !path.is_file() || is_handoff_file(path) {
        return false;
    }
    let Some(real) = fs_err::canonicalize(path).or_log("resolve a script's path") else {
        return true;
    };
    let is_copy = real
        .iter()
        .any(|part| COPIES.iter().any(|copy| part == *copy));
    let tracked = repository_root(&real).map(|repository| Tracked::of(&repository));
    is_copy || tracked.is_none_or(|tracked| tracked.is_empty() || tracked.contains(&real))
}
