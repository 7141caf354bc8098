//! JSON-RPC 1.0 as pools really write it.

use super::json;
use crate::mining::{pow::Target, shares::Outcome, work::Share};
use serde_json::{Map, Value, json};

pub fn request(id: u64, method: &str, params: Value) -> String {
    json!({"id": id, "method": method, "params": params}).to_string()
}

/// A call or a reply. Any member may be missing.
pub struct RpcMessage(Map<String, Value>);

pub struct RpcError {
    pub code: Option<i64>,
    pub message: String,
}

/// A pool's answer to a share.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: Option<String>,
}

/// What a connection has left to do about a verdict.
pub enum FollowUp {
    CountVerdict,
    /// The running job's target has changed.
    Republish,
    Nothing,
}

impl RpcError {
    pub fn is_unknown_method(&self) -> bool {
        self.code == Some(-32601) || mentions(&self.message, &["method not found", "unknown method"])
    }
}

/// Whether `text` has any of the phrases. Case is ignored, and `-` and `_` count as spaces.
pub fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase().replace(['-', '_'], " ");
    phrases.iter().any(|phrase| text.contains(phrase))
}

impl RpcMessage {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        match json::parse(&String::from_utf8_lossy(bytes))? {
            Value::Object(members) => Ok(Self(members)),
            _ => Err("it is not a JSON object".into()),
        }
    }

    pub fn get(&self, member: &str) -> &Value {
        self.0.get(member).unwrap_or(&Value::Null)
    }

    pub fn has(&self, member: &str) -> bool {
        self.0.contains_key(member)
    }

    pub fn error(&self) -> Option<RpcError> {
        let error = self.get("error");
        let (code, message) = match error {
            Value::Null | Value::Bool(false) => return None,
            Value::String(text) if text.is_empty() => return None,
            Value::Array(parts) if parts.is_empty() => return None,
            Value::Array(parts) => (&error[0], parts.iter().rev().rfind(|part| part.is_string()).unwrap_or(error)),
            Value::Object(members) => (&error["code"], members.get("message").unwrap_or(error)),
            _ => (error, error),
        };
        Some(RpcError {
            code: code.as_i64(),
            message: message.as_str().map_or_else(|| message.to_string(), str::to_owned),
        })
    }

    /// Whether the reply says yes. If not, the error holds any reason given.
    pub fn success(&self) -> Result<(), Option<String>> {
        let (result, reason) = (self.get("result"), self.get("reject-reason").as_str());
        let word = result.as_str().or(result["status"].as_str());
        let is_yes = result == true || word.is_some_and(|word| matches!(&*word.to_lowercase(), "ok" | "true"));
        match self.error() {
            Some(error) => Err(Some(error.message)),
            None if is_yes => Ok(()),
            None => Err(reason.or(word).map(str::to_owned)),
        }
    }
}

impl Verdict {
    pub const ACCEPTED: Self = Self { outcome: Outcome::Accepted, reason: None };

    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: Some(reason.into()) }
    }

    /// Stale if the reason says that the work was old, and else rejected.
    pub fn refused(reason: Option<String>) -> Self {
        let reason = reason.unwrap_or("no reason given".into());
        let phrases = [
            "stale",
            "job not found",
            "nojob",
            "invalid job",
            "unknown job",
            "job expired",
            "block expired",
            "unknown work",
            "prevblk",
        ];
        Self::new(if mentions(&reason, &phrases) { Outcome::Stale } else { Outcome::Rejected }, reason)
    }

    pub fn says_hash_is_too_high(&self) -> bool {
        mentions(self.reason.as_deref().unwrap_or_default(), &["low diff", "too low", "high hash", "target"])
    }

    pub fn settle(&self, share: Share) {
        share.settle(self.outcome, self.reason.clone());
    }

    /// Some pools enforce their `latest` target on jobs that are already running. A share that is rejected for
    /// missing it does not count against the pool, and the `running` job takes that target.
    pub fn settle_under(&self, share: Share, latest: Option<Target>, running: Option<&mut Target>) -> FollowUp {
        let missed = latest.filter(|&latest| self.outcome == Outcome::Rejected && !share.proof.hash.meets(latest));
        self.settle(share);
        match (missed, running) {
            (None, _) => FollowUp::CountVerdict,
            (Some(latest), Some(running)) if *running > latest => {
                *running = latest;
                FollowUp::Republish
            }
            _ => FollowUp::Nothing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pools_word_for_old_work_means_stale() {
        for reason in
            ["Stale", "Invalid JobID", "job-not-found", "Unknown job", "stale-prevblk", "unknown_work", "nojob"]
        {
            assert_eq!(Verdict::refused(Some(reason.into())).outcome, Outcome::Stale, "{reason}");
        }
        assert_eq!(Verdict::refused(Some("Above target".into())).outcome, Outcome::Rejected);
    }

    #[test]
    fn every_shape_of_reply_is_understood() {
        let no = |reason: &str| Err(Some(reason.to_owned()));
        for (reply, meaning) in [
            (r#"{"result":true,"error":null}"#, Ok(())),
            (r#"{"result":true,"error":false,"jsonrpc":"2.0"}"#, Ok(())),
            (r#"{"result":{"status":"OK"},"error":[]}"#, Ok(())),
            (r#"{"result":false,"reject-reason":"high-hash"}"#, no("high-hash")),
            (r#"{"result":null,"error":[23,"low","trace"]}"#, no("low")),
            (r#"{"result":true,"error":[22,"twice",null]}"#, no("twice")),
            (r#"{"error":{"code":-1,"message":"no"}}"#, no("no")),
            (r#"{"error":"plain"}"#, no("plain")),
            (r#"{"error":[24]}"#, no("[24]")),
            (r#"{"result":"bad-nonce"}"#, no("bad-nonce")),
            (r#"{"result":false}"#, Err(None)),
            (r#"{"result":null,"error":null}"#, Err(None)),
        ] {
            assert_eq!(RpcMessage::parse(reply.as_bytes()).unwrap().success(), meaning, "{reply}");
        }
    }
}
