//! Whether a file holds credentials, told from its content and its name.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;
use wildmatch::WildMatch;

use super::forms::{is_binary_key, is_stand_in, is_store_of_keys, is_web_token, well_known_secret};

/// A larger file is not read. Keys and settings are far smaller.
pub const SIZE_LIMIT: u64 = 1_000_000;
/// A larger file is data, in which a field named `token` may mean anything.
const SETTINGS_LIMIT: usize = 16_000;

/// How sure it is that a file holds credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretEvidence {
    /// What was found, as in "a private key".
    Certain(&'static str),
    /// It has the name of a file for credentials, or a setting that looks like a password.
    Likely,
}

/// Files that exist to hold credentials. `docs/reference/packaging.md` lists these.
const CREDENTIAL_FILES: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    ".flaskenv",
    "*.env",
    ".envrc",
    ".dev.vars",
    ".secrets",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "credentials.tfrc.json",
    "gha-creds-*.json",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "master.key",
    "kubeconfig",
    ".kube/config",
    ".docker/config.json",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".sentryclirc",
    ".vault-token",
    "auth.toml",
    "*.tfstate",
];

/// Tools' settings, in which a password is no example.
const TOOL_SETTINGS: &[&str] = &[
    ".bundle/config",
    "settings.xml",
    "nuget.config",
    "gradle.properties",
    ".pypirc",
    ".yarnrc",
    "bunfig.toml",
];

/// Code holds settings if its name has one of these words, as `local_settings.py` does.
const SETTINGS_MODULES: &[&str] = &["config", "credentials", "secrets", "settings"];

/// Text for people or for browsers. Any other small file may hold settings, whatever its name.
const DOCUMENT_EXTENSIONS: &[&str] = &["css", "htm", "html", "map", "md", "po", "rst", "svg"];

/// What editors and people add to the name of a copy.
const COPY_ENDINGS: &[&str] = &["~", ".backup", ".bak", ".old", ".orig", ".save"];

/// Judges whether a file holds credentials. `path` has `/` between its parts. `content` is empty
/// for a file that is too large to read.
pub fn evidence(path: &str, content: &[u8]) -> Option<SecretEvidence> {
    let path = format!("/{}", path.to_lowercase());
    let original = COPY_ENDINGS
        .iter()
        .find_map(|ending| path.strip_suffix(ending));
    let path = original.unwrap_or(&path);
    let name = path.rsplit('/').next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_store = matches!(extension, "p12" | "pfx" | "jks" | "keystore");
    if is_binary_key(content) || (is_store && is_store_of_keys(content)) {
        return Some(SecretEvidence::Certain("a private key"));
    }
    // Windows PowerShell redirects output into UTF-16.
    let (content, _, _) = encoding_rs::UTF_8.decode(content);
    let (text, content) = (&*content, content.as_bytes());
    if let Some(secret) = well_known_secret(content) {
        return Some(SecretEvidence::Certain(secret.what));
    }
    let is_for_credentials = is_credential_file(path) && !is_stand_in(name);
    let is_for_a_tool = TOOL_SETTINGS.iter().any(|file| {
        path.strip_suffix(file)
            .is_some_and(|rest| rest.ends_with('/'))
    });
    if is_for_credentials || is_for_a_tool {
        if !passwords(text).is_empty() {
            return Some(SecretEvidence::Certain("a password"));
        }
        return is_for_credentials.then_some(SecretEvidence::Likely);
    }
    // A plan has the value of each variable, sensitive or not.
    let is_plan =
        text.starts_with("{\"format_version\":") && text.contains("\"terraform_version\":");
    if is_plan || is_web_token(content) {
        return Some(SecretEvidence::Likely);
    }
    let stem = name.split('.').next().unwrap_or(name);
    let mut words = stem.split(['_', '-']);
    let is_module = super::is_code(name) && words.any(|word| SETTINGS_MODULES.contains(&word));
    let is_other = super::is_code(name) || DOCUMENT_EXTENSIONS.contains(&extension);
    if content.len() > SETTINGS_LIMIT || content.contains(&0) || (is_other && !is_module) {
        return None;
    }
    // `"password": "Passwort"` is a translation.
    let looks_random = |value: &&str| {
        value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
    };
    // In code, a value without quotes is an expression.
    let is_literal = |value: &&str| {
        let is_quoted = |quote: &char| text.contains(&format!("{quote}{value}{quote}"));
        !is_module || ['"', '\''].iter().any(is_quoted) || text.contains(&format!(":{value}@"))
    };
    passwords(text)
        .iter()
        .any(|value| looks_random(value) && is_literal(value))
        .then_some(SecretEvidence::Likely)
}

