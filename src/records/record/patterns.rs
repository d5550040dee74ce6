//! A stack's `ignore` and `protect` patterns, in which `*` stands for any text.

use wildmatch::WildMatch;

#[derive(Default)]
pub struct Patterns(Vec<WildMatch>);

impl Patterns {
    /// A pattern also covers what is inside the thing it names, such as a module's resources.
    pub fn new(patterns: &[String]) -> Self {
        let forms = patterns.iter().flat_map(|pattern| {
            ["", ".*", "[*"].map(|inside| WildMatch::new(&format!("{pattern}{inside}")))
        });
        Self(forms.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A pattern without indexes covers every instance.
    pub fn cover(&self, path: &str) -> bool {
        let matches = |path: &str| self.0.iter().any(|pattern| pattern.matches(path));
        !self.is_empty() && (matches(path) || matches(&without_indexes(path)))
    }
}

/// Drops every `[0]` and `["key"]`, whatever the key holds.
pub fn without_indexes(address: &str) -> String {
    let mut plain = String::with_capacity(address.len());
    let (mut in_index, mut in_string, mut escaped) = (false, false, false);
    for c in address.chars() {
        match c {
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' if in_index => in_string = !in_string,
            _ if in_string => {}
            '[' => in_index = true,
            ']' => in_index = false,
            _ if in_index => {}
            _ => plain.push(c),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_instances_and_contents_but_not_neighbours() {
        let patterns = Patterns::new(&["module.db".into(), "aws_s3_bucket.*.tags".into()]);
        assert!(patterns.cover(r#"module.db["a"].aws_db_instance.this"#));
        assert!(patterns.cover(r#"aws_s3_bucket.logs["x]\"y"].tags"#));
        assert!(!patterns.cover("module.db_proxy.aws_db_proxy.this"));
        assert!(!patterns.cover("aws_s3_bucket.logs.tags_all"));
    }
}
