//! TLS settings: the system's trust store, or one pinned certificate.

use der::{Decode, Encode, Tagged, asn1::AnyRef};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
};
use sha2::{Digest, Sha256};
use std::sync::Arc;
use webpki::RawPublicKeyEntity;

/// What rustls puts before a verifier's error message.
pub const ERROR_PREFIX: &str = "unexpected error: ";

pub fn client_config(fingerprint: Option<[u8; 32]>) -> Result<ClientConfig, Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds with any C compiler")]
    let provider = Arc::new(crypto::ring::default_provider());
    let trust = match fingerprint {
        Some(fingerprint) => Trust::Pin(fingerprint),
        None => Trust::Authorities(rustls_platform_verifier::Verifier::new(provider.clone())?),
    };
    let verifier = Arc::new(Verifier { trust, algorithms: provider.signature_verification_algorithms });
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// For a client that never speaks TLS, and so should not need a trust store.
pub fn trusting_nobody() -> Result<ClientConfig, Error> {
    client_config(Some([0; 32]))
}

#[derive(Debug)]
enum Trust {
    Authorities(rustls_platform_verifier::Verifier),
    /// One certificate, whatever its name, dates, version and extensions.
    Pin([u8; 32]),
}

/// Whichever certificate it trusts, the server must prove that it holds that certificate's key.
#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

/// The few fields of a certificate that are needed here. The others are not validated.
struct Fields {
    is_self_signed: bool,
    public_key: SubjectPublicKeyInfoDer<'static>,
}

impl Fields {
    fn of(certificate: &CertificateDer) -> Result<Self, Error> {
        let read = || {
            let signed: Vec<AnyRef> = Vec::<AnyRef>::from_der(certificate).ok()?.first()?.decode_as().ok()?;
            // Version 1 leaves the version out.
            let fields = Vec::from_iter(signed.iter().skip_while(|field| field.tag().is_context_specific()));
            let [_serial, _algorithm, issuer, _dates, subject, public_key, ..] = fields[..] else { return None };
            Some(Self { is_self_signed: issuer == subject, public_key: public_key.to_der().ok()?.into() })
        };
        read().ok_or(Error::General("its certificate is malformed".into()))
    }
}

fn describe(problem: &CertificateError, certificate: &CertificateDer, name: &ServerName) -> String {
    use CertificateError::*;
    match problem {
        NotValidForName | NotValidForNameContext { .. } => format!("it is not valid for name {}", name.to_str()),
        _ if Fields::of(certificate).is_ok_and(|fields| fields.is_self_signed) => "it is self-signed".into(),
        Expired | ExpiredContext { .. } => "it has expired, or this machine's clock is wrong".into(),
        NotValidYet | NotValidYetContext { .. } => "it is not valid yet, or this machine's clock is wrong".into(),
        UnknownIssuer | BadSignature => "no authority that this machine trusts has signed it".into(),
        Other(cause) => format!("it is not fit for a server ({cause})"),
        other => format!("it is not fit for a server ({other})"),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let fingerprint: [u8; 32] = Sha256::digest(certificate).into();
        let shown = hex::encode(fingerprint);
        match &self.trust {
            Trust::Pin(pin) if *pin == fingerprint => Ok(ServerCertVerified::assertion()),
            Trust::Pin(_) => Err(Error::General(format!("tls_fingerprint does not match the certificate, {shown}"))),
            Trust::Authorities(system) => match system.verify_server_cert(certificate, chain, name, ocsp, now) {
                Err(Error::InvalidCertificate(problem)) => Err(Error::General(format!(
                    "invalid peer certificate: {}; if the pool's operator confirms this fingerprint, \
                     set tls_fingerprint = \"{shown}\" in the config, or give it to --tls-fingerprint",
                    describe(&problem, certificate, name)
                ))),
                verdict => verdict,
            },
        }
    }

    /// In TLS 1.2, a scheme does not name the key's curve, and so may stand for several algorithms.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let public_key = Fields::of(certificate)?.public_key;
        let key = RawPublicKeyEntity::try_from(&public_key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let is_valid =
            algorithms.any(|&algorithm| key.verify_signature(algorithm, message, signature.signature()).is_ok());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or_else(bad_signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let public_key = Fields::of(certificate)?.public_key;
        crypto::verify_tls13_signature_with_raw_key(message, &public_key, signature, &self.algorithms)
            .map_err(|_| bad_signature())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn bad_signature() -> Error {
    Error::General("it has not proved that it holds its certificate's key, or that key is too weak".into())
}
