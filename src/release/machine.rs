//! The steps of a release, and what each does to an alias.
//!
//! All the functions of a stack take each step together, and a fault in any takes them all back.
//!
//! ```text
//! Smoke -> Weigh -> Canary -> Switch -> Watch -> Done
//!   '--------'--------'---------'---------'----> TakeBack -> Done
//! ```

use crate::aws::aliases::Routing;
use crate::config::Canary;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Waits for the new version, checks its hash, and sends it the smoke event.
    Smoke,
    /// Gives it the canary's share of the calls.
    Weigh,
    /// Watches its errors and the alarms.
    Canary,
    /// Gives it all the calls.
    Switch,
    /// Watches the alarms of the functions that had no canary.
    Watch,
    TakeBack,
    Done,
}

impl Step {
    pub fn next(self, went_well: bool) -> Self {
        match (self, went_well) {
            (Self::TakeBack | Self::Done, _) | (Self::Watch, true) => Self::Done,
            (_, false) => Self::TakeBack,
            (Self::Smoke, true) => Self::Weigh,
            (Self::Weigh, true) => Self::Canary,
            (Self::Canary, true) => Self::Switch,
            (Self::Switch, true) => Self::Watch,
        }
    }

    /// Whether a cancel may cut it short. A write that is cut short might land after the take-back.
    pub fn only_waits(self) -> bool {
        matches!(self, Self::Smoke | Self::Canary | Self::Watch)
    }
}

/// An alias's way from one version to another.
#[derive(Clone, Debug)]
pub struct Move {
    pub from: String,
    pub to: String,
    pub canary: Option<Canary>,
    /// Whether this release may have made `to` the primary version.
    pub has_switched: bool,
}

#[derive(Debug, PartialEq)]
pub enum ReleaseDecision {
    Leave,
    Route(Routing),
    /// Someone else has moved the alias, and their choice stands.
    Yield,
}

impl Move {
    /// What a step does to the alias, given how it is found.
    ///
    /// A step that finds its work done leaves the alias alone, so a call whose reply was lost can be
    /// repeated. Going from 7 to 8 with a canary of 10%:
    ///
    /// | Step | Found | Decision |
    /// |---|---|---|
    /// | `Weigh` | 7 | 7, with 10% to 8 |
    /// | `Switch` | 7, with 10% to 8 | 8 |
    /// | `Switch` | 7, since someone has ended the canary | Yield |
    /// | `TakeBack` | 5, with 10% to 8 | 5 |
    pub fn decide(&self, step: Step, found: &Routing) -> ReleaseDecision {
        let old = Routing::to(&self.from);
        let on_trial = match self.canary {
            Some(canary) => old.clone().with_share(&self.to, canary.percent),
            None => old.clone(),
        };
        match step {
            Step::TakeBack if found.weights.contains_key(&self.to) => {
                without_weight(found, &self.to)
            }
            Step::TakeBack if self.has_switched && self.has_arrived(found) => {
                ReleaseDecision::Route(old)
            }
            Step::Smoke | Step::TakeBack | Step::Done => ReleaseDecision::Leave,
            Step::Switch if *found == on_trial => ReleaseDecision::Route(Routing::to(&self.to)),
            _ if self.has_switched && self.has_arrived(found) => ReleaseDecision::Leave,
            Step::Weigh | Step::Canary if *found == on_trial => ReleaseDecision::Leave,
            Step::Weigh if *found == old => ReleaseDecision::Route(on_trial),
            _ => ReleaseDecision::Yield,
        }
    }

    /// With provisioned concurrency, Lambda keeps a weight on the old version while it warms the new.
    fn has_arrived(&self, found: &Routing) -> bool {
        found.primary == self.to && found.weights.keys().all(|version| *version == self.from)
    }
}

/// Takes one version's share away, and leaves the rest as it is.
pub fn without_weight(found: &Routing, version: &str) -> ReleaseDecision {
    let mut routing = found.clone();
    match routing.weights.remove(version) {
        Some(_) => ReleaseDecision::Route(routing),
        None => ReleaseDecision::Leave,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEPS: [Step; 5] = [
        Step::Smoke,
        Step::Weigh,
        Step::Canary,
        Step::Switch,
        Step::Watch,
    ];

    /// Runs a release from 7 to 8, and returns whether it passed and each routing that it wrote.
    /// The checks of `fails` fail after its write, and before `edit`'s step someone sets its routing.
    fn run(
        canary: Option<Canary>,
        fails: Option<Step>,
        edit: Option<(Step, &Routing)>,
    ) -> (bool, Vec<Routing>, Routing) {
        let mut way = Move {
            from: "7".into(),
            to: "8".into(),
            canary,
            has_switched: false,
        };
        let (mut alias, mut written) = (Routing::to("7"), Vec::new());
        let (mut step, mut has_passed) = (Step::Smoke, true);
        while step != Step::Done {
            if let Some((_, routing)) = edit.filter(|(before, _)| *before == step) {
                alias = routing.clone();
            }
            way.has_switched |= step == Step::Switch;
            let decision = way.decide(step, &alias);
            if let ReleaseDecision::Route(routing) = &decision {
                alias = routing.clone();
                written.push(routing.clone());
                assert_eq!(
                    way.decide(step, &alias),
                    ReleaseDecision::Leave,
                    "{step:?} cannot be repeated"
                );
            }
            let went_well = decision != ReleaseDecision::Yield && fails != Some(step);
            has_passed &= went_well;
            step = step.next(went_well);
        }
        (has_passed, written, alias)
    }

    const CANARY: Canary = Canary {
        percent: 10,
        minutes: 5,
    };

    #[test]
    fn a_good_version_takes_one_call_and_a_canary_one_more() {
        let (new, on_trial) = (Routing::to("8"), Routing::to("7").with_share("8", 10));
        assert_eq!(
            run(None, None, None),
            (true, vec![new.clone()], new.clone())
        );
        assert_eq!(
            run(Some(CANARY), None, None),
            (true, vec![on_trial, new.clone()], new)
        );
    }

    #[test]
    fn a_fault_at_any_step_ends_on_the_old_version() {
        for canary in [None, Some(CANARY)] {
            for (index, step) in STEPS.into_iter().enumerate() {
                let (has_passed, written, alias) = run(canary, Some(step), None);
                assert_eq!((has_passed, alias), (false, Routing::to("7")), "{step:?}");
                let had_all_calls = written.iter().any(|routing| routing.primary == "8");
                assert_eq!(had_all_calls, index >= 3, "{step:?}");
                assert_eq!(
                    written.is_empty(),
                    index == 0 || (canary.is_none() && index < 3)
                );
            }
        }
    }

    #[test]
    fn another_persons_version_stands_and_the_new_one_loses_its_share() {
        let theirs = [
            Routing::to("5"),
            Routing::to("5").with_share("8", 10),
            Routing::to("7").with_share("6", 30),
        ];
        for canary in [None, Some(CANARY)] {
            for step in STEPS {
                for routing in &theirs {
                    let (has_passed, _, alias) = run(canary, None, Some((step, routing)));
                    let mut expected = routing.clone();
                    expected.weights.remove("8");
                    assert_eq!((has_passed, alias), (false, expected), "{step:?}");
                }
            }
        }
    }

    #[test]
    fn a_canary_that_someone_has_ended_does_not_go_forward() {
        for step in [Step::Canary, Step::Switch] {
            let (has_passed, _, alias) = run(Some(CANARY), None, Some((step, &Routing::to("7"))));
            assert_eq!((has_passed, alias), (false, Routing::to("7")));
        }
    }
}
