//! A module: the files of one folder that the tool reads, put together as it would.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::structure;

use super::{Block, ConfigFile, SourceFile, Unreadable, overrides};

/// Whose rules choose a module's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Reads no `.tofu` file.
    Terraform,
    /// Reads `NAME.tofu` in place of `NAME.tf`, and likewise in JSON.
    OpenTofu,
}

#[derive(Clone, Default)]
pub struct Module {
    pub dir: PathBuf,
    /// Every file whose text is known, parsed or not.
    pub files: Vec<Arc<SourceFile>>,
    /// The files that add nothing to the blocks and locals, because they could not be parsed.
    pub unreadable: Vec<Unreadable>,
    pub locals: BTreeMap<String, Expression>,
    /// All but `locals`, with overrides applied.
    blocks: Vec<Block>,
    by_address: HashMap<String, Vec<usize>>,
}

impl Module {
    /// Puts a module together from those of a folder's files that the dialect reads.
    pub fn of(
        dir: &Path,
        paths: &[PathBuf],
        dialect: Dialect,
        read: impl FnMut(&Path) -> Result<Arc<SourceFile>, Unreadable>,
    ) -> Self {
        let mut module = Self {
            dir: dir.to_owned(),
            ..Self::default()
        };
        for source in in_reading_order(paths, dialect).into_iter().map(read) {
            module.files.extend(source.iter().cloned());
            match source.and_then(|source| source.parse()) {
                Ok(file) => module.add_file(file),
                Err(unreadable) => module.unreadable.push(unreadable),
            }
        }
        module
    }

    pub fn add_file(&mut self, file: ConfigFile) {
        let is_override = is_override(&file.source.path);
        for block in file.blocks {
            if block.keyword == "locals" {
                let locals = block.body.into_attributes();
                self.locals
                    .extend(locals.map(|local| (local.key.as_str().to_owned(), local.value)));
            } else if is_override && let Some(places) = self.by_address.get(&block.address) {
                // Only `terraform` blocks can be several and be overridden.
                for &place in places {
                    overrides::remove_replaced(&mut self.blocks[place].body, &block.body);
                }
                let original = &mut self.blocks[places[0]];
                overrides::add(&mut original.body, block.body);
                original.overridden_in.push(block.file);
            } else {
                self.add_block(block);
            }
        }
    }

    pub fn add_block(&mut self, block: Block) {
        let places = self.by_address.entry(block.address.clone()).or_default();
        places.push(self.blocks.len());
        self.blocks.push(block);
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The blocks that begin with a keyword, such as `removed`.
    pub fn blocks_of<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks
            .iter()
            .filter(move |block| block.keyword == keyword)
    }

    /// The block at an address, such as `var.region` or `module.api`.
    pub fn block(&self, address: &str) -> Option<&Block> {
        self.blocks_at(address).next()
    }

    /// The blocks at an address that may repeat, such as `removed`.
    pub fn blocks_at(&self, address: &str) -> impl Iterator<Item = &Block> + use<'_> {
        let places = self.by_address.get(address).into_iter().flatten();
        places.map(|&place| &self.blocks[place])
    }

    pub fn variable(&self, name: &str) -> Option<&Block> {
        self.block(&format!("var.{name}"))
    }

    /// An attribute of any block with this keyword, such as `required_version` of `terraform`.
    pub fn setting<'a>(&'a self, keyword: &'a str, name: &str) -> Option<&'a Expression> {
        self.blocks_of(keyword).find_map(|block| block.get(name))
    }

    /// The `backend` or `cloud` block.
    pub fn backend(&self) -> Option<&structure::Block> {
        let settings = self.blocks_of("terraform");
        let mut inner = settings.flat_map(|block| block.body.blocks());
        inner.find(|block| block.has_ident("backend") || block.has_ident("cloud"))
    }
}

/// The parts of a module file's name: `main.tofu.json` is `main`, `tofu` and JSON.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileName<'a> {
    stem: &'a str,
    is_tofu: bool,
    is_json: bool,
}

impl<'a> FileName<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let without_json = name.strip_suffix(".json");
        let (stem, language) = without_json.unwrap_or(name).rsplit_once('.')?;
        (matches!(language, "tf" | "tofu") && !name.starts_with('.')).then_some(Self {
            stem,
            is_tofu: language == "tofu",
            is_json: without_json.is_some(),
        })
    }
}

/// Whether Terraform or OpenTofu would take a file of this name as part of a module.
pub fn is_module_file(path: &Path) -> bool {
    FileName::of(path).is_some()
}

fn is_override(path: &Path) -> bool {
    FileName::of(path)
        .is_some_and(|name| name.stem == "override" || name.stem.ends_with("_override"))
}

