//! Judges a new version by its alarms and by its errors, one look at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::aws::cloudwatch::{AlarmState, Traffic};
use crate::text;

/// How long alarms are watched where no canary says how long.
pub const ALARM_MINUTES: u32 = 5;
/// With fewer calls, a version that fails one in twenty is missed more than once in twenty.
const ENOUGH_CALLS: u64 = 59;
/// The new version must fail this much more of its calls than the old one to count as worse.
const LEAST_DIFFERENCE: f64 = 0.01;
/// And two versions that are alike must give such a difference this seldom.
const MOST_CHANCE: f64 = 0.02;
/// How long a canary goes on, past its time, for metrics that have not come.
const LATE_METRICS: SignedDuration = SignedDuration::from_mins(3);
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

pub struct Watch<'a> {
    pub started: Timestamp,
    pub minutes: u32,
    /// The function's own. A call that times out is counted only when it has ended.
    pub timeout: Duration,
    pub alarms: &'a BTreeSet<String>,
    /// The alarms that have been red since before the apply. They do not count, so that a fix can ship.
    pub red_before: &'a BTreeSet<String>,
}

/// What CloudWatch says at one time.
pub struct Look {
    pub now: Timestamp,
    pub alarms: BTreeMap<String, AlarmState>,
    /// The old version's and the new one's. None if there is no canary.
    pub traffic: Option<[Traffic; 2]>,
}

impl Look {
    /// Takes the alarms that have cleared out of those that were red before, so that they count again.
    pub fn drop_cleared(&self, red_before: &mut BTreeSet<String>) {
        red_before.retain(|name| self.alarms.get(name) != Some(&AlarmState::Ok));
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Wait,
    Pass(WatchFindings),
    /// A sentence that says why.
    Fail(String),
}

/// The sentences of a watch that found no fault.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct WatchFindings {
    pub evidence: Vec<String>,
    /// What the watch could not tell.
    pub doubts: Vec<String>,
}

impl Watch<'_> {
    pub fn judge(&self, look: &Look) -> Judgement {
        let mut findings = WatchFindings::default();
        for name in self.alarms {
            match look.alarms.get(name) {
                None => return Judgement::Fail(format!("The alarm `{name}` does not exist.")),
                Some(_) if self.red_before.contains(name) => {
                    findings.doubts.push(format!(
                        "The alarm `{name}` was red before, so it did not count."
                    ));
                }
                Some(AlarmState::Red) => {
                    return Judgement::Fail(format!("The alarm `{name}` went off."));
                }
                Some(AlarmState::NoData) => findings
                    .doubts
                    .push(format!("The alarm `{name}` had too little data.")),
                Some(AlarmState::Ok) => findings
                    .evidence
                    .push(format!("The alarm `{name}` stayed quiet.")),
            }
        }
        let mut end = self.end();
        if let Some([old, new]) = look.traffic {
            let counts = format!(
                "It failed {} of {}, and the old version {} of {}.",
                new.errors,
                calls(new),
                old.errors,
                old.calls
            );
            if is_worse(old, new) {
                return Judgement::Fail(counts);
            }
            let is_current = new.last_minute.is_some_and(|minute| minute + MINUTE >= end);
            if !is_current || new.calls < ENOUGH_CALLS {
                end += LATE_METRICS;
            }
            if new.calls < ENOUGH_CALLS {
                findings.doubts.push(format!("The canary had too little traffic to judge by, which takes {ENOUGH_CALLS} calls. {counts}"));
            } else if is_current {
                findings.evidence.push(counts);
            } else {
                findings.doubts.push(format!("The canary's metrics stop before its end, so its last calls may not be counted. {counts}"));
            }
        }
        if look.now < end {
            Judgement::Wait
        } else {
            Judgement::Pass(findings)
        }
    }

    fn end(&self) -> Timestamp {
        let asked = SignedDuration::from_mins(self.minutes.into());
        let one_call = SignedDuration::from_secs(self.timeout.as_secs().cast_signed());
        self.started + asked.max(one_call)
    }
}

fn calls(traffic: Traffic) -> String {
    text::count(traffic.calls as usize, "call")
}

/// Whether the new version fails more of its calls than the old one, and not by chance.
///
/// If the two were alike, each error would be the new one's as often as each call is. With a tenth of
/// the calls, one error that is all its own happens one time in ten, and two only one in a hundred.
fn is_worse(old: Traffic, new: Traffic) -> bool {
    let rate = |traffic: Traffic| traffic.errors as f64 / traffic.calls.max(1) as f64;
    // An old version with hardly any calls must not excuse a new one that fails them all.
    let old_calls = old.calls.max(ENOUGH_CALLS);
    let share = new.calls as f64 / (new.calls + old_calls) as f64;
    new.calls > 0
        && rate(new) > rate(old) + LEAST_DIFFERENCE
        && chance_of_at_least(new.errors, old.errors + new.errors, share) <= MOST_CHANCE
}

