//! Feeds arbitrary bytes to each parser and uses whatever comes out. Shared by `tests/fuzz` and the
//! property tests. Except for Stratum V2, the first byte picks the algorithm, counted from the digit 0.

use super::{
    ChannelKind, Failure, Link, Pool, Reply, RpcMessage, StratumSession, getwork,
    solo::template,
    stratum::session::Session,
    stratum2::{self, frame},
};
use crate::{
    config::Config,
    mining::{
        algorithm,
        pow::{Algorithm, Proof, Template},
        shares::{Account, Ledger},
        work::{NonceAllocator, Share},
    },
    status::{DeviceStatus, TaskStatus},
};
use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio_util::{bytes::BytesMut, codec::Decoder};

pub(super) fn pool(algorithm: Algorithm, more_keys: &str) -> Arc<Pool> {
    pool_at("stratum+tcp", algorithm, more_keys)
}

pub(super) fn stratum2_pool(more_keys: &str) -> Arc<Pool> {
    pool_at("stratum2+tcp", algorithm::sha256d::ALGORITHM, &format!("allow_unauthenticated = true\n{more_keys}"))
}

fn pool_at(scheme: &str, algorithm: Algorithm, more_keys: &str) -> Arc<Pool> {
    let text =
        format!("[[pool]]\nurl = '{scheme}://127.0.0.1:1'\nalgorithm = '{algorithm}'\nuser = 'rig'\n{more_keys}");
    let config = Config::parse(Path::new("fuzz.toml"), &text).unwrap().tasks[0].pools()[0].clone();
    Pool::new(config, TaskStatus::new("test".into(), "mine"), Arc::default())
}

pub(super) fn account() -> Arc<Account> {
    Ledger::new(Default::default()).open_account("test")
}

/// A share of the pool's current job, with a hash that meets any target.
pub(super) fn any_share(pool: &Pool, account: &Arc<Account>) -> Option<Share> {
    let allocator = NonceAllocator::default();
    let job = pool.work.lock().job.clone()?;
    allocator.set_job(Some(job.clone()));
    let work = allocator.lease(job.template.header.dataset(), 1)?.work;
    let device = DeviceStatus::new("cpu".into(), String::new(), None);
    Some(Share::new(work, 0, Proof::from_digest([0; 32]), device, account.clone()))
}

fn split(data: &[u8]) -> Option<(Algorithm, &[u8])> {
    let (first, rest) = data.split_first()?;
    Some((algorithm::ALGORITHMS[usize::from(first.wrapping_sub(b'0')) % algorithm::ALGORITHMS.len()].algorithm, rest))
}

fn build_extremes(template: &Template) {
    for (variant, age) in [(0, 0), (template.variants() - 1, 1 << 20)] {
        let time = *template.times(Duration::from_secs(age)).end();
        assert_eq!(template.build(variant, time).0.time(), time);
    }
}

/// Passes a message to the session, and submits a share of any job that it then has.
fn step<S: StratumSession>(
    session: &mut S,
    message: S::Incoming,
    account: &Arc<Account>,
    now: Instant,
) -> Result<(), Failure> {
    session.receive(message, now).and_then(|()| session.tick(now))?;
    if let Some(share) = any_share(&session.link().pool, account) {
        build_extremes(&share.work.job.template);
        session.submit(share, now);
    }
    Ok(())
}

pub fn stratum(data: &[u8]) {
    let Some((algorithm, lines)) = split(data) else { return };
    let (mut link, account, now) = (Link::new(pool(algorithm, "")), account(), Instant::now());
    let mut session = Session::new(&mut link, true, now);
    let _ =
        lines.split(|&byte| byte == b'\n').try_for_each(|line| step(&mut session, line.to_vec().into(), &account, now));
    assert!(session.unsent.split_inclusive(|&byte| byte == b'\n').all(|line| RpcMessage::parse(line).is_ok()));
    drop(session);
    assert!(account.ledger.is_settled());
}

