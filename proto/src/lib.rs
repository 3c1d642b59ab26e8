//! The gRPC contract between master and agents.
