//! The status of all stacks as text.

use std::collections::BTreeSet;

use super::StackStatus;
use crate::name::Name;
use crate::ui;

/// A line names this many things, and counts the rest.
const MOST_NAMED: usize = 12;

type Row<'a> = (&'a Name, &'a StackStatus);

/// The stacks must be in `after` order.
pub fn text(stacks: &[Row]) -> String {
    let header = ["STACK", "OUTCOME", "COMMIT", "PR", "TIME", "BY"].map(String::from);
    let rows = stacks.iter().map(|(name, status)| {
        let cells = [
            Some(name.to_string()),
            Some(status.outcome.unwrap_or("never applied").to_owned()),
            status.commit.as_ref().map(|commit| format!("{commit:.7}")),
            status.pr.map(|number| format!("#{number}")),
            status.time.map(|time| format!("{time:.0}")),
            status.actor.clone(),
        ];
        Vec::from(cells.map(Option::unwrap_or_default))
    });
    let mut blocks = vec![ui::table(&header, &Vec::from_iter(rows))];

    let (alone, together): (Vec<_>, Vec<_>) =
        groups(stacks).into_iter().partition(|g| g.len() == 1);
    blocks.extend(together.iter().filter_map(|group| side_by_side(group)));
    let rows = alone.iter().flatten().flat_map(|(stack, status)| {
        let names = status.artifacts.keys();
        names.map(move |name| vec![name.to_string(), stack.to_string(), code(status, name)])
    });
    let (header, rows) = (["FUNCTION", "STACK", "CODE"], Vec::from_iter(rows));
    blocks.extend((!rows.is_empty()).then(|| ui::table(&header.map(String::from), &rows)));

    let waiting: Vec<_> = stacks.iter().flat_map(waiting).collect();
    blocks.extend((!waiting.is_empty()).then(|| waiting.join("\n")));
    blocks.join("\n\n")
}

/// The stacks, gathered where they run the same functions or one follows another.
fn groups<'a>(stacks: &[Row<'a>]) -> Vec<Vec<Row<'a>>> {
    let mut groups: Vec<Vec<Row>> = Vec::new();
    for &(name, status) in stacks {
        let is_related = |(other, theirs): &Row| {
            status.follows.as_ref() == Some(other) || status.shares_with(theirs)
        };
        match groups.iter_mut().find(|all| all.iter().any(is_related)) {
            Some(group) => group.push((name, status)),
            None => groups.push(vec![(name, status)]),
        }
    }
    groups
}

/// A column for each stack, so that a difference shows at a glance. None if they run no function.
fn side_by_side(stacks: &[Row]) -> Option<String> {
    let mut header = vec!["FUNCTION".to_owned()];
    header.extend(stacks.iter().map(|(name, _)| name.to_string()));
    let names: BTreeSet<_> = stacks
        .iter()
        .flat_map(|(_, status)| status.artifacts.keys())
        .collect();
    let rows = names.into_iter().map(|name| {
        let cells = stacks.iter().map(|(_, status)| code(status, name));
        [name.to_string()].into_iter().chain(cells).collect()
    });
    let rows = Vec::from_iter(rows);
    (!rows.is_empty()).then(|| ui::table(&header, &rows))
}

fn code(stack: &StackStatus, name: &Name) -> String {
    let live = stack.artifacts.get(name);
    let mut text = live.map_or("-".into(), |live| live.sha256.short());
    if stack.waiting.artifacts.contains(name) {
        text += " *";
    }
    if live.is_some_and(|live| live.pinned) {
        text += " (pinned)";
    }
    text
}

