//! Drives the scheduler and the lifecycles in virtual time.
