//! From faults and the Envoys' answers to what is written: statuses, a Service's claim, and a fleet's ports.

mod answers;
mod fleet;
mod gateway;
mod listener;
mod ports;
mod service;
mod set;
mod words;

pub(crate) use self::{
    answers::fleet_id,
    fleet::{FleetView, MANY_TLS_HOSTS, fleet_status},
    gateway::{GatewayView, ParentView, PolicyView, SeatView, Subject, report},
    listener::{ListenerView, PortTrouble, TenantView, has_reason},
    ports::{next_ports, port_additions, wanted_ports, with_ports},
    service::{claimed_ports, is_ours, repeat_readiness, serve, withdraw},
    set::{next_certificate_date, set_status},
};
pub use self::{
    answers::{Acknowledged, Answers},
    gateway::GatewayReport,
    service::open_claim,
};