/// The first byte picks the kind of channel and the size of each read. The rest is the pool's side of the wire, under
/// a cipher that only adds a tag, since no fuzzer could forge a real one.
pub fn stratum2(data: &[u8]) {
    let Some((&choice, wire)) = data.split_first() else { return };
    let (mut link, account, mut now) = (Link::new(stratum2_pool("")), account(), Instant::now());
    let mut session =
        stratum2::session::Session::new(&mut link, (choice % 2 == 1).then_some(ChannelKind::Standard), 1, now);
    let mut decoder = frame::FrameDecoder::new(Box::new(|chunk| {
        chunk.truncate(chunk.len() - noise_sv2::AEAD_MAC_LEN);
        Ok(())
    }));
    let mut buffer = BytesMut::new();
    let _ = wire.chunks(usize::from(choice) + 1).try_for_each(|read| {
        buffer.extend(read);
        while let Some(received) = decoder.decode(&mut buffer)? {
            now += Duration::from_secs(1);
            step(&mut session, received, &account, now)?;
        }
        Ok::<_, Failure>(())
    });
    assert!(session.take_output().0.into_iter().all(|message| frame::serialize(message).is_ok()));
    drop(session);
    assert!(account.ledger.is_settled());
}

/// The first line is the value of the reply's headers, and the rest its body.
pub fn getwork(data: &[u8]) {
    let Some((algorithm, rest)) = split(data) else { return };
    let (value, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n').unwrap_or(0));
    let Ok(body) = RpcMessage::parse(body) else { return };
    let header = |name: &str| Some((name.try_into().ok()?, value.try_into().ok()?));
    let headers = ["x-roll-ntime", "x-reject-reason"].into_iter().filter_map(header).collect();
    let reply = Reply { status: Default::default(), headers, body };
    getwork::read_verdict(&reply);
    if let Some(Ok(work)) = algorithm.dialect.getwork().map(|form| getwork::read_work(algorithm, form, &reply, [0; 4]))
    {
        build_extremes(&work.template);
    }
}

pub fn template(data: &[u8]) {
    let Some((_, body)) = split(data) else { return };
    let reply = Reply { status: Default::default(), headers: Default::default(), body: body.to_vec() };
    let payee = template::Payee { script: vec![0x51].into(), tag: "fuzz".into() };
    if let Ok(work) = template::read(reply, algorithm::scrypt::ALGORITHM, &payee) {
        build_extremes(&work.template);
        let (header, extranonce) = work.template.build(1, 1);
        assert!(work.extra.assemble(&header, &extranonce).starts_with(header.bytes()));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::seeded;
    use proptest::{prelude::*, sample::Index};
    use std::fs;

    const ODD_VALUES: [&str; 12] = [
        "null",
        "[]",
        "{}",
        "true",
        "-1",
        "0",
        "1e308",
        "18446744073709551615",
        "\"\"",
        "\"0\"",
        "\"ffffffff\"",
        "\"é\"",
    ];

    fn seeds(target: &str) -> Vec<Vec<u8>> {
        let folder = fs::read_dir(format!("{}/tests/fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let mut seeds: Vec<_> = folder.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        seeds.sort();
        seeds
    }

    /// A seed with some of its values swapped for odd ones. Most stay JSON, and so get past the first step.
    fn mutants(target: &str) -> impl Strategy<Value = Vec<u8>> {
        let seeds = Vec::from_iter(seeds(target).into_iter().map(|seed| String::from_utf8(seed).unwrap()));
        let swaps = prop::collection::vec((any::<Index>(), prop::sample::select(&ODD_VALUES)), 0..3);
        (prop::sample::select(seeds), swaps).prop_map(|(mut text, swaps)| {
            for (place, odd) in swaps {
                let start = *place.get(&Vec::from_iter(text.match_indices([':', ',', '[']).map(|(at, _)| at + 1)));
                let length = text[start..].find([',', ']', '}']).unwrap_or(0);
                text.replace_range(start..start + length, odd);
            }
            text.into_bytes()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]
        #[test]
        fn stratum_sessions_hold_up(data in mutants("stratum")) {
            super::stratum(&data);
        }

        #[test]
        fn stratum2_sessions_hold_up(mut data in prop::sample::select(seeds("stratum2")), changes: [(Index, u8); 3]) {
            changes.iter().for_each(|(place, byte)| *place.get_mut(&mut data) = *byte);
            super::stratum2(&data);
        }

        #[test]
        fn getwork_replies_hold_up(data in mutants("getwork")) {
            super::getwork(&data);
        }

        #[test]
        fn block_templates_hold_up(data in mutants("template")) {
            super::template(&data);
        }
    }
}
