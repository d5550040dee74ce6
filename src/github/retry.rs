//! Whether a reply is worth another try, and when.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

pub const ATTEMPTS: u32 = 4;

/// The most that one request waits, in all, for rate limits to lift.
pub const LONGEST_WAIT: Duration = Duration::from_secs(200);

/// The wait after the nth failure, counted from 1. Jitter keeps a matrix of jobs out of step.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(fastrand::u64(200..300) << failures)
}

/// Reads how long GitHub wants us to wait. None if the reply is not about a rate limit.
/// `nth` counts such replies to this request, from 1.
pub fn rate_limit(
    status: StatusCode,
    headers: &HeaderMap,
    message: &str,
    nth: u32,
    now: jiff::Timestamp,
) -> Option<Duration> {
    if !matches!(status.as_u16(), 403 | 429) {
        return None;
    }
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u32>().ok();
    let spent = number("x-ratelimit-remaining") == Some(0);
    let seconds = if let Some(seconds) = number("retry-after") {
        seconds.into()
    } else if let Some(reset) = number("x-ratelimit-reset")
        && spent
    {
        (i64::from(reset) - now.as_second()).max(0) as u64 + 1
    } else if status == 429 || message.to_lowercase().contains("rate limit") {
        30 << nth
    } else {
        return None;
    };
    Some(Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&str, &str)], message: &str, nth: u32) -> Option<u64> {
        let pairs = headers.iter();
        let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let now = jiff::Timestamp::from_second(1000).unwrap();
        let status = StatusCode::from_u16(status).unwrap();
        rate_limit(status, &headers.collect(), message, nth, now).map(|wait| wait.as_secs())
    }

    #[test]
    fn the_wait_is_the_one_github_asks_for() {
        let reset = ("x-ratelimit-reset", "1010");
        let (spent, left) = (
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-remaining", "9"),
        );
        assert_eq!(
            wait(403, &[("retry-after", "7"), spent, reset], "", 1),
            Some(7)
        );
        assert_eq!(wait(403, &[spent, reset], "", 1), Some(11));
        assert_eq!(
            wait(403, &[spent, ("x-ratelimit-reset", "5")], "", 1),
            Some(1)
        );
        assert_eq!(
            wait(403, &[left, reset], "a secondary rate limit", 1),
            Some(60)
        );
        assert_eq!(wait(429, &[], "", 2), Some(120));
        assert_eq!(wait(403, &[left, reset], "Forbidden", 1), None);
        assert_eq!(wait(200, &[spent, reset], "", 1), None);
    }
}
