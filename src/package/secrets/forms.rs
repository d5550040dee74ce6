//! Keys and tokens that their form alone gives away.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

/// What each pattern finds. Its group is the secret.
const FORMS: [(&str, &str); 7] = [
    // Code that reads keys has the first line too, with no base64 after it.
    (
        "a private key",
        r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: [^\n\\]*)*([A-Za-z0-9+/]{60,})",
    ),
    // PEM in base64 once more, as Kubernetes and CI variables hold it: plain, RSA, EC and OpenSSH.
    (
        "a private key",
        r"LS0tLS1CRUdJTi(?:BQUklWQVRFIEtFWS0t|BSU0EgUFJJVkFURSBLRVkt|BFQyBQUklWQVRFIEtFWS0t|BPUEVOU1NIIFBSSVZBVEUgS0VZ)[A-Za-z0-9+/]{4}([A-Za-z0-9+/]{20,})",
    ),
    (
        "a private key",
        r"Private-Lines: \d+\s+([A-Za-z0-9+/]{40,})",
    ),
    ("a private key", r"AGE-SECRET-KEY-1([0-9A-Z]{58})"),
    (
        "an AWS secret key",
        r#"(?i:secret_?access_?key)["']?\s*[=:]\s*["']?([A-Za-z0-9+/]{40})(?:["'\s,;]|$)"#,
    ),
    // Right after its id, as in the CSV file that the console offers.
    (
        "an AWS secret key",
        r#"AKIA[A-Z0-9]{16}["']?[,:] ?["']?([A-Za-z0-9+/]{40})(?:["'\s,;]|$)"#,
    ),
    (
        "an access token",
        r"(?-u)\b((?:gh[posu]|npm)_[A-Za-z0-9]{36}\b|github_pat_\w{82}|glpat-[\w-]{20}|pypi-Ag[\w-]{50,}|xox[bp]-\d+-[\w-]{24,}|[rs]k_live_\w{24,}|\w{14}\.atlasv1\.\w{60,})",
    ),
];

/// Text to look for before trying the patterns. Nearly every file has none of it, so most runs
/// never compile them.
const SIGNS: &str = "PRIVATE KEY|LS0tLS1CRUdJTi|Private-Lines|AGE-SECRET|ccess_key|CCESS_KEY|ccessKey|\
    AKIA|ghp_|gho_|ghs_|ghu_|github_pat_|glpat-|npm_|pypi-Ag|xoxb-|xoxp-|k_live_|.atlasv1.";

/// Whether a PKCS #12 or Java key store has a private key. Many have only certificates to trust.
pub fn is_store_of_keys(content: &[u8]) -> bool {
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

/// Whether a whole file is an unencrypted private key in DER: PKCS #8, PKCS #1 or SEC 1.
pub fn is_binary_key(content: &[u8]) -> bool {
    let (length, body) = match content {
        [0x30, 0x82, high, low, body @ ..] => (u16::from_be_bytes([*high, *low]), body),
        [0x30, 0x81, length, body @ ..] | [0x30, length, body @ ..] => (u16::from(*length), body),
        _ => return false,
    };
    // Each begins with its version. A certificate or a public key begins with a sequence.
    usize::from(length) == body.len()
        && matches!(
            body,
            [2, 1, 0, 0x30, _, 6, ..] | [2, 1, 0, 2, 0x81 | 0x82, ..] | [2, 1, 1, 4, ..]
        )
}

/// Whether a file is nothing but a signed JSON Web Token, as a step that logs in by OIDC leaves one.
pub fn is_web_token(content: &[u8]) -> bool {
    static TOKEN: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r"(?-u)^eyJ[\w-]+\.eyJ[\w-]+\.[\w-]{20,}\s*$")
            .expect("the pattern is valid")
    });
    content.starts_with(b"eyJ") && TOKEN.is_match(content)
}

/// The first secret that its form alone gives away, in a file of any kind.
pub fn well_known_secret(content: &[u8]) -> Option<Secret> {
    static SEARCH: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(SIGNS.split('|')).expect("the signs are few"));
    static PATTERNS: LazyLock<[(&str, Regex); FORMS.len()]> = LazyLock::new(|| {
        FORMS.map(|(what, form)| (what, Regex::new(form).expect("the pattern is valid")))
    });
    if !SEARCH.is_match(content) {
        return None;
    }
    let text = String::from_utf8_lossy(content);
    PATTERNS.iter().find_map(|(what, form)| {
        let found = form
            .captures_iter(&text)
            .find(|found| !is_stand_in(&found[1]))?;
        Some(Secret {
            what,
            text: found[1].to_owned(),
        })
    })
}

/// Words that show a name or a value to stand in for the real thing.
const STAND_INS: &[&str] = &[
    "example", "sample", "template", "changeme", "dummy", "fake", "xxxx", "your",
];

pub fn is_stand_in(text: &str) -> bool {
    let text = text.to_lowercase();
    STAND_INS.iter().any(|word| text.contains(word))
}
