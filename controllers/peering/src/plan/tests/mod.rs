//! The planner against a cluster in memory, in which every planned write succeeds and is acknowledged.

mod adoption;
mod golden;
mod guests;
mod import;
mod interconnect;
mod limits;
mod packets;
mod properties;
mod reasons;
mod trace;
mod transit;
mod webhook;
mod world;
