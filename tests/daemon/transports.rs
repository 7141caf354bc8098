//! TLS and SOCKS5, under both protocols.

use crate::support::{
    eventually,
    getwork_pool::GetworkPool,
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_CPU, ON_CPU_AT_FULL_LOAD},
    net::{Server, Stream, free_address},
    progpow_pool::ProgPowPool,
    stratum_pool::StratumPool,
    stratum2_pool::Stratum2Pool,
};
use der::{Any, Decode, Encode};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType, IsCa, KeyPair};
use rustls::{
    ServerConfig, SupportedProtocolVersion,
    pki_types::PrivatePkcs8KeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::{fs, io, sync::Arc};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsAcceptor;

pub struct Identity {
    pub acceptor: TlsAcceptor,
    pub authority_pem: String,
    pub fingerprint: String,
}

pub fn identity(name: &str) -> Identity {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap();
    #[allow(deprecated, reason = "the miner is built with ring")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config =
        config.with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    Identity {
        acceptor: Arc::new(config.unwrap()).into(),
        authority_pem: authority.pem(),
        fingerprint: hex::encode(Sha256::digest(certificate.der())),
    }
}

fn mine_trusting(authority_pem: &str, section: &str) -> Miner {
    let section = section.replace("stratum+tcp", "stratum+ssl").replace("http:", "https:");
    Miner::start_with(&format!("{ON_CPU_AT_FULL_LOAD}{section}"), |command| {
        let path = command.get_current_dir().unwrap().join("authority.pem");
        fs::write(&path, authority_pem).unwrap();
        command.env("SSL_CERT_FILE", path).env_remove("SSL_CERT_DIR");
    })
}

/// `refusal` is what the log must say, if the pool is not to be trusted.
fn connect(server: &Identity, authority_pem: &str, more_keys: &str, refusal: Option<&str>) {
    let stratum = StratumPool::with(Sha256d, |rules| rules.tls = Some(server.acceptor.clone()));
    let getwork = GetworkPool::with(Sha256d, |pool| pool.tls = Some(server.acceptor.clone()));
    for section in [stratum.section(), getwork.section()] {
        let miner = mine_trusting(authority_pem, &(section + more_keys));
        match refusal {
            Some(words) => miner.expect_log(words),
            None => miner.expect_more("/shares/accepted", 2),
        }
    }
    assert_eq!([stratum.state().received.is_empty(), getwork.state().logins.is_empty()], [refusal.is_some(); 2]);
}

#[test]
fn a_good_certificate_is_trusted() {
    let server = identity("127.0.0.1");
    connect(&server, &server.authority_pem, "", None);
}

#[test]
fn a_wrong_name_or_authority_is_refused() {
    let (server, other) = (identity("127.0.0.1"), identity("pool.invalid"));
    connect(&other, &other.authority_pem, "", Some("not valid for name"));
    connect(&server, &other.authority_pem, "", Some("invalid peer certificate"));
}

#[test]
fn a_right_pin_needs_no_authority() {
    let server = identity("pool.invalid");
    connect(&server, "", &format!("tls_fingerprint = '{}'", server.fingerprint), None);
}

#[test]
fn a_wrong_pin_refuses_even_a_good_certificate() {
    let (server, keys) = (identity("127.0.0.1"), format!("tls_fingerprint = '{}'", "ab".repeat(32)));
    connect(&server, &server.authority_pem, &keys, Some("tls_fingerprint does not match"));
}

/// It signs with `key`, whether the certificate is for that key or not.
fn identity_of(certificate: Vec<u8>, key: &KeyPair, version: &'static SupportedProtocolVersion) -> Identity {
    let fingerprint = hex::encode(Sha256::digest(&certificate));
    #[allow(deprecated, reason = "the miner is built with ring")]
    let builder = ServerConfig::builder_with_protocol_versions(&[version]).with_no_client_auth();
    let key =
        builder.crypto_provider().key_provider.load_private_key(PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let resolver = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.into()], key.unwrap()));
    let acceptor = Arc::new(builder.with_cert_resolver(Arc::new(resolver))).into();
    Identity { acceptor, authority_pem: String::new(), fingerprint }
}

fn self_signed(key: &KeyPair, change: impl FnOnce(&mut CertificateParams)) -> Vec<u8> {
    let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    change(&mut params);
    params.self_signed(key).unwrap().der().to_vec()
}

#[test]
fn a_self_signed_certificate_is_named_with_its_fingerprint_and_the_setting() {
    let key = KeyPair::generate().unwrap();
    for is_ca in [IsCa::Ca(BasicConstraints::Unconstrained), IsCa::NoCa] {
        let server = identity_of(self_signed(&key, |params| params.is_ca = is_ca), &key, &TLS13);
        let words = format!(
            "is down: invalid peer certificate: it is self-signed; if the pool's operator confirms this fingerprint, \
             set tls_fingerprint = \"{}\"",
            server.fingerprint
        );
        connect(&server, &identity("other").authority_pem, "", Some(&words));
    }
}

