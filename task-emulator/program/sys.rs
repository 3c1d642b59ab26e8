//! The system calls that a task makes.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::arch::{self, number, syscall};
use crate::protocol::{ORDER_SIGNAL, Order};

pub type Errno = i32;

const EINTR: Errno = 4;
pub const EINVAL: Errno = 22;
const EPIPE: Errno = 32;
pub const ENODATA: Errno = 61;

const SIGKILL: usize = 9;
const SIGCHLD: usize = 17;
const SIGCONT: i32 = 18;
const AT_FDCWD: usize = -100isize as usize;
const STDOUT: usize = 1;

/// What the signal handler leaves for [`wait`]: the word of an order, or one of these two, which are no orders.
static HEARD: AtomicU64 = AtomicU64::new(0);
const NOTHING: u64 = u64::MAX;
const CONTINUED: u64 = u64::MAX - 1;

/// Makes a system call.
///
/// # Safety
/// Every pointer among the arguments must be valid for what the call does with it.
unsafe fn call<const N: usize>(number: usize, arguments: [usize; N]) -> Result<usize, Errno> {
    // SAFETY: the caller's promise.
    match unsafe { syscall(number, core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0))) } {
        error @ -4095..0 => Err(-error as Errno),
        value => Ok(value as usize),
    }
}

pub fn exit(status: Errno) -> ! {
    loop {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(number::EXIT_GROUP, [status as usize]) };
    }
}

pub fn pid() -> u64 {
    // SAFETY: takes no pointer.
    unsafe { call(number::GETPID, []) }.unwrap_or(0) as u64
}

pub fn die_with_parent() {
    const PR_SET_PDEATHSIG: usize = 1;
    // SAFETY: takes no pointer.
    let _ = unsafe { call(number::PRCTL, [PR_SET_PDEATHSIG, SIGKILL]) };
}

/// Lets go of all that the agent passed on but its pipe, and makes ready for orders.
pub fn isolate(session: bool) {
    const SIG_SETMASK: usize = 2;
    const SA_SIGINFO_AND_RESTORER: usize = 0x0400_0004;
    const O_WRONLY: usize = 1;
    die_with_parent();
    let all = usize::MAX;
    let action =
        [hear as *const () as usize, SA_SIGINFO_AND_RESTORER, arch::return_from_signal as *const () as usize, all];
    // SAFETY: the pointers are to C strings, and to a mask and an action as the kernel lays them out. A step that fails
    // leaves a task that still runs.
    unsafe {
        let _ = call(number::SIGPROCMASK, [SIG_SETMASK, &raw const all as usize, 0, 8]);
        for signal in [ORDER_SIGNAL, SIGCONT] {
            let _ = call(number::SIGACTION, [signal as usize, action.as_ptr() as usize, 0, 8]);
        }
        // Either keeps a terminal's Ctrl-C away. A session can cost a scheduling group, so it is not the rule.
        let _ = call(if session { number::SETSID } else { number::SETPGID }, []);
        drop([File(0), File(2)]);
        let _ = call(number::CLOSE_RANGE, [3, u32::MAX as usize]);
        // Short of memory, the kernel is to kill a task and not the agent.
        let score = c"/proc/self/oom_score_adj".as_ptr() as usize;
        if let Ok(file) = call(number::OPENAT, [AT_FDCWD, score, O_WRONLY]).map(File) {
            let _ = call(number::WRITE, [file.0, c"1000".as_ptr() as usize, 4]);
        }
    }
}

/// Forks a child of this process's parent. Returns 0 in the copy.
pub fn fork_sibling() -> Result<usize, Errno> {
    const CLONE_PARENT: usize = 0x8000;
    // SAFETY: takes no pointer, and there is one thread.
    unsafe { call(number::CLONE, [CLONE_PARENT | SIGCHLD]) }
}

#[derive(Clone, Copy)]
pub enum Clock {
    Calendar = 0,
    Steady = 1,
    Cpu = 3,
}

