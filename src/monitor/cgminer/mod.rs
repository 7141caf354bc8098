//! The read-only part of cgminer's API, for farm monitors. This file parses a request, `commands` picks the reply,
//! `records` fills it from a snapshot, and `response` writes it as text or JSON.

mod commands;
mod records;
mod response;

use super::snapshot::{Observer, Snapshot};
use commands::reply_to;
use response::{Response, escape, json_object};
use serde_json::Value;
use std::{collections::HashSet, io};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const MAX_REQUEST_BYTES: usize = 4096;

/// A request has no terminator, and some clients keep their side open, so it is answered once it is whole.
pub async fn serve(mut stream: TcpStream, observer: Observer) -> io::Result<()> {
    let (mut buffer, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
    let request = loop {
        let read = stream.read(&mut buffer[length..]).await?;
        length += read;
        let request = String::from_utf8_lossy(&buffer[..length]).trim_matches(['\0', '\r', '\n', ' ']).to_owned();
        let is_cut_short =
            request.starts_with('{') && serde_json::from_str::<Value>(&request).is_err_and(|error| error.is_eof());
        if read == 0 || !is_cut_short {
            break request;
        }
    };
    stream.write_all((answer(&request, &observer.snapshot()) + "\0").as_bytes()).await?;
    stream.shutdown().await
}

fn answer(request: &str, snapshot: &Snapshot) -> String {
    let is_json = request.starts_with('{');
    let parsed = serde_json::from_str::<Value>(request);
    let (commands, parameter) = match &parsed {
        _ if !is_json => request.split_once('|').map_or((request, None), |(name, rest)| (name, Some(rest.to_owned()))),
        Ok(request) => match (request["command"].as_str(), &request["parameter"]) {
            (None, _) => return Response::error(24, "Missing JSON 'command'").json(),
            (Some(commands), Value::Null) => (commands, None),
            (Some(commands), parameter) => {
                (commands, Some(parameter.as_str().map_or(parameter.to_string(), str::to_owned)))
            }
        },
        Err(_) => return Response::error(23, "Invalid JSON").json(),
    };
    if !commands.contains('+') {
        let reply = reply_to(commands, parameter.as_deref(), snapshot);
        return if is_json { reply.json() } else { reply.text() };
    }
    // Joined commands take no parameter, and are answered in the order asked, each once.
    let mut seen = HashSet::from(["id"]);
    let replies =
        commands.split('+').filter(|name| seen.insert(name)).map(|name| (name, reply_to(name, None, snapshot)));
    match is_json {
        true => {
            json_object(replies.map(|(name, reply)| (name, format!("[{}]", reply.json()))).chain([("id", "1".into())]))
        }
        false => replies.map(|(name, reply)| format!("CMD={}|{}", escape(name), reply.text())).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{monitor::snapshot::DeviceSnapshot, testing::seeded};
    use proptest::prelude::*;

    #[test]
    fn text_replies_keep_cgminers_shape_whatever_a_name_holds() {
        let device = DeviceSnapshot { name: "a|b,c=d\\".into(), ..Default::default() };
        let snapshot = Snapshot { devices: vec![device], ..Default::default() };
        assert!(answer("devs|0", &snapshot).contains(r"|GPU=0,Name=a\|b\,c\=d\\,ID=0,Enabled=Y,"));
        let joined = answer("summary+summary+quit", &snapshot);
        assert!(joined.starts_with("CMD=summary|STATUS=S,"));
        assert!(joined.contains("|CMD=quit|STATUS=E,") && joined.contains(",Code=45,"));
        assert_eq!(joined.matches("|SUMMARY,Elapsed=0,").count(), 1);
    }

    #[test]
    fn joined_commands_keep_their_order_in_json_too() {
        let joined = answer(r#"{"command":"version+summary+devs+version+config"}"#, &Snapshot::default());
        let positions = ["version", "summary", "devs", "config"]
            .map(|name| joined.find(&format!(r#""{name}":[{{"STATUS":["#)).unwrap());
        assert!(positions.is_sorted() && joined.matches("CGMiner versions").count() == 1, "{joined}");
    }

    #[test]
    fn commands_with_a_parameter_answer_as_cgminer_does() {
        let snapshot = Snapshot { devices: vec![DeviceSnapshot::default()], ..Default::default() };
        for (request, part) in [
            ("gpu|0", "|GPU=0,"),
            (r#"{"command":"gpu","parameter":0}"#, r#""GPU":[{"GPU":0,"#),
            ("gpu|1", "Code=1,Msg=Invalid GPU id 1 - range is 0 - 0"),
            ("gpu", "Code=15,"),
            ("check|coin", "|CHECK,Exists=Y,Access=Y|"),
            ("check|quit", "|CHECK,Exists=Y,Access=N|"),
            ("check|dance", "|CHECK,Exists=N,Access=N|"),
            ("check", "Code=71,"),
        ] {
            let reply = answer(request, &snapshot);
            assert!(reply.contains(part), "{request}: {reply}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_json_request_always_gets_json(rest in r#"("command":"(devs|pools|id|\+|\PC){0,4}")?\}?"#) {
            let reply: Value = serde_json::from_str(&answer(&format!("{{{rest}"), &Snapshot::default())).unwrap();
            prop_assert_eq!(&reply["id"], 1);
        }
    }
}
