//! The functions that read files, and the record of what they have read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{ARTIFACTS_VARIABLE, Evaluation, KnownContents, Log, Scope, Value};
use crate::log::OrLog as _;

/// A larger file is compared, but its text is not looked into.
const TEXT_LIMIT: u64 = 4_000_000;

/// Functions whose result depends on a file's bytes and on nothing else.
const DIGESTS: [&str; 7] = [
    "filebase64",
    "filebase64sha256",
    "filebase64sha512",
    "filemd5",
    "filesha1",
    "filesha256",
    "filesha512",
];

/// The files that a configuration can read.
pub struct Disk {
    /// Where a relative path starts.
    working_dir: PathBuf,
    /// A file outside these folders belongs to the machine, and is not read.
    folders: Vec<PathBuf>,
    reads: RefCell<BTreeMap<PathBuf, Value>>,
}

impl Disk {
    pub fn new(working_dir: PathBuf, folders: Vec<PathBuf>) -> Self {
        Self {
            working_dir,
            folders,
            reads: RefCell::default(),
        }
    }

    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        crate::config::absolute(&self.working_dir, path)
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.folders.iter().any(|folder| path.starts_with(folder))
    }

    /// What each file that was read holds, and what each pattern that was listed matches.
    pub fn reads(&self) -> BTreeMap<PathBuf, Value> {
        self.reads.borrow().clone()
    }

    /// Where the argument of a function or a block leads. None if that is unknown, or is not for us to read.
    pub fn locate(&self, user: &str, argument: &Value, log: &Log) -> Option<PathBuf> {
        let Some(written) = argument.as_str() else {
            log.not_repeatable(|| format!("`{user}` is given a computed path"));
            return None;
        };
        // Not `absolute`: after a link, `..` leads somewhere else than it seems to.
        let path = self.working_dir.join(written);
        if written.starts_with('~') || !self.holds(&self.absolute(written)) {
            log.not_repeatable(|| format!("`{user}` is given a path outside the repository"));
            return None;
        }
        Some(path)
    }

    /// A file's contents, as text where that can be had.
    pub fn read(&self, path: &Path, log: &Log) -> Value {
        if is_handoff_file(path) {
            log.variable(ARTIFACTS_VARIABLE);
            return handoff_file(path);
        }
        self.once(path, log, || {
            if !path.is_file() {
                return Ok(Value::named("no file"));
            }
            if fs_err::metadata(path)?.len() > TEXT_LIMIT {
                let mut hasher = blake3::Hasher::new();
                hasher.update_reader(fs_err::File::open(path)?)?;
                return Ok(Value::named(&hasher.finalize().to_hex()));
            }
            let bytes = fs_err::read(path)?;
            let contents = Value::named(&blake3::hash(&bytes).to_hex());
            Ok(contents.holding(
                String::from_utf8(bytes).map_or(KnownContents::Nothing, KnownContents::Text),
            ))
        })
    }

    /// The names under a folder that match a pattern.
    fn list(&self, dir: &Path, pattern: &str, log: &Log) -> Value {
        // Walking starts below the pattern's plain folders, which may lead up.
        let plain = pattern
            .find(['*', '?', '[', '{', '\\'])
            .unwrap_or(pattern.len());
        let (start, rest) = pattern.split_at(pattern[..plain].rfind('/').map_or(0, |at| at + 1));
        let root = dir.join(start.trim_start_matches('/'));
        let is_inside = self.holds(&self.absolute(&root));
        if !is_inside || rest.contains("..") {
            log.not_repeatable(|| "it calls `fileset` outside the repository".into());
            return Value::named("unlisted");
        }
        let found = self.once(&root.join(rest), log, || {
            let names = matching_files(&root, rest)?;
            Ok(Value::list(
                names.iter().map(|name| Value::text(name)).collect(),
            ))
        });
        let is_clean = start
            .split_terminator('/')
            .all(|part| !matches!(part, "" | "." | ".."));
        let name = |file: &Value| Some(Value::text(&format!("{start}{}", file.as_str()?)));
        let names = if is_clean { found.as_list() } else { None };
        let names = names.and_then(|names| names.iter().map(name).collect());
        Value::set(&names.map_or(found.clone(), Value::list))
    }

    fn once(&self, path: &Path, log: &Log, read: impl FnOnce() -> std::io::Result<Value>) -> Value {
        if let Some(known) = self.reads.borrow().get(path) {
            return known.clone();
        }
        match read() {
            Ok(value) => {
                self.reads.borrow_mut().insert(path.into(), value.clone());
                value
            }
            Err(error) => {
                log.doubt(&error.to_string());
                Value::named("unreadable")
            }
        }
    }
}

