//! A small toolkit for kube-rs operators.
