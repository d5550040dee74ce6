//! HTTPS on loopback, in front of any plain server, with a certificate authority of its own.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

pub struct TlsFront {
    /// `https://localhost:PORT`.
    pub url: String,
    /// What a client must trust, for `SSL_CERT_FILE`.
    pub ca_file: PathBuf,
    _dir: TempDir,
}

impl TlsFront {
    /// `plain_uri` is `http://127.0.0.1:PORT`.
    pub fn start(plain_uri: &str) -> Self {
        let (authority, config) = certify();
        let dir = TempDir::new().unwrap();
        let ca_file = dir.path().join("ca.pem");
        std::fs::write(&ca_file, authority).unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let plain = plain_uri.trim_start_matches("http://").to_owned();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (config, plain) = (config.clone(), plain.clone());
                std::thread::spawn(move || relay(client, config, &plain));
            }
        });
        Self {
            url: format!("https://localhost:{port}"),
            ca_file,
            _dir: dir,
        }
    }
}

/// A new authority as PEM, and a server whose certificate it signed.
fn certify() -> (String, Arc<ServerConfig>) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();

    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["localhost".to_owned()]).unwrap();
    let chain = vec![params.signed_by(&key, &authority).unwrap().der().clone()];
    #[expect(deprecated, reason = "ring is the one provider that is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    (authority.pem(), Arc::new(config.unwrap()))
}

/// Copies both ways until either side closes. One TLS session cannot be split between two
/// threads, so the sides take turns.
fn relay(mut client: TcpStream, config: Arc<ServerConfig>, plain: &str) -> io::Result<()> {
    let mut session = ServerConnection::new(config).map_err(io::Error::other)?;
    session.complete_io(&mut client)?;
    let mut server = TcpStream::connect(plain)?;
    for socket in [&client, &server] {
        socket.set_read_timeout(Some(Duration::from_millis(5)))?;
    }
    let mut client = StreamOwned::new(session, client);
    loop {
        copy_waiting(&mut client, &mut server)?;
        copy_waiting(&mut server, &mut client)?;
    }
}

fn copy_waiting(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(length) => to.write_all(&buffer[..length])?,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return to.flush(),
            Err(error) => return Err(error),
        }
    }
}
