//! Functions found in source code, by the way each language declares a handler.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::found::FoundFunction;
use super::tree::{self, RepositoryFiles};

struct HandlerLanguage {
    extensions: &'static [&'static str],
    /// The group that matches, if it has one, is the handler's name.
    declaration: Regex,
    manifests: &'static [&'static str],
    runtime: &'static str,
}

const CUSTOM_RUNTIME: &str = "provided.al2023";
const TYPESCRIPT: &[&str] = &["ts", "mts", "cts"];

const JAVASCRIPT_EXPORT: &str = r"(?mx)
    ^[\ \t]* (?: [^\s/*] .* [;}] [\ \t]* )? # the start of a statement, outside a comment
    (?:
        (?: (?:module\.)?exports\. | export \s+ (?:const|let|(?:async\s+)?function) \s+ )
        ((?:lambdaH|h)andler) \b
    |
        (?: export | module\.exports \s* = ) \s* \{ (?: [^}]* [\s,] )?
        ((?:lambdaH|h)andler) \s* (?: [,:] [^}]* )? \}
        [\ \t]* (?: ; | $ ) # with `from` here, the handler is another file's
    )";

static LANGUAGES: LazyLock<[HandlerLanguage; 5]> = LazyLock::new(|| {
    let language = |extensions, declaration, manifests, runtime| HandlerLanguage {
        extensions,
        declaration: Regex::new(declaration).expect("the patterns below are valid"),
        manifests,
        runtime,
    };
    [
        language(
            &["py"],
            r"(?m)^def ((?:lambda_)?handler|main|handle)\(\s*_?event\b[^)]*,\s*(?:_|context|ctx)",
            &["requirements.txt", "pyproject.toml"],
            "python3.13",
        ),
        language(
            &["js", "mjs", "cjs", "ts", "mts", "cts"],
            JAVASCRIPT_EXPORT,
            &["package.json"],
            "nodejs24.x",
        ),
        language(
            &["rb"],
            r"(?m)^def (\w+)\(event:, context:\)",
            &["Gemfile"],
            "ruby3.4",
        ),
        language(
            &["go"],
            r"\blambda\.Start(?:WithOptions)?\(",
            &[],
            CUSTOM_RUNTIME,
        ),
        language(
            &["rs"],
            r"(?s)\blambda_(?:runtime|http)\b.*\bfn main\(",
            &["Cargo.toml"],
            CUSTOM_RUNTIME,
        ),
    ]
});

/// A handler, as a function that could be deployed.
pub struct Handler<'a> {
    pub file: &'a Path,
    /// The folder that holds the function's code and manifest.
    pub home: &'a Path,
    pub function: FoundFunction,
}

pub fn scan(tree: &RepositoryFiles) -> Vec<Handler<'_>> {
    let files = tree.files_under(&tree.root);
    let files = files.filter(|file| {
        !tree.is_sample(file) && !tree::is_test(file) && !tree::stem(file).ends_with(".d")
    });
    files.filter_map(|file| declared_in(tree, file)).collect()
}

fn declared_in<'a>(tree: &RepositoryFiles, file: &'a Path) -> Option<Handler<'a>> {
    let extension = tree::extension(file);
    let language = LANGUAGES
        .iter()
        .find(|language| language.extensions.contains(&extension))?;
    let text = tree::read(file).ok()?;
    // A program that deploys functions may hold their code between backticks.
    let is_quoted = |at: usize| text[..at].matches('`').count() % 2 == 1;
    let found = (language.declaration.captures_iter(&text))
        .find(|found| !found.get(0).is_some_and(|whole| is_quoted(whole.end())))?;
    let export = found.iter().skip(1).flatten().next();
    let export = export.map(|name| name.as_str());

    let has_manifest = |dir: &&Path| {
        language
            .manifests
            .iter()
            .any(|name| tree.has(&dir.join(name)))
    };
    let dir = tree::folder(file);
    // A manifest further up than this belongs to the repository, not to the function.
    let reach = if tree::file_name(dir) == "bin" { 3 } else { 2 };
    let is_own = |home: &&Path| {
        *home == dir || tree.passes_through(file, "src") || dir.join("__init__.py").exists()
    };
    let home = dir
        .ancestors()
        .take(reach)
        .find(has_manifest)
        .filter(is_own)
        .unwrap_or(dir);

    let module = tree::relative(&file.with_extension(""), home);
    let module = if extension == "py" {
        module.replace('/', ".")
    } else {
        module
    };
    let mut function = FoundFunction {
        source: Some(home.to_owned()),
        runtime: Some(language.runtime.into()),
        handler: Some(export.map_or("bootstrap".into(), |name| format!("{module}.{name}"))),
        main: (reach == 3 && extension == "rs").then(|| tree::stem(file).into()),
        detected_compiler: [("go", "go"), ("rs", "rust")]
            .iter()
            .find(|(ending, _)| *ending == extension)
            .map(|(_, builder)| *builder),
        remark: Some("check the runtime, which is a guess"),
        ..FoundFunction::default()
    };
    if TYPESCRIPT.contains(&extension) {
        function.handler = export.map(|name| format!("{}.{name}", tree::stem(file)));
        function.build = Some("esbuild");
        function.main = Some(tree::relative(file, home));
        let manifests = tree.upward(home).map(|dir| dir.join("package.json"));
        let mut manifests = manifests.filter(|file| tree.has(file));
        if !manifests.any(|file| tree::read(&file).is_ok_and(|text| text.contains("\"esbuild\""))) {
            function.unresolved("TypeScript is bundled with the project's own esbuild: run `npm install --save-dev esbuild` there");
        }
    } else if extension == "rb" && tree.has(&home.join("Gemfile.lock")) {
        function.build = Some("ruby");
    } else if export.is_some() && !has_manifest(&home) && holds_other_things(tree, home) {
        function.source = Some(file.to_owned());
    }
    function.leave_out_tests(tree);
    Some(Handler {
        file,
        home,
        function,
    })
}

/// Whether a zip of this folder would take in the repository or its Terraform.
fn holds_other_things(tree: &RepositoryFiles, dir: &Path) -> bool {
    let is_terraform = |file| matches!(tree::language(file), "tf" | "tofu" | "hcl");
    dir == tree.root || tree.files_under(dir).any(is_terraform)
}

impl Handler<'_> {
    /// Whether this could be the code of a function that Terraform declares.
    pub fn suits(&self, declared: &FoundFunction) -> bool {
        let last = |handler: &str| {
            let parts = handler.rsplit(['.', '/']).take(2);
            parts.map(str::to_owned).collect::<Vec<_>>()
        };
        match (&declared.runtime, &self.function.runtime) {
            (Some(wanted), Some(own)) if own == CUSTOM_RUNTIME => wanted.starts_with("provided"),
            _ => {
                declared.handler.as_deref().map(last) == self.function.handler.as_deref().map(last)
            }
        }
    }

    /// The folder from which the declared handler's path leads to this file.
    pub fn handler_root(&self, declared: &FoundFunction) -> PathBuf {
        let depth = declared
            .handler
            .as_deref()
            .map_or(1, |handler| handler.matches(['.', '/']).count());
        self.file
            .ancestors()
            .nth(depth)
            .unwrap_or(self.home)
            .to_owned()
    }
}
