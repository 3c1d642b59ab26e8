//! Deadline plans on spot instances, after Gong, He and Zhou.
