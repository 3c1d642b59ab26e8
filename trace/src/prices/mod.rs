//! Readers for spot price histories and availability traces.
