//! The parts of action.yml and the manual that are generated from the CLI.

use std::collections::BTreeMap;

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
fn the_action_has_an_input_for_each_flag_and_its_page_lists_them() {
    let commands = interface::commands();
    let (mut declared, mut variables, mut rows) = (String::new(), String::new(), Vec::new());
    for (name, meanings) in inputs(&commands) {
        let mut sentences = Vec::new();
        for (text, commands) in meanings {
            let commands = commands.join(", ");
            sentences.push(format!("{text} ({commands})"));
            rows.push(row(&[&format!("`{name}`"), &text, &commands]));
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
    let flags = rows.into_iter();
    assert_current(
        "docs/action.md",
        &[
            ("inputs", table(&["Input", "Meaning", "Default"], own)),
            ("flags", table(&["Input", "Meaning", "Commands"], flags)),
            ("outputs", table(&["Output", "Value"], outputs)),
        ],
    );
}

#[test]
fn the_cli_page_has_each_commands_help() {
    let sandbox = Sandbox::new();
    let help = |args: &[&str]| {
        let text = sandbox.run(args).success().stdout;
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        format!("```text\n{}\n```\n", lines.join("\n"))
    };
    let mut page = format!("\n## Commands\n\n{}\n", help(&["--help"]));
    for Command { name, .. } in interface::commands() {
        page += &format!("## {name}\n\n{}\n", help(&[&name, "--help"]));
    }
    assert_current("docs/cli.md", &[("help", page)]);
}
