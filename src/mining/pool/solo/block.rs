//! A whole block, ready to be sent.

use crate::mining::pow::{Hash, Header, sha256d};
use hyper::body::Bytes;
use serde_json::json;

const HEADER_BYTES: usize = 80;

/// A block's id as nodes print it, from the bytes that a header holds.
fn block_id(digest: &[u8]) -> String {
    Hash::from_digest(digest.try_into().unwrap_or_default()).to_string()
}

/// Clones share the bytes.
#[derive(Clone)]
pub struct Block {
    pub id: String,
    pub parent: String,
    /// The node's name for the template, which it wants back with the block.
    pub work_id: Option<String>,
    /// The `submitblock` call.
    pub request: Bytes,
    pub hex: Bytes,
}

impl Block {
    /// `None` unless `hex` is hex, with at least a header.
    pub fn from_hex(hex: &str, work_id: Option<String>) -> Option<Self> {
        let header = hex::decode(hex.get(..2 * HEADER_BYTES)?).ok()?;
        if !hex.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        // Concatenated directly, so that the megabytes are in memory once.
        let start = r#"{"id":1,"method":"submitblock","params":[""#;
        let options = work_id.as_ref().map_or(String::new(), |id| format!(",{}", json!({"workid": id})));
        let request = Bytes::from([start, hex, "\"", &options, "]}"].concat());
        Some(Self {
            id: block_id(&sha256d(&header)),
            parent: block_id(&header[Header::PREVIOUS_BLOCK]),
            work_id,
            hex: request.slice(start.len()..start.len() + hex.len()),
            request,
        })
    }
}
