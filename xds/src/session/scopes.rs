//! Getting scopes to Envoy before the listeners that use them take traffic.

use std::mem;

use super::Session;
use crate::resource::Kind;

impl Session {
    /// A listener waits for its scopes only if it is the first to use any. For the others, the scopes and their
    /// tables must be there before it is. Returns whether the listeners may go.
    pub(super) fn lead_with_scopes(&mut self) -> bool {
        if self.of(Kind::Scope).is_open && self.of(Kind::Listener).may_have_due() {
            let due = self.of(Kind::Scope).take_due();
            self.early_scopes.extend(due.iter().map(|it| it.key.name.clone()));
            if !due.is_empty() {
                self.send(Kind::Scope, due, &[]);
            }
        }
        if self.early_scopes.is_empty() {
            return true;
        }
        if self.of(Kind::Scope).in_flight == 0 {
            self.send_due(Kind::Routes);
        }
        let have_arrived = self.of(Kind::Scope).in_flight + self.of(Kind::Routes).in_flight == 0;
        if have_arrived {
            // If no listener was using any, Envoy has thrown them away.
            for name in mem::take(&mut self.early_scopes) {
                self.of(Kind::Scope).resend(&name);
            }
        }
        have_arrived
    }

    /// Whether an Envoy that serves already has scopes coming, and has taken none yet. A scope's table has its name.
    pub(super) fn is_new_to_scopes(&self) -> bool {
        let [listeners, scopes, routes] =
            [Kind::Listener, Kind::Scope, Kind::Routes].map(|kind| &self.subscriptions[kind as usize]);
        listeners.may_have_due()
            && scopes.wanted().next().is_some()
            && listeners.holds_any()
            && !scopes.wanted().any(|name| routes.is_asked(name))
    }

    /// Of several in one response, only the first would wait for the scopes, and the others would answer 404.
    pub(super) fn send_one_listener(&mut self) {
        if self.of(Kind::Listener).in_flight > 0 {
            return;
        }
        let mut due = self.of(Kind::Listener).take_due();
        if !due.is_empty() {
            for later in due.split_off(1) {
                self.of(Kind::Listener).resend(&later.key.name);
            }
            self.send(Kind::Listener, due, &[]);
        }
    }
}
