//! The run folder: tables, summary and plots.
