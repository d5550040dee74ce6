//! Which of a lock file's packages an install must bring.

use super::package_json::cpu;
use crate::config::Architecture;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstallPurpose {
    /// The Lambda architecture whose optional packages it gets. None for those of this machine.
    pub architecture: Option<Architecture>,
    /// Whether dev dependencies are needed too.
    pub dev: bool,
}

impl InstallPurpose {
    /// For packages that ship.
    pub fn lambda(architecture: Architecture, dev: bool) -> Self {
        let architecture = Some(architecture);
        Self { architecture, dev }
    }

    /// For tools that run here. On Linux, one install then serves both them and a function.
    pub fn this_machine() -> Self {
        let architecture = match (std::env::consts::OS, std::env::consts::ARCH) {
            ("linux", "x86_64") => Some(Architecture::X86_64),
            ("linux", "aarch64") => Some(Architecture::Arm64),
            _ => None,
        };
        Self {
            architecture,
            dev: true,
        }
    }

    /// The flags by which npm, pnpm and Bun are told the platform.
    pub fn platform_flags(self) -> Vec<String> {
        let flags = self.architecture.map(|architecture| {
            let cpu = format!("--cpu={}", cpu(architecture));
            vec!["--os=linux".into(), "--libc=glibc".into(), cpu]
        });
        flags.unwrap_or_default()
    }
}
