//! A company's proxy and private certificate authority.

use std::{
    io::{Write, copy},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::spawn,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;
use crate::support::server::read_request;

type Authority = CertifiedIssuer<'static, KeyPair>;

/// Hands each connection to `serve`, and gives the host and port.
fn listen(serve: impl Fn(TcpStream) -> std::io::Result<()> + Send + Sync + 'static) -> String {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let address = listener.local_addr().unwrap().to_string();
    spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            spawn(move || serve(stream));
        }
    });
    address
}

fn authority(name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// The home's server, behind TLS.
fn secured(home: &Home, authority: &Authority) -> String {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, authority)
        .unwrap();
    #[allow(deprecated, reason = "it is the provider that the binary uses")]
    let builder = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let config = Arc::new(
        builder
            .with_single_cert(vec![certificate.der().clone()], key)
            .unwrap(),
    );
    let plain = home.server.url.replace("http://", "");
    listen(move |stream| {
        let mut outer = rustls::StreamOwned::new(
            rustls::ServerConnection::new(config.clone()).unwrap(),
            stream,
        );
        let Some(request) = read_request(&mut outer) else {
            return Ok(());
        };
        let mut inner = TcpStream::connect(&plain)?;
        inner.write_all(format!("GET {} HTTP/1.1\r\n\r\n", request.path).as_bytes())?;
        copy(&mut inner, &mut outer)?;
        outer.conn.send_close_notify();
        outer.flush()
    })
}

/// A proxy that tunnels to `target` and nowhere else, and counts its tunnels.
fn proxy(target: String, tunnels: Arc<AtomicUsize>) -> String {
    listen(move |mut client| {
        assert_eq!(
            read_request(&client).map(|request| request.path).as_ref(),
            Some(&target)
        );
        tunnels.fetch_add(1, Ordering::Relaxed);
        let mut server = TcpStream::connect(&target)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        spawn(move || copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)));
        copy(&mut server, &mut client).map(drop)
    })
}

#[test]
fn proxy_and_ca_settings_are_honoured_and_verification_stays_on() {
    let (home, company, tunnels) = (home(), authority("Company"), Arc::new(AtomicUsize::new(0)));
    home.write("company.pem", company.pem());
    home.write("other.pem", authority("Other").pem());
    let address = secured(&home, &company);
    let (api, proxy) = (
        format!("https://{address}"),
        format!("http://{}", proxy(address, tunnels.clone())),
    );
    let mut asset = forge::asset(&home.server, ASSET, archive(""));
    asset["browser_download_url"] = format!("{api}{DOWNLOAD}").into();
    list_assets(&home, vec![asset]);
    let install = |variables: &[(&str, &str)]| {
        std::fs::remove_dir_all(home.path("cache")).ok();
        home.run_env(
            INSTALL,
            &[
                &[
                    ("WASMDIG_GITHUB_API", api.as_str()),
                    ("HTTPS_PROXY", &proxy),
                ],
                variables,
            ]
            .concat(),
        )
    };
    let trusted = ("SSL_CERT_FILE", "company.pem");

    install(&[trusted]).exits(0).prints(&["publisher"]);
    assert_eq!(tunnels.swap(0, Ordering::Relaxed), 2);
    install(&[trusted, ("NO_PROXY", "127.0.0.1")])
        .exits(0)
        .prints(&["publisher"]);
    assert_eq!(
        (tunnels.load(Ordering::Relaxed), home.asked().len()),
        (0, 4)
    );
    for untrusted in [
        &[][..],
        &[("SSL_CERT_FILE", "other.pem")],
        &[("SSL_CERT_FILE", "missing.pem")],
    ] {
        install(untrusted).exits(1).tells(&["SSL_CERT_FILE"]);
        assert_eq!(home.asked().len(), 0);
    }
    let (closed, _held) = home.server.closed_port();
    install(&[trusted, ("HTTPS_PROXY", &closed)])
        .exits(1)
        .tells(&["is unreachable", "check the proxy in HTTPS_PROXY"]);
}
