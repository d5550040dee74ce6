//! A plan in numbers.

use super::{Action, Plan};

/// As Terraform counts: a replacement is one to add and one to destroy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub import: usize,
    pub moves: usize,
    pub forget: usize,
    pub read: usize,
    pub invoke: usize,
    pub deferred: usize,
    pub outputs: usize,
    /// Changes whose action this version does not know.
    pub unknown: usize,
}

impl Counts {
    pub(super) fn of(plan: &Plan) -> Self {
        let outputs = plan.output_changes.iter();
        let outputs = outputs.filter(|output| output.change.action() != Action::NoOp);
        let mut counts = Self {
            invoke: plan.action_invocations.len(),
            deferred: plan.deferred_changes.len(),
            outputs: outputs.count(),
            ..Self::default()
        };
        for resource in plan.effective() {
            let action = resource.action();
            counts.add += usize::from(action.creates());
            counts.change += usize::from(action == Action::Update);
            counts.destroy += usize::from(action.destroys());
            counts.import += usize::from(resource.change.importing.is_some());
            counts.moves += usize::from(resource.moved_from().is_some());
            counts.forget += usize::from(action.forgets());
            counts.read += usize::from(action == Action::Read);
            counts.unknown += usize::from(action == Action::Unknown);
        }
        counts
    }
}
