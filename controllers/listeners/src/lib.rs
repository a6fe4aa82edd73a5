//! The ListenerSet and EnvoyFleet controller.
