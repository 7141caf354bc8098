//! The flags of T-Rex, lolMiner, GMiner, kawpowminer, SRBMiner and XMRig, and what each means here.

pub enum Meaning {
    /// Another spelling of this flag of ours.
    Same(&'static str),
    /// It asks for what reaperd does anyway, for this reason. Only a word for "on" may follow it.
    Needless(&'static str),
    /// The same, for a flag with any value.
    NeedlessWithValue(&'static str),
    /// What to use instead.
    Refused(&'static str),
}

use Meaning::{Needless, NeedlessWithValue, Refused, Same};

/// The spellings of a row have spaces between them.
#[rustfmt::skip]
const FLAGS: &[(&str, Meaning)] = &[
    ("--pool --server -s -P", Same("--url")),
    ("-n", Same("--port")),
    ("--ssl", Same("--tls")),
    ("--wallet", Same("--user")),
    ("--rig-id", Same("--worker")),
    ("--algorithm-gpu", Same("--algorithm")),
    ("--devices --gpu-id --cu-devices --cuda-devices --cl-devices --opencl-devices", Same("--device")),
    ("--cpu-threads", Same("--threads")),
    ("--temperature-limit --tstop --templimit --gpu-off-temperature", Same("--pause-celsius")),
    ("-l --log-path --logfile", Same("--log-file")),
    ("--time-limit", Same("--seconds")),

    ("-U -G --cuda --opencl", Needless("every GPU mines through OpenCL, unless -d names some")),
    ("--no-cpu --disable-cpu", Needless("the CPU mines only with -d cpu")),
    ("-k --keepalive", Needless("reaperd notices a silent pool by itself")),
    ("--validate-shares --share_check", Needless("the CPU checks every share")),
    ("--ssl_verification", Needless("a pool's certificate is always checked, unless --tls-fingerprint pins it")),
    ("--donate-level", NeedlessWithValue("reaperd has no fee")),
    ("--proto --ethstratum --esm", NeedlessWithValue("the algorithm decides the dialect of Stratum")),

    ("--no-strict-ssl", Refused("use --tls-fingerprint HEX to trust a self-signed certificate; without both flags, the log gives that value")),
    ("--api-bind-http --api --apiport --apihost --api-enable --api-port --api-bind --http-port --http-host --http-enabled --api-read-only",
        Refused("use --monitor PORT or --monitor ADDRESS:PORT, which serves a read-only page, JSON and metrics; without that, no port is open")),
    ("--api-bind-telnet", Refused("set cgminer = 4028 under [monitor] in a config, which `reaperd init` writes")),
    ("--pl --gpu-plimit --gpu-plimit0",
        Refused("reaperd never changes power limits; use `nvidia-smi -pl WATTS` or `rocm-smi --setpoweroverdrive WATTS` before it starts")),
    ("--cclock --mclock --lock-cclock --lock_cclock --lock_mclock --cclk --mclk --coff --moff --cv --mt --gpu-cclock --gpu-mclock \
      --gpu-cclock0 --gpu-mclock0 --gpu-coffset0 --gpu-moffset0",
        Refused("reaperd never changes clocks; use `nvidia-smi -lgc`, `nvidia-settings` or `rocm-smi` before it starts")),
    ("--fan --gpu-fan --gpu-fan0", Refused("reaperd never changes fans; use `nvidia-settings` or `rocm-smi --setfan`, and --pause-celsius N as a guard")),
    ("--temperature-start --tstart", Refused("give only --pause-celsius N, and a card works again 10 degrees below that; a config has resume_celsius")),
    ("--tmode --templimit_mem", Refused("set pause_memory_celsius or pause_junction_celsius under [gpu] in a config, which `reaperd init` writes")),
    ("-i --intensity --gpu-intensity --low-load",
        Refused("remove it, since each card tunes itself; for less load, set max_load_percent under [gpu] in a config")),
    ("--watchdog --no-watchdog --watchdog-exit-mode --disable-worker-watchdog", Refused("remove it, since reaperd restarts itself for a hung card")),
    ("--watchdogscript --script-crash --reboot-script-gpu-watchdog", Refused("set on_event under [monitor] in a config, which `reaperd init` writes")),
    ("-r --retries --retry-pause --retry-time --give-up-limit --farm-retries", Refused("remove it, since reaperd never stops trying; repeat -o for backup pools")),
    ("-R --report-hashrate --report-hr --HR --farm-recheck --no-hashrate-report", Refused("remove it, since reaperd sets its own pace and reports no rate to a pool")),
    ("-T --timeout --response-timeout --work-timeout --job-timeout",
        Refused("remove it, or set idle_timeout_seconds and submit_timeout_seconds under [[pool]] in a config")),
    ("--gpu-boost --gpu-auto-tune --gpu-tweak-profile --cu-grid-size --cu-block-size --cu-parallel-hash --cu-streams --cl-global-work \
      --cl-local-work --dag-build-mode --autolykos2-preload --ergo-prebuild --lhr-tune --lhrtune",
        Refused("remove it, since each card tunes itself")),
    ("--opencl-platform --cuda-loader --opencl-loader", Refused("remove it, since reaperd uses every OpenCL driver; choose cards with -d")),
    ("--nvml --no-nvml --HWMON", Refused("remove it, since reaperd always reads the cards' sensors")),
    ("-q --quiet --print-time --gpu-report-interval --shortstats --longstats --display-interval --extended-log",
        Refused("remove it, or set status_seconds and level under [log] in a config")),
    ("--nicehash --disable-extranonce-subscribe --send-stales", Refused("remove it, since reaperd follows what the pool asks for")),
    ("--proxy -x", Refused("set proxy = \"socks5://HOST:PORT\" under [[pool]] in a config, which `reaperd init` writes")),
    ("-O --userpass", Refused("use -u LOGIN -p PASSWORD")),
    ("--disable-gpu", Refused("use -d cpu")),
    ("--devicesbypcie --pci-indexing --disable-gpu-amd --disable-gpu-nvidia --disable-gpu-intel",
        Refused("name the cards with -d, by the numbers or PCI addresses that `reaperd devices` lists")),
    ("--list-devices --list_devices", Refused("use `reaperd devices`")),
    ("--benchmark", Refused("use `reaperd bench -a ALGORITHM`")),
    ("--no-color --nocolor --color", Refused("set NO_COLOR=1 in the environment to switch colour off")),
    ("-B --background", Refused("use `nohup reaperd ... &`, or the systemd service")),
    ("--dualmode --dualpool --dualuser --dalgo --dserver --dual-algo --url2",
        Refused("a card mines one algorithm at a time; use a config with one [[task]] for each group of cards")),
];

pub fn meaning_of(flag: &str) -> Option<&'static Meaning> {
    FLAGS
        .iter()
        .find(|(spellings, _)| spellings.split(' ').any(|spelling| spelling == flag))
        .map(|(_, meaning)| meaning)
}

/// The other spellings of one of our flags.
pub fn spellings_of(ours: &str) -> impl Iterator<Item = &'static str> {
    let rows = FLAGS.iter().filter(move |(_, meaning)| matches!(meaning, Same(flag) if *flag == ours));
    rows.flat_map(|(spellings, _)| spellings.split(' '))
}

/// The end of the long help.
pub fn help() -> String {
    let line = |(spellings, meaning): &(&str, Meaning)| match meaning {
        Same(ours) => Some(format!("\n  {ours}: {spellings}")),
        _ => None,
    };
    format!("Other miners' spellings work too:{}", String::from_iter(FLAGS.iter().filter_map(line)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;
    use std::collections::HashSet;

    #[test]
    fn each_spelling_has_one_meaning_and_hides_no_flag_of_ours() {
        let cli = crate::cli::Cli::command();
        let commands = ["run", "init", "check"].map(|name| cli.find_subcommand(name).unwrap());
        let names = commands.into_iter().flat_map(|command| command.get_arguments()).flat_map(|flag| {
            let long = flag.get_long_and_visible_aliases().into_iter().flatten().map(|long| format!("--{long}"));
            long.chain(flag.get_short().map(|short| format!("-{short}")))
        });
        let ours = HashSet::<_>::from_iter(names);
        let mut taken = ours.clone();
        for (spellings, meaning) in FLAGS {
            assert!(spellings.split(' ').all(|spelling| taken.insert(spelling.into())), "{spellings}");
            assert!(!matches!(meaning, Same(flag) if !ours.contains(*flag)), "{spellings}");
        }
    }
}
