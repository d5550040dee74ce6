//! The commands and flags as the binary reports them, and the action as its file declares it.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;

use crate::support::sandbox::{Sandbox, project_root};

pub struct Flag {
    /// The long name, or a positional argument's id.
    pub name: String,
    pub help: String,
    pub repeats: bool,
    pub is_switch: bool,
}

pub struct Command {
    pub name: String,
    pub flags: Vec<Flag>,
}

/// The commands that the action can run. They are read from the zsh completions, which have each
/// argument's id and its help on one line.
pub fn commands() -> Vec<Command> {
    let script = Sandbox::new().run(&["completions", "zsh"]).success().stdout;
    let block = Regex::new(r"(?s)\n *\(([a-z-]+)\)\n_arguments (.*?)&& ret=0").unwrap();
    let commands = block.captures_iter(&script).map(|block| Command {
        name: block[1].to_owned(),
        flags: flags(&block[2]),
    });
    let commands: Vec<_> = commands
        .take_while(|one| one.name != "completions")
        .collect();
    assert_eq!(commands[0].name, "init");
    commands
}

fn flags(block: &str) -> Vec<Flag> {
    let named = r"--(?<long>[\w-]+)(?<takes>=?)\[(?<help>(?:\\.|[^\]\\])*)\]";
    let positional = r":{1,2}(?<id>\w+) -- (?<about>(?:\\.|[^:\\])*):";
    let line = format!(r"(?m)^'(?:\([^)]*\))?(?<repeats>\*?)(?:{named}|{positional})");
    let escape = Regex::new(r"\\(.)").unwrap();
    let line = Regex::new(&line).unwrap();
    let flags = line.captures_iter(block).map(|flag| {
        let either = |one, other| flag.name(one).or(flag.name(other)).unwrap().as_str();
        let help = either("help", "about").replace(r"'\''", "'");
        Flag {
            name: either("long", "id").replace('_', "-"),
            help: escape.replace_all(&help, "$1").into_owned(),
            repeats: !flag["repeats"].is_empty(),
            is_switch: flag.name("takes").is_some_and(|takes| takes.is_empty()),
        }
    });
    flags.filter(|flag| flag.name != "help").collect()
}

/// The action's inputs that are not flags.
pub const OWN_INPUTS: [&str; 6] = [
    "command",
    "working-directory",
    "github-token",
    "binary",
    "download-url",
    "options",
];

#[derive(Deserialize)]
pub struct Action {
    pub inputs: BTreeMap<String, Entry>,
    pub outputs: BTreeMap<String, Entry>,
    pub runs: Runs,
}

#[derive(Deserialize)]
pub struct Entry {
    pub description: String,
    pub default: Option<String>,
    pub value: Option<String>,
}

#[derive(Deserialize)]
pub struct Runs {
    pub steps: [Step; 1],
}

#[derive(Deserialize)]
pub struct Step {
    pub id: String,
    pub run: String,
    pub env: BTreeMap<String, String>,
}

pub fn action() -> Action {
    let text = std::fs::read_to_string(project_root().join("action.yml")).unwrap();
    serde_saphyr::from_str(&text).unwrap()
}
