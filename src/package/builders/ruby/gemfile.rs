//! What can be told about a Gemfile without Ruby.

/// False if it plainly has no gems but those for development and tests, so no Ruby is needed.
pub fn has_production_gems(gemfile: &str) -> bool {
    let mut skipped_depth = 0_usize;
    for line in gemfile.lines() {
        let line = line.split('#').next().unwrap_or(line).trim();
        let word = line.split([' ', '(']).next().unwrap_or(line);
        let opens = line.ends_with(" do") || matches!(word, "if" | "unless" | "case");
        if word == "end" {
            skipped_depth = skipped_depth.saturating_sub(1);
        } else if skipped_depth > 0 || is_for_development(line) {
            skipped_depth += usize::from(opens);
        } else if !matches!(word, "" | "source" | "ruby" | "git_source") || line.contains("gem ") {
            return true;
        }
    }
    false
}

/// Whether a line names groups, and only `development` and `test`.
fn is_for_development(line: &str) -> bool {
    let Some((_, groups)) = line.split_once("group") else {
        return false;
    };
    let words = groups.split(|c: char| !c.is_alphanumeric());
    let mut names = words.filter(|word| !["", "s", "i", "do", "require", "false"].contains(word));
    names.clone().next().is_some() && names.all(|name| matches!(name, "development" | "test"))
}

#[cfg(test)]
mod tests {
    use super::has_production_gems;

    #[test]
    fn only_a_gemfile_for_development_alone_needs_no_install() {
        let for_development = "source 'https://h'\n# gem 'old'\ngem 'spec', group: :test\n\
                               group :development, :test do\n  if X\n gem 'b'\n end\n gem 'c'\nend\n";
        assert!(!has_production_gems(for_development));
        for more in [
            "gem(\"d\")",
            "gemspec",
            "gem 'groupdate'",
            "gem 'a', groups: %i[test staging]",
            "%w[a b].each { |name| gem name }",
        ] {
            assert!(
                has_production_gems(&format!("{for_development}{more}")),
                "{more}"
            );
        }
    }
}
