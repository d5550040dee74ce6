//! Posts the outcomes of several stacks to the comment that they share in one edit, which takes four
//! requests however many stacks it has.

use std::time::Duration;

use futures_util::future::join;
use tokio::sync::oneshot;

use super::comment;
use crate::deploy::RunContext;
use crate::ui;

/// The longest that an outcome waits.
const INTERVAL: Duration = Duration::from_secs(15);

/// Runs `work`, and posts what it leaves in the run's outbox: now and then, and when it ends.
pub async fn while_posting<T>(run: &RunContext, work: impl Future<Output = T>) -> T {
    let (working, mut ended) = oneshot::channel::<()>();
    let work = async {
        let _working = working;
        work.await
    };
    let posting = async {
        while tokio::time::timeout(INTERVAL, &mut ended).await.is_err() {
            post(run).await;
        }
        post(run).await;
    };
    join(work, posting).await.0
}

/// Posts all that waits. What happened to the stacks decides the exit code, so a failure is a warning.
pub async fn post(run: &RunContext) {
    let Some(unposted) = &run.unposted else {
        return;
    };
    let all = std::mem::take(&mut *unposted.lock().await);
    for (pull, applied) in all {
        comment::post_applied(run, pull, &applied)
            .await
            .unwrap_or_else(ui::warn);
    }
}
