//! The parts of action.yml and the manual that are generated from the CLI.

use std::collections::BTreeMap;

use regex::Regex;

use super::interface::{self, Command, Flag, OWN_INPUTS};
use crate::support::sandbox::{Sandbox, project_root};

/// Checks the lines between a file's `begin generated NAME` and `end generated NAME` lines.
#[track_caller]
fn assert_current(file: &str, parts: &[(&str, String)]) {
    let path = project_root().join(file);
    let text = std::fs::read_to_string(&path).unwrap();
    let mut current = text.clone();
    for (name, content) in parts {
        let begin = current.find(&format!("begin generated {name}")).unwrap();
        let end = current.find(&format!("end generated {name}")).unwrap();
        let begin = begin + current[begin..].find('\n').unwrap();
        let end = current[..end].rfind('\n').unwrap();
        current.replace_range(begin..=end, &format!("\n{content}"));
    }
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(
            text == current,
            "{file} is stale. Run `UPDATE_REFERENCE=1 cargo test --test it reference`.\n{}",
            similar::TextDiff::from_lines(&text, &current).unified_diff()
        );
    }
}

/// The inputs that come first in action.yml. The others follow by name.
const MOST_NEEDED: [&str; 10] = [
    "stack",
    "config",
    "bucket",
    "dir",
    "name",
    "runtime",
    "handler",
    "architecture",
    "only",
    "plan-id",
];

/// For each input, its meanings and the commands that have each.
type Inputs<'a> = BTreeMap<&'a str, Vec<(String, Vec<&'a str>)>>;

fn inputs(commands: &[Command]) -> Inputs<'_> {
    let mut inputs = Inputs::new();
    for command in commands {
        for flag in &command.flags {
            let name = flag.name.as_str();
            assert!(!OWN_INPUTS.contains(&name), "--{name} cannot be an input");
            let (meanings, meaning) = (inputs.entry(name).or_default(), meaning(flag));
            match meanings.iter_mut().find(|(text, _)| *text == meaning) {
                Some((_, commands)) => commands.push(&command.name),
                None => meanings.push((meaning, vec![&command.name])),
            }
        }
    }
    inputs
}

fn meaning(flag: &Flag) -> String {
    let help = flag.help.trim_end_matches('.');
    match (flag.repeats, flag.is_switch) {
        (true, _) => format!("{}. One a line", help.trim_end_matches("; repeatable")),
        (_, true) => format!("{help}. `true` or `false`"),
        _ => help.to_owned(),
    }
}

