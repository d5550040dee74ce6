//! Whether the file that Lambda starts from is there: the handler's, or `bootstrap`.

use super::{Fault, File, Layer};
use crate::config::{Code, Target};
use crate::package::builders::runtime::{Family, Runtime};
use crate::text;

/// How one runtime finds a handler.
struct Search {
    form: &'static str,
    /// The first is the usual one.
    endings: &'static [&'static str],
    /// The folders of the function's zip that are searched, and those of its layers.
    own: Vec<String>,
    shared: Vec<String>,
}

fn search(runtime: Runtime) -> Option<Search> {
    let version = runtime.version.unwrap_or_default();
    let (form, endings, own, shared): (_, &[_], &[_], &[&str]) = match runtime.family {
        Family::Python => (
            "module.function",
            &[".py", "/__init__.py", ".pyc", ".so"],
            &[""],
            &[
                "python/",
                &format!("python/lib/python{version}/site-packages/"),
            ],
        ),
        Family::Node => (
            "file.export",
            &[".js", ".mjs", ".cjs", "", "/index.js", "/package.json"],
            &["", "node_modules/"],
            &[
                "nodejs/node_modules/",
                &format!("nodejs/node{}/node_modules/", version.0),
            ],
        ),
        Family::Ruby => ("file.method", &[".rb"], &[""], &["ruby/lib/"]),
        Family::Java => ("package.Class::method", &[".class"], &[""], &[]),
        Family::Dotnet => (
            "Assembly::Namespace.Class::Method",
            &[".dll", ""],
            &[""],
            &[],
        ),
        Family::Provided | Family::Other => return None,
    };
    let owned = |folders: &[&str]| folders.iter().map(|folder| (*folder).to_owned()).collect();
    Some(Search {
        form,
        endings,
        own: owned(own),
        shared: owned(shared),
    })
}

impl Search {
    fn finds(&self, module: &str, folders: &[String], files: &[File]) -> bool {
        let is_ending = |rest: &str| {
            let compiled = rest.starts_with('.') && rest.ends_with(".so") && !rest.contains('/');
            self.endings.contains(&if compiled { ".so" } else { rest })
        };
        folders.iter().any(|folder| {
            let start = format!("{folder}{module}");
            files
                .iter()
                .any(|file| file.path.strip_prefix(&start).is_some_and(is_ending))
        })
    }
}

pub fn handler(target: &Target, files: &[File], layers: &[Layer]) -> Option<Fault> {
    let handler = target.handler.as_deref().filter(|_| !target.is_layer)?;
    let runtime = Runtime::of(target);
    let search = search(runtime)?;
    let is_placeholder = matches!(target.code, Code::Placeholder);
    let module = runtime.family.handler_file(handler);
    let Some(module) = module.filter(|_| !handler.contains(char::is_whitespace)) else {
        let what = format!(
            "the handler `{handler}` does not have the form `{}`",
            search.form
        );
        return Some(Fault::fatal(what, "correct `handler`").fatal_if(!is_placeholder));
    };
    if is_placeholder && matches!(runtime.family, Family::Java | Family::Dotnet) {
        return None;
    }
    let in_layers = |module, folders| {
        layers
            .iter()
            .any(|layer| search.finds(module, folders, layer.files))
    };
    let in_opt = module.strip_prefix("/opt/");
    let root = [String::new()];
    let found = match in_opt {
        Some(module) => in_layers(module, &root),
        None => search.finds(&module, &search.own, files) || in_layers(&module, &search.shared),
    };
    if found || (runtime.family == Family::Java && has_jars(files, layers)) {
        return None;
    }
    let what = format!(
        "the handler `{handler}` needs `{module}{}`, which is not in the zip",
        search.endings[0]
    );
    let help = match nearest(&module, &search, files) {
        Some(path) => format!("the nearest file is `{path}`: correct `handler` or `source`"),
        None if runtime.family == Family::Java => {
            "put the classes at the top, or jars in `lib/`".to_owned()
        }
        None if files.iter().any(|file| file.path == format!("{module}.ts")) => {
            "compile the TypeScript with a `command`".to_owned()
        }
        None => "correct `handler` or `source`".to_owned(),
    };
    let elsewhere = in_opt.is_some() || layers.len() < target.layers.len();
    Some(Fault::fatal(what, help).fatal_if(!is_placeholder && !elsewhere))
}

/// Any of them may hold the class.
fn has_jars(files: &[File], layers: &[Layer]) -> bool {
    let jar_in = |folder, files: &[File]| {
        files
            .iter()
            .any(|file| file.path.starts_with(folder) && file.path.ends_with(".jar"))
    };
    jar_in("lib/", files) || layers.iter().any(|layer| jar_in("java/lib/", layer.files))
}

/// The same name in another folder, else the most alike, else the only file at the top.
fn nearest<'a>(module: &str, search: &Search, files: &[File<'a>]) -> Option<&'a str> {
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
    let moved = code
        .iter()
        .find(|path| stem(path).rsplit('/').next() == module.rsplit('/').next());
    let alike = || {
        let nearest = text::nearest(module, code.iter().map(|path| stem(path)))?;
        code.iter().find(|path| stem(path) == nearest)
    };
    let only = || {
        code.first()
            .filter(|_| code.get(1).is_none_or(|second| second.contains('/')))
    };
    moved.or_else(alike).or_else(only).copied()
}

pub fn bootstrap(target: &Target, files: &[File], layers: &[Layer]) -> Option<Fault> {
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
    let fault = Fault::fatal(
        "its runtime starts `bootstrap`, which is not at the top of the zip",
        help,
    );
    Some(fault.fatal_if(layers.len() >= target.layers.len()))
}
