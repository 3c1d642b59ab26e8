//! The FairCloud auction, after Fonseca.
