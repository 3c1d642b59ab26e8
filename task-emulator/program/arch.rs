//! What a C library would give, for each processor: the entry point, system calls, and the routines that the compiler
//! calls by itself.

use core::arch::{asm, naked_asm};

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("GloudSim runs on Linux, on x86-64 or AArch64");

pub mod number {
    const fn pick(x86_64: usize, aarch64: usize) -> usize {
        if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
    }

    pub const CLOCK_GETTIME: usize = pick(228, 113);
    pub const CLONE: usize = pick(56, 220);
    pub const CLOSE: usize = pick(3, 57);
    pub const CLOSE_RANGE: usize = 436;
    pub const EXIT_GROUP: usize = pick(231, 94);
    pub const GETPID: usize = pick(39, 172);
    pub const MMAP: usize = pick(9, 222);
    pub const OPENAT: usize = pick(257, 56);
    pub const PPOLL: usize = pick(271, 73);
    pub const PRCTL: usize = pick(157, 167);
    pub const PREAD: usize = pick(17, 67);
    pub const SETPGID: usize = pick(109, 154);
    pub const SETSID: usize = pick(112, 157);
    pub const SIGACTION: usize = pick(13, 134);
    pub const SIGPROCMASK: usize = pick(14, 135);
    pub const SIGRETURN: usize = pick(15, 139);
    pub const WRITE: usize = pick(1, 64);
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov rdi, rsp", "call {}", sym crate::start);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x0, sp", "bl {}", sym crate::start);
}

#[unsafe(naked)]
pub extern "C" fn return_from_signal() -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov eax, {}", "syscall", const number::SIGRETURN);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x8, {}", "svc 0", const number::SIGRETURN);
}

/// # Safety
/// The call must be sound with these arguments.
pub unsafe fn syscall(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the kernel's calling convention.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c, in("x3") d, in("x4") e,
            in("x5") f, options(nostack));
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
