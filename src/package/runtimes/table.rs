//! The table of Lambda's runtimes: one row for each language, with all that differs between them.

use super::placeholder::{self, Placeholder};
use super::version::MajorMinor;

/// The key of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Python,
    Node,
    Ruby,
    Java,
    Dotnet,
    /// An OS-only runtime, which starts `bootstrap`.
    Provided,
    /// No runtime is set, or it belongs to none of the others.
    Other,
}

/// What all versions of one language's runtime have in common.
pub struct RuntimeLanguage {
    pub family: Family,
    /// What its identifiers begin with, longest first.
    pub prefixes: &'static [&'static str],
    /// Every identifier that Lambda has had for it. Another is treated like the newest.
    pub ids: &'static str,
    /// Its first version on Amazon Linux 2023.
    pub first_on_al2023: MajorMinor,
    /// The folder of a layer in which the runtime looks for libraries.
    pub layer_folder: &'static str,
    /// The extensions that tell its libraries from a layer's other files.
    pub extensions: &'static [&'static str],
    /// None if the runtime does not load the handler itself.
    pub handler: Option<HandlerLookup>,
    pub placeholder: Placeholder,
}

/// How a runtime gets from the `handler` setting to a file.
pub struct HandlerLookup {
    /// How a handler is written, for messages.
    pub form: &'static str,
    /// The path that a handler names, without an extension.
    pub file: fn(&str) -> Option<String>,
    /// What the runtime may add to that path. The first is the usual one.
    pub endings: &'static [&'static str],
    /// The folders of the function's zip that are searched.
    pub folders: &'static [&'static str],
    /// The same in its layers. `{version}` and `{major}` stand for the runtime's version.
    pub layer_folders: &'static [&'static str],
    /// Set if the handler may also be inside an archive.
    pub archives: Option<Archives>,
}

/// Where a runtime finds archives of code, such as jars.
pub struct Archives {
    pub ending: &'static str,
    pub folder: &'static str,
    pub layer_folder: &'static str,
    /// The advice for a zip that has neither the handler nor an archive.
    pub help: &'static str,
}

pub const LANGUAGES: &[RuntimeLanguage] = &[
    RuntimeLanguage {
        family: Family::Python,
        prefixes: &["python"],
        ids: "python2.7 python3.6 python3.7 python3.8 python3.9 python3.10 python3.11 python3.12 \
              python3.13 python3.14 python3.15",
        first_on_al2023: MajorMinor(3, 12),
        layer_folder: "python",
        extensions: &["py", "pyc", "dist-info"],
        handler: Some(HandlerLookup {
            form: "module.function",
            file: |handler| Some(handler.rsplit_once('.')?.0.replace('.', "/")),
            endings: &[".py", "/__init__.py", ".pyc", ".so"],
            folders: &[""],
            layer_folders: &["python/", "python/lib/python{version}/site-packages/"],
            archives: None,
        }),
        placeholder: placeholder::PYTHON,
    },
    RuntimeLanguage {
        family: Family::Node,
        prefixes: &["nodejs"],
        ids: "nodejs10.x nodejs12.x nodejs14.x nodejs16.x nodejs18.x nodejs20.x nodejs22.x \
              nodejs24.x nodejs26.x",
        first_on_al2023: MajorMinor(20, 0),
        layer_folder: "nodejs",
        extensions: &["js", "mjs", "cjs"],
        handler: Some(HandlerLookup {
            form: "file.export",
            file: up_to_the_first_dot,
            endings: &[".js", ".mjs", ".cjs", "", "/index.js", "/package.json"],
            folders: &["", "node_modules/"],
            layer_folders: &["nodejs/node_modules/", "nodejs/node{major}/node_modules/"],
            archives: None,
        }),
        placeholder: placeholder::NODE,
    },
    RuntimeLanguage {
        family: Family::Java,
        prefixes: &["java"],
        ids: "java8 java8.al2 java8.al2023 java11 java11.al2023 java17 java17.al2023 java21 java25",
        first_on_al2023: MajorMinor(21, 0),
        layer_folder: "java/lib",
        extensions: &["jar"],
        handler: Some(HandlerLookup {
            form: "package.Class::method",
            file: |handler| Some(handler.split("::").next()?.replace('.', "/")),
            endings: &[".class"],
            folders: &[""],
            layer_folders: &[],
            archives: Some(Archives {
                ending: ".jar",
                folder: "lib/",
                layer_folder: "java/lib/",
                help: "put the classes at the top, or jars in `lib/`",
            }),
        }),
        placeholder: Placeholder::Note,
    },
    RuntimeLanguage {
        family: Family::Dotnet,
        prefixes: &["dotnetcore", "dotnet"],
        ids: "dotnetcore3.1 dotnet6 dotnet8 dotnet10",
        first_on_al2023: MajorMinor(8, 0),
        layer_folder: "",
        extensions: &[],
        handler: Some(HandlerLookup {
            form: "Assembly::Namespace.Class::Method",
            file: |handler| Some(handler.split("::").next()?.to_owned()),
            endings: &[".dll", ""],
            folders: &[""],
            layer_folders: &[],
            archives: None,
        }),
        placeholder: Placeholder::Note,
    },
    RuntimeLanguage {
        family: Family::Ruby,
        prefixes: &["ruby"],
        ids: "ruby2.7 ruby3.2 ruby3.3 ruby3.4 ruby4.0",
        first_on_al2023: MajorMinor(3, 3),
        layer_folder: "ruby/lib",
        extensions: &["rb"],
        handler: Some(HandlerLookup {
            form: "file.method",
            file: up_to_the_first_dot,
            endings: &[".rb"],
            folders: &[""],
            layer_folders: &["ruby/lib/"],
            archives: None,
        }),
        placeholder: placeholder::RUBY,
    },
    RuntimeLanguage {
        family: Family::Other,
        prefixes: &[],
        // `custom` is a runtime that someone other than AWS manages, with rules of its own.
        ids: "go1.x custom",
        ..OS_ONLY
    },
    OS_ONLY,
];

const OS_ONLY: RuntimeLanguage = RuntimeLanguage {
    family: Family::Provided,
    prefixes: &["provided"],
    ids: "provided provided.al2 provided.al2023",
    first_on_al2023: MajorMinor(0, 0),
    layer_folder: "",
    extensions: &[],
    handler: None,
    placeholder: Placeholder::Bootstrap,
};

/// The file's own name ends at its first dot, but a folder's name may have dots.
fn up_to_the_first_dot(handler: &str) -> Option<String> {
    let name = handler.rfind('/').map_or(0, |slash| slash + 1);
    Some(handler[..name + handler[name..].find('.')?].to_owned())
}
