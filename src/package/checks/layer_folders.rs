//! A layer's code in a folder that the runtime does not search.

use super::own_code::OwnCode;
use super::{CheckedFile, CheckedFileReader, Layer, Warning, ZipFault};
use crate::config::Target;
use crate::error::Result;
use crate::package::runtimes::{Family, Runtime};

/// With one of these set, a runtime searches more folders.
const SEARCH_PATHS: &[&str] = &[
    "PYTHONPATH",
    "NODE_PATH",
    "GEM_PATH",
    "RUBYLIB",
    "CLASSPATH",
    "JAVA_TOOL_OPTIONS",
];

pub fn check(
    target: &Target,
    files: &[CheckedFile],
    layers: &[Layer],
    reader: &mut CheckedFileReader,
) -> Result<Vec<ZipFault>> {
    if target.is_layer {
        return Ok(of_layer(target, files).into_iter().collect());
    }
    let (runtime, mut faults) = (Runtime::of(target), Vec::new());
    if SEARCH_PATHS
        .iter()
        .any(|name| target.env.contains_key(*name))
    {
        return Ok(faults);
    }
    for layer in layers {
        let packages = misplaced_packages(runtime, layer.files);
        let modules = misplaced_modules(runtime, layer.files, files);
        if packages.is_none() && modules.is_empty() {
            continue;
        }
        let code = OwnCode::read(target, files, reader)?;
        let imported = modules.iter().find(|(module, _)| code.imports(module));
        if let Some(place) = packages.or(imported.map(|(_, path)| *path))
            && !code.names_opt
        {
            faults.push(fault(
                &format!("the layer `{}`", layer.name),
                place,
                runtime,
            ));
        }
    }
    Ok(faults)
}

/// A layer by itself. A function that the config does not know may open its files by their paths.
fn of_layer(target: &Target, files: &[CheckedFile]) -> Option<ZipFault> {
    let runtime = Runtime::of(target);
    if runtime.family == Family::Other {
        let is_loose = |file: &&CheckedFile| {
            let is_python = file.path.ends_with(".py") && !file.path.starts_with("python/");
            is_python || file.path.starts_with("node_modules/")
        };
        let loose = files.iter().find(is_loose)?;
        let what = format!("no runtime looks for code at `{}` in a layer", loose.path);
        let help = "set the layer's `runtime`, which puts its files where that runtime looks";
        return (!has_programs(files)).then(|| ZipFault::warning(Warning::LayerFolder, what, help));
    }
    let folder = misplaced_packages(runtime, files)?;
    let without_digits = |folder: &str| folder.replace(|c: char| c.is_ascii_digit(), "");
    let is_for_another_version = searched(runtime)
        .iter()
        .any(|searched| without_digits(searched) == without_digits(folder));
    Some(fault("it", folder, runtime).only_warns_if(!is_for_another_version, Warning::LayerFolder))
}

fn fault(layer: &str, place: &str, runtime: Runtime) -> ZipFault {
    let place = if place.is_empty() { "/" } else { place };
    ZipFault::fatal(
        format!("{layer} has code at `{place}`, where the runtime does not look"),
        format!(
            "move it to `{}`, or give the layer the function's `runtime` and let lambdaseal lay it out",
            searched(runtime).join("` or `")
        ),
    )
}

/// The folders in which the runtime finds a layer's libraries.
fn searched(runtime: Runtime) -> Vec<String> {
    let mut folders = runtime.layer_folders();
    match (runtime.family, runtime.version) {
        (Family::Ruby, Some(version)) => folders.push(format!("ruby/gems/{version}.0/")),
        (Family::Java, _) => folders.push("java/lib/".to_owned()),
        _ => {}
    }
    folders
}

/// An extension, a tool or a wrapper script keeps its own code wherever it likes.
fn has_programs(files: &[CheckedFile]) -> bool {
    files.iter().any(|file| {
        let is_wrapper = file.executable && !file.path.contains(['/', '.']);
        is_wrapper || file.path.starts_with("extensions/") || file.path.starts_with("bin/")
    })
}

/// The folder of a layer's installed packages, if the runtime would find none of them.
fn misplaced_packages<'a>(runtime: Runtime, files: &[CheckedFile<'a>]) -> Option<&'a str> {
    let folder_of = |path: &'a str| &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let installed_in = |path: &'a str| match runtime.family {
        Family::Python => path.strip_suffix(".dist-info/METADATA").map(folder_of),
        Family::Node => Some(&path[..path.find("node_modules/")? + "node_modules/".len()]),
        Family::Ruby => Some(&path[..path.find("specifications/")?]),
        // A jar at the top is most likely an agent.
        Family::Java if path.ends_with(".jar") && path.contains('/') => Some(folder_of(path)),
        _ => None,
    };
    let folders: Vec<&str> = files
        .iter()
        .filter_map(|file| installed_in(file.path))
        .collect();
    let searched = searched(runtime);
    let is_searched = |folder: &&str| searched.iter().any(|searched| searched == folder);
    if folders.iter().any(is_searched) || has_programs(files) {
        return None;
    }
    folders.first().copied()
}

/// The modules at the top of a layer, or for Node in `nodejs/`, each with a file of it. An import by
/// name does not reach them, unless the function has a module of that name itself.
fn misplaced_modules<'a>(
    runtime: Runtime,
    layer: &[CheckedFile<'a>],
    own: &[CheckedFile],
) -> Vec<(&'a str, &'a str)> {
    let top_name = |path: &'a str| path.split(['/', '.']).next().unwrap_or(path);
    let searched = searched(runtime);
    let mut modules: Vec<(&str, &str)> = Vec::new();
    for file in layer {
        let extension = file.path.rsplit('.').next().unwrap_or_default();
        if runtime.family.language().extensions.contains(&extension)
            && !searched.iter().any(|folder| file.path.starts_with(folder))
        {
            modules.push((top_name(file.path.trim_start_matches("nodejs/")), file.path));
        }
    }
    modules.dedup_by_key(|(name, _)| *name);
    modules.retain(|(name, _)| {
        let mut all = own.iter().chain(
            layer
                .iter()
                .filter(|file| file.path.contains("node_modules/")),
        );
        !all.any(|file| file.path.split(['/', '.']).any(|part| part == *name))
    });
    modules
}
