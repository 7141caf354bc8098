//! Messages on the wire: an encrypted header, and then the payload in encrypted chunks.
//!
//! The reference crates' own decoder allocates any length that a header claims, so this one has a limit.

use binary_sv2::Str0255Owned;
use framing_sv2::{
    SV2_FRAME_CHUNK_SIZE,
    framing::{EncodableFrame, MessageFrame},
    header::Header,
};
use mining_sv2::{MESSAGE_TYPE_OPEN_EXTENDED_MINING_CHANNEL_SUCCESS, SubmitSharesExtendedOwned, SubmitSharesStandard};
use noise_sv2::{AEAD_MAC_LEN, AeadError, NoiseEncryptor, NoiseEngine};
use parsers_sv2::{AnyMessageOwned, MiningDeviceMessages, ParserError, message_type_to_name};
use std::io;
use tokio_util::{bytes::BytesMut, codec::Decoder};

/// The longest message that the protocol has for a miner, a full list of channels, takes a quarter of it.
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;
const PLAIN_CHUNK_BYTES: usize = SV2_FRAME_CHUNK_SIZE - AEAD_MAC_LEN;

pub type Message = AnyMessageOwned;
type Decrypt = Box<dyn FnMut(&mut Vec<u8>) -> Result<(), AeadError> + Send>;

/// Decrypting advances the cipher's nonce, so a chunk is decrypted only once all of it has arrived.
pub struct FrameDecoder {
    decrypt: Decrypt,
    header: Option<Header>,
}

pub struct FrameEncoder(NoiseEncryptor);

pub fn split(engine: NoiseEngine) -> (FrameDecoder, FrameEncoder) {
    let (encryptor, mut decryptor) = engine.into_split();
    (FrameDecoder::new(Box::new(move |chunk| decryptor.decrypt(chunk))), FrameEncoder(encryptor))
}

impl FrameDecoder {
    pub fn new(decrypt: Decrypt) -> Self {
        Self { decrypt, header: None }
    }

    /// Takes `length` bytes of plain text from the buffer, if it has them all.
    fn take_decrypted(&mut self, buffer: &mut BytesMut, length: usize) -> io::Result<Option<Vec<u8>>> {
        let encrypted_length = length + length.div_ceil(PLAIN_CHUNK_BYTES) * AEAD_MAC_LEN;
        if buffer.len() < encrypted_length {
            return Ok(None);
        }
        let mut plain = Vec::with_capacity(length);
        for mut chunk in buffer.split_to(encrypted_length).chunks(SV2_FRAME_CHUNK_SIZE).map(Vec::from) {
            (self.decrypt)(&mut chunk).map_err(|_| io::Error::other("it sent a frame that cannot be decrypted"))?;
            plain.append(&mut chunk);
        }
        Ok(Some(plain))
    }
}

impl Decoder for FrameDecoder {
    /// `None` stands for a frame of an extension or a type that is not for miners.
    type Item = Option<Message>;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        if self.header.is_none() {
            self.header = self.take_decrypted(buffer, Header::SIZE)?.and_then(|bytes| Header::from_bytes(&bytes).ok());
        }
        let Some(header) = self.header else { return Ok(None) };
        if header.payload_length() > MAX_PAYLOAD_BYTES {
            return Err(io::Error::other(format!("it sent a frame of over {MAX_PAYLOAD_BYTES} bytes")));
        }
        let Some(mut payload) = self.take_decrypted(buffer, header.payload_length())? else { return Ok(None) };
        self.header = None;
        add_missing_group(header, &mut payload);
        parse(header, &mut payload).map(Some)
    }

    /// A frame that is cut off only means that the connection has ended.
    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        self.decode(buffer)
    }
}

/// Before 2026, the reply to an extended channel ended with the prefix. Such a channel is a group of its own.
fn add_missing_group(header: Header, payload: &mut Vec<u8>) {
    // The request's id, the channel's id, the target and the extranonce's size come first.
    const PREFIX_LENGTH_AT: usize = 4 + 4 + 32 + 2;
    let ends_with_prefix = payload
        .get(PREFIX_LENGTH_AT)
        .is_some_and(|&length| payload.len() == PREFIX_LENGTH_AT + 1 + usize::from(length));
    if header.msg_type() == MESSAGE_TYPE_OPEN_EXTENDED_MINING_CHANNEL_SUCCESS && ends_with_prefix {
        payload.extend_from_within(4..8);
    }
}

fn parse(header: Header, payload: &mut [u8]) -> io::Result<Option<Message>> {
    if header.ext_type_without_channel_msg() != 0 {
        return Ok(None);
    }
    match MiningDeviceMessages::try_from((header.msg_type(), payload)) {
        Ok(MiningDeviceMessages::Common(message)) => Ok(Some(Message::Common(message.into_owned()))),
        Ok(MiningDeviceMessages::Mining(message)) => Ok(Some(Message::Mining(message.into_owned()))),
        Ok(MiningDeviceMessages::Extensions(_)) | Err(ParserError::UnexpectedMessage(_)) => Ok(None),
        Err(_) => Err(io::Error::other(format!("it sent a malformed {}", message_type_to_name(header.msg_type())))),
    }
}

impl FrameEncoder {
    pub fn encode(&mut self, messages: Vec<Message>) -> io::Result<Vec<u8>> {
        let mut encrypted = Vec::new();
        for message in messages {
            let plain = serialize(message)?;
            let (header, payload) = plain.split_at(Header::SIZE);
            for mut chunk in [header].into_iter().chain(payload.chunks(PLAIN_CHUNK_BYTES)).map(Vec::from) {
                self.0.encrypt(&mut chunk).map_err(|_| io::Error::other("a frame cannot be encrypted"))?;
                encrypted.append(&mut chunk);
            }
        }
        Ok(encrypted)
    }
}

/// The header and the payload.
pub fn serialize(message: Message) -> io::Result<Vec<u8>> {
    let frame = MessageFrame::try_from(message).map_err(|error| io::Error::other(error.to_string()))?;
    let mut plain = vec![0; frame.encoded_length()];
    frame.encode_into(&mut plain).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(plain)
}

/// The same share without its extranonce.
pub fn standard_share(share: &SubmitSharesExtendedOwned) -> SubmitSharesStandard {
    let SubmitSharesExtendedOwned { channel_id, sequence_number, job_id, nonce, ntime, version, .. } = *share;
    SubmitSharesStandard { channel_id, sequence_number, job_id, nonce, ntime, version }
}

/// As much of the text as a message has room for.
pub fn short_text(text: &str) -> Str0255Owned {
    text[..text.floor_char_boundary(u8::MAX.into())].try_into().expect("it was cut to fit")
}

pub fn to_text(text: &Str0255Owned) -> String {
    String::from_utf8_lossy(text.as_bytes()).into()
}
