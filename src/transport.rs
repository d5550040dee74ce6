//! The connection to GitHub, and to a download link: rustls with the system's roots, through a proxy if one is set.

use http::Uri;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};

use crate::error::{Context as _, Result};

/// Makes a client for the API at this address.
///
/// octocrab's default connection knows no proxy, and needs certificates even for plain HTTP.
pub fn to(api: &Uri) -> Result<Octocrab> {
    if api.scheme_str() == Some("http") {
        return Ok(over(HttpConnector::new()));
    }
    #[expect(deprecated, reason = "ring is the one provider that is built")]
    let tls = HttpsConnectorBuilder::new()
        .with_native_roots()
        .context(|| "cannot set up TLS for GitHub")
        .map_err(|error| {
            error.help("install the system's CA certificates, or name a bundle in SSL_CERT_FILE")
        })?
        .https_only()
        .enable_http1();
    let Some(proxy) = Matcher::from_env().intercept(api) else {
        return Ok(over(tls.build()));
    };
    tracing::debug!("GitHub is reached through the proxy {}", proxy.uri());
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(over(tls.wrap_connector(tunnel)))
}

fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Octocrab {
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let Ok(octocrab) = OctocrabBuilder::new_empty()
        .with_service(pool.build::<_, OctoBody>(connector))
        .with_auth(AuthState::None)
        .build();
    octocrab
}
