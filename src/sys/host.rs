//! This machine: its hardware, which names it, and its passing state, which only describes a run.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::{
    files,
    progress::{Progress, Size},
};
use crate::model::{digest::Sha256, platform::Platform, record::Host};

/// Above this share of time lost to other guests of the hypervisor, figures are doubtful.
const MAX_STEAL: f64 = 0.02;
/// Above this share of time used by other programs, figures are doubtful.
const MAX_OTHER_USE: f64 = 0.2;
const TICKS_PER_S: f64 = 100.0;

pub(super) fn read(path: &str) -> Option<String> {
    std::fs::read_to_string(path)
        .ok()
        .map(|text| text.trim().to_owned())
}

fn sysctl(name: &str) -> Option<String> {
    if !cfg!(target_os = "macos") {
        return None;
    }
    let mut command = std::process::Command::new("/usr/sbin/sysctl");
    let output = command.args(["-n", name]).output().ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The value of the first `key: value` line with this key.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim())
}

pub fn platform() -> Result<Platform> {
    let name = format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH);
    name.parse()
        .context("wasmdig does not run on this kind of machine")
}

pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn cpu_lacks(extension: &str) -> bool {
    #[cfg(target_arch = "x86_64")]
    match extension {
        "avx2" => !is_x86_feature_detected!("avx2"),
        "sse4.2" => !is_x86_feature_detected!("sse4.2"),
        _ => false,
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = extension;
        false
    }
}

/// All that decides which instructions code built for this CPU may use.
pub fn cpu_key() -> Sha256 {
    static KEY: LazyLock<Sha256> = LazyLock::new(|| {
        let info = read("/proc/cpuinfo").unwrap_or_default();
        let fields = [
            "model name",
            "cpu family",
            "model",
            "flags",
            "CPU implementer",
            "CPU part",
            "Features",
        ]
        .map(|key| field(&info, key));
        Sha256::of_value(&(
            std::env::consts::ARCH,
            fields,
            sysctl("machdep.cpu.brand_string"),
        ))
    });
    KEY.clone()
}

pub(super) fn memory_bytes() -> Option<f64> {
    let Some(info) = read("/proc/meminfo") else {
        return sysctl("hw.memsize")?.parse().ok();
    };
    let kib: f64 = field(&info, "MemTotal")?
        .trim_end_matches(" kB")
        .parse()
        .ok()?;
    Some(kib * 1024.0)
}

/// The first words of a CPU's name, as `amd-epyc-7763`.
fn short_cpu_name(cpu: &str) -> String {
    let plain = cpu.to_lowercase().replace("(r)", "").replace("(tm)", "");
    let words = plain
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words.take(3).collect::<Vec<_>>().join("-")
}

/// The name of an Arm core, for which Linux gives only its maker's number and its own.
fn arm_core_name(implementer: &str, part: &str) -> String {
    let name = match (implementer, part) {
        ("0x41", "0xd08") => "Arm Cortex-A72",
        ("0x41", "0xd0b") => "Arm Cortex-A76",
        ("0x41", "0xd0c") => "Arm Neoverse N1",
        ("0x41", "0xd40") => "Arm Neoverse V1",
        ("0x41", "0xd49") => "Arm Neoverse N2",
        ("0x41", "0xd4f") => "Arm Neoverse V2",
        ("0x41", "0xd84") => "Arm Neoverse V3",
        ("0x41", "0xd8e") => "Arm Neoverse N3",
        ("0x61", _) => "Apple silicon",
        ("0xc0", "0xac3" | "0xac4") => "AmpereOne",
        _ => return format!("Arm core {part} by maker {implementer}"),
    };
    name.to_owned()
}

/// The hardware, under `name` or one derived from it.
pub fn hardware(name: Option<&str>, platform: Platform) -> Host {
    hardware_from(&read("/proc/cpuinfo").unwrap_or_default(), name, platform)
}

