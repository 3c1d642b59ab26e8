//! Drives task lifecycles live.
