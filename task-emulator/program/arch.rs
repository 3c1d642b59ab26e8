//! What a C library would give, for Linux on x86-64: the entry point, system calls, and the routines that the compiler
//! calls by itself.

use core::arch::{asm, naked_asm};

pub mod number {
    pub const CLOCK_GETTIME: usize = 228;
    pub const CLONE: usize = 56;
    pub const CLOSE: usize = 3;
    pub const CLOSE_RANGE: usize = 436;
    pub const EXIT_GROUP: usize = 231;
    pub const GETPID: usize = 39;
    pub const MMAP: usize = 9;
    pub const OPENAT: usize = 257;
    pub const PPOLL: usize = 271;
    pub const PRCTL: usize = 157;
    pub const PREAD: usize = 17;
    pub const SETPGID: usize = 109;
    pub const SETSID: usize = 112;
    pub const SIGACTION: usize = 13;
    pub const SIGPROCMASK: usize = 14;
    pub const SIGRETURN: usize = 15;
    pub const WRITE: usize = 1;
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!("mov rdi, rsp", "call {}", sym crate::start);
}

#[unsafe(naked)]
pub extern "C" fn return_from_signal() -> ! {
    naked_asm!("mov eax, {}", "syscall", const number::SIGRETURN);
}

/// # Safety
/// The call must be sound with these arguments.
pub unsafe fn syscall(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the kernel's calling convention.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

// The accesses are volatile so that the compiler cannot turn these loops into calls to themselves.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    // SAFETY: C's contract for this function.
    (0..count).for_each(|index| unsafe { to.add(index).write_volatile(*from.add(index)) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, count: usize) -> *mut u8 {
    // SAFETY: C's contract for this function.
    (0..count).for_each(|index| unsafe { to.add(index).write_volatile(byte as u8) });
    to
}

/// The prebuilt `core` names this, though nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
