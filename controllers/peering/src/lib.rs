//! The VpcPeering controller.
//!
//! ```text
//!  VpcPeering, Vpc, Subnet ──▶ Cluster ──observe(seeds)──▶ Observed ──plan──▶ Plan ──▶ controller
//!  Pod, VirtualMachine, …      (stores)    some VPCs and              (pure)     └───▶ webhooks
//!                                          their neighbours
//! ```
//!
//! A change names some [`Seed`]s. [`Cluster::observe`] gathers those VPCs and their peers, and a plan looks further
//! only along links that are not at rest, whatever else the cluster holds. [`plan`] decides everything: which links stand,
//! their addresses, the three layers, and every status. The controller makes the writes; the webhooks ask
//! the same planner what a change would do, and which routes a new pod needs.
//!
//! The commands fill a [`Cluster`] by hand and let it [`settle`](Cluster::settle). [`trace`] follows packets
//! through what is written, and [`import`] turns hand-made links into declarations.

mod controller;
pub mod cozystack;
pub mod import;
mod marks;
mod observe;
mod offline;
mod ovn;
mod plan;
mod settings;
pub mod trace;
mod webhook;

pub use controller::spawn;
pub use marks::{subnet_lists_in_use, vpc_lists_in_use};
pub use observe::{Cluster, Observed, Seed, names::subnet_name};
pub use offline::machine_routes;
pub use plan::{About, Finding, PeeringPlan, Plan, Update, plan};
pub use settings::Settings;
pub use webhook::webhooks;