/// Whether lambdaseal writes this file. What is in it follows from the artifacts alone.
pub fn is_handoff_file(path: &Path) -> bool {
    let mut inside = path
        .iter()
        .skip_while(|part| *part != ".lambdaseal")
        .skip(1);
    let names = [
        "artifacts.tfvars.json",
        "module-inputs.json",
        "manifest.json",
    ];
    inside
        .next()
        .is_some_and(|first| first == "store" || names.iter().any(|name| path.ends_with(name)))
}

/// These files may not be written yet, and what is in them is compared by other means.
fn handoff_file(path: &Path) -> Value {
    let contents = match path.file_name().and_then(|name| name.to_str()) {
        Some("module-inputs.json") => Value::artifacts(),
        Some("artifacts.tfvars.json") => {
            Value::map([(ARTIFACTS_VARIABLE.into(), Value::artifacts())].into())
        }
        _ => Value::derived("hand-over", [&Value::artifacts()]),
    };
    Value::derived("json", [&contents]).holding(KnownContents::Encoded(contents))
}

fn matching_files(root: &Path, pattern: &str) -> std::io::Result<BTreeSet<String>> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    let glob = glob.map_err(std::io::Error::other)?.compile_matcher();
    let depth = if pattern.contains("**") {
        usize::MAX
    } else {
        pattern.split('/').count()
    };
    let mut names = BTreeSet::new();
    if root.is_dir() {
        for entry in walkdir::WalkDir::new(root)
            .follow_links(true)
            .max_depth(depth)
        {
            let entry = entry?;
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            if entry.file_type().is_file() && glob.is_match(name) {
                names.insert(name.to_string_lossy().into_owned());
            }
        }
    }
    Ok(names)
}

/// None if the function reads no file.
pub fn call(scope: &dyn Scope, name: &str, arguments: &[Value]) -> Option<Value> {
    let (disk, log) = (scope.disk(), scope.log());
    let first = arguments.first()?;
    let unread = || Value::derived(&format!("{name}()"), arguments);
    let path = || disk.locate(name, first, log);
    let contents = || path().map_or_else(unread, |path| disk.read(&path, log));
    let result = match (name, &arguments[1..]) {
        ("file", _) => contents(),
        ("templatefile", rest) => render(scope, &contents(), rest),
        ("templatestring", rest) => render(scope, first, rest),
        ("fileexists", _) => path().map_or_else(unread, |path| {
            disk.read(&path, log);
            Value::bool(is_handoff_file(&path) || path.is_file())
        }),
        ("fileset", rest) => match (path(), rest.first().and_then(Value::as_str)) {
            (Some(dir), Some(pattern)) => disk.list(&dir, pattern, log),
            _ => {
                log.not_repeatable(|| "it calls `fileset` with a computed pattern".into());
                Value::set(&unread())
            }
        },
        _ if DIGESTS.contains(&name) => Value::derived(name, [&contents()]),
        _ => return None,
    };
    Some(result.without_path())
}

/// Evaluates a template, which may read more files.
fn render(scope: &dyn Scope, text: &Value, rest: &[Value]) -> Value {
    let whole = || Value::derived("rendered", rest.iter().chain([text]));
    let (Some(text), [variables]) = (text.as_str(), rest) else {
        return whole();
    };
    let template = hcl_edit::parser::parse_template(text);
    let template = template.map_err(|error| error.message().to_owned());
    let Some(template) = template.or_log("parse a template") else {
        scope
            .log()
            .not_repeatable(|| "one of its templates cannot be parsed".into());
        return whole();
    };
    let rendered = Evaluation::new(&InTemplate(scope)).template_with(&template, variables);
    match variables.as_map() {
        Some(_) => rendered,
        None => Value::derived("rendered", [&rendered, variables]),
    }
}

/// A template sees functions, but none of the module's names.
struct InTemplate<'a>(&'a dyn Scope);

impl Scope for InTemplate<'_> {
    fn log(&self) -> &Log {
        self.0.log()
    }

    fn disk(&self) -> &Disk {
        self.0.disk()
    }

    fn reference(&self, root: &str, _: &[Value]) -> (Value, usize) {
        (Value::named(&format!("template variable {root}")), 0)
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        self.0.call(name, arguments)
    }
}
