//! marline's Kubernetes kinds, and the fields it uses of other projects' kinds.