/// The upper tail of a binomial distribution, summed in logarithms so that large counts fit.
fn chance_of_at_least(hits: u64, tries: u64, chance: f64) -> f64 {
    let odds = (chance / (1.0 - chance)).ln();
    let (mut exactly, mut fewer) = (tries as f64 * (1.0 - chance).ln(), 0.0);
    for count in 0..hits {
        fewer += exactly.exp();
        exactly += ((tries - count) as f64 / (count + 1) as f64).ln() + odds;
    }
    1.0 - fewer
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute)
    }

    fn traffic(errors: u64, calls: u64, last_minute: i64) -> Traffic {
        Traffic {
            calls,
            errors,
            last_minute: (calls > 0).then(|| at(last_minute)),
        }
    }

    fn judge(
        minute: i64,
        alarm: Option<AlarmState>,
        was_red: bool,
        new: Option<Traffic>,
    ) -> Judgement {
        let (alarms, none) = (BTreeSet::from(["5xx".to_owned()]), BTreeSet::new());
        let watch = Watch {
            started: at(0),
            minutes: 5,
            timeout: Duration::from_secs(3),
            alarms: &alarms,
            red_before: if was_red { &alarms } else { &none },
        };
        watch.judge(&Look {
            now: at(minute),
            alarms: alarm
                .map(|state| ("5xx".to_owned(), state))
                .into_iter()
                .collect(),
            traffic: new.map(|new| [traffic(0, new.calls * 9, minute), new]),
        })
    }

    fn doubts(judgement: Judgement) -> String {
        let Judgement::Pass(findings) = judgement else {
            panic!("{judgement:?}")
        };
        findings.doubts.join(" ")
    }

    #[test]
    fn an_alarm_fails_a_version_unless_it_was_red_before() {
        let (ok, red) = (Some(AlarmState::Ok), Some(AlarmState::Red));
        assert_eq!(judge(4, ok, false, None), Judgement::Wait);
        assert_eq!(doubts(judge(5, ok, false, None)), "");
        assert_eq!(
            judge(1, red, false, None),
            Judgement::Fail("The alarm `5xx` went off.".into())
        );
        assert_eq!(
            judge(1, None, true, None),
            Judgement::Fail("The alarm `5xx` does not exist.".into())
        );
        assert!(doubts(judge(5, red, true, None)).contains("was red before"));
        assert!(
            doubts(judge(5, Some(AlarmState::NoData), false, None)).contains("too little data")
        );
    }

    #[test]
    fn an_alarm_that_was_red_counts_again_once_it_has_cleared() {
        let states = [
            ("a", AlarmState::Ok),
            ("b", AlarmState::Red),
            ("c", AlarmState::NoData),
        ];
        let look = Look {
            now: at(0),
            alarms: states.map(|(name, state)| (name.to_owned(), state)).into(),
            traffic: None,
        };
        let mut red_before = look.alarms.keys().cloned().collect();
        look.drop_cleared(&mut red_before);
        assert_eq!(red_before, ["b", "c"].map(String::from).into());
    }

    #[test]
    fn a_canary_waits_for_late_metrics_and_says_if_there_were_too_few() {
        let canary = |minute, new| judge(minute, Some(AlarmState::Ok), false, Some(new));
        assert_eq!(doubts(canary(5, traffic(0, 59, 4))), "");
        assert_eq!(canary(7, traffic(0, 500, 3)), Judgement::Wait);
        assert!(doubts(canary(8, traffic(0, 500, 3))).contains("stop before its end"));
        assert_eq!(canary(7, traffic(0, 58, 6)), Judgement::Wait);
        assert!(doubts(canary(8, traffic(0, 58, 7))).contains("too little traffic"));
        assert!(doubts(canary(8, traffic(0, 0, 0))).contains("too little traffic"));
        assert!(matches!(canary(7, traffic(20, 100, 4)), Judgement::Fail(_)));
    }

    #[test]
    fn errors_count_only_beyond_the_old_versions_and_beyond_chance() {
        for ((old_errors, old_calls), (errors, calls), expected) in [
            ((0, 540), (1, 60), false),
            ((0, 540), (2, 60), true),
            ((0, 9), (1, 1), true),
            ((0, 0), (5, 5), true),
            ((90, 900), (14, 100), false),
            ((90, 900), (20, 100), true),
            ((900, 900), (50, 100), false),
            ((0, 9_000_000), (9_000, 1_000_000), false),
            ((450_000, 9_000_000), (61_000, 1_000_000), true),
            ((3, 100), (3, 0), false),
        ] {
            let (old, new) = (traffic(old_errors, old_calls, 0), traffic(errors, calls, 0));
            assert_eq!(is_worse(old, new), expected, "{old:?} {new:?}");
        }
    }
}
