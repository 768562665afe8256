//! Recognises an OTP root by its files, without running anything in it.

use std::fs;
use std::path::{self, Path, PathBuf};

use purlin_release::{RELEASES, Release};

use crate::Error;

/// The file name of the library that `crypto` needs.
pub const OPENSSL: &str = "libcrypto.so.3";

/// An install of a supported release of Erlang/OTP.
#[derive(Clone, Debug)]
pub struct Install {
    /// The absolute path of the folder with `lib/` and `releases/`.
    pub root: PathBuf,
    pub release: &'static Release,
    /// The version of its ERTS, such as `15.2.7`.
    pub erts_version: String,
    /// Whether its ERTS is Purlin, as in an install or a release that Purlin made.
    pub is_purlin: bool,
}

impl Install {
    /// Checks that `root` holds a supported release.
    pub fn open(root: &Path) -> Result<Self, Error> {
        let unsupported = |reason: String| Error::Unsupported { root: root.into(), reason };
        let root: PathBuf =
            path::absolute(root).map_err(|error| unsupported(error.to_string()))?.components().collect();
        let is_here = |release: &&Release| {
            let number = release.number.to_string();
            otp_version(&root, &number)
                .is_some_and(|version| version.split(['.', '-']).next() == Some(&number))
        };
        let Some(release) = RELEASES.iter().rfind(is_here) else {
            let found = names(&root.join("releases")).find_map(|release| otp_version(&root, &release));
            return Err(unsupported(match found {
                Some(version) => format!("it holds Erlang/OTP {version}"),
                None => "it is not an OTP root, the folder with lib/ and releases/".into(),
            }));
        };
        let major = release.erts_major;
        // An install that was patched in place keeps its older versions.
        let erts_version = names(&root.join("lib"))
            .filter_map(|name| name.strip_prefix("erts-").map(str::to_owned))
            .filter(|version| numbers(version).first() == Some(&major))
            .max_by_key(|version| numbers(version));
        erts_version
            .map(|erts_version| Self { root, release, erts_version, is_purlin: false })
            .filter(|install| install.preloaded().join("erl_init.beam").is_file())
            .ok_or_else(|| unsupported(format!("it has no preloaded modules in lib/erts-{major}.*/ebin")))
    }

    /// The install or release that has `executable` as its emulator.
    pub fn around(executable: &Path) -> Option<Self> {
        let erts = executable.parent()?.parent()?;
        let erts_version = erts.file_name()?.to_str()?.strip_prefix("erts-")?.to_owned();
        let release =
            RELEASES.iter().find(|release| numbers(&erts_version).first() == Some(&release.erts_major))?;
        Some(Self { root: erts.parent()?.to_owned(), release, erts_version, is_purlin: true })
            .filter(|install| install.preloaded().is_dir())
    }

    /// The folder of the modules that are loaded before boot.
    pub fn preloaded(&self) -> PathBuf {
        if self.is_purlin {
            // Release tools copy only this folder of an ERTS.
            self.programs().join("preloaded")
        } else {
            self.root.join(format!("lib/erts-{}/ebin", self.erts_version))
        }
    }

    /// Where the executable of an install that Purlin made looks first for the C libraries that NIFs need.
    pub fn c_libraries(&self) -> PathBuf {
        self.programs().join("purlin-libraries")
    }

    /// The OpenSSL that came with this install, as conda's does, and that its `crypto` finds beside the root.
    pub fn own_openssl(&self) -> Option<PathBuf> {
        let folder =
            if self.is_purlin { self.c_libraries() } else { self.root.canonicalize().ok()?.parent()?.into() };
        // The system's own is left to the system's updates.
        Some(folder.join(OPENSSL))
            .filter(|file| file.is_file() && (self.is_purlin || !file.starts_with("/usr")))
    }

    /// The folder of ERTS's helper programs, such as `epmd`.
    pub fn programs(&self) -> PathBuf {
        self.root.join(format!("erts-{}/bin", self.erts_version))
    }
}

/// The root that holds `erl`, in `bin/` or `erts-*/bin/`. A link to Purlin itself has none.
pub fn root_of(erl: &Path) -> Option<PathBuf> {
    let erl = erl.canonicalize().ok()?;
    let is_root = |folder: &&Path| folder.join("releases").is_dir() && folder.join("lib").is_dir();
    erl.ancestors().skip(2).take(2).find(is_root).map(Path::to_owned)
}

fn otp_version(root: &Path, release: &str) -> Option<String> {
    let text = fs::read_to_string(root.join("releases").join(release).join("OTP_VERSION")).ok()?;
    Some(text.trim().to_owned())
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root_with(release: &str, erts_versions: &[&str]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let write = |name: String, text: String| {
            let file = root.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        };
        write(format!("releases/{release}/OTP_VERSION"), format!("{release}.1\n"));
        write("bin/erl".into(), String::new());
        for version in erts_versions {
            write(format!("lib/erts-{version}/ebin/erl_init.beam"), String::new());
        }
        root
    }

    #[test]
    fn takes_the_newest_erts() {
        let root = root_with("27", &["15.2", "15.10.1", "15.9"]);
        assert_eq!(Install::open(root.path()).unwrap().erts_version, "15.10.1");
    }

    #[test]
    fn tells_the_releases_apart() {
        for (release, erts_version) in [(27, "15.2"), (28, "16.4"), (29, "17.0.1")] {
            let root = root_with(&release.to_string(), &[erts_version]);
            assert_eq!(Install::open(root.path()).unwrap().release.number, release);
        }
    }

    #[test]
    fn says_what_is_wrong() {
        let complaint = |root: tempfile::TempDir| Install::open(root.path()).unwrap_err().to_string();
        assert!(complaint(root_with("26", &["14.2"])).contains("holds Erlang/OTP 26.1"));
        assert!(complaint(root_with("27", &[])).contains("no preloaded modules"));
        assert!(complaint(tempfile::tempdir().unwrap()).contains("not an OTP root"));
    }

    #[test]
    fn follows_a_link_to_its_root() {
        let root = root_with("27", &["15.2"]);
        let elsewhere = tempfile::tempdir().unwrap();
        let link = elsewhere.path().join("erl");
        std::os::unix::fs::symlink(root.path().join("bin/erl"), &link).unwrap();
        assert_eq!(root_of(&link), root.path().canonicalize().ok());
        assert_eq!(root_of(&std::env::current_exe().unwrap()), None);
    }
}
