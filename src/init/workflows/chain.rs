//! Divides the stacks among the jobs that apply them after a merge.

use std::collections::BTreeSet;

use crate::config::Stack;

/// The stacks that one job applies.
pub struct ChainStep<'a> {
    pub stacks: Vec<&'a Stack>,
    /// The earlier steps that must have ended, by their places in the chain.
    pub needs: BTreeSet<usize>,
}

/// Returns the steps in an order in which they can run. Stacks that share a role share a step,
/// unless one of them waits for a step that waits for the other. A stack with an `environment` has
/// a step of its own, since its reviewers approve one plan.
pub fn steps(stacks: &[Stack]) -> Vec<ChainStep<'_>> {
    let mut steps: Vec<ChainStep> = Vec::new();
    for stack in stacks {
        let is_awaited = |step: &ChainStep| {
            (step.stacks.iter()).any(|member| stack.after.contains(&member.name))
        };
        let needs = (0..steps.len()).filter(|place| is_awaited(&steps[*place]));
        let mut needs: BTreeSet<usize> = needs.collect();
        let may_join = |place: &usize| {
            let other = steps[*place].stacks[0];
            other.environment.is_none()
                && stack.environment.is_none()
                && other.apply_role == stack.apply_role
                && needs.iter().all(|need| need <= place)
                && approvals_before(&steps, &needs).is_empty()
                    == approvals_before(&steps, &steps[*place].needs).is_empty()
        };
        match (0..steps.len()).find(may_join) {
            Some(place) => {
                needs.remove(&place);
                steps[place].stacks.push(stack);
                steps[place].needs.extend(needs);
            }
            None => steps.push(ChainStep {
                stacks: vec![stack],
                needs,
            }),
        }
    }
    steps
}

/// The steps with reviewers that a step with these needs waits for, directly or not.
pub fn approvals_before(steps: &[ChainStep], needs: &BTreeSet<usize>) -> BTreeSet<usize> {
    let mut awaited = needs.clone();
    for place in (0..steps.len()).rev() {
        if awaited.contains(&place) {
            awaited.extend(&steps[place].needs);
        }
    }
    awaited.retain(|place| steps[*place].stacks[0].environment.is_some());
    awaited
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step as `STACKS<NEEDS`.
    fn chain(config: &str) -> Vec<String> {
        let config = config
            .replace("role=", "apply_role=")
            .replace("@", "arn:aws:iam::111122223333:role/");
        let config = format!("[stacks]\n{}", config.replace('{', "{dir='.',"));
        let project = crate::config::from_text("/lambdaseal.toml".as_ref(), config).unwrap();
        let describe = |step: &ChainStep| {
            let names: Vec<_> = step
                .stacks
                .iter()
                .map(|member| member.name.as_str())
                .collect();
            format!("{}<{:?}", names.join(","), step.needs)
        };
        steps(&project.stacks).iter().map(describe).collect()
    }

    #[test]
    fn each_account_is_a_step_and_each_approval_is_one_too() {
        let config = "dev-net = {role='@dev'}
            dev-app = {role='@dev', after=['dev-net']}
            staging = {role='@staging', after=['dev-app']}
            prod-net = {role='@prod', environment='production', after=['staging']}
            prod-app = {role='@prod', environment='production', after=['prod-net']}";
        let expected = [
            "dev-net,dev-app<{}",
            "staging<{0}",
            "prod-net<{1}",
            "prod-app<{2}",
        ];
        assert_eq!(chain(config), expected);
    }

    #[test]
    fn a_role_gets_a_second_step_where_one_would_wait_for_itself_or_for_reviewers() {
        let circle = "a = {role='@x'}\nb = {role='@y', after=['a']}\nc = {role='@x', after=['b']}";
        assert_eq!(chain(circle), ["a<{}", "b<{0}", "c<{1}"]);
        let approval = "a = {environment='e'}\nb = {after=['a']}\nc = {after=[]}";
        assert_eq!(chain(approval), ["a<{}", "b<{0}", "c<{}"]);
    }
}
