//! Checkpointing and migration on spot instances, after Yi, Andrzejak and Kondo.
