//! Reads alarms, and the calls and errors of the versions behind an alias.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use aws_sdk_cloudwatch::Client;
use aws_sdk_cloudwatch::config::interceptors::BeforeDeserializationInterceptorContextRef;
use aws_sdk_cloudwatch::config::{Builder, ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_cloudwatch::primitives::DateTime;
use aws_sdk_cloudwatch::types::{
    AlarmType, Dimension, Metric, MetricDataQuery, MetricStat, StateValue, StatusCode,
};
use aws_smithy_runtime_api::box_error::BoxError;
use jiff::{SignedDuration, Timestamp};

use super::lambda::short_name;
use super::{Access, AwsFailure};
use crate::error::{Error, Result};

const PERIOD_SECONDS: i32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlarmState {
    Ok,
    Red,
    NoData,
}

/// What one version has done behind an alias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub calls: u64,
    pub errors: u64,
    /// The start of the last minute that has calls.
    pub last_minute: Option<Timestamp>,
}

pub struct CloudWatch {
    access: Access,
    clock: Clock,
}

/// By how many seconds CloudWatch's clock was ahead of this machine's in its last reply.
#[derive(Clone, Debug, Default)]
struct Clock(Arc<AtomicI64>);

impl Intercept for Clock {
    fn name(&self) -> &'static str {
        "Clock"
    }

    fn read_before_deserialization(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let date = context.response().headers().get("date");
        if let Some(Ok(theirs)) = date.map(jiff::fmt::rfc2822::parse) {
            let ahead = theirs.timestamp().duration_since(Timestamp::now());
            self.0.store(ahead.as_secs(), Relaxed);
        }
        Ok(())
    }
}

impl CloudWatch {
    pub fn new(access: &Access) -> Self {
        Self {
            access: access.clone(),
            clock: Clock::default(),
        }
    }

    /// The time by CloudWatch's clock, which is the one that stamps the metrics.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_secs(self.clock.0.load(Relaxed))
    }

    async fn client(&self, region: Option<&str>) -> Result<Client> {
        let settings = super::settings(&self.access, region).await?;
        let config = Builder::from(&settings.sdk).interceptor(self.clock.clone());
        Ok(Client::from_conf(config.build()))
    }

    /// The states of those alarms that exist.
    pub async fn alarms(
        &self,
        region: Option<&str>,
        names: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, AlarmState>> {
        let mut states = BTreeMap::new();
        // A call that names no alarm would describe them all.
        if names.is_empty() {
            return Ok(states);
        }
        let kinds = vec![
            AlarmType::MetricAlarm,
            AlarmType::CompositeAlarm,
            AlarmType::LogAlarm,
        ];
        let request = self.client(region).await?.describe_alarms();
        let request = request
            .set_alarm_names(Some(names.iter().cloned().collect()))
            .set_alarm_types(Some(kinds));
        let pages = request.into_paginator().send().try_collect().await;
        let pages = pages.map_err(|error| {
            AwsFailure::from(error).explain("cannot read the alarms", "cloudwatch:DescribeAlarms")
        })?;
        let mut note = |name: Option<&str>, state: Option<&StateValue>| {
            let state = match state {
                Some(StateValue::Ok) => AlarmState::Ok,
                Some(StateValue::Alarm) => AlarmState::Red,
                _ => AlarmState::NoData,
            };
            states.extend(name.map(|name| (name.to_owned(), state)));
        };
        for page in &pages {
            for alarm in page.metric_alarms() {
                note(alarm.alarm_name(), alarm.state_value());
            }
            for alarm in page.composite_alarms() {
                note(alarm.alarm_name(), alarm.state_value());
            }
            for alarm in page.log_alarms() {
                note(alarm.alarm_name(), alarm.state_value());
            }
        }
        Ok(states)
    }

    /// What each of two versions has done behind an alias since a time.
    pub async fn traffic(
        &self,
        function: &str,
        alias: &str,
        versions: [&str; 2],
        since: Timestamp,
    ) -> Result<[Traffic; 2]> {
        let name = short_name(function);
        let headline = || format!("cannot read the metrics of `{name}:{alias}`");
        let mut request = self
            .client(super::lambda::region_of(function))
            .await?
            .get_metric_data();
        for (side, version) in versions.into_iter().enumerate() {
            for (id, metric) in [("calls", "Invocations"), ("errors", "Errors")] {
                let sum = sum_by_minute(metric, name, alias, version);
                let query = MetricDataQuery::builder()
                    .id(format!("{id}_{side}"))
                    .metric_stat(sum);
                request = request.metric_data_queries(query.build());
            }
        }
        // The end is exclusive, and must lie after the newest minute by either clock.
        let end = self.now() + SignedDuration::from_mins(5);
        let request = request
            .start_time(DateTime::from_secs(since.as_second()))
            .end_time(DateTime::from_secs(end.as_second()));
        let reply = request.send().await;
        let reply = reply.map_err(|error| {
            AwsFailure::from(error).explain(headline(), "cloudwatch:GetMetricData")
        })?;
        let result = |id: String| {
            let found = reply
                .metric_data_results()
                .iter()
                .find(|result| result.id() == Some(&id));
            let complete =
                found.filter(|result| result.status_code() == Some(&StatusCode::Complete));
            complete.ok_or_else(|| {
                Error::new(headline()).detail("CloudWatch gave only a part of them.")
            })
        };
        let traffic = |side: usize| {
            let (calls, errors) = (
                result(format!("calls_{side}"))?,
                result(format!("errors_{side}"))?,
            );
            let last = calls.timestamps().iter().map(DateTime::secs).max();
            Result::<_>::Ok(Traffic {
                calls: calls.values().iter().sum::<f64>() as u64,
                errors: errors.values().iter().sum::<f64>() as u64,
                last_minute: last.and_then(|second| Timestamp::from_second(second).ok()),
            })
        };
        Ok([traffic(0)?, traffic(1)?])
    }
}

fn sum_by_minute(metric: &str, function: &str, alias: &str, version: &str) -> MetricStat {
    let dimension = |name: &str, value: &str| Dimension::builder().name(name).value(value).build();
    let metric = Metric::builder()
        .namespace("AWS/Lambda")
        .metric_name(metric)
        .dimensions(dimension("FunctionName", function))
        .dimensions(dimension("Resource", &format!("{function}:{alias}")))
        .dimensions(dimension("ExecutedVersion", version));
    MetricStat::builder()
        .metric(metric.build())
        .period(PERIOD_SECONDS)
        .stat("Sum")
        .build()
}
