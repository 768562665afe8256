//! Downloads the conda packages of Erlang/OTP and OpenSSL, and unpacks them into a cache.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

/// Where conda clients look for a channel that is given by name.
pub const DEFAULT_CHANNEL_ALIAS: &str = "https://conda.anaconda.org";

const CHANNEL: &str = "conda-forge";
const PLATFORM: &str = "linux-64";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// One build of a conda package.
pub struct Package<'a> {
    name: &'a str,
    pub version: &'a str,
    build: &'a str,
    size: u64,
    sha256: &'a str,
    /// The one file or folder in its `lib` that is kept.
    kept: &'a str,
}

/// What Purlin uses when the machine has no supported OTP. Its `crypto.so` looks for OpenSSL beside the root.
pub const PINNED: [Package; 2] = [
    Package {
        name: "erlang",
        version: "29.0.1",
        build: "pl5321h60bfc69_0",
        size: 49_800_907,
        sha256: "501f41a184662ebdcca1718e98a010f775b65ef0c1b060914e3e2b10c0bf9405",
        kept: "erlang",
    },
    Package {
        name: "openssl",
        version: "3.6.5",
        build: "h781a0a9_0",
        size: 3_195_299,
        sha256: "9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c",
        kept: crate::OPENSSL,
    },
];

/// The OTP root of the first package under `cache`. All are fetched from `server` unless they are there.
pub fn root(packages: &[Package], server: &str, cache: &Path) -> io::Result<PathBuf> {
    let names: Vec<_> =
        packages.iter().map(|package| format!("{}-{}", package.name, package.version)).collect();
    let folder = cache.join(names.join("_"));
    let root = folder.join(packages[0].kept);
    if folder.exists() {
        return Ok(root);
    }
    let lock = fs::create_dir_all(cache).and_then(|()| File::create(cache.join("lock")));
    let lock = lock.map_err(|error| about(cache.display(), error))?;
    lock.lock()?;
    // Another process may have done the work while this one waited.
    if !folder.exists() {
        let _ = writeln!(
            io::stderr(),
            "purlin: fetching Erlang/OTP {} into {}",
            packages[0].version,
            root.display()
        );
        // Unpacked here and then renamed, so that the folder is either whole or absent.
        let staging = cache.join("partial");
        if staging.exists() {
            fs::remove_dir_all(&staging)?;
        }
        fs::create_dir_all(staging.join("kept"))?;
        for package in packages {
            let url =
                format!("{}/{CHANNEL}/{PLATFORM}/{}.conda", server.trim_end_matches('/'), package.stem());
            let mut archive = tempfile::tempfile_in(cache)?;
            package.download(&url, &mut archive).map_err(|error| about(&url, error))?;
            package.unpack(archive, &staging).map_err(|error| about(cache.display(), error))?;
        }
        fs::rename(staging.join("kept"), folder)?;
        fs::remove_dir_all(staging)?;
    }
    Ok(root)
}

impl Package<'_> {
    fn stem(&self) -> String {
        format!("{}-{}-{}", self.name, self.version, self.build)
    }

    fn download(&self, url: &str, archive: &mut File) -> io::Result<()> {
        let agent = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(PATIENCE)
            .timeout_recv_response(PATIENCE)
            .build()
            .new_agent();
        let body = agent.get(url).call().map_err(ureq::Error::into_io)?.into_body().into_reader();
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}");
        let bar = ProgressBar::new(self.size)
            .with_style(style.map_err(io::Error::other)?)
            .with_finish(ProgressFinish::AndClear);
        io::copy(&mut bar.wrap_read(body.take(self.size)), archive)?;

        let mut hasher = Sha256::new();
        archive.rewind()?;
        io::copy(archive, &mut hasher)?;
        let found = format!("{:x}", hasher.finalize());
        if found != self.sha256 {
            return Err(io::Error::other(format!("its SHA-256 is {found}, not {}", self.sha256)));
        }
        Ok(())
    }

    fn unpack(&self, archive: File, staging: &Path) -> io::Result<()> {
        let (mut archive, all) = (zip::ZipArchive::new(archive)?, staging.join(self.name));
        let files = archive.by_name(&format!("pkg-{}.tar.zst", self.stem()))?;
        tar::Archive::new(zstd::Decoder::new(files)?).unpack(&all)?;
        fs::rename(all.join("lib").join(self.kept), staging.join("kept").join(self.kept))
    }
}

fn about(subject: impl std::fmt::Display, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{subject}: {error}"))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Cursor};
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    fn archive() -> Vec<u8> {
        let mut files = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_size(2);
        header.set_mode(0o644);
        files.append_data(&mut header, "lib/erlang/marker", &b"ok"[..]).unwrap();
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("pkg-erlang-1-0.tar.zst", zip::write::SimpleFileOptions::default()).unwrap();
        zstd::stream::copy_encode(&files.into_inner().unwrap()[..], &mut archive, 1).unwrap();
        archive.finish().unwrap().into_inner()
    }

    fn packages<'a>(body: &[u8], sha256: &'a str) -> [Package<'a>; 1] {
        [Package {
            name: "erlang",
            version: "1",
            build: "0",
            size: body.len() as u64,
            sha256,
            kept: "erlang",
        }]
    }

    /// Answers one request on loopback, so a second download fails.
    fn serve_once(body: Vec<u8>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(request[0], "GET /conda-forge/linux-64/erlang-1-0.conda HTTP/1.1");
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            client.write_all(&body).unwrap();
        });
        server
    }

    #[test]
    fn racing_callers_share_one_download() {
        let (body, cache) = (archive(), tempfile::tempdir().unwrap());
        let sha256 = format!("{:x}", Sha256::digest(&body));
        let packages = packages(&body, &sha256);
        let server = serve_once(body);
        fs::create_dir_all(cache.path().join("partial/kept/erlang/left-by-a-killed-run")).unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let root = root(&packages, &server, cache.path()).unwrap();
                    assert_eq!(fs::read(root.join("marker")).unwrap(), b"ok");
                    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
                });
            }
        });
    }

    #[test]
    fn a_wrong_checksum_installs_nothing() {
        let (body, cache) = (archive(), tempfile::tempdir().unwrap());
        let packages = packages(&body, PINNED[0].sha256);
        let error = root(&packages, &serve_once(body), cache.path()).unwrap_err();
        assert!(error.to_string().contains("SHA-256"), "{error}");
        assert!(!cache.path().join("erlang-1").exists());
    }
}
