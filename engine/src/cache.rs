//! A large run waits for memory more than it computes, unless what is needed soon is asked for early.

/// About as many loads from memory as a processor can have under way.
pub const BATCH: usize = 32;

/// Asks the processor to bring `value` into its cache. It changes nothing but time.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..=(size_of::<T>().saturating_sub(align_of::<T>())).div_ceil(64) {
        let offset = (line * 64).min(size_of::<T>().saturating_sub(1));
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads a value nor faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset)) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
