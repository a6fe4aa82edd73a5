//! The status of a Service, which other controllers write to as well.

use std::collections::HashSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Service, ServiceStatus};
use marline_api::Condition;
use marline_kit::{Keeper, Key, Next, Obstacle, Outcome, Reason, Severity, Store, Writer, stamp};
use parking_lot::Mutex;
use tracing::warn;

use super::publish::is_pending;
use crate::{source::SERVED, status::is_ours};

pub struct ServiceStatuses {
    writer: Writer,
    keeper: Keeper,
    services: Store<Service>,
    /// The Services whose present truce has had its Event.
    contested: Mutex<HashSet<Key>>,
}

impl ServiceStatuses {
    pub fn new(writer: Writer, services: &Store<Service>) -> Self {
        let keeper = Keeper::new(writer.clone());
        Self { writer, keeper, services: services.clone(), contested: Mutex::default() }
    }

    pub fn forget(&self, key: &Key) {
        self.contested.lock().remove(key);
    }

    pub async fn write(&self, service: &Service, mut status: ServiceStatus) -> Outcome {
        let before = service.status.clone().unwrap_or_default();
        let previous = before.conditions.as_deref().unwrap_or_default();
        for condition in status.conditions.iter_mut().flatten().filter(|it| is_ours(&it.type_)) {
            stamp(condition, previous, Timestamp::now());
        }
        if status == before {
            return Ok(Next::OnChange);
        }
        let version = match self.keeper.replace_status(service, serde_json::to_value(&status)?).await {
            Ok(version) => version,
            Err(obstacle) => {
                self.report_fight(service, &obstacle).await;
                return obstacle.outcome();
            }
        };
        self.forget(&Key::of(service));
        let news = served(&status).filter(|now| {
            served(&before).is_none_or(|was| (&was.reason, &was.message) != (&now.reason, &now.message))
        });
        if let Some(news) = news {
            let severity =
                if news.status == "True" || is_pending(news) { Severity::Normal } else { Severity::Warning };
            self.writer.event(service, severity, &news.reason, &news.message).await;
        }
        self.services.shows(version).await;
        Ok(Next::OnChange)
    }

    /// The status is what is fought over, so an Event has to say it.
    async fn report_fight(&self, service: &Service, obstacle: &Obstacle) {
        let (key, Obstacle::Contested { manager, .. }) = (Key::of(service), obstacle) else { return };
        if self.contested.lock().insert(key.clone()) {
            let reason = Reason::FieldContested.into();
            let message = format!(
                "{manager} keeps undoing the status of Service {key}: make it leave this Service alone"
            );
            warn!(reason, "{message}");
            self.writer.event(service, Severity::Warning, reason, &message).await;
        }
    }
}

fn served(status: &ServiceStatus) -> Option<&Condition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == SERVED)
}
