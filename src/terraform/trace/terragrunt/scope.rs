//! Evaluates Terragrunt's files, with its own names and functions.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::config::{absolute, relative};
use crate::terraform::config::{Block, ConfigFile, SourceFile};
use crate::terraform::evaluate::{
    Disk, Evaluation, KnownContents, Log, Scope, Value, is_handoff_file,
};

const UNIT_FILE: &str = "terragrunt.hcl";

/// This bounds the work on files that read each other in a circle.
const MOST_FILES: usize = 200;

/// What the files of one unit share.
pub struct TerragruntUnit<'a> {
    dir: &'a Path,
    repository: &'a Path,
    environment: &'a BTreeMap<String, String>,
    pub disk: Disk,
    pub log: Log,
    /// Every file that was evaluated: the unit's own, and those that it includes or reads.
    pub files: RefCell<Vec<Rc<TerragruntFile>>>,
    /// What `get_env` asked for, and got.
    pub variables_read: RefCell<BTreeMap<String, Option<String>>>,
    /// What `find_in_parent_folders` gave.
    pub found: RefCell<Vec<PathBuf>>,
    opened: RefCell<usize>,
}

/// One file with the values of all that is in it.
pub struct TerragruntFile {
    pub source: Arc<SourceFile>,
    pub blocks: Vec<(Block, Value)>,
    /// The file as `read_terragrunt_config` and an exposed `include` give it.
    value: Value,
    /// Each with the settings of its `include` block.
    includes: Vec<(Value, Rc<TerragruntFile>)>,
}

/// The names and functions in one file.
struct FileScope<'a> {
    unit: &'a TerragruntUnit<'a>,
    file: &'a ConfigFile,
    /// What `get_terragrunt_dir` gives: for an included file, the folder of the including one.
    dir: &'a Path,
    /// None while it is being worked out.
    locals: RefCell<HashMap<String, Option<Value>>>,
    /// By the label of the `include` block.
    includes: RefCell<BTreeMap<String, Rc<TerragruntFile>>>,
}

impl<'a> TerragruntUnit<'a> {
    pub fn new(
        dir: &'a Path,
        repository: &'a Path,
        environment: &'a BTreeMap<String, String>,
        disk: Disk,
    ) -> Self {
        Self {
            dir,
            repository,
            environment,
            disk,
            log: Log::default(),
            files: RefCell::default(),
            variables_read: RefCell::default(),
            found: RefCell::default(),
            opened: RefCell::default(),
        }
    }

    /// Evaluates the unit's own file. None, and a doubt, if it cannot be read.
    pub fn evaluate(&self) -> Option<Rc<TerragruntFile>> {
        self.file(&self.dir.join(UNIT_FILE), self.dir)
    }

    fn file(&self, path: &Path, dir: &Path) -> Option<Rc<TerragruntFile>> {
        let is_too_many = self.opened.replace_with(|count| *count + 1) >= MOST_FILES;
        let parsed = match SourceFile::read(path).and_then(|source| source.parse()) {
            Ok(_) if is_too_many => Err("it reads too many Terragrunt files".to_owned()),
            Ok(file) if file.source.is_json() => Err("it has a Terragrunt file in JSON".to_owned()),
            parsed => parsed.map_err(|unreadable| unreadable.to_string()),
        };
        let file = parsed.inspect_err(|reason| self.log.doubt(reason)).ok()?;
        let scope = FileScope {
            unit: self,
            file: &file,
            dir,
            locals: RefCell::default(),
            includes: RefCell::default(),
        };
        let evaluated = Rc::new(self.log.step(|| scope.evaluate())?);
        self.files.borrow_mut().push(evaluated.clone());
        Some(evaluated)
    }
}

impl TerragruntFile {
    pub fn attribute(&self, name: &str) -> Option<&Value> {
        self.value.as_map()?.get(name)
    }

