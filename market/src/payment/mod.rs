//! Minimum-payment allocation, after Di, Wang, Kondo and Han.
