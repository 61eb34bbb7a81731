//! A hint to the processor's cache.

const CACHE_LINE_BYTES: usize = 64;

/// Starts to load a value into the cache. Between two ticks of a bot, the kernel's work for all the
/// others has pushed it out, and waiting for each line in turn is most of what a tick costs us.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    for offset in (0..size_of_val(value) + CACHE_LINE_BYTES - 1).step_by(CACHE_LINE_BYTES) {
        let _line = start.wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch reads nothing, and every x86-64 processor has it.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(_line);
        }
    }
}
