//! The hex and number fields of JSON messages. An error calls its field by the given `name`.

use super::{Algorithm, Difficulty, Target};
use serde_json::Value;

/// The text without any `0x`.
pub fn digits(value: &Value) -> Option<&str> {
    value.as_str().map(|text| text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text))
}

pub fn bytes(value: &Value, name: &str) -> Result<Vec<u8>, String> {
    hex::decode(digits(value).ok_or_else(|| format!("{name} is missing or not text"))?).map_err(|error| match error {
        hex::FromHexError::OddLength => format!("{name} is not hex: it has an odd number of digits"),
        _ => format!("{name} is not hex"),
    })
}

pub fn array<const N: usize>(value: &Value, name: &str) -> Result<[u8; N], String> {
    bytes(value, name)?.try_into().map_err(|bytes: Vec<u8>| format!("{name} has {} bytes, not {N}", bytes.len()))
}

/// Up to eight hex digits, most significant first.
pub fn word(value: &Value, name: &str) -> Result<u32, String> {
    let word = digits(value).and_then(|digits| u32::from_str_radix(digits, 16).ok());
    word.ok_or_else(|| format!("{name} is not a 32-bit hex number"))
}

/// The target that a difficulty stands for.
pub fn difficulty(algorithm: Algorithm, value: &Value) -> Result<Target, String> {
    let target = number(value).and_then(|difficulty| Target::from_difficulty(algorithm, Difficulty(difficulty)));
    target.ok_or_else(|| format!("the difficulty {value}"))
}

/// A number, with or without quotes.
pub fn number<T: std::str::FromStr>(value: &Value) -> Option<T> {
    match value {
        Value::Number(number) => number.to_string().trim_end_matches(".0").parse().ok(),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}
