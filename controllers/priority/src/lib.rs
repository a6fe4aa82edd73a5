//! The PriorityNamespacePolicy controller.
