//! Cores, and what a process has used.

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The cores that the benchmark was started on.
pub(crate) static CORES: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let allowed = sched_getaffinity(THIS_THREAD).unwrap();
    let cores: Vec<_> = (0..CpuSet::count())
        .filter(|&core| allowed.is_set(core).unwrap())
        .collect();
    assert!(cores.len() >= 2, "the benchmark needs two cores");
    cores
});

/// Confines this thread, and whatever it starts, to the last core.
pub(crate) fn use_load_core() {
    confine_to(&CORES[CORES.len() - 1..]);
}

/// Confines whatever `start` starts to the first `count` cores.
pub(crate) fn on_proxy_cores<T>(count: usize, start: impl FnOnce() -> T) -> T {
    confine_to(&CORES[..count]);
    let started = start();
    use_load_core();
    started
}

fn confine_to(cores: &[usize]) {
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core).unwrap());
    sched_setaffinity(THIS_THREAD, &set).unwrap();
}

/// User and system time, over all threads.
pub(crate) fn cpu_time(pid: u32) -> Duration {
    let clock = clock_getcpuclockid(Pid::from_raw(pid.cast_signed())).unwrap();
    clock.now().unwrap().into()
}

/// A size in `/proc/PID/status`, such as `VmRSS`, in KiB.
pub(crate) fn memory(pid: u32, field: &str) -> f64 {
    let size = proc_field(&format!("{pid}/status"), field);
    size.trim_end_matches(" kB").parse().unwrap()
}

pub(crate) fn describe() -> String {
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let release = kernel.trim().split('-').next().unwrap();
    let model = proc_field("cpuinfo", "model name");
    format!("{} cores of {model}, Linux {release}", CORES.len())
}

fn proc_field(file: &str, name: &str) -> String {
    let text = fs::read_to_string(format!("/proc/{file}")).unwrap();
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_once(':'));
    value
        .map_or("unknown", |(_, value)| value.trim())
        .to_owned()
}
