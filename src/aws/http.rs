//! The HTTP client under every AWS call: rustls with ring, the usual proxy variables, a CA bundle.

use std::path::Path;

use aws_smithy_http_client::pool::{Client, ConnectionPool};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;

use crate::error::{Context as _, Error, Result};
use crate::text;

const MAX_BUNDLE_SIZE: u64 = 10_000_000;

pub fn client() -> Result<Client> {
    let failed = || "cannot set up connections to AWS";
    let tls = TlsContext::builder().with_trust_store(trust_store()?);
    let pool = ConnectionPool::builder()
        .proxy_config(ProxyConfig::from_env())
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .tls_context(tls.build().context(failed)?)
        .build_https()
        .context(failed)?;
    Client::new(&pool).context(failed)
}

/// As in the AWS CLI, a bundle takes the place of the system's roots.
fn trust_store() -> Result<TrustStore> {
    let Some(path) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) else {
        return Ok(TrustStore::default());
    };
    let pem = read_bundle(Path::new(&path)).map_err(|error| {
        error
            .within("cannot use AWS_CA_BUNDLE")
            .help("set it to a file of PEM certificates, or unset it to use the system's")
    })?;
    Ok(TrustStore::empty().with_pem_certificate(pem))
}

/// The SDK panics on a certificate that it cannot parse, so each is tried here first.
fn read_bundle(path: &Path) -> Result<String> {
    let pem = text::read(path, MAX_BUNDLE_SIZE)?;
    let damaged = || format!("{} has a damaged certificate", path.display());
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
        roots.add(certificate.context(damaged)?).context(damaged)?;
    }
    if roots.is_empty() {
        return Err(Error::new(format!("{} has no certificate", path.display())));
    }
    Ok(pem)
}
