//! Whether a file holds credentials, told from its content and its name.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;
use wildmatch::WildMatch;

/// A larger file is not read. Keys and settings are far smaller.
pub const SIZE_LIMIT: u64 = 1_000_000;
/// A larger file is data, in which a field named `token` may mean anything.
const SETTINGS_LIMIT: usize = 16_000;

/// How sure it is that a file holds credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// What was found, as in "a private key".
    Certain(&'static str),
    /// It has the name of a file for credentials, or a setting that looks like a password.
    Likely,
}

/// Files that exist to hold credentials. `docs/packaging.md` lists these.
const CREDENTIAL_FILES: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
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

const SETTINGS_EXTENSIONS: &[&str] = &[
    "",
    "cfg",
    "conf",
    "config",
    "ini",
    "json",
    "properties",
    "sh",
    "toml",
    "txt",
    "xml",
    "yaml",
    "yml",
];

/// Words that show a name or a value to stand in for the real thing.
const STAND_INS: &[&str] = &[
    "example", "sample", "template", "changeme", "dummy", "fake", "xxxx", "your",
];

/// `path` has `/` between its parts. `content` is empty for a file that is too large to read.
pub fn evidence(path: &str, content: &[u8]) -> Option<Evidence> {
    let path = format!("/{}", path.to_lowercase());
    let name = path.rsplit('/').next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if matches!(extension, "p12" | "pfx" | "jks" | "keystore") && is_store_of_keys(content) {
        return Some(Evidence::Certain("a private key"));
    }
    if let Some(secret) = well_known_secret(content) {
        return Some(Evidence::Certain(secret.what));
    }
    let is_for_credentials = is_credential_file(&path) && !is_stand_in(name);
    let is_for_a_tool = TOOL_SETTINGS.iter().any(|file| {
        path.strip_suffix(file)
            .is_some_and(|rest| rest.ends_with('/'))
    });
    if is_for_credentials || is_for_a_tool {
        if !passwords(&String::from_utf8_lossy(content)).is_empty() {
            return Some(Evidence::Certain("a password"));
        }
        return is_for_credentials.then_some(Evidence::Likely);
    }
    if content.len() > SETTINGS_LIMIT || !SETTINGS_EXTENSIONS.contains(&extension) {
        return None;
    }
    // `"password": "Passwort"` is a translation.
    let looks_random = |value: &&str| {
        value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
    };
    let text = String::from_utf8_lossy(content);
    passwords(&text)
        .iter()
        .any(looks_random)
        .then_some(Evidence::Likely)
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

fn is_stand_in(text: &str) -> bool {
    let text = text.to_lowercase();
    STAND_INS.iter().any(|word| text.contains(word))
}

/// Whether a PKCS #12 or Java key store has a private key. Many have only certificates to trust.
fn is_store_of_keys(content: &[u8]) -> bool {
    const SHROUDED_KEY_BAG: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02";
    const JAVA_KEY_PROTECTOR: &[u8] = b"\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01";
    [SHROUDED_KEY_BAG, JAVA_KEY_PROTECTOR]
        .iter()
        .any(|identifier| memchr::memmem::find(content, identifier).is_some())
}

/// A key or a token.
pub struct Secret {
    /// As in "a private key".
    pub what: &'static str,
    /// The token, or the key's first line of base64.
    pub text: String,
}

/// The first secret that its form alone gives away, in a file of any kind.
pub fn well_known_secret(content: &[u8]) -> Option<Secret> {
    // Nearly every file lacks all of these, so most runs never compile the patterns.
    static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let signs = "PRIVATE KEY|ccess_key|CCESS_KEY|ccessKey|ghp_|gho_|ghs_|ghu_|github_pat_|\
                     glpat-|npm_|pypi-Ag|xoxb-|xoxp-|k_live_|.atlasv1.";
        AhoCorasick::new(signs.split('|')).expect("the signs are few")
    });
    static FORMS: LazyLock<[(&str, Regex); 3]> = LazyLock::new(|| {
        // Code that reads keys has the first line too, with no base64 after it.
        let key = r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: [^\n\\]*)*([A-Za-z0-9+/]{60,})";
        let aws = r#"(?i:secret_?access_?key)["']?\s*[=:]\s*["']?([A-Za-z0-9+/]{40})(?:["'\s]|$)"#;
        let token = r"(?-u)\b((?:gh[posu]|npm)_[A-Za-z0-9]{36}\b|github_pat_\w{82}|glpat-[\w-]{20}|pypi-Ag[\w-]{50,}|xox[bp]-\d+-[\w-]{24,}|[rs]k_live_\w{24,}|\w{14}\.atlasv1\.\w{60,})";
        [
            ("a private key", key),
            ("an AWS secret key", aws),
            ("an access token", token),
        ]
        .map(|(what, form)| (what, Regex::new(form).expect("the pattern is valid")))
    });
    if !SIGNS.is_match(content) {
        return None;
    }
    let text = String::from_utf8_lossy(content);
    FORMS.iter().find_map(|(what, form)| {
        let found = form
            .captures_iter(&text)
            .find(|found| !is_stand_in(&found[1]))?;
        Some(Secret {
            what,
            text: found[1].to_owned(),
        })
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
            values.extend(value.filter(|value| is_written_out(value)));
        }
    }
    values
}

/// False for what only points at a secret: a variable, a path, an ARN, or an encrypted value.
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
            assert!(matches!(found, Some(Evidence::Certain(_))), "{path}");
        }
    }

    #[test]
    fn a_name_or_a_setting_makes_one_likely() {
        for (path, text) in [
            (".env.staging", "STAGE=staging"),
            (
                ".env.production",
                "DB_SECRET=prod/shop/db\nKEY_TOKEN=${TOKEN_OF_CI}",
            ),
            ("gha-creds-0a1b.json", "{}"),
            ("home/.kube/config", "clusters: []"),
            ("env.json", "{\"API_KEY\": \"q7Rw2LpZ9d\"}"),
        ] {
            assert_eq!(
                evidence(path, text.as_bytes()),
                Some(Evidence::Likely),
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
            ("trust.p12", "only certificates"),
            ("config", "[core]"),
        ] {
            assert_eq!(evidence(path, text.as_bytes()), None, "{path}");
        }
    }

    #[test]
    fn the_manual_lists_every_name() {
        let manual = include_str!("../../../docs/packaging.md");
        for name in CREDENTIAL_FILES.iter().chain(TOOL_SETTINGS) {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
