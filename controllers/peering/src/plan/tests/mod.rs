//! The planner against a cluster in memory, in which every planned write succeeds and is acknowledged.

mod adoption;
mod advice;
mod golden;
mod guests;
mod import;
mod interconnect;
mod limits;
mod neighbours;
mod packets;
mod properties;
mod random;
mod reasons;
mod rules;
mod scope;
mod steps;
mod trace;
mod transit;
mod webhook;
mod world;
