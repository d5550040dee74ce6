//! Whether the file that Lambda starts from is there: the handler's, or `bootstrap`.

use std::fmt::Display;

use super::{CheckedFile, CheckedFileReader, Layer, Warning, ZipFault};
use crate::config::{Code, Target};
use crate::log::OrLog as _;
use crate::package::runtimes::{Family, HandlerLookup, Placeholder, Runtime};
use crate::text;

/// Whether one of these folders has a file that the runtime would load as `module`.
fn finds(
    search: &HandlerLookup,
    module: &str,
    folders: &[impl Display],
    files: &[CheckedFile],
) -> bool {
    let is_ending = |rest: &str| {
        let compiled = rest.starts_with('.') && rest.ends_with(".so") && !rest.contains('/');
        search
            .endings
            .contains(&if compiled { ".so" } else { rest })
    };
    folders.iter().any(|folder| {
        let start = format!("{folder}{module}");
        files
            .iter()
            .any(|file| file.path.strip_prefix(&start).is_some_and(is_ending))
    })
}

/// The handler as a path in the zip, for a runtime that would otherwise load it as a module.
fn as_path(target: &Target) -> Option<&str> {
    Runtime::of(target).family.language().handler.as_ref()?;
    let handler = target.handler.as_deref()?.trim_start_matches("/var/task/");
    Some(handler.trim_start_matches("./"))
}

/// The handler's path if it is a shell script, which git often has without its executable bit.
pub fn shell_script(target: &Target) -> Option<&str> {
    as_path(target).filter(|path| path.ends_with(".sh"))
}

/// The file that a wrapper such as the Lambda Web Adapter runs, if the handler is a file's path.
pub fn script<'a>(
    target: &Target,
    files: &[CheckedFile<'a>],
    reader: &mut CheckedFileReader,
) -> Option<CheckedFile<'a>> {
    let (path, language) = (as_path(target)?, Runtime::of(target).family.language());
    let file = files.iter().find(|file| file.path == path)?;
    let extension = file.name().rsplit_once('.').map(|(_, extension)| extension);
    // The wrapper is usually set in Terraform alone. Without one, `app.py` is a slip for `app.handler`.
    let is_script = match extension {
        _ if target.env.contains_key("AWS_LAMBDA_EXEC_WRAPPER") => true,
        Some("sh" | "bash") => true,
        Some(extension) if language.extensions.contains(&extension) => false,
        _ => {
            let start = reader.start(file, 4).or_log("read the handler's file")?;
            start.starts_with(b"#!") || start == b"\x7fELF"
        }
    };
    is_script.then_some(*file)
}

pub fn handler(
    target: &Target,
    files: &[CheckedFile],
    layers: &[Layer],
    reader: &mut CheckedFileReader,
) -> Option<ZipFault> {
    if target.is_layer {
        return None;
    }
    let handler = target.handler.as_deref()?;
    let runtime = Runtime::of(target);
    let language = runtime.family.language();
    let search = language.handler.as_ref()?;
    let is_placeholder = matches!(target.code, Code::Placeholder);
    if script(target, files, reader).is_some() {
        return None;
    }
    let module = if handler.contains(char::is_whitespace) {
        None
    } else {
        runtime.family.handler_file(handler)
    };
    let Some(module) = module else {
        let what = format!(
            "the handler `{handler}` does not have the form `{}`",
            search.form
        );
        return Some(
            ZipFault::fatal(what, "correct `handler`")
                .only_warns_if(is_placeholder, Warning::PlaceholderHandler),
        );
    };
    if is_placeholder && matches!(language.placeholder, Placeholder::Note) {
        return None;
    }
    let in_layers = |module, folders: &[String]| {
        layers
            .iter()
            .any(|layer| finds(search, module, folders, layer.files))
    };
    let in_opt = module.strip_prefix("/opt/");
    let found = match in_opt {
        Some(module) => in_layers(module, &[String::new()]),
        None => {
            finds(search, &module, search.folders, files)
                || in_layers(&module, &runtime.layer_folders())
        }
    };
    let archives = archives(search, files, layers);
    let member = format!("{module}{}", search.endings[0]);
    if found
        || archives
            .iter()
            .any(|archive| reader.may_hold(archive, &member))
    {
        return None;
    }
    let what = if handler.ends_with(".sh") {
        format!("the handler `{handler}` is a script that is not in the zip")
    } else {
        format!("the handler `{handler}` needs `{member}`, which is not in the zip")
    };
    let typescript = if runtime.family == Family::Node {
        typescript(&module, files)
    } else {
        None
    };
    let help = match nearest(&module, search, files) {
        found
            if let Some(path) = typescript
                && !found.is_some_and(|path| has_name(path, &module)) =>
        {
            format!("set `build = \"esbuild\"` to compile the TypeScript in `{path}`")
        }
        Some(path) => format!("the nearest file is `{path}`: correct `handler` or `source`"),
        None if archives.is_empty()
            && let Some(kind) = &search.archives =>
        {
            kind.help.to_owned()
        }
        None => "correct `handler` or `source`".to_owned(),
    };
    // Beside libraries, a handler from a vendor's layer is common.
    let elsewhere = in_opt.is_some() || !archives.is_empty() || layers.len() < target.layers.len();
    if is_placeholder {
        return Some(ZipFault::warning(Warning::PlaceholderHandler, what, help));
    }
    Some(ZipFault::fatal(what, help).only_warns_if(elsewhere, Warning::EntryElsewhere))
}

