//! The operating systems and processors that manifests know.

use super::names::named_enum;

named_enum! {
    Platform, "platform" {
        LinuxX86 = "linux-x86_64",
        LinuxArm = "linux-aarch64",
        MacosX86 = "macos-x86_64",
        MacosArm = "macos-aarch64",
    }
}

impl Platform {
    /// Whether `pattern` is this platform's name or its operating system's.
    pub fn is(self, pattern: &str) -> bool {
        self.name() == pattern || self.name().split('-').next() == Some(pattern)
    }
}
