//! The messages that the manual explains are ones that the program prints.

use regex::Regex;

use super::files;

/// Said by Terraform, and passed on.
const FOREIGN: [&str; 1] = ["state data in S3 does not have the expected content"];

/// The code spans in the first column of each table of messages.
fn quoted(page: &str) -> Vec<String> {
    let span = Regex::new("`([^`]+)`").unwrap();
    let tables = page.split("| The message says |").skip(1);
    let rows =
        tables.flat_map(|table| table.lines().skip(2).take_while(|row| row.starts_with('|')));
    let cells = rows.map(|row| row.split('|').nth(1).unwrap());
    let spans = cells.flat_map(|cell| span.captures_iter(cell));
    spans.map(|span| span[1].to_owned()).collect()
}

/// The program's code without its tests and comments, with continued strings joined.
fn program() -> String {
    let passed_over =
        Regex::new(r"\\\n\s*|(?m:^\s*//.*)|#\[cfg\(test\)\]\n(pub )?mod \w+ \{(?s:.*)").unwrap();
    let sources = files("src", &["rs"]).into_iter();
    let sources = sources.filter(|(path, _)| !path.ends_with("tests.rs"));
    let code = sources.map(|(_, text)| passed_over.replace_all(&text, "").into_owned());
    code.collect()
}

#[test]
fn each_quoted_message_is_in_the_source() {
    let program = program();
    let pages = files("docs", &["md"]);
    let mut messages: Vec<_> = pages.iter().flat_map(|(_, page)| quoted(page)).collect();
    assert!(messages.iter().any(|message| message == "is spent"));
    messages.retain(|message| !program.contains(message) && !FOREIGN.contains(&message.as_str()));
    assert_eq!(messages, [""; 0]);
}