    /// This file's settings of a kind of block, and then those of its includes, the last first.
    fn settings<'a>(
        &'a self,
        keyword: &'a str,
    ) -> impl Iterator<Item = &'a BTreeMap<String, Value>> {
        let included = self
            .includes
            .iter()
            .rev()
            .filter(|(how, _)| strategy(how) != Some("no_merge"));
        let files = [self].into_iter().chain(included.map(|(_, file)| &**file));
        let blocks = files.flat_map(|file| &file.blocks);
        let blocks = blocks.filter(move |(block, _)| block.keyword == keyword);
        blocks.filter_map(|(_, settings)| settings.as_map())
    }

    /// None if the unit is its own module.
    pub fn source(&self) -> Option<Value> {
        let mut settings = self.settings("terraform");
        settings.find_map(|setting| setting.get("source").cloned())
    }

    /// Whether variables reach the module by arguments or by a generated file.
    pub fn passes_other_variables(&self) -> bool {
        let is_variables = |path: &Value| path.as_str().is_none_or(|path| path.contains("tfvars"));
        let mut generated = self
            .settings("generate")
            .filter_map(|setting| setting.get("path"));
        let mut settings = self.settings("terraform");
        generated.any(is_variables)
            || settings.any(|setting| setting.contains_key("extra_arguments"))
    }

    /// The file's `inputs` over those of its includes. Any merge but the usual one gives an unknown.
    pub fn merged_inputs(&self) -> Value {
        let files = self.includes.iter().map(|(_, file)| &**file).chain([self]);
        let all: Vec<&Value> = files.filter_map(|file| file.attribute("inputs")).collect();
        let is_shallow = self
            .includes
            .iter()
            .all(|(how, _)| strategy(how) == Some("shallow"));
        let maps: Option<Vec<_>> = all.iter().map(|inputs| inputs.as_map().cloned()).collect();
        match maps {
            Some(maps) if is_shallow || all.len() == 1 && self.attribute("inputs").is_some() => {
                Value::map(maps.into_iter().flatten().collect())
            }
            _ => Value::derived("inputs", all),
        }
    }
}

/// How an `include` block merges its file. None if that is computed.
fn strategy(include: &Value) -> Option<&str> {
    let written = include.as_map()?.get("merge_strategy");
    written.map_or(Some("shallow"), Value::as_str)
}

impl FileScope<'_> {
    fn evaluate(&self) -> TerragruntFile {
        let settings = |block: &Block| Evaluation::new(self).body(&block.body, &|_| true);
        let mut includes = Vec::new();
        for block in self.blocks("include") {
            let how = settings(block);
            let path = how.as_map().and_then(|all| all.get("path")?.as_str());
            if path.is_none() {
                self.unit.log.doubt("the path of an `include` is computed");
            }
            if let Some(file) =
                path.and_then(|path| self.unit.file(&absolute(self.dir, path), self.dir))
            {
                self.includes
                    .borrow_mut()
                    .insert(block.name().into(), file.clone());
                includes.push((how, file));
            }
        }
        let others = self.file.blocks.iter();
        let others = others.filter(|block| !matches!(block.keyword.as_str(), "include" | "locals"));
        let blocks: Vec<_> = others
            .map(|block| (block.clone(), settings(block)))
            .collect();

        let names = self
            .blocks("locals")
            .flat_map(|block| block.body.attributes());
        let locals = names
            .filter_map(|local| Some((local.key.as_str().to_owned(), self.local(&local.key)?)));
        let attributes = Evaluation::new(self).body(&self.file.attributes, &|_| true);
        let mut whole = attributes.as_map().cloned().unwrap_or_default();
        whole.insert("locals".into(), Value::map(locals.collect()));
        for (block, settings) in &blocks {
            let so_far = whole.get(&block.keyword).into_iter().chain([settings]);
            whole.insert(block.keyword.clone(), Value::derived("blocks", so_far));
        }
        TerragruntFile {
            source: self.file.source.clone(),
            blocks,
            value: Value::map(whole),
            includes,
        }
    }

    fn blocks<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a Block> {
        self.file
            .blocks
            .iter()
            .filter(move |block| block.keyword == keyword)
    }

    fn local(&self, name: &str) -> Option<Value> {
        if let Some(earlier) = self.locals.borrow().get(name) {
            return earlier.clone();
        }
        self.locals.borrow_mut().insert(name.into(), None);
        let value =
            Evaluation::new(self).value(self.blocks("locals").find_map(|block| block.get(name))?);
        self.locals
            .borrow_mut()
            .insert(name.into(), Some(value.clone()));
        Some(value)
    }

    fn own_dir(&self) -> &Path {
        self.file.source.path.parent().unwrap_or(self.dir)
    }

    /// The folder of the included file that a function means: this file, or the one that is named.
    fn included_dir(&self, label: Option<&Value>) -> Option<PathBuf> {
        let includes = self.includes.borrow();
        let included: Vec<_> = includes.values().collect();
        let file = match (label, &included[..]) {
            (_, []) => return Some(self.own_dir().to_owned()),
            (None, &[only]) => only,
            (label, _) => includes.get(label?.as_str()?)?,
        };
        Some(file.source.path.parent()?.to_owned())
    }

    fn find_in_parent_folders(&self, arguments: &[Value]) -> Option<Value> {
        let name = arguments.first().map_or(Some(UNIT_FILE), Value::as_str)?;
        let mut places = self.dir.ancestors().skip(1).map(|folder| folder.join(name));
        let Some(found) = places.find(|path| path.exists()) else {
            return arguments.get(1).cloned();
        };
        // Which one is found is an input, even if it is never opened.
        self.unit.found.borrow_mut().push(found.clone());
        Some(Value::folder("found", &found))
    }

    fn read_config(&self, path: &Value, default: Option<&Value>) -> Option<Value> {
        let path = absolute(self.dir, path.as_str()?);
        if !path.exists() && default.is_some() {
            return default.cloned();
        }
        if is_handoff_file(&path) {
            return Some(Value::derived("config", [&Value::artifacts()]));
        }
        let file = self.unit.file(&path, path.parent()?)?;
        // What it includes is merged into it, which only a reader of its locals is sure not to see.
        let mut whole = file.value.as_map()?.clone();
        if !file.includes.is_empty() {
            whole.insert("inputs".into(), file.merged_inputs());
        }
        Some(Value::map(whole))
    }

    fn environment(&self, name: &Value, default: Option<&Value>) -> Option<Value> {
        let name = name.as_str()?;
        let value = self.unit.environment.get(name);
        self.unit
            .variables_read
            .borrow_mut()
            .insert(name.into(), value.cloned());
        // An empty one counts as set in some versions only.
        Some(match value.filter(|value| !value.is_empty()) {
            Some(value) => Value::text(value),
            None if value.is_none() && default.is_some() => default?.clone(),
            None => Value::derived("get_env", default),
        })
    }
}

