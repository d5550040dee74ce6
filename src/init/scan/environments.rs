//! Recognises dev, staging and prod by the names of their folders, and chains them in that order.

use std::collections::BTreeMap;

use super::found::FoundStack;
use crate::error::{Error, Result};
use crate::name::Name;

/// An environment, in the order in which a change passes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EnvironmentStage {
    Dev,
    Test,
    Staging,
    Prod,
}

/// The usual names of each.
const NAMES: [(EnvironmentStage, &[&str]); 4] = [
    (EnvironmentStage::Dev, &["dev", "develop", "development"]),
    (
        EnvironmentStage::Test,
        &["test", "testing", "qa", "int", "integration"],
    ),
    (
        EnvironmentStage::Staging,
        &["staging", "stage", "stg", "uat", "preprod"],
    ),
    (EnvironmentStage::Prod, &["prod", "production", "prd"]),
];

fn stage_named(word: &str) -> Option<EnvironmentStage> {
    let found = NAMES.iter().find(|(_, names)| names.contains(&word));
    found.map(|(stage, _)| *stage)
}

/// A stack's stage, and the other words of its name, by which its counterparts are found.
fn read(name: &str) -> Option<(EnvironmentStage, Vec<String>)> {
    let name = name.to_lowercase().replace('_', "-");
    let name = name
        .replace("pre-prod", "preprod")
        .replace("non-prod", "nonprod");
    let mut words: Vec<String> = name.split(['-', '.']).map(str::to_owned).collect();
    let place = words.iter().position(|word| stage_named(word).is_some())?;
    let stage = stage_named(&words.remove(place))?;
    // Terragrunt layouts often begin with the account's folder.
    words.retain(|word| stage_named(word).is_none() && word != "nonprod");
    Some((stage, words))
}

pub fn stage_of(name: &str) -> Option<EnvironmentStage> {
    read(name).map(|(stage, _)| stage)
}

/// Puts each stack after its counterpart in the stage before, or after that whole stage if it has
/// none there. Production then needs approval, and takes its counterpart's zips.
pub fn chain(stacks: &mut [FoundStack]) {
    let places: Vec<_> = stacks
        .iter()
        .map(|stack| read(stack.name.as_str()))
        .collect();
    for (at, place) in places.iter().enumerate() {
        let Some((stage, words)) = place else {
            continue;
        };
        let stages = places.iter().flatten().map(|(stage, _)| *stage);
        let Some(previous) = stages.clone().filter(|other| other < stage).max() else {
            // Alone, a stack called dev may be all that the team has.
            stacks[at].builds_merged_code =
                *stage == EnvironmentStage::Dev && stages.max() > Some(*stage);
            continue;
        };
        let earlier = (0..stacks.len()).filter(|other| {
            places[*other]
                .as_ref()
                .is_some_and(|(stage, _)| *stage == previous)
                && !waits_for(stacks, *other, &stacks[at].name)
        });
        let mut earlier: Vec<usize> = earlier.collect();
        let is_counterpart = |other: &usize| places[*other] == Some((previous, words.clone()));
        if let Some(counterpart) = earlier.iter().copied().find(is_counterpart) {
            earlier = vec![counterpart];
            stacks[at].promote_from =
                (*stage == EnvironmentStage::Prod).then(|| stacks[counterpart].name.clone());
        }
        for other in earlier {
            let name = stacks[other].name.clone();
            if !stacks[at].after.contains(&name) {
                stacks[at].after.push(name);
            }
        }
        stacks[at].needs_approval = *stage == EnvironmentStage::Prod;
    }
}

/// Whether a stack comes after another already, directly or not.
pub fn waits_for(stacks: &[FoundStack], stack: usize, other: &Name) -> bool {
    let mut awaited: Vec<&Name> = stacks[stack].after.iter().collect();
    let mut next = 0;
    while let Some(&name) = awaited.get(next) {
        let found = stacks.iter().filter(|stack| stack.name == *name);
        for further in found.flat_map(|stack| &stack.after) {
            if !awaited.contains(&further) {
                awaited.push(further);
            }
        }
        next += 1;
    }
    awaited.contains(&other)
}

