//! What a function's own code seems to use, for checks that matter only if it does.

use std::collections::HashSet;

use regex::Regex;

use super::{CheckedFile, CheckedFileReader};
use crate::config::Target;
use crate::error::Result;
use crate::package::runtimes::{Family, Runtime};

/// How many of the topmost files are searched.
const FILES_SEARCHED: usize = 200;

pub struct OwnCode {
    imported: HashSet<String>,
    /// Whether it writes a path into a layer, and so may find files wherever they are.
    pub names_opt: bool,
}

impl OwnCode {
    pub fn read(
        target: &Target,
        files: &[CheckedFile],
        reader: &mut CheckedFileReader,
    ) -> Result<Self> {
        let family = Runtime::of(target).family;
        let is_code = |file: &&CheckedFile| {
            let extension = file.path.rsplit('.').next().unwrap_or_default();
            family.language().extensions.contains(&extension)
                && !file.path.contains("node_modules/")
        };
        let mut code: Vec<&CheckedFile> = files.iter().filter(is_code).collect();
        code.sort_by_cached_key(|file| file.path.matches('/').count());
        let import = Regex::new(match family {
            Family::Python => r"(?m)^\s*(?:import|from)\s+(\w+)",
            _ => r#"\b(?:require|import|from)[\s(]*["']((?:@[\w.-]+/)?[\w.-]+)"#,
        });
        let import = import.expect("the patterns are valid");
        let (mut imported, mut names_opt) = (HashSet::new(), false);
        for file in code.into_iter().take(FILES_SEARCHED) {
            let text = reader.text(file)?;
            imported.extend(import.captures_iter(&text).map(|found| spelling(&found[1])));
            names_opt |=
                text.contains("'/opt") || text.contains("\"/opt") || text.contains("`/opt");
        }
        Ok(Self {
            imported,
            names_opt,
        })
    }

    pub fn imports(&self, package: &str) -> bool {
        self.imported.contains(&spelling(package))
    }
}

/// A name in the one spelling in which a package and its module are compared.
pub fn spelling(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}