fn waiting((name, status): &Row) -> Vec<String> {
    let mut lines = Vec::new();
    if let (Some(source), [_, ..]) = (&status.follows, &status.waiting.artifacts[..]) {
        let names = some_of(status.waiting.artifacts.iter().map(Name::to_string));
        lines.push(format!("* {name} differs from {source} in {names}."));
    }
    if let Some(prs @ [_, ..]) = status.waiting.prs.as_deref() {
        let prs = some_of(prs.iter().map(|number| format!("#{number}")));
        let approval = status.environment.iter();
        let approval = approval.map(|name| format!(" Any changes need approval in {name}."));
        let approval = String::from_iter(approval);
        lines.push(format!("Merged since {name} last ran: {prs}.{approval}"));
    }
    let differences = status.aliases.iter().filter_map(|alias| alias.difference());
    lines.extend(differences.map(|sentence| format!("On {name}, {sentence}")));
    for (function, state) in &status.unreleased {
        let fact = match *state {
            "failed" => "has failed its checks",
            "held_back" => "was held back, because another function failed",
            "pinned" => "is kept from the traffic by a rollback's pin",
            _ => "has not finished its release",
        };
        lines.push(format!(
            "On {name}, the newest version of {function} {fact}."
        ));
    }
    if matches!(status.outcome, Some("failed" | "unfinished")) {
        lines.push(format!(
            "The last apply of {name} did not finish, so it may run newer code than is shown."
        ));
    }
    lines
}

fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MOST_NAMED);
    let more = (more > 0).then(|| format!(" and {more} more"));
    Vec::from_iter(items.take(MOST_NAMED)).join(", ") + &more.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::digest::Sha256;
    use crate::status::{Live, compare};

    #[test]
    fn prod_stands_beside_staging_with_its_differences_marked() {
        let config = "[stacks]\ntools.dir = 'a'\nnetwork.dir = 'b'\nstaging.dir = 'c'\n\
                      prod = { dir = 'd', promote_from = 'staging' }";
        let project = crate::config::from_text("/lambdaseal.toml".as_ref(), config.into()).unwrap();
        let name = |text| Name::new(text).unwrap();
        let stack = |functions: &[(&'static str, &str)]| StackStatus {
            outcome: Some("applied"),
            commit: Some("0123456789".into()),
            pr: Some(7),
            time: Some(jiff::Timestamp::UNIX_EPOCH),
            actor: Some("deployer".into()),
            artifacts: BTreeMap::from_iter(functions.iter().map(|(function, code)| {
                let live = Live {
                    sha256: Sha256::of(code),
                    pinned: *code == "old",
                    key: None,
                    image_uri: None,
                };
                (name(function), live)
            })),
            ..StackStatus::default()
        };
        let mut all = BTreeMap::from([
            (name("network"), StackStatus::default()),
            (name("tools"), stack(&[("cron", "a")])),
            (
                name("staging"),
                stack(&[("api", "new"), ("mail", "b"), ("sms", "c")]),
            ),
            (name("prod"), stack(&[("api", "old"), ("mail", "b")])),
        ]);
        all.get_mut("prod").unwrap().waiting.prs = Some(vec![8, 9]);
        compare(&project.stacks, &mut all);
        let rows = project
            .stacks
            .iter()
            .map(|stack| (&stack.name, &all[&stack.name]));
        let expected = "\
STACK    OUTCOME        COMMIT   PR  TIME                  BY
network  never applied
staging  applied        0123456  #7  1970-01-01T00:00:00Z  deployer
prod     applied        0123456  #7  1970-01-01T00:00:00Z  deployer
tools    applied        0123456  #7  1970-01-01T00:00:00Z  deployer

FUNCTION  staging  prod
api       11507a0  cba06b5 * (pinned)
mail      3e23e81  3e23e81
sms       2e7d2c0  - *

FUNCTION  STACK  CODE
cron      tools  ca97811

* prod differs from staging in api, sms.
Merged since prod last ran: #8, #9.";
        assert_eq!(text(&Vec::from_iter(rows)), expected);
    }

    #[test]
    fn stacks_that_run_no_function_get_no_table_of_functions() {
        let [staging, prod] = ["staging", "prod"].map(|name| Name::new(name).unwrap());
        let follower = StackStatus {
            follows: Some(staging.clone()),
            ..StackStatus::default()
        };
        let text = text(&[(&staging, &StackStatus::default()), (&prod, &follower)]);
        assert!(text.ends_with("prod     never applied"), "{text}");
    }
}