/// The time in microseconds.
pub fn now(clock: Clock) -> u64 {
    let mut time = [0u64; 2];
    // SAFETY: `time` is a timespec.
    let _ = unsafe { call(number::CLOCK_GETTIME, [clock as usize, time.as_mut_ptr() as usize]) };
    microseconds(time)
}

fn microseconds([seconds, nanoseconds]: [u64; 2]) -> u64 {
    seconds * 1_000_000 + nanoseconds / 1000
}

/// Why a sleep ended.
#[derive(Clone, Copy)]
pub enum Wake {
    Elapsed,
    Ordered(Order),
    /// The process was stopped after it had slept so long, and has been continued.
    Continued {
        slept: u64,
    },
}

pub fn sleep(time: u64) -> Wake {
    // The kernel writes back what is left at the moment of a stop, which no other sleep that signals can end does.
    let mut left = [time / 1_000_000, time % 1_000_000 * 1000];
    match wait(&mut [], Some(&mut left)) {
        CONTINUED => Wake::Continued { slept: time.saturating_sub(microseconds(left)) },
        word => Order::from_word(word).map_or(Wake::Elapsed, Wake::Ordered),
    }
}

/// Waits for an order, and exits if the agent goes away. A restore can outlast the agent that began it.
pub fn await_order() -> Order {
    loop {
        if let Some(order) = Order::from_word(wait(&mut [[STDOUT as u32, 0]], None)) {
            return order;
        }
    }
}

/// Lets one signal in. Signals are blocked at all other times.
fn wait(pipes: &mut [[u32; 2]], timeout: Option<&mut [u64; 2]>) -> u64 {
    let (timeout, unblocked) = (timeout.map_or(0, |time| time.as_mut_ptr() as usize), 0usize);
    HEARD.store(NOTHING, Relaxed);
    let arguments = [pipes.as_mut_ptr() as usize, pipes.len(), timeout, &raw const unblocked as usize, 8];
    // SAFETY: `pipes` holds pollfds, and `timeout` is null or a timespec.
    match unsafe { call(number::PPOLL, arguments) } {
        Ok(0) | Err(EINTR) => HEARD.load(Relaxed),
        Ok(_) => exit(EPIPE),
        Err(error) => exit(error),
    }
}

unsafe extern "C" fn hear(signal: i32, info: *const [u64; 4]) {
    // SAFETY: the kernel passes a siginfo, whose fourth word is the value of a queued signal.
    HEARD.store(if signal == SIGCONT { CONTINUED } else { unsafe { (*info)[3] } }, Relaxed);
}

/// Writes to the agent's pipe.
pub fn tell(words: &[u64]) -> Result<usize, Errno> {
    // SAFETY: the pointer and size are those of `words`.
    unsafe { call(number::WRITE, [STDOUT, words.as_ptr() as usize, size_of_val(words)]) }
}

/// Private pages that are never freed.
pub fn allocate(words: usize) -> Result<&'static mut [u64], Errno> {
    const READ_WRITE: usize = 3;
    const PRIVATE_ANONYMOUS_POPULATE: usize = 0x8022;
    // SAFETY: a new mapping of this size is zeroed, aligned and nobody else's.
    unsafe {
        let address = call(number::MMAP, [0, words * 8, READ_WRITE, PRIVATE_ANONYMOUS_POPULATE, usize::MAX])?;
        Ok(core::slice::from_raw_parts_mut(address as *mut u64, words))
    }
}

pub struct File(usize);

impl File {
    pub fn open(folder: Option<&File>, path: &CStr) -> Result<File, Errno> {
        // SAFETY: `path` is a C string.
        unsafe { call(number::OPENAT, [folder.map_or(AT_FDCWD, |folder| folder.0), path.as_ptr() as usize]) }.map(File)
    }

    /// Reads at `offset`. That and the result count words.
    pub fn read_at(&self, words: &mut [u64], offset: usize) -> Result<usize, Errno> {
        // SAFETY: the pointer and size are those of `words`.
        Ok(unsafe { call(number::PREAD, [self.0, words.as_mut_ptr() as usize, size_of_val(words), offset * 8]) }? / 8)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(number::CLOSE, [self.0]) };
    }
}