impl Scope for FileScope<'_> {
    fn log(&self) -> &Log {
        &self.unit.log
    }

    fn disk(&self) -> &Disk {
        &self.unit.disk
    }

    fn reference(&self, root: &str, steps: &[Value]) -> (Value, usize) {
        let name = steps.first().and_then(Value::as_str).unwrap_or_default();
        let included = |label: &str| Some(self.includes.borrow().get(label)?.value.clone());
        let found = match root {
            "local" => self.local(name).map(|value| (value, 1)),
            "include" => included(name)
                .map(|file| (file, 1))
                .or(included("").map(|file| (file, 0))),
            "dependency" | "feature" => Some((Value::named(root), 0)),
            _ => None,
        };
        found.unwrap_or_else(|| {
            self.log().doubt(&format!(
                "its Terragrunt files use `{root}` in a way that is not followed"
            ));
            (Value::named(root), 0)
        })
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        let TerragruntUnit {
            repository,
            log,
            disk,
            ..
        } = self.unit;
        let (first, second) = (arguments.first(), arguments.get(1));
        let folder = |path: &Path| Value::folder(name, path);
        let way = |to: &Path, from: &Path| Value::text(&relative(to, from));
        let reads_file = name.contains("file") || name == "abspath";
        let is_relative = first
            .and_then(Value::as_str)
            .is_some_and(|path| !path.starts_with('/'));
        // Where such a path starts differs between functions and between versions.
        if reads_file && is_relative && self.own_dir() != self.unit.dir {
            log.doubt(&format!(
                "a shared Terragrunt file calls `{name}` with a relative path"
            ));
        }
        let result = match name {
            "get_terragrunt_dir" => Some(folder(self.dir)),
            "get_original_terragrunt_dir" => Some(folder(self.unit.dir)),
            "get_repo_root" => Some(folder(repository)),
            "get_path_from_repo_root" => Some(way(self.dir, repository)),
            "get_path_to_repo_root" => Some(way(repository, self.dir)),
            "get_parent_terragrunt_dir" => self.included_dir(first).map(|dir| folder(&dir)),
            "path_relative_to_include" => self.included_dir(first).map(|dir| way(self.dir, &dir)),
            "path_relative_from_include" => self.included_dir(first).map(|dir| way(&dir, self.dir)),
            "find_in_parent_folders" => self.find_in_parent_folders(arguments),
            "read_terragrunt_config" => self.read_config(first?, second),
            "get_env" => self.environment(first?, second),
            "mark_as_read" | "read_tfvars_file" | "sops_decrypt_file" => {
                let path = disk.locate(name, first?, log)?;
                let contents = disk.read(&path, log);
                Some(match (name, contents.known()) {
                    ("mark_as_read", _) => first?.clone(),
                    (_, KnownContents::Encoded(_)) => contents,
                    _ => Value::derived(name, [&contents]),
                })
            }
            "run_cmd" => {
                log.not_repeatable(|| "it calls `run_cmd`".into());
                return None;
            }
            _ => return None,
        };
        if result.is_none() {
            log.doubt(&format!("what `{name}` gives cannot be told"));
        }
        result
    }
}
