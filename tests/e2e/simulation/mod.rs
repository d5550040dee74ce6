//! A seeded simulation of a busy team, against the real binary, Terraform, git and MinIO.
//!
//! `team` takes the steps, on the files of `service`. After every job, `oracle` checks that each
//! change to the state was shown on a pull request that the job covers, or on the plan whose id it
//! was given, and that a success leaves the stack as its commit describes. `refusals` lists the
//! only causes for which a run may be refused.
//!
//! `SIMULATION_MERGES` makes a run longer, and `SIMULATION_SEED` makes it another one. With
//! `--nocapture` it prints each step and then its report.

mod branch;
mod broken_gates;
mod edits;
mod live;
mod oracle;
mod promotion;
mod refusals;
mod review;
mod service;
mod shown;
mod tally;
mod team;

use edits::edit;
use refusals::Cause;
use tally::{Event, Tally};
use team::{Apply, Policy, Settings, Team};

/// A long run is played in rounds, each with a new repository and the next seed. So a fault can be
/// played again from its own seed in a minute or two.
const MERGES_IN_A_ROUND: u64 = 50;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

async fn simulate(policy: Policy, default_seed: u64) {
    let mut seed = number("SIMULATION_SEED", default_seed);
    let mut left = number("SIMULATION_MERGES", 12);
    let mut tally = Tally::default();
    while left > 0 {
        let merges = left.min(MERGES_IN_A_ROUND);
        let team = Team::new(Settings {
            policy,
            apply: Apply::Real,
            seed,
        })
        .await;
        tally.absorb(team.play(merges));
        left -= merges;
        seed += 1;
    }
    println!("{policy:?}\n{tally}");
    assert!(
        tally.violations.is_empty(),
        "the report lists the violations"
    );
}

#[tokio::test]
async fn with_the_status_required_no_apply_is_false_and_no_refusal_is_needless() {
    simulate(Policy::StatusRequired, 1).await;
}

#[tokio::test]
async fn a_team_that_ignores_the_status_and_drops_runs_gets_no_false_apply() {
    simulate(Policy::Careless, 2).await;
}

#[tokio::test]
async fn two_green_merges_of_one_function_before_either_run_count_as_a_race() {
    let (policy, apply) = (Policy::StatusRequired, Apply::Real);
    let mut team = Team::new(Settings {
        policy,
        apply,
        seed: 1,
    })
    .await;
    let first = team.review(edit("orders/first.py", "2"));
    let second = team.review(edit("orders/second.py", "2"));
    for position in [team.merge(first), team.merge(second)] {
        team.run(position);
    }
    let tally = team.tally;
    assert!(tally.violations.is_empty(), "{tally}");
    assert_eq!(
        tally.count(Event::GreenMergeRefused(Some(Cause::Race))),
        1,
        "{tally}"
    );
}