fn is_credential_file(path: &str) -> bool {
    static PATTERNS: LazyLock<Vec<(usize, WildMatch)>> = LazyLock::new(|| {
        let with_depth = |pattern: &&str| (pattern.matches('/').count(), WildMatch::new(pattern));
        CREDENTIAL_FILES.iter().map(with_depth).collect()
    });
    // `.env.js` and `.env.d.ts` read variables, and hold none.
    !super::is_code(path)
        && PATTERNS.iter().any(|(depth, pattern)| {
            let slash = path.rmatch_indices('/').nth(*depth);
            slash.is_some_and(|(at, _)| pattern.matches(&path[at + 1..]))
        })
}

/// The passwords that a file of settings writes out: as a value, in a URL, or for Bundler.
fn passwords(text: &str) -> Vec<&str> {
    static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let signs = ["pass", "secret", "token", "key", "@", "bundle_"];
        let built = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(signs);
        built.expect("the signs are few")
    });
    static PLACES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"(?i)(?:password|passwd|_pass|secret|token|(?:api|secret|private)[_-]?key|client-key-data)["']?[ \t]*(?:[=:>]|value=)[ \t]*["']?([^\s"'<,;]{8,})"#,
            // A host without a dot, such as `localhost`, is a developer's own.
            r#"://[^/\s"'@:]*:([^/\s"'@]{4,})@[\w-]+\.[\w.-]*[a-z]"#,
            r#"(?m)^BUNDLE_\w+__\w+: *["']?(?:[\w.%-]+:([^\s"'/]+)|(\w{20,}))["']?\s*$"#,
        ]
        .map(|place| Regex::new(place).expect("the pattern is valid"))
    });
    if !SIGNS.is_match(text) {
        return Vec::new();
    }
    let mut values = Vec::new();
    // A web page's key is public by design, and a comment sets nothing.
    for line in text.lines().map(str::trim) {
        if line.starts_with('#') || line.contains("PUBLIC_") {
            continue;
        }
        for found in PLACES.iter().flat_map(|place| place.captures_iter(line)) {
            let value = found.get(1).or(found.get(2)).map(|value| value.as_str());
            let whole = found.get_match();
            if !names_a_stored_secret(&line[..whole.end()]) {
                values.extend(value.filter(|value| is_written_out(value)));
            }
        }
    }
    values
}

/// Whether some text ends like `DB_SECRET=orders-db-v2`, which names a secret of Secrets Manager.
/// A database has a password and no "secret" of its own, unlike a client or a session.
fn names_a_stored_secret(text: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"[a-z]+(?:(?:[-_/.](?:[a-z]+|v?\d{1,2}))+|credentials|secret)";
        let setting = r#"(?:db|database|rds)[_-]?secret["']?\s*[=:]\s*["']?"#;
        Regex::new(&format!("(?i){setting}{words}$")).expect("the pattern is valid")
    });
    NAME.is_match(text)
}

