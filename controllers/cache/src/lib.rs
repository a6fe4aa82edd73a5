//! The CacheTrackingPolicy controller.
