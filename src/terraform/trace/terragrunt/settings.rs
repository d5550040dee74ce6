//! What a Terragrunt unit and the files that it includes come to, for setting a repository up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::scope::TerragruntUnit;
use crate::config::absolute;
use crate::terraform::evaluate::{Disk, Value};

/// The settings of one unit. What cannot be told is left out.
#[derive(Default)]
pub struct UnitSettings {
    /// The source of its module, which is `./` for a unit that is its own.
    pub source: Option<String>,
    pub inputs: BTreeMap<String, Value>,
    /// The folders of the units that it depends on.
    pub dependencies: Vec<PathBuf>,
    /// Its `remote_state` block.
    pub remote_state: Option<Value>,
}

impl UnitSettings {
    /// Evaluates the unit in `dir`. Each `get_env` gives its default.
    pub fn read(dir: &Path, repository: &Path) -> Self {
        let environment = BTreeMap::new();
        let disk = Disk::new(dir.to_owned(), vec![repository.to_owned()]);
        let unit = TerragruntUnit::new(dir, repository, &environment, disk);
        let Some(own) = unit.evaluate() else {
            return Self::default();
        };
        let merged = own.merged_inputs();
        let inputs = merged
            .as_map()
            .or_else(|| own.attribute("inputs")?.as_map());
        let mut found = Self {
            source: match own.source() {
                Some(source) => source.to_text(),
                None => Some("./".into()),
            },
            inputs: inputs.cloned().unwrap_or_default(),
            ..Self::default()
        };
        let files = unit.files.take();
        for (block, settings) in files.iter().flat_map(|file| &file.blocks) {
            let setting = |name| settings.index(&Value::text(name));
            let paths = match block.keyword.as_str() {
                "dependency" => vec![setting("config_path")],
                "dependencies" => setting("paths").as_list().unwrap_or_default().to_vec(),
                "remote_state" => {
                    found.remote_state = Some(settings.clone());
                    continue;
                }
                _ => continue,
            };
            let paths = paths.iter().filter_map(Value::as_str);
            found
                .dependencies
                .extend(paths.map(|path| absolute(dir, path)));
        }
        found
    }
}
