//! The runtimes that are off Lambda's list of supported ones.

/// Each with the days on which it was deprecated, on which Lambda stops creating functions with it,
/// and on which it stops updating them. They are AWS's, as cfn-lint 1.64 lists them.
const DEPRECATED: [(&str, [&str; 3]); 21] = [
    ("python2.7", ["2021-07-15", "2021-07-15", "2022-05-30"]),
    ("python3.6", ["2022-07-18", "2022-07-18", "2022-08-29"]),
    ("python3.7", ["2023-12-04", "2024-01-09", "2027-08-31"]),
    ("python3.8", ["2024-10-14", "2027-07-29", "2027-08-31"]),
    ("python3.9", ["2025-12-15", "2027-07-29", "2027-08-31"]),
    ("python3.10", ["2026-10-31", "2027-07-29", "2027-08-31"]),
    ("nodejs10.x", ["2021-07-30", "2021-07-30", "2022-02-14"]),
    ("nodejs12.x", ["2023-03-31", "2023-03-31", "2023-04-30"]),
    ("nodejs14.x", ["2023-12-04", "2024-01-09", "2027-08-31"]),
    ("nodejs16.x", ["2024-06-12", "2027-07-29", "2027-08-31"]),
    ("nodejs18.x", ["2025-09-01", "2027-07-29", "2027-08-31"]),
    ("nodejs20.x", ["2026-04-30", "2027-07-29", "2027-08-31"]),
    ("java8", ["2024-01-08", "2024-02-08", "2027-08-31"]),
    ("dotnetcore3.1", ["2023-04-03", "2023-04-03", "2023-05-03"]),
    ("dotnet6", ["2024-12-20", "2027-07-29", "2027-08-31"]),
    ("dotnet8", ["2026-11-10", "2027-07-29", "2027-08-31"]),
    ("ruby2.7", ["2023-12-07", "2024-01-09", "2027-08-31"]),
    ("ruby3.2", ["2026-03-31", "2027-07-29", "2027-08-31"]),
    ("go1.x", ["2024-01-08", "2024-02-08", "2027-08-31"]),
    ("provided", ["2024-01-08", "2024-02-08", "2027-08-31"]),
    ("provided.al2", ["2026-07-31", "2027-07-29", "2027-08-31"]),
];

/// Says that a runtime is deprecated, with its dates, in a sentence without a full stop.
pub fn deprecation(id: &str) -> Option<String> {
    let (_, [deprecated, creates, updates]) = DEPRECATED.iter().find(|(known, _)| *known == id)?;
    Some(format!(
        "`{id}` is deprecated since {deprecated}, and by AWS's schedule Lambda refuses new functions \
         with it from {creates} and updates from {updates}"
    ))
}
