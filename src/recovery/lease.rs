//! The lease: how long a silent run may go on, and how long others wait for it.
//!
//! Counted from the last heartbeat, in leases: at 1 the run interrupts Terraform, at 1.25 it kills
//! it, and at 1.5 another run may begin recovery.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::terraform::tool::CommandOrder;

const VARIABLE: &str = "LAMBDASEAL_LEASE_SECONDS";
const DEFAULT_SECONDS: u32 = 120;
const ALLOWED_SECONDS: RangeInclusive<u32> = 2..=3600;
/// S3 dates objects to the second.
const CLOCK_STEP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub seconds: u32,
}

impl Lease {
    pub fn from_env() -> Result<Self> {
        let text = std::env::var(VARIABLE).unwrap_or_default();
        let seconds = match text.trim() {
            "" => Some(DEFAULT_SECONDS),
            given => given.parse().ok().filter(|n| ALLOWED_SECONDS.contains(n)),
        };
        seconds.map(|seconds| Self { seconds }).ok_or_else(|| {
            let (least, most) = ALLOWED_SECONDS.into_inner();
            Error::usage(format!("`{text}` cannot be {VARIABLE}"))
                .help(format!("give a whole number from {least} to {most}"))
        })
    }

    pub fn length(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    pub fn heartbeat(self) -> Duration {
        self.length() / 8
    }

    /// Whether a run lets its Terraform go on, interrupts it or kills it, this long after its last
    /// heartbeat.
    pub fn order(self, silence: Duration) -> CommandOrder {
        if silence >= self.length() * 5 / 4 {
            CommandOrder::Kill
        } else if silence >= self.length() {
            CommandOrder::Interrupt
        } else {
            CommandOrder::Run
        }
    }

    /// How much longer others must wait. Zero once the lease has run out, margin included.
    pub fn remaining(self, silence: Duration) -> Duration {
        (self.length() * 3 / 2 + CLOCK_STEP).saturating_sub(silence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terraform_is_killed_before_anyone_else_is_let_in() {
        for seconds in ALLOWED_SECONDS {
            let lease = Lease { seconds };
            let let_in = lease.remaining(Duration::ZERO) - CLOCK_STEP;
            assert_eq!(
                lease.order(let_in - Duration::from_millis(500)),
                CommandOrder::Kill
            );
            assert_eq!(lease.order(lease.length()), CommandOrder::Interrupt);
            assert_eq!(lease.order(lease.heartbeat() * 7), CommandOrder::Run);
        }
    }
}
