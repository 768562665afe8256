//! Downloads a conda package of Erlang/OTP and unpacks it into a cache.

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
const ROOT_IN_PACKAGE: &str = "lib/erlang";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// One build of the `erlang` package.
pub struct Package<'a> {
    pub version: &'a str,
    build: &'a str,
    size: u64,
    sha256: &'a str,
}

/// The build that Purlin uses when the machine has no supported OTP.
pub const PINNED: Package = Package {
    version: "27.3.4",
    build: "pl5321h2aae35d_0",
    size: 46_274_441,
    sha256: "e0cd7d43e3556ee4846451c2dd4e93f2e6d40d16d024ba836a0a13f8bb97822c",
};

impl Package<'_> {
    /// The package's OTP root under `cache`, fetched from `server` unless it is there already.
    pub fn root(&self, server: &str, cache: &Path) -> io::Result<PathBuf> {
        let root = cache.join(format!("otp-{}", self.version));
        if root.exists() {
            return Ok(root);
        }
        let lock = fs::create_dir_all(cache).and_then(|()| File::create(cache.join("lock")));
        let lock = lock.map_err(|error| about(cache.display(), error))?;
        lock.lock()?;
        // Another process may have done the work while this one waited.
        if !root.exists() {
            let _ = writeln!(
                io::stderr(),
                "purlin: fetching Erlang/OTP {} into {}",
                self.version,
                root.display()
            );
            let url = format!("{}/{CHANNEL}/{PLATFORM}/{}.conda", server.trim_end_matches('/'), self.name());
            let mut archive = tempfile::tempfile_in(cache)?;
            self.download(&url, &mut archive).map_err(|error| about(&url, error))?;
            self.unpack(archive, &cache.join("partial"), &root)
                .map_err(|error| about(cache.display(), error))?;
        }
        Ok(root)
    }

    fn name(&self) -> String {
        format!("erlang-{}-{}", self.version, self.build)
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

    /// Unpacks in `staging` and then renames, so that `root` is either whole or absent.
    fn unpack(&self, archive: File, staging: &Path, root: &Path) -> io::Result<()> {
        if staging.exists() {
            fs::remove_dir_all(staging)?;
        }
        let mut archive = zip::ZipArchive::new(archive)?;
        let files = archive.by_name(&format!("pkg-{}.tar.zst", self.name()))?;
        tar::Archive::new(zstd::Decoder::new(files)?).unpack(staging)?;
        fs::rename(staging.join(ROOT_IN_PACKAGE), root)?;
        fs::remove_dir_all(staging)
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
        let package = Package { version: "1", build: "0", size: body.len() as u64, sha256: &sha256 };
        let server = serve_once(body);
        fs::create_dir_all(cache.path().join("partial/lib/erlang/left-by-a-killed-run")).unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let root = package.root(&server, cache.path()).unwrap();
                    assert_eq!(fs::read(root.join("marker")).unwrap(), b"ok");
                    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
                });
            }
        });
    }

    #[test]
    fn a_wrong_checksum_installs_nothing() {
        let (body, cache) = (archive(), tempfile::tempdir().unwrap());
        let package = Package { version: "1", build: "0", size: body.len() as u64, sha256: PINNED.sha256 };
        let error = package.root(&serve_once(body), cache.path()).unwrap_err();
        assert!(error.to_string().contains("SHA-256"), "{error}");
        assert!(!cache.path().join("otp-1").exists());
    }
}
