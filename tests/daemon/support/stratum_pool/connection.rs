//! The pool's side of one connection. Jobs belong to it, so a share that comes by another is a violation.

use super::{Action, FirstJob, Rules, State, Verdicts, job::Job};
use crate::support::{ledger::Ledger, net::Stream};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::mpsc,
    time::sleep,
};

pub struct Connection {
    pub is_logged_in: bool,
    number: usize,
    actions: mpsc::UnboundedSender<Action>,
    extranonces: (Vec<u8>, usize),
    version_mask: u32,
    jobs: HashMap<String, Job>,
    submits: usize,
}

pub fn notification(method: &str, params: Value) -> Vec<u8> {
    format!("{}\n", json!({"id": null, "method": method, "params": params})).into()
}

fn reply(call: &Value, mut members: Value) -> Vec<u8> {
    members["id"] = call["id"].clone();
    format!("{members}\n").into()
}

pub async fn serve(stream: Stream, state: Arc<Mutex<State>>) -> io::Result<()> {
    let ((reader, mut writer), (sender, mut actions)) = (tokio::io::split(stream), mpsc::unbounded_channel());
    let (mut lines, number) = (BufReader::new(reader).lines(), Connection::open(&mut state.lock().unwrap(), sender));
    loop {
        tokio::select! {
            biased;
            Some(action) = actions.recv() => match action {
                Action::Write(bytes) => writer.write_all(&bytes).await.and(writer.flush().await)?,
                Action::Stall(span) => sleep(span).await,
                Action::Close => return Ok(()),
            },
            line = lines.next_line() => {
                let (Some(line), State { rules, ledger, received, connections, block, .. }) = (line?, &mut *state.lock().unwrap()) else {
                    return Ok(());
                };
                let call: Value = serde_json::from_str(&line)?;
                let connection = connections.iter_mut().find(|connection| connection.number == number).unwrap();
                connection.answer(&call, rules, ledger, *block);
                received.push(call);
            }
        }
    }
}

impl Connection {
    fn open(state: &mut State, actions: mpsc::UnboundedSender<Action>) -> usize {
        state.connections_made += 1;
        state.connections.retain(Self::is_open);
        let first = (0..state.rules.extranonce1_size).map(|_| fastrand::u8(..)).collect();
        state.connections.push(Self {
            is_logged_in: false,
            number: state.connections_made,
            actions,
            extranonces: (first, state.rules.extranonce2_size as usize),
            version_mask: 0,
            jobs: HashMap::new(),
            submits: 0,
        });
        state.connections_made
    }

    pub fn is_open(&self) -> bool {
        !self.actions.is_closed()
    }

    pub fn act(&self, action: Action) {
        let _ = self.actions.send(action);
    }

    fn write(&self, bytes: Vec<u8>) {
        self.act(Action::Write(bytes));
    }

    pub fn set_extranonce(&mut self, first: &[u8], second_size: usize) {
        self.extranonces = (first.into(), second_size);
        self.write(notification("mining.set_extranonce", json!([hex::encode(first), second_size])));
    }

    pub fn issue_job(&mut self, rules: &Rules, block: u64, clean: bool) -> Vec<u8> {
        let (id, job) = (
            format!("{}{}.{}", rules.job_prefix, self.number, self.jobs.len()),
            Job::new(rules, block, self.extranonces.clone()),
        );
        let line = notification("mining.notify", job.params(&id, clean));
        self.jobs.insert(id, job);
        line
    }

