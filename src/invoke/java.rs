//! Checks that a Java handler's class and method exist, by reading class files.

use std::collections::HashSet;
use std::io::{BufReader, Read as _};
use std::path::{Path, PathBuf};

use zip::result::{ZipError, ZipResult};

use super::StartVerdict;
use super::job::FunctionFolders;
use crate::log::OrLog as _;

/// A class file's major version is that of its Java plus this.
const CLASS_VERSION_OFFSET: u32 = 44;

/// `handler` is `package.Class::method`, or a class with `handleRequest`.
pub fn check(handler: &str, version: u32, folders: &FunctionFolders) -> StartVerdict {
    let (class, method) = handler
        .split_once("::")
        .unwrap_or((handler, "handleRequest"));
    let class_path = LambdaClassPath::of(folders);
    let own = class.replace('.', "/");
    // The method can be inherited from a class or an interface.
    let mut pending = vec![own.clone()];
    let mut seen = HashSet::from(["java/lang/Object".to_owned()]);
    let mut is_complete = true;
    let mut options = cafebabe::ParseOptions::default();
    options.parse_bytecode(false);
    while let Some(name) = pending.pop() {
        // Lambda's own interfaces have no method bodies to inherit.
        if !seen.insert(name.clone()) || name.starts_with("com/amazonaws/services/lambda/runtime/")
        {
            continue;
        }
        let found = match class_path.read(&name) {
            Ok(found) => found,
            Err(UnreadableClassFile(file)) => {
                return StartVerdict::not_proved(format!(
                    "`{file}` cannot be read, and may hold {name}"
                ));
            }
        };
        let Some(bytes) = found else {
            if name == own {
                return StartVerdict::fails(format!(
                    "the class `{class}` is not in the zip or its layers"
                ));
            }
            is_complete = false;
            continue;
        };
        let parsed = cafebabe::parse_class_with_options(&bytes, &options);
        let Some(parsed) = parsed.or_log(format_args!("read the class {name}")) else {
            return StartVerdict::not_proved(format!("the class file of {name} cannot be read"));
        };
        let needed = u32::from(parsed.major_version).saturating_sub(CLASS_VERSION_OFFSET);
        if needed > version {
            let name = name.replace('/', ".");
            return StartVerdict::fails(format!(
                "`{name}` is compiled for Java {needed}, and the runtime has {version}"
            ));
        }
        if parsed
            .methods
            .iter()
            .any(|declared| declared.name == method)
        {
            return StartVerdict::not_proved(
                "its class and method are there; running Java is not supported",
            );
        }
        let parents = parsed.super_class.iter().chain(&parsed.interfaces);
        pending.extend(parents.map(|parent| parent.to_string()));
    }
    if is_complete {
        StartVerdict::fails(format!("the class `{class}` has no method `{method}`"))
    } else {
        StartVerdict::not_proved(
            "its class is there, and may inherit the method; running Java is not supported",
        )
    }
}

/// The name of a file on the class path that could not be read.
struct UnreadableClassFile(String);

/// Where Lambda's Java runtime looks for classes, in order.
struct LambdaClassPath<'a> {
    task: &'a Path,
    jars: Vec<PathBuf>,
}

impl<'a> LambdaClassPath<'a> {
    fn of(folders: &'a FunctionFolders) -> Self {
        let libraries = [folders.task.join("lib"), folders.layers.join("java/lib")];
        let walk = |folder| walkdir::WalkDir::new(folder).sort_by_file_name();
        let entries = libraries.iter().filter(|dir| dir.is_dir()).flat_map(walk);
        let files = entries.filter_map(|entry| Some(entry.or_log("list the jars")?.into_path()));
        Self {
            task: &folders.task,
            jars: files
                .filter(|path| path.extension().is_some_and(|e| e == "jar"))
                .collect(),
        }
    }

    /// A class's bytes. It is known to be absent only if every place could be read.
    fn read(&self, class: &str) -> Result<Option<Vec<u8>>, UnreadableClassFile> {
        let name = format!("{class}.class");
        let loose = self.task.join(&name);
        if loose.is_file() {
            let bytes = fs_err::read(loose).or_log("read a class");
            return bytes.map(Some).ok_or(UnreadableClassFile(name));
        }
        let mut absent = Ok(None);
        for jar in &self.jars {
            match member(jar, &name) {
                Ok(bytes) => return Ok(Some(bytes)),
                Err(ZipError::FileNotFound) => {}
                Err(error) => {
                    tracing::debug!("cannot read `{}`: {error}", jar.display());
                    let file = jar.file_name().unwrap_or_default().to_string_lossy();
                    absent = Err(UnreadableClassFile(file.into_owned()));
                }
            }
        }
        absent
    }
}

fn member(jar: &Path, name: &str) -> ZipResult<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(BufReader::new(fs_err::File::open(jar)?))?;
    let mut bytes = Vec::new();
    archive
        .by_name(name)?
        .take(64 << 20)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
