//! The server's end of a Stratum V2 connection, made only of the reference crates.

use crate::support::net::Stream;
use bitcoin::{
    base58,
    secp256k1::{Keypair, Secp256k1},
};
use codec_sv2::{
    Decrypted, EncodableFrame, Handshake, MessageFrame, NoiseDecoder, NoiseEncoder, TransportDecryptState,
};
use framing_sv2::framing::SerializedFrame;
use noise_sv2::Responder;
use parsers_sv2::{AnyMessage, AnyMessageOwned};
use std::{
    io,
    time::{Duration, SystemTime},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    sync::mpsc,
    time::sleep,
};

pub const SECRET_KEY: [u8; 32] = [7; 32];

/// What a connection is to do next.
#[derive(Clone)]
pub enum Action {
    /// A header and a payload, to be encrypted.
    Frame(Vec<u8>),
    /// The same, with a pause after each so many bytes.
    Trickle(Vec<u8>, usize, Duration),
    /// Bytes that are sent unencrypted.
    Noise(Vec<u8>),
    Stall(Duration),
    Close,
}

fn public_key(secret: &[u8; 32]) -> [u8; 32] {
    Keypair::from_seckey_slice(&Secp256k1::new(), secret).unwrap().x_only_public_key().0.serialize()
}

/// As a URL has it.
pub fn authority_key(secret: &[u8; 32]) -> String {
    base58::encode_check(&[&[1, 0][..], &public_key(secret)].concat())
}

pub fn unix_time() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as u32
}

pub fn frame_of(message: AnyMessageOwned) -> Vec<u8> {
    let frame = MessageFrame::try_from(message).unwrap();
    let mut bytes = vec![0; frame.encoded_length()];
    frame.encode_into(&mut bytes).unwrap();
    bytes
}

pub fn any_frame(extension: u16, kind: u8, payload: &[u8]) -> Vec<u8> {
    [&extension.to_le_bytes()[..], &[kind], &payload.len().to_le_bytes()[..3], payload].concat()
}

/// Its certificate lasts for an hour, by a clock that is `clock_lead` seconds ahead.
pub async fn serve(
    mut stream: Stream,
    (secret, clock_lead): ([u8; 32], i32),
    mut actions: mpsc::UnboundedReceiver<Action>,
    on_message: impl FnMut(AnyMessageOwned),
) -> io::Result<()> {
    let mut greeting = [0; 64];
    stream.read_exact(&mut greeting).await?;
    let responder = Responder::from_authority_kp(&public_key(&secret), &secret, Duration::from_secs(3600)).unwrap();
    let now = unix_time().wrapping_add_signed(clock_lead);
    let (reply, transport) =
        Handshake::responder(responder).step_1_with_now_rng(greeting, now, &mut rand::rngs::OsRng).unwrap();
    stream.write_all(reply.payload()).await?;

    let ((reader, mut writer), (mut encryptor, decryptor)) = (tokio::io::split(stream), transport.split());
    let mut encrypt = |frame: Vec<u8>| {
        let frame = SerializedFrame::from_bytes(frame).unwrap();
        NoiseEncoder::new().encode_transport(frame, &mut encryptor).unwrap().to_vec()
    };
    let write = async {
        loop {
            match actions.recv().await.unwrap_or(Action::Close) {
                Action::Frame(frame) => writer.write_all(&encrypt(frame)).await?,
                Action::Trickle(frame, step, pause) => {
                    for part in encrypt(frame).chunks(step) {
                        writer.write_all(part).await?;
                        sleep(pause).await;
                    }
                }
                Action::Noise(bytes) => writer.write_all(&bytes).await?,
                Action::Stall(span) => sleep(span).await,
                Action::Close => return Ok(()),
            }
        }
    };
    tokio::select! {
        biased;
        ending = write => ending,
        ending = read_frames(reader, decryptor, on_message) => ending,
    }
}

async fn read_frames(
    mut reader: impl AsyncRead + Unpin,
    mut decryptor: TransportDecryptState,
    mut on_message: impl FnMut(AnyMessageOwned),
) -> io::Result<()> {
    let mut decoder = NoiseDecoder::new();
    loop {
        reader.read_exact(decoder.writable()).await?;
        decryptor =
            match decoder.next_transport_frame(decryptor).map_err(|error| io::Error::other(error.to_string()))? {
                Decrypted::Incomplete(_, state) => state,
                Decrypted::Frame(mut frame, state) => {
                    on_message(AnyMessage::try_from((frame.header(), frame.payload())).unwrap().into_owned());
                    state
                }
            };
    }
}
