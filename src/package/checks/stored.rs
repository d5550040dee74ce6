//! The checks of a finished zip, against other settings than it was built for.

use std::path::{Path, PathBuf};

use super::{BlobOrigin, CheckedFile, CheckedFileReader, Layer, entry, native};
use crate::config::Target;
use crate::error::Result;
use crate::markdown::code;
use crate::package::ready_made::{self, Member};
use crate::package::runtimes::Runtime;

/// With one of these, a module can have a name that its text does not spell.
const INDIRECT_EXPORTS: [&str; 7] = [
    "import *", "export *", "exports[", "require(", "attr", "globals(", "exec(",
];

/// Names a binary in the zip that will be loaded, and that cannot run on the target's platform.
pub fn unloadable_binary(target: &Target, zip: &Path) -> Result<Option<String>> {
    let members = ready_made::members(zip)?;
    let mut reader = CheckedFileReader::default();
    let path = native::first_unloadable(target, &files(&members, zip), |file| reader.binary(file))?;
    Ok(path.map(|path| format!("{} cannot be loaded", code(&path))))
}

/// Says why neither the zip nor its layers can have the target's handler, if that is certain.
/// `layers` are the zips of the target's layers, in their order.
pub fn missing_handler(target: &Target, zip: &Path, layers: &[PathBuf]) -> Result<Option<String>> {
    let members = ready_made::members(zip)?;
    let own = files(&members, zip);
    let members = layers.iter().map(|layer| ready_made::members(layer));
    let members = members.collect::<Result<Vec<_>>>()?;
    let listed: Vec<_> = members
        .iter()
        .zip(layers)
        .map(|(members, zip)| files(members, zip))
        .collect();
    let named = target.layers.iter().zip(&listed);
    let layers: Vec<_> = named.map(|(name, files)| Layer { name, files }).collect();
    let mut reader = CheckedFileReader::default();
    match entry::handler(target, &own, &layers, &mut reader) {
        Some(fault) if fault.warning.is_none() => {
            Ok(Some("the runtime finds no file to load".to_owned()))
        }
        Some(_) => Ok(None),
        None => missing_export(target, &own, &mut reader),
    }
}

/// For a handler such as `app.run`, whose Python or JavaScript file never says `run`.
fn missing_export(
    target: &Target,
    files: &[CheckedFile],
    reader: &mut CheckedFileReader,
) -> Result<Option<String>> {
    let handler = target.handler.as_deref().unwrap_or_default();
    let module = Runtime::of(target).family.handler_file(handler);
    let Some((module, (_, name))) = module.zip(handler.rsplit_once('.')) else {
        return Ok(None);
    };
    let is_module = |file: &&CheckedFile| {
        matches!(
            file.path.strip_prefix(&module),
            Some(".py" | ".js" | ".mjs" | ".cjs")
        )
    };
    let Some(file) = files.iter().find(is_module) else {
        return Ok(None);
    };
    // It is a script's name, as with the Lambda Web Adapter.
    if files.iter().any(|file| file.path == handler) {
        return Ok(None);
    }
    let text = reader.start(file, file.size)?;
    let text = String::from_utf8_lossy(&text);
    let may_have_it = INDIRECT_EXPORTS
        .into_iter()
        .chain([name])
        .any(|word| text.contains(word));
    Ok((!may_have_it).then(|| format!("{} lacks the function", code(file.path))))
}

fn files<'a>(members: &'a [Member], zip: &'a Path) -> Vec<CheckedFile<'a>> {
    let file = |member: &'a Member| CheckedFile {
        path: &member.path,
        size: member.size,
        executable: member.is_executable(),
        origin: BlobOrigin::Zip(zip),
    };
    members.iter().map(file).collect()
}
