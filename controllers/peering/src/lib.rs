//! The VpcPeering controller.