/// Gives the stacks the accounts of `--account NAME=ID`. A stack's name beats its environment's.
pub fn set_accounts(stacks: &mut [FoundStack], given: &[String]) -> Result<()> {
    let mut accounts = BTreeMap::new();
    for pair in given {
        let is_valid = |(_, id): &(&str, &str)| is_account(id.trim());
        let (name, id) = pair.split_once('=').filter(is_valid).ok_or_else(|| {
            Error::usage(format!("`{pair}` does not name an account")).help(
                "write `--account` as ENVIRONMENT=ID with 12 digits, such as `prod=444455556666`",
            )
        })?;
        accounts.insert(name.trim(), id.trim());
    }
    let is_in = |stack: &FoundStack, environment: &str| {
        let own = stage_of(stack.name.as_str());
        own.is_some() && own == stage_named(environment)
    };
    for name in accounts.keys() {
        if !stacks
            .iter()
            .any(|stack| stack.name.as_str() == *name || is_in(stack, name))
        {
            let names: Vec<&str> = stacks.iter().map(|stack| stack.name.as_str()).collect();
            return Err(
                Error::usage(format!("`{name}` is neither a stack nor an environment"))
                    .detail(format!(
                        "The stacks are `{}`. Nothing was written.",
                        names.join("`, `")
                    ))
                    .help("give `--account` one of those names"),
            );
        }
    }
    for stack in stacks {
        let by_environment = accounts.iter().find(|(name, _)| is_in(stack, name));
        let id = accounts
            .get(stack.name.as_str())
            .or(by_environment.map(|(_, id)| id));
        stack.account = id.map(|id| id.to_string()).or(stack.account.take());
    }
    Ok(())
}

pub fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stack as `NAME<AFTER`, with `!` if it needs approval and `^` before what it promotes.
    fn chained(names: &str, first_is_after: &str) -> String {
        let name = |text| Name::new(text).unwrap();
        let stack = |text| FoundStack::new(name(text), "/".into(), crate::config::Tool::Terraform);
        let mut stacks: Vec<FoundStack> = names.split(' ').map(stack).collect();
        stacks[0].after = first_is_after.split_whitespace().map(name).collect();
        chain(&mut stacks);
        let describe = |stack: &FoundStack| {
            let after: Vec<_> = stack.after.iter().map(Name::as_str).collect();
            let approval = if stack.needs_approval { "!" } else { "" };
            let promoted = stack.promote_from.iter().map(|from| format!("^{from}"));
            format!(
                "{}<{}{approval}{}",
                stack.name,
                after.join(","),
                promoted.collect::<String>()
            )
        };
        stacks.iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn stages_follow_each_other_whatever_the_alphabet_says() {
        assert_eq!(
            chained("dev prod staging", ""),
            "dev< prod<staging!^staging staging<dev"
        );
        assert_eq!(chained("prod product shared", ""), "prod< product< shared<");
        assert_eq!(
            chained("pre-prod prd", ""),
            "pre-prod< prd<pre-prod!^pre-prod"
        );
    }

    #[test]
    fn a_stack_follows_its_counterpart_or_else_the_whole_stage() {
        assert_eq!(
            chained(
                "non-prod-qa-api non-prod-qa-db prod-prod-api prod-prod-dns",
                ""
            ),
            "non-prod-qa-api< non-prod-qa-db< prod-prod-api<non-prod-qa-api!^non-prod-qa-api \
             prod-prod-dns<non-prod-qa-api,non-prod-qa-db!"
        );
    }

    #[test]
    fn a_dependency_the_other_way_round_makes_no_circle() {
        assert_eq!(
            chained("dev-api prod-dns", "prod-dns"),
            "dev-api<prod-dns prod-dns<!"
        );
    }
}