/// The archives in the places where the runtime looks. Any of them may hold the handler.
fn archives<'a>(
    search: &HandlerLookup,
    files: &[CheckedFile<'a>],
    layers: &[Layer<'a>],
) -> Vec<CheckedFile<'a>> {
    let Some(kind) = &search.archives else {
        return Vec::new();
    };
    let own = files
        .iter()
        .filter(|file| file.path.starts_with(kind.folder));
    let shared = layers.iter().flat_map(|layer| layer.files);
    let shared = shared.filter(|file| file.path.starts_with(kind.layer_folder));
    own.chain(shared)
        .filter(|file| file.path.ends_with(kind.ending))
        .copied()
        .collect()
}

/// Whether a file has the module's name, in any folder and with any extension.
fn has_name(path: &str, module: &str) -> bool {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    stem.rsplit('/').next() == module.rsplit('/').next()
}

/// The function's own TypeScript file with the module's name.
fn typescript<'a>(module: &str, files: &[CheckedFile<'a>]) -> Option<&'a str> {
    files.iter().map(|file| file.path).find(|path| {
        let endings = [".ts", ".tsx", ".mts", ".cts"];
        endings.iter().any(|ending| path.ends_with(ending))
            && has_name(path, module)
            && !path.contains("node_modules/")
    })
}

/// The same name in another folder, else the most alike, else the only file at the top.
fn nearest<'a>(module: &str, search: &HandlerLookup, files: &[CheckedFile<'a>]) -> Option<&'a str> {
    let is_code = |path: &&str| {
        let mut extensions = search
            .endings
            .iter()
            .filter(|ending| ending.starts_with('.'));
        extensions.any(|extension| path.ends_with(extension)) && !path.contains("node_modules/")
    };
    let mut code: Vec<_> = files.iter().map(|file| file.path).filter(is_code).collect();
    code.sort_by_key(|path| (path.matches('/').count(), *path));
    let stem = |path: &'a str| path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let moved = code.iter().find(|path| has_name(path, module));
    let alike = || {
        let nearest = text::nearest(module, code.iter().map(|path| stem(path)))?;
        code.iter().find(|path| stem(path) == nearest)
    };
    let only = || {
        let is_alone_at_the_top = code.get(1).is_none_or(|second| second.contains('/'));
        if is_alone_at_the_top {
            code.first()
        } else {
            None
        }
    };
    moved.or_else(alike).or_else(only).copied()
}

pub fn bootstrap(target: &Target, files: &[CheckedFile], layers: &[Layer]) -> Option<ZipFault> {
    let mut all = files
        .iter()
        .chain(layers.iter().flat_map(|layer| layer.files));
    if target.is_layer
        || Runtime::of(target).family != Family::Provided
        || all.any(|file| file.path == "bootstrap")
    {
        return None;
    }
    let help = match files.iter().find(|file| file.name() == "bootstrap") {
        Some(file) => format!("move `{}` to the top", file.path),
        None => {
            "name the program `bootstrap`, or point `source` at a Go or Rust project".to_owned()
        }
    };
    let fault = ZipFault::fatal(
        "its runtime starts `bootstrap`, which is not at the top of the zip",
        help,
    );
    Some(fault.only_warns_if(layers.len() < target.layers.len(), Warning::EntryElsewhere))
}
