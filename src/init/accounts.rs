//! Groups a config's stacks by the AWS account that they deploy to.

use crate::config::Stack;

/// The stacks that share an account, and with it a bucket stack and a drift job.
pub struct AccountStacks<'a> {
    /// None for the stacks that name no role, and so use the job's credentials.
    pub id: Option<&'a str>,
    /// A name for its folder and its jobs, such as `prod`.
    pub label: String,
    pub stacks: Vec<&'a Stack>,
}

/// The accounts, in the order in which their first stacks are applied.
pub fn of(stacks: &[Stack]) -> Vec<AccountStacks<'_>> {
    let mut groups: Vec<(Option<&str>, Vec<&Stack>)> = Vec::new();
    for stack in stacks {
        let role = stack.apply_role.as_ref().or(stack.plan_role.as_ref());
        let id = role.and_then(|arn| arn.split(':').nth(4));
        match groups.iter_mut().find(|(known, _)| *known == id) {
            Some((_, members)) => members.push(stack),
            None => groups.push((id, vec![stack])),
        }
    }
    let labels = labels(groups.iter().map(|(_, members)| &members[..]));
    let account = |((id, stacks), label)| AccountStacks { id, label, stacks };
    groups.into_iter().zip(labels).map(account).collect()
}

/// A different name for each group of stacks, fit for a job's id. It is made of the words that
/// all their names have, such as `dev` for `dev-app` and `dev-network`, or else of the first name.
pub fn labels<'a>(groups: impl Iterator<Item = &'a [&'a Stack]>) -> Vec<String> {
    let words = |stack: &'a Stack| stack.name.as_str().split(['-', '.']);
    let mut labels: Vec<String> = Vec::new();
    for group in groups {
        let is_shared = |word: &&str| {
            group
                .iter()
                .all(|stack| words(stack).any(|own| own == *word))
        };
        let mut chosen: Vec<&str> = words(group[0]).filter(is_shared).collect();
        if chosen.is_empty() {
            chosen.extend(words(group[0]));
        }
        let wanted = chosen.join("-");
        let (mut label, mut number) = (wanted.clone(), 1);
        while labels.contains(&label) {
            number += 1;
            label = format!("{wanted}-{number}");
        }
        labels.push(label);
    }
    labels
}