/// The files that a dialect reads: by name, and override files after all others.
fn in_reading_order(paths: &[PathBuf], dialect: Dialect) -> Vec<&Path> {
    let names: HashSet<_> = paths.iter().filter_map(|path| FileName::of(path)).collect();
    let is_read = |name: FileName| match dialect {
        Dialect::Terraform => !name.is_tofu,
        Dialect::OpenTofu => {
            let is_tofu = true;
            name.is_tofu || !names.contains(&FileName { is_tofu, ..name })
        }
    };
    let paths = paths.iter().map(PathBuf::as_path);
    let mut paths: Vec<_> = paths
        .filter(|path| FileName::of(path).is_some_and(is_read))
        .collect();
    paths.sort_by_key(|path| (is_override(path), *path));
    paths
}

/// The files of a folder that either tool may read as its module.
pub fn module_files(dir: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    files_in(dir, is_module_file)
}

/// The variable files that the tool loads by itself. A later one wins over an earlier one.
pub fn automatic_variable_files(dir: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    let rank = |path: &Path| {
        let name = path.file_name()?.to_str()?;
        match name.strip_suffix(".json").unwrap_or(name) {
            "terraform.tfvars" => Some(0),
            name => name.ends_with(".auto.tfvars").then_some(1),
        }
    };
    let mut files = files_in(dir, |path| rank(path).is_some())?;
    files.sort_by_key(|path| rank(path));
    Ok(files)
}

fn files_in(dir: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Unreadable> {
    let paths = fs_err::read_dir(dir).and_then(|entries| {
        let paths = entries.map(|entry| Ok(entry?.path()));
        paths.collect::<std::io::Result<Vec<_>>>()
    });
    let mut paths = paths.map_err(|error| Unreadable::new(dir, error.to_string()))?;
    paths.retain(|path| is_wanted(path) && !path.is_dir());
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(files: &[(&str, &str)]) -> Module {
        let paths: Vec<PathBuf> = files.iter().map(|(name, _)| name.into()).collect();
        let text = |path: &Path| files.iter().find(|(name, _)| path == *name).unwrap().1;
        let read = |path: &Path| Ok(SourceFile::new(path, text(path)));
        Module::of(Path::new("."), &paths, Dialect::OpenTofu, read)
    }

    fn body(module: &Module, address: &str) -> String {
        let text = module.block(address).unwrap().body.to_string();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_tool_reads_its_own_files_and_overrides_last() {
        let names = "override.tf z.tf a.tf a.tofu a.tf.json b_override.tofu.json .hidden.tf a.tf~";
        let paths: Vec<PathBuf> = names.split(' ').map(PathBuf::from).collect();
        let read = |dialect| {
            let paths = in_reading_order(&paths, dialect).into_iter();
            paths
                .map(|path| path.to_str().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(read(Dialect::Terraform), "a.tf a.tf.json z.tf override.tf");
        assert_eq!(
            read(Dialect::OpenTofu),
            "a.tf.json a.tofu z.tf b_override.tofu.json override.tf"
        );
    }

    #[test]
    fn an_override_replaces_attributes_and_whole_kinds_of_block_but_merges_lifecycle() {
        let main = "resource \"g\" \"a\" {\n name = 1\n size = 1\n rule {}\n rule {}\n tag {}\n\
                    lifecycle {\n prevent_destroy = true\n }\n}\nlocals {\n a = 1\n b = 1\n}\n";
        let over = r#"{"locals": {"b": 2}, "resource": {"g": {"a": {
            "size": 2, "tag": [], "dynamic": {"rule": {}}, "lifecycle": {"ignore_changes": "all"}
        }}}}"#;
        let module = module(&[("a_override.tf.json", over), ("main.tf", main)]);
        assert_eq!(
            body(&module, "g.a"),
            "name = 1 tag {} lifecycle { prevent_destroy = true ignore_changes = all } \
             size = 2 tag = [] dynamic \"rule\" { }"
        );
        let locals = module.locals.values().map(|value| value.to_string());
        assert_eq!(locals.collect::<String>().replace(' ', ""), "12");
        assert_eq!(module.block("g.a").unwrap().overridden_in.len(), 1);
    }

    #[test]
    fn an_override_replaces_a_backend_in_any_terraform_block() {
        let main = "terraform {\n required_version = \"1\"\n}\nterraform {\n cloud {}\n}\n";
        let over = "terraform {\n backend \"s3\" {}\n}\n";
        let module = module(&[("main.tf", main), ("override.tf", over)]);
        let settings = module.blocks_of("terraform");
        assert_eq!(settings.flat_map(|block| block.body.blocks()).count(), 1);
        assert!(module.backend().unwrap().has_ident("backend"));
        assert!(module.setting("terraform", "required_version").is_some());
    }

    #[test]
    fn a_file_that_does_not_parse_is_named_and_the_others_are_read() {
        let module = module(&[("a.tf", "@"), ("b.tf", "variable \"v\" {}")]);
        assert_eq!(module.unreadable[0].path, Path::new("a.tf"));
        assert!(module.variable("v").is_some());
        assert_eq!(module.files.len(), 2);
    }
}