#[test]
fn a_pin_is_enough_for_any_certificate_whose_key_the_server_holds() {
    let [key, other_key] = [(); 2].map(|()| KeyPair::generate().unwrap());
    let odd = self_signed(&key, |params| {
        let mut unknown = CustomExtension::from_oid_content(&[2, 5, 29, 99], vec![5, 0]);
        unknown.set_criticality(true);
        (params.custom_extensions, params.not_after) = (vec![unknown], rcgen::date_time_ymd(2001, 1, 1));
    });
    // Version 1 has neither the version nor the extensions.
    let mut parts = Vec::<Any>::from_der(&odd).unwrap();
    parts[0] = Any::encode_from(&parts[0].decode_as::<Vec<Any>>().unwrap()[1..7].to_vec()).unwrap();
    for version in [&TLS12, &TLS13] {
        for (certificate, key, refusal) in [
            (odd.clone(), &key, None),
            (parts.to_der().unwrap(), &key, None),
            (odd.clone(), &other_key, Some("has not proved that it holds")),
        ] {
            let server = identity_of(certificate, key, version);
            connect(&server, "", &format!("tls_fingerprint = '{}'", server.fingerprint), refusal);
        }
    }
}

#[test]
fn a_redirect_keeps_the_pin() {
    let servers = [(); 2].map(|()| identity("127.0.0.1"));
    let [first, second] =
        [0, 1].map(|i| StratumPool::with(Sha256d, |rules| rules.tls = Some(servers[i].acceptor.clone())));
    let section = format!("{}tls_fingerprint = '{}'", first.section(), servers[0].fingerprint);
    let miner = mine_trusting(&servers[1].authority_pem, &section);
    first.expect_shares(1);
    first.notify("client.reconnect", json!(["", second.address.port()]));
    miner.expect_log("tls_fingerprint does not match");
    assert!(second.state().received.is_empty());
}

/// Lets in one login, and knows one name that no resolver does.
async fn socks5(mut client: Stream) -> io::Result<(u64, u64)> {
    async fn field(client: &mut Stream, skip: usize) -> io::Result<Vec<u8>> {
        client.read_exact(&mut vec![0; skip]).await?;
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await.map(|_| bytes)
    }
    field(&mut client, 1).await?;
    client.write_all(&[5, 2]).await?;
    let is_known = field(&mut client, 1).await? == b"me" && field(&mut client, 0).await? == b"p@ss";
    client.write_all(&[1, u8::from(!is_known)]).await?;
    if field(&mut client, 4).await? != b"pool.invalid" || !is_known {
        return Ok((0, 0));
    }
    let mut pool = TcpStream::connect(("127.0.0.1", client.read_u16().await?)).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    tokio::io::copy_bidirectional(&mut client, &mut pool).await
}

#[test]
fn a_proxy_carries_every_protocol_and_is_never_bypassed() {
    let (stratum, getwork, address) = (StratumPool::start(Sha256d), GetworkPool::with(Sha256d, |_| {}), free_address());
    let stratum2 = Stratum2Pool::start();
    let mine = |section: &str| Miner::start(&format!("{ON_CPU}{section}proxy = 'socks5://me:p%40ss@{address}'"));
    for section in [stratum.section(), stratum2.section(), getwork.section()] {
        let miner = mine(&section);
        eventually("a failure", || miner.count("/pools/0/failures") > 0);
    }
    assert_eq!(
        stratum.state().connections_made + stratum2.state().connections_made + getwork.state().connections_made,
        0
    );

    let _proxy = Server::start(address, None, socks5);
    for section in [stratum.section(), stratum2.section(), getwork.section()] {
        mine(&section.replace("127.0.0.1", "pool.invalid")).expect_more("/shares/accepted", 2);
    }
}

#[test]
fn kawpow_is_mined_over_tls_through_a_proxy() {
    let (pool, server) = (ProgPowPool::start("kawpow", 1), identity("pool.invalid"));
    let (plain, secure, proxy) = (pool.address, free_address(), free_address());
    let _tls = Server::start(secure, Some(server.acceptor), move |mut client| async move {
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(plain).await?).await
    });
    let _proxy = Server::start(proxy, None, socks5);
    let section = pool.section().replace(&plain.to_string(), &format!("pool.invalid:{}", secure.port()));
    let _miner = mine_trusting(&server.authority_pem, &format!("{section}proxy = 'socks5://me:p%40ss@{proxy}'"));
    pool.expect_shares(2);
}