/// Whether a value is the secret itself, and not a pointer to it: a variable, a path, an ARN, or an
/// encrypted value.
fn is_written_out(value: &str) -> bool {
    let is_path = value.contains('/') && !value.contains(|c: char| c.is_ascii_uppercase());
    let starts = [
        "$",
        "%",
        "{",
        "[",
        "/",
        "arn:",
        "http",
        "encrypted:",
        "ENC[",
        "test",
    ];
    value.is_ascii()
        && !is_path
        && !is_stand_in(value)
        && !starts.iter().any(|start| value.starts_with(start))
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;

    use super::*;

    /// Random-looking text, made here so that no scanner takes this file for a leak.
    fn noise(length: usize) -> String {
        "q7Rw2LpZ9d".chars().cycle().take(length).collect()
    }

    fn pem(line_break: &str) -> String {
        format!("-----BEGIN PRIVATE KEY-----{line_break}{}", noise(64))
    }

    #[test]
    fn content_gives_a_secret_away_under_any_name() {
        let encrypted = "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n";
        for (path, text) in [
            ("deploy", pem("\r\n")),
            ("old", pem(encrypted)),
            ("a/b/c/account.json", pem("\\n")),
            ("out.log", format!("\"SecretAccessKey\": \"{}\"", noise(40))),
            (
                "ci.csv",
                format!(
                    "Access key ID,Secret access key\nAKIA{},{}",
                    "Q7".repeat(8),
                    noise(40)
                ),
            ),
            ("key.b64", BASE64_STANDARD.encode(pem("\n"))),
            (
                "rsa.b64",
                BASE64_STANDARD.encode(pem("\n").replace("N P", "N RSA P")),
            ),
            ("key.ppk", format!("Private-Lines: 14\r\n{}", noise(64))),
            (
                "keys.txt",
                format!("AGE-SECRET-KEY-1{}", noise(58).to_uppercase()),
            ),
            (".env.production", "JWT_SECRET=correct-horse".into()),
            (".env.production", format!("DB_SECRET={}", noise(20))),
            ("app.py", format!("TOKEN = 'ghp_{}'", noise(36))),
            (".env.production", "DB_PASSWORD=correcthorse".into()),
            (
                "prod.env",
                "URL=postgres://app:h0rse@db.acme.io/shop".into(),
            ),
            (
                ".bundle/config",
                "BUNDLE_GEMS__ACME__IO: \"ci:horse\"".into(),
            ),
            ("settings.xml", "<password>correcthorse</password>".into()),
            (
                "NuGet.Config",
                "<add key=\"ClearTextPassword\" value=\"correcthorse\"/>".into(),
            ),
        ] {
            let found = evidence(path, text.as_bytes());
            assert!(matches!(found, Some(SecretEvidence::Certain(_))), "{path}");
        }
    }

    #[test]
    fn a_key_is_found_however_it_was_saved() {
        let wide = format!("\u{feff}{}", pem("\r\n"));
        let wide: Vec<u8> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
        // The start of an Ed25519 key in PKCS #8, and of its public half.
        let private = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        let public = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
        let der = |start: &[u8]| [start, noise(32).as_bytes()].concat();
        for content in [wide, der(private)] {
            assert_eq!(
                evidence("client", &content),
                Some(SecretEvidence::Certain("a private key"))
            );
        }
        assert_eq!(evidence("client", &der(public)), None);
    }

    #[test]
    fn a_name_or_a_setting_makes_one_likely() {
        for (path, text) in [
            (".env.staging", "STAGE=staging"),
            (
                ".env.production",
                "DB_SECRET=prod/shop/db\nKEY_TOKEN=${TOKEN_OF_CI}",
            ),
            (".env.production", "DB_SECRET=orders-db-v2"),
            ("secrets.json", "{\"dbSecret\": \"OrdersCredentials\"}"),
            ("oidc", "eyJhbGci.eyJzdWIi.q7Rw2LpZ9dq7Rw2LpZ9d\n"),
            ("local_settings.py", "DB_PASSWORD = 'q7Rw2LpZ9d'"),
            ("gha-creds-0a1b.json", "{}"),
            ("settings_local.py", "DB_PASSWORD = 'q7Rw2LpZ9d'"),
            ("prod.tfvars.bak", "db_password = \"q7Rw2LpZ9d\""),
            (
                "env.staging",
                "URL=postgres://app:q7Rw2LpZ9d@db.internal/app",
            ),
            (".env~", "STAGE=staging"),
            (".env_prod", "STAGE=staging"),
            ("dev.env.bak", "STAGE=staging"),
            (
                "out",
                "{\"format_version\":\"1.2\",\"terraform_version\":\"1.9.0\"}",
            ),
            ("home/.kube/config", "clusters: []"),
            ("env.json", "{\"API_KEY\": \"q7Rw2LpZ9d\"}"),
        ] {
            assert_eq!(
                evidence(path, text.as_bytes()),
                Some(SecretEvidence::Likely),
                "{path}"
            );
        }
    }

    #[test]
    fn what_only_speaks_of_secrets_holds_none() {
        let documented = format!("aws_secret_access_key = {}EXAMPLEKEY", noise(30));
        for (path, text) in [
            (".env.example", "DB_PASSWORD=password"),
            (".env.js", "module.exports = process.env"),
            ("keys.py", "if line == '-----BEGIN PRIVATE KEY-----':"),
            ("README.md", &documented),
            ("de.json", "{\"password\": \"Passwort\"}"),
            (
                "compose.yml",
                "url: postgres://app:h0rse@localhost:5432/shop",
            ),
            (
                ".bundle/config",
                "BUNDLE_PATH__SYSTEM: \"false\"\nBUNDLE_MIRROR__ALL: \"http://a.io\"",
            ),
            ("config.json", "{\"db_secret\": \"orders-db-v2\"}"),
            ("config.py", "token = oauth2_client.token"),
            ("trust.p12", "only certificates"),
            ("config", "[core]"),
        ] {
            assert_eq!(evidence(path, text.as_bytes()), None, "{path}");
        }
    }

    #[test]
    fn the_manual_lists_every_name() {
        let manual = include_str!("../../../docs/reference/packaging.md");
        for name in [CREDENTIAL_FILES, TOOL_SETTINGS, SETTINGS_MODULES].concat() {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