fn hardware_from(info: &str, name: Option<&str>, platform: Platform) -> Host {
    let model @ [_, _, implementer, part] =
        ["cpu family", "model", "CPU implementer", "CPU part"].map(|key| field(info, key));
    let cpu = field(info, "model name")
        .map(str::to_owned)
        .or_else(|| Some(arm_core_name(implementer?, part?)))
        .or_else(|| sysctl("machdep.cpu.brand_string"))
        .unwrap_or(platform.to_string());
    // A scheduler may confine a job to a few cores; the machine still has them all.
    let listed = info
        .lines()
        .filter(|line| line.starts_with("processor"))
        .count();
    let cores = if listed > 0 { listed } else { threads() } as u32;
    let memory_gib = (memory_bytes().unwrap_or(0.0) / f64::from(1 << 30)).round() as u32;

    // Memory is left out of the name, as each kernel reserves a different amount.
    let digest = Sha256::of_value(&(&cpu, model, cores, platform));
    let derived_name = format!(
        "{}-{cores}c-{}",
        short_cpu_name(&cpu),
        &digest.as_str()[..4]
    );
    let host = name.map_or(derived_name, str::to_owned);
    Host {
        host,
        cpu,
        cores,
        memory_gib,
        platform: platform.to_string(),
    }
}

/// Whether its name was made from its hardware, and not chosen.
pub fn has_derived_name(host: &Host) -> bool {
    let start = format!("{}-{}c-", short_cpu_name(&host.cpu), host.cores);
    let digest = host.host.strip_prefix(&start);
    digest.is_some_and(|digest| digest.len() == 4)
}

/// A short digest that tells this machine from others with the same hardware, and reveals nothing.
pub fn machine() -> String {
    let facts = ["/etc/machine-id", "/proc/sys/kernel/hostname"].map(read);
    Sha256::of_value(&("wasmdig", facts, sysctl("kern.uuid"))).as_str()[..6].to_owned()
}

/// What may differ between two runs on one host.
#[derive(Debug, Clone, Serialize)]
pub struct HostState {
    machine: String,
    pub kernel: Option<String>,
    governor: Option<String>,
    boost: Option<bool>,
    affinity: Option<String>,
    load: Option<f64>,
}

/// Clock ticks over all cores.
#[derive(Debug, Clone, Copy)]
pub struct Ticks {
    all: f64,
    /// Those of every program. The kernel's work on interrupts, as for loopback traffic, is no one's.
    of_programs: f64,
    /// Those of this process, which under a server's load is busy itself.
    own: f64,
    stolen: f64,
}

impl Ticks {
    pub fn now() -> Option<Self> {
        let own = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).ok()?;
        Self::of(&read("/proc/stat")?, own)
    }

    fn of(stat: &str, own: Duration) -> Option<Self> {
        let counts: Vec<f64> = stat
            .lines()
            .next()?
            .split_whitespace()
            .skip(1)
            .take(8)
            .filter_map(|count| count.parse().ok())
            .collect();
        let [user, nice, system, _, _, _, _, stolen] = counts[..] else {
            return None;
        };
        Some(Self {
            all: counts.iter().sum(),
            of_programs: user + nice + system,
            own: own.as_secs_f64() * TICKS_PER_S,
            stolen,
        })
    }
}

/// The ticks that passed while processes were being measured, and those that went elsewhere.
#[derive(Default)]
pub struct Disturbance {
    all: f64,
    of_others: f64,
    stolen: f64,
}

impl Disturbance {
    /// Adds the time between two readings, in which our own children took `children_cpu_s`.
    pub fn add(&mut self, readings: [Option<Ticks>; 2], children_cpu_s: f64) {
        if let [Some(then), Some(now)] = readings {
            let ours = now.own - then.own + children_cpu_s * TICKS_PER_S;
            self.all += now.all - then.all;
            self.of_others += now.of_programs - then.of_programs - ours;
            self.stolen += now.stolen - then.stolen;
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        // Less than a second of ticks says nothing.
        if self.all < TICKS_PER_S {
            return Vec::new();
        }
        let (stolen, others) = (self.stolen / self.all, self.of_others / self.all);
        let steal = (stolen > MAX_STEAL).then(|| {
            format!(
                "steal time was {:.0}%: other guests of the hypervisor took the CPU",
                stolen * 100.0
            )
        });
        let busy = (others > MAX_OTHER_USE).then(|| {
            format!(
                "other programs used {:.0}% of the CPU; stop them for steadier figures",
                others * 100.0
            )
        });
        steal.into_iter().chain(busy).collect()
    }
}

impl HostState {
    pub fn now() -> Self {
        let turbo = || read("/sys/devices/system/cpu/intel_pstate/no_turbo").map(|off| off == "0");
        let load = read("/proc/loadavg").or_else(|| sysctl("vm.loadavg"));
        Self {
            machine: machine(),
            kernel: read("/proc/sys/kernel/osrelease").or_else(|| sysctl("kern.osrelease")),
            governor: read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            boost: read("/sys/devices/system/cpu/cpufreq/boost")
                .map(|on| on == "1")
                .or_else(turbo),
            affinity: read("/proc/self/status")
                .and_then(|status| field(&status, "Cpus_allowed_list").map(str::to_owned)),
            load: load.and_then(|text| text.split_whitespace().find_map(|word| word.parse().ok())),
        }
    }

