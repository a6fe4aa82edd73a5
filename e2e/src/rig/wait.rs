//! Waiting on conditions.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// Generous, because it only delays a failure, and tests share the machine.
pub(super) const DEADLINE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Repeats `check` until it succeeds, for up to a minute, and otherwise reports its last error.
pub async fn eventually<T, F>(what: &str, check: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    eventually_within(what, DEADLINE, check).await
}

/// [`eventually`] with a deadline of the caller's choice.
pub async fn eventually_within<T, F>(what: &str, limit: Duration, mut check: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(10);
    let mut last = anyhow!("the first check never returned");
    while Instant::now() < deadline {
        match timeout_at(deadline, check()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last = error,
            Err(_) => break,
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
    Err(last.context(format!("waited {limit:?} in vain: {what}")))
}

/// Repeats `check` for `duration`, and fails as soon as it does.
pub async fn stays<T, F>(what: &str, duration: Duration, mut check: impl FnMut() -> F) -> Result<()>
where
    F: Future<Output = Result<T>>,
{
    let started = Instant::now();
    loop {
        let is_last = started.elapsed() >= duration;
        check().await.with_context(|| format!("no longer so after {:.1?}: {what}", started.elapsed()))?;
        if is_last {
            return Ok(());
        }
        sleep(LONGEST_PAUSE.min(duration / 10)).await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    const SHORT: Duration = Duration::from_millis(30);

    #[tokio::test]
    async fn a_missed_deadline_reports_the_last_error() {
        let error = eventually_within("rain", SHORT, || ready(Err::<(), _>(anyhow!("dry")))).await;
        assert_eq!(format!("{:#}", error.unwrap_err()), "waited 30ms in vain: rain: dry");
    }

    #[tokio::test]
    async fn a_check_that_hangs_misses_the_deadline() {
        assert!(eventually_within("rain", SHORT, pending::<Result<()>>).await.is_err());
    }

    #[tokio::test]
    async fn stays_fails_on_a_later_lapse() {
        let mut answers = [Ok(()), Err(anyhow!("wet"))].into_iter();
        assert!(stays("dry", DEADLINE, || ready(answers.next().unwrap())).await.is_err());
    }
}