    fn answer(&mut self, call: &Value, rules: &Rules, ledger: &mut Ledger, block: u64) {
        match call["method"].as_str().unwrap_or_default() {
            "" => {}
            "mining.subscribe" if !rules.answers_subscribe => {}
            "mining.subscribe" if rules.redirects_everyone => self.write(notification("client.reconnect", json!([]))),
            "mining.subscribe" => {
                let result =
                    json!([[["mining.notify", "1"]], hex::encode(&self.extranonces.0), rules.extranonce2_size]);
                self.write(reply(call, rules.subscription.clone().unwrap_or(json!({"result": result}))));
            }
            "mining.authorize" => self.log_in(reply(call, rules.login.clone()), rules, block),
            "mining.submit" if rules.takes_any_share => self.write(reply(call, json!({"result": true}))),
            "mining.submit" => self.submitted(call, rules, ledger, block),
            _ if rules.hangs_up_on_extensions => self.act(Action::Close),
            "mining.configure" => {
                let Some(members) = &rules.configure else { return };
                let mask = members["result"]["version-rolling.mask"].as_str().unwrap_or("0");
                self.version_mask = u32::from_str_radix(mask, 16).unwrap();
                self.write(reply(call, members.clone()));
            }
            _ => self.write(reply(call, json!({"result": null, "error": [20, "unsupported", null]}))),
        }
    }

    fn log_in(&mut self, answer: Vec<u8>, rules: &Rules, block: u64) {
        let work =
            [notification("mining.set_difficulty", json!([rules.difficulty])), self.issue_job(rules, block, true)];
        let (work, stall) = (work.concat(), |ms| Action::Stall(Duration::from_millis(ms)));
        let actions = match rules.first_job {
            FirstJob::AfterLogin => vec![Action::Write(answer), stall(1), Action::Write(work)],
            FirstJob::BeforeLogin => vec![Action::Write(work), stall(300), Action::Write(answer)],
            FirstJob::InTheSameWrite => vec![Action::Write([answer, work].concat())],
            FirstJob::ByteByByte => {
                [answer, work].concat().into_iter().flat_map(|byte| [Action::Write(vec![byte]), stall(1)]).collect()
            }
            FirstJob::Never => vec![Action::Write(answer)],
        };
        actions.into_iter().for_each(|action| self.act(action));
        self.is_logged_in =
            rules.login["result"] != false && rules.login["error"].is_null() && rules.first_job != FirstJob::Never;
    }

    fn submitted(&mut self, call: &Value, rules: &Rules, ledger: &mut Ledger, block: u64) {
        let honest = match self.judge(&call["params"], rules, ledger, block) {
            Ok(()) => json!({"result": true, "error": null}),
            Err(reason) => json!({"result": null, "error": [if reason == "stale" { 21 } else { 23 }, reason, null]}),
        };
        self.submits += 1;
        match &rules.verdicts {
            Verdicts::Honest => self.write(reply(call, honest)),
            Verdicts::Scripted(replies) => {
                self.write(reply(call, replies.get(self.submits - 1).cloned().unwrap_or(honest)))
            }
            Verdicts::Never => {}
            &Verdicts::Delayed(delay) => {
                let (actions, line) = (self.actions.clone(), reply(call, honest));
                tokio::spawn(async move {
                    sleep(delay).await;
                    actions.send(Action::Write(line)).is_ok()
                });
            }
        }
    }

    fn judge(&self, params: &Value, rules: &Rules, ledger: &mut Ledger, block: u64) -> Result<(), String> {
        let submit: Vec<String> = serde_json::from_value(params.clone()).unwrap_or_default();
        let job = submit.get(1).and_then(|id| self.jobs.get(id)).filter(|_| self.is_logged_in);
        let job = job.ok_or_else(|| ledger.violation("not a job of this login"))?;
        let header =
            job.header(&submit, self.version_mask).ok_or_else(|| ledger.violation(&format!("malformed: {params}")))?;
        let hash = ledger.judge(rules.algorithm, &submit[1], header, job.target)?;
        let is_stale = job.block != block;
        if is_stale || (rules.enforces_at_once && hash > rules.algorithm.target(rules.difficulty)) {
            ledger.valid.pop();
            ledger.stale += usize::from(is_stale);
            return Err(if is_stale { "stale" } else { "below the new difficulty" }.into());
        }
        Ok(())
    }
}