fn row(cells: &[&str]) -> String {
    let cells = cells.iter().map(|cell| cell.replace('|', r"\|"));
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

fn table(heading: &[&str], rows: impl Iterator<Item = String>) -> String {
    let rule = "|---".repeat(heading.len());
    format!("\n{}{rule}|\n{}\n", row(heading), rows.collect::<String>())
}

#[test]
fn the_action_has_an_input_for_each_flag_and_its_page_lists_the_others() {
    let commands = interface::commands();
    let (mut declared, mut variables) = (String::new(), String::new());
    let mut inputs: Vec<_> = inputs(&commands).into_iter().collect();
    let rank = |name: &str| MOST_NEEDED.iter().position(|needed| *needed == name);
    let ranked = inputs.iter().filter_map(|(name, _)| rank(name));
    assert_eq!(ranked.count(), MOST_NEEDED.len());
    inputs.sort_by_key(|(name, _)| rank(name).unwrap_or(MOST_NEEDED.len()));
    for (name, meanings) in inputs {
        let mut sentences = Vec::new();
        for (text, commands) in meanings {
            let commands = commands.join(", ");
            sentences.push(format!("{text} ({commands})"));
        }
        let description = serde_json::to_string(&sentences.join(". ")).unwrap();
        let variable = name.to_uppercase().replace('-', "_");
        declared += &format!("  {name}:\n    description: {description}\n");
        variables += &format!("        ACTION_INPUT_{variable}: ${{{{ inputs.{name} }}}}\n");
    }
    assert_current(
        "action.yml",
        &[("inputs", declared), ("variables", variables)],
    );

    let action = interface::action();
    let own = OWN_INPUTS.iter().map(|name| {
        let input = &action.inputs[*name];
        let default = input.default.as_ref().map(|value| format!("`{value}`"));
        let default = default.unwrap_or_default();
        row(&[&format!("`{name}`"), &input.description, &default])
    });
    let outputs = action.outputs.iter();
    let outputs = outputs.map(|(name, output)| row(&[&format!("`{name}`"), &output.description]));
    assert_current(
        "docs/reference/action.md",
        &[
            ("inputs", table(&["Input", "Meaning", "Default"], own)),
            ("outputs", table(&["Output", "Value"], outputs)),
        ],
    );
}

/// A flag that at least this many commands have is listed once, and not under each of them.
const SHARED_BY: usize = 4;

/// A command's `--help`, taken apart.
struct Help {
    command: String,
    about: String,
    /// Each argument and flag with its meaning, such as `--pr <NUMBER>` and `The pull request`.
    entries: Vec<(String, String)>,
}

impl Help {
    fn read(command: String) -> Self {
        let text = Sandbox::new().run(&[&command, "--help"]).success().stdout;
        let name = r"(?:-\w, )?--[\w-]+(?: <[^>]+>)?|[<\[]\w+[>\]](?:\.\.\.)?";
        // A meaning goes on over the lines that are indented further than any flag.
        let entry = format!(r"(?m)^ {{2,6}}({name})(.*(?:\n+ {{7,}}\S.*)*)");
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let entries: Vec<_> = Regex::new(&entry)
            .unwrap()
            .captures_iter(&text)
            .filter(|entry| !entry[1].ends_with("--help"))
            .map(|entry| (entry[1].to_owned(), one_line(&entry[2])))
            .collect();
        Self {
            command,
            about: one_line(text.split("\nUsage:").next().unwrap()),
            entries,
        }
    }
}

fn flag_table(entries: &[&(String, String)]) -> String {
    let rows = entries
        .iter()
        .map(|(name, meaning)| row(&[&format!("`{name}`"), meaning]));
    table(&["Flag", "Meaning"], rows)
}

#[test]
fn the_commands_page_has_each_flag_once() {
    let mut helps = Vec::new();
    for command in interface::commands() {
        let help = Help::read(command.name);
        assert_eq!(help.entries.len(), command.flags.len(), "{}", help.command);
        helps.push(help);
    }
    let mut page = "\n".to_owned();
    let mut shared: Vec<(Vec<&str>, Vec<_>)> = Vec::new();
    for help in &helps {
        let mut own = Vec::new();
        for entry in &help.entries {
            let commands: Vec<_> = helps
                .iter()
                .filter(|other| other.entries.contains(entry))
                .map(|other| other.command.as_str())
                .collect();
            if commands.len() < SHARED_BY {
                own.push(entry);
            } else if commands[0] == help.command {
                match shared.iter_mut().find(|(group, _)| *group == commands) {
                    Some((_, entries)) => entries.push(entry),
                    None => shared.push((commands, vec![entry])),
                }
            }
        }
        let about = help.about.trim_end_matches('.');
        page += &format!("## {}\n\n{about}.\n", help.command);
        if own.is_empty() {
            page += "\n";
        } else {
            page += &flag_table(&own);
        }
    }

    page += "## Shared flags\n\n";
    for (commands, entries) in shared {
        let others: Vec<_> = helps
            .iter()
            .filter(|help| !commands.contains(&help.command.as_str()))
            .map(|help| format!("`{}`", help.command))
            .collect();
        if others.is_empty() {
            page += "Every command takes:\n";
        } else {
            page += &format!("Every command except {} takes:\n", others.join(", "));
        }
        page += &flag_table(&entries);
    }
    assert_current("docs/reference/commands.md", &[("help", page)]);
}