    /// What is likely to disturb a run that starts now. The load average is not among it, as that
    /// tells of the last minute, in which wasmdig itself may have been built.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(governor) = self
            .governor
            .as_ref()
            .filter(|governor| *governor != "performance")
        {
            warnings.push(format!(
                "the CPU governor is `{governor}`; `performance` gives steadier figures"
            ));
        }
        if cfg!(target_os = "macos") {
            warnings.push(
                "macOS cannot hold turns to one core, and tells nothing of other programs' load; \
                 keep the machine idle and on mains power"
                    .to_owned(),
            );
        }
        if self.boost == Some(true) {
            warnings.push(
                "CPU boost is on, so speed follows temperature; turn it off for steadier figures"
                    .to_owned(),
            );
        }
        warnings
    }
}

/// How much the time of one fixed piece of work varies: its ninth decile over its first, less 1.
pub fn jitter() -> f64 {
    let time = |_| {
        let began = std::time::Instant::now();
        std::hint::black_box((0..2_000_000u64).fold(1u64, |sum, n| {
            std::hint::black_box(sum.wrapping_mul(31) ^ n)
        }));
        began.elapsed()
    };
    let mut times: Vec<_> = (0..50).map(time).collect();
    times.sort();
    times[45].div_duration_f64(times[5]) - 1.0
}

/// The lock that every wasmdig on this machine shares, whatever its home or `TMPDIR`.
pub fn default_lock() -> PathBuf {
    PathBuf::from("/tmp/wasmdig-timing.lock")
}

/// Waits until no other wasmdig is building or timing, and keeps them waiting until dropped.
pub fn claim(lock: &Path, progress: &dyn Progress) -> Result<File> {
    let file = files::lock(lock, || {
        let holder = files::lock_holder(lock).map_or(String::new(), |id| format!("pid {id}, "));
        progress.note(&format!(
            "waiting for another wasmdig on this machine to finish, as two at once would spoil \
             each other's timing ({holder}lock: {})",
            lock.display()
        ));
        progress.task("waiting for the timing lock", Size::UsuallyBrief)
    })?;
    files::record_lock_holder(lock);
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_machine_is_named_by_its_core() {
        let host = |part: &str| {
            let info = format!("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: {part}\n");
            hardware_from(&info, None, "linux-aarch64".parse().unwrap())
        };
        assert_eq!(host("0xd49").cpu, "Arm Neoverse N2");
        assert!(host("0xd49").host.starts_with("arm-neoverse-n2-1c-"));
        assert_eq!(host("0xfff").cpu, "Arm core 0xfff by maker 0x41");
    }

    #[test]
    fn only_the_work_of_other_programs_is_blamed_on_them() {
        let then = Ticks::of("cpu 0 0 0 0 0 0 0 0 0 0", Duration::ZERO);
        let warnings = |own_s, children_s| {
            // Ten seconds: programs took six, interrupts three, and one was idle.
            let stat = "cpu 400 0 200 100 0 50 250 0 0 0";
            let now = Ticks::of(stat, Duration::from_secs(own_s));
            let mut disturbance = Disturbance::default();
            disturbance.add([then, now], children_s);
            disturbance.warnings()
        };
        assert_eq!(warnings(3, 3.0), [""; 0]);
        assert_eq!(
            warnings(0, 3.0),
            ["other programs used 30% of the CPU; stop them for steadier figures"]
        );
    }

    #[test]
    fn what_ran_between_two_spells_of_measuring_is_no_disturbance() {
        let at = |busy: u32, idle: u32| {
            Ticks::of(&format!("cpu {busy} 0 0 {idle} 0 0 0 0"), Duration::ZERO)
        };
        let mut disturbance = Disturbance::default();
        disturbance.add([at(0, 0), at(100, 100)], 1.0);
        disturbance.add([at(5000, 100), at(5100, 200)], 1.0);
        assert_eq!(disturbance.warnings(), [""; 0]);
    }
}
