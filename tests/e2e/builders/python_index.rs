//! Wheels of our own making, from a folder and from a private index on loopback.

use std::io::Write as _;

use wiremock::matchers::{any, basic_auth, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;

const PASSWORD: &str = "correct-horse";

/// A wheel's name and bytes. Its one file says which wheel it is from.
pub fn wheel(name: &str, platform: &str, file: &str) -> (String, Vec<u8>) {
    wheel_with(name, platform, file, &format!("{name} {platform}"))
}

pub fn wheel_with(name: &str, platform: &str, file: &str, content: &str) -> (String, Vec<u8>) {
    let info = format!("{name}-1.dist-info");
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, text) in [
        (file.to_owned(), content.to_owned()),
        (
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"),
        ),
        (
            format!("{info}/WHEEL"),
            format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-{platform}\n"),
        ),
        (
            format!("{info}/RECORD"),
            format!("{file},sha256={name},1\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n"),
        ),
    ] {
        zip.start_file(path, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    (
        format!("{name}-1-py3-none-{platform}.whl"),
        zip.finish().unwrap().into_inner(),
    )
}

fn function(runtime: &str) -> Sandbox {
    let config = format!("[functions.api]\nsource = 'api'\nruntime = '{runtime}'\n");
    let mut sandbox = project(&[("lambdaseal.toml", &config), ("api/app.py", "")]);
    sandbox.set("UV_CACHE_DIR", sandbox.outside("cache").display());
    sandbox
}

fn with_wheels(runtime: &str, wheels: &[(&str, &str)]) -> Sandbox {
    let sandbox = function(runtime);
    let mut requirements = "--no-index\n-f ../wheels\n".to_owned();
    for (name, platform) in wheels {
        let (file, bytes) = wheel(name, platform, "origin.txt");
        sandbox.write(&format!("wheels/{file}"), bytes);
        requirements += &format!("{name}==1\n");
    }
    sandbox.write("api/requirements.txt", requirements);
    sandbox
}

fn origin(sandbox: &Sandbox) -> String {
    std::fs::read_to_string(unzip(sandbox, &package(sandbox)["api"]).join("origin.txt")).unwrap()
}

#[test]
fn the_wheel_is_the_newest_that_the_runtimes_glibc_can_load() {
    let tags = [
        "any",
        "manylinux2014_x86_64",
        "manylinux_2_28_x86_64",
        "manylinux_2_34_x86_64",
        "manylinux_2_35_x86_64",
    ];
    let wheels = tags.map(|tag| ("fast", tag));
    assert_eq!(
        origin(&with_wheels("python3.11", &wheels)),
        "fast manylinux2014_x86_64"
    );
    assert_eq!(
        origin(&with_wheels("python3.12", &wheels)),
        "fast manylinux_2_34_x86_64"
    );
    assert_eq!(
        origin(&with_wheels("python3.12", &wheels[..2])),
        "fast manylinux2014_x86_64"
    );
    with_wheels("python3.12", &wheels[4..])
        .run(&["package"])
        .exits(1)
        .says("no wheels with a matching platform tag");
}

#[test]
fn of_wheels_that_share_a_path_the_last_by_name_wins() {
    let sandbox = with_wheels(
        "python3.12",
        &["b", "z", "a", "c", "d"].map(|name| (name, "any")),
    );
    for _ in 0..3 {
        assert_eq!(origin(&sandbox), "z any");
    }
    sandbox
        .run(&["package"])
        .success()
        .says("each install a different `origin.txt`");
}

#[test]
fn wheels_that_overwrite_each_others_code_are_refused() {
    let sandbox = function("python3.12");
    for name in ["jwt", "pyjwt"] {
        let (file, bytes) = wheel_with(name, "any", "jwt/api.py", &format!("OWNER = '{name}'"));
        sandbox.write(&format!("wheels/{file}"), bytes);
    }
    sandbox.write(
        "api/requirements.txt",
        "--no-index\n-f ../wheels\njwt==1\npyjwt==1",
    );
    let run = sandbox.run(&["package"]).exits(1);
    run.says("jwt and pyjwt each install a different `jwt/api.py`");

    let config = sandbox.read("lambdaseal.toml");
    sandbox.write("lambdaseal.toml", config + "skip_checks = ['clashes']");
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert_eq!(
        python_in(&sandbox, &dir, "import jwt.api; print(jwt.api.OWNER)"),
        "pyjwt"
    );
}

#[test]
fn a_pattern_that_would_break_an_installed_package_is_refused() {
    let manifest =
        "[project]\nname = 'sdk'\nversion = '1'\n[build-system]\nrequires = ['setuptools==80.9.0']";
    let sandbox = project(&[
        ("api/app.py", "import sdk\ndef handler(*_): return sdk.HELP"),
        ("api/docs/guide.md", "text"),
        ("api/requirements.txt", "../lib"),
        ("lib/pyproject.toml", manifest),
        ("lib/sdk/__init__.py", "from sdk.docs import HELP"),
        ("lib/sdk/docs/__init__.py", "HELP = 'help'"),
        ("lib/sdk/tests/__init__.py", ""),
    ]);
    let exclude = |patterns: &str| {
        let config = "[functions.api]\nsource = 'api'\nruntime = 'python3.12'";
        sandbox.write(
            "lambdaseal.toml",
            format!("{config}\nexclude = ['tests/', {patterns}]"),
        )
    };
    let run = exclude("'docs/'").run(&["package"]).exits(1);
    run.says("drops `sdk/docs`, which `sdk/__init__.py` imports");
    for remedy in ["'/docs/'", "'docs/', '!/sdk/docs/'"] {
        assert_eq!(python_result(&sandbox, &package(exclude(remedy))), "help");
    }
}

/// An index with one wheel of `six`, whose `OWNER` tells where it came from.
async fn index_of(owner: &str) -> MockServer {
    let index = MockServer::start().await;
    let (file, bytes) = wheel_with("six", "any", "six.py", &format!("OWNER = '{owner}'"));
    let page = format!("<a href=\"{file}\">{file}</a>").into_bytes();
    for (name, body, kind) in [("", page, "text/html"), (&file, bytes, "application/zip")] {
        Mock::given(path(format!("/simple/six/{name}")))
            .respond_with(ResponseTemplate::new(200).set_body_raw(body, kind))
            .mount(&index)
            .await;
    }
    index
}

#[tokio::test]
async fn pips_settings_choose_the_index_unless_the_project_or_uvs_own_do() {
    let servers = [index_of("pip").await, index_of("other").await];
    let [pips, other] = [0, 1].map(|at| format!("{}/simple", servers[at].uri()));
    let conf = format!("[global]\nindex-url = {other}\n[install]\nindex_url = {pips}\n");
    let extra = format!("[global]\nindex-url = {other}\nextra-index-url =\n  {pips}\n");
    let user_conf = ("../home/.config/pip/pip.conf", conf.as_str());
    let listed = ("api/requirements.txt", "six==1");
    let project = "[project]\nname = 'api'\nversion = '1'\ndependencies = ['six==1']\n";
    let own_default = format!("{project}[[tool.uv.index]]\nurl = '{other}'\ndefault = true");
    let own_option = format!("-i {other}\nsix==1");
    let variable = Some(("PIP_INDEX_URL", pips.as_str()));
    let cases: [(&[(&str, &str)], _, _); 10] = [
        (&[listed], variable, "pip"),
        (&[listed, user_conf], None, "pip"),
        (&[listed, ("../home/.pip/pip.conf", &extra)], None, "pip"),
        (
            &[listed, ("ci.conf", &conf)],
            Some(("PIP_CONFIG_FILE", "ci.conf")),
            "pip",
        ),
        (&[("api/pyproject.toml", project)], variable, "pip"),
        (
            &[("api/Pipfile", "[packages]\nsix = '==1'")],
            variable,
            "pip",
        ),
        (
            &[listed, user_conf],
            Some(("PIP_INDEX_URL", &other)),
            "other",
        ),
        (
            &[listed, user_conf],
            Some(("UV_DEFAULT_INDEX", &other)),
            "other",
        ),
        (&[("api/requirements.txt", &own_option)], variable, "other"),
        (&[("api/pyproject.toml", &own_default)], variable, "other"),
    ];
    for (files, variable, owner) in cases {
        let mut sandbox = function("python3.12");
        sandbox.env.remove("UV_DEFAULT_INDEX");
        sandbox.set_all(variable);
        sandbox.write(
            "api/app.py",
            "import six\ndef handler(*_): return six.OWNER",
        );
        for (path, text) in files {
            sandbox.write(path, text);
        }
        assert_eq!(
            python_result(&sandbox, &package(&sandbox)),
            owner,
            "{files:?}"
        );
    }
}

async fn private_index() -> MockServer {
    let index = MockServer::start().await;
    let (file, bytes) = wheel("inhouse", "any", "origin.txt");
    let page = format!("<a href=\"/simple/inhouse/{file}\">{file}</a>").into_bytes();
    for (name, body, kind) in [("", page, "text/html"), (&file, bytes, "application/zip")] {
        let request =
            Mock::given(path(format!("/simple/inhouse/{name}"))).and(basic_auth("ci", PASSWORD));
        request
            .respond_with(ResponseTemplate::new(200).set_body_raw(body, kind))
            .mount(&index)
            .await;
    }
    Mock::given(any())
        .respond_with(ResponseTemplate::new(401))
        .mount(&index)
        .await;
    index
}

#[tokio::test]
async fn a_private_indexs_password_reaches_neither_the_zip_nor_the_log() {
    let index = private_index().await;
    let url = |password: &str| format!("http://ci:{password}@{}/simple", index.address());
    let sandbox = function("python3.12");
    let direct = format!(
        "inhouse @ {}/inhouse/inhouse-1-py3-none-any.whl",
        url(PASSWORD)
    );
    for requirements in [format!("--index-url {}\ninhouse==1", url(PASSWORD)), direct] {
        sandbox.write("api/requirements.txt", requirements);
        let run = sandbox
            .run(&["package", "--json"])
            .success()
            .never_says(PASSWORD);
        let files = contents(&unzip(&sandbox, &run.json()["artifacts"]["api"]));
        assert!(files.contains_key("origin.txt"));
        assert!(
            files
                .values()
                .all(|bytes| !String::from_utf8_lossy(bytes).contains(PASSWORD))
        );
    }
    sandbox.write(
        "api/requirements.txt",
        format!("other @ {}/other-1-py3-none-any.whl", url("wrong-horse")),
    );
    sandbox
        .run(&["package"])
        .exits(1)
        .says("401")
        .never_says("horse");
}

#[tokio::test]
async fn a_uv_lock_installs_from_a_named_index_with_credentials_from_the_environment() {
    let index = private_index().await;
    let mut sandbox = function("python3.12");
    sandbox.set_all([
        ("UV_INDEX_OURS_USERNAME", "ci"),
        ("UV_INDEX_OURS_PASSWORD", PASSWORD),
    ]);
    let pyproject = format!(
        "[project]\nname = 'api'\nversion = '1'\ndependencies = ['inhouse']\n\
         [tool.uv.sources]\ninhouse = {{ index = 'ours' }}\n\
         [[tool.uv.index]]\nname = 'ours'\nurl = '{}/simple'\nexplicit = true\n",
        index.uri()
    );
    sandbox.write("api/pyproject.toml", pyproject);
    sandbox.tool("uv", &["lock", "--no-cache", "--project", "api"]);
    assert_eq!(origin(&sandbox), "inhouse any");
}

#[tokio::test]
async fn a_poetry_lock_installs_from_its_source_with_poetrys_credentials() {
    use sha2::Digest as _;

    let index = private_index().await;
    let mut sandbox = function("python3.12");
    sandbox.set("POETRY_HTTP_BASIC_IN_HOUSE_USERNAME", "ci");
    sandbox.set("POETRY_HTTP_BASIC_IN_HOUSE_PASSWORD", PASSWORD);
    sandbox.copy("tests/e2e/builders/poetry", "");
    let fixture = sandbox.read("api/poetry.lock");
    let metadata = &fixture[fixture.find("[metadata]").unwrap()..];
    let (file, bytes) = wheel("inhouse", "any", "origin.txt");
    let (hash, url) = (hex::encode(sha2::Sha256::digest(bytes)), index.uri());
    let package = format!(
        "[[package]]\nname = 'inhouse'\nversion = '1'\ngroups = ['main']\n\
         files = [{{ file = '{file}', hash = 'sha256:{hash}' }}]\n\
         source = {{ type = 'legacy', url = '{url}/simple', reference = 'in-house' }}\n"
    );
    sandbox.write("api/poetry.lock", package + metadata);
    assert_eq!(origin(&sandbox), "inhouse any");
}
