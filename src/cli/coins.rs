//! The coins that `--coin` and `-a` may name in place of an algorithm.

use crate::util::text;

/// Each algorithm with its coins' tickers and names.
const COINS: [(&str, &[&str]); 6] = [
    ("kawpow", &["rvn", "ravencoin", "raven", "quai", "neox", "neoxa"]),
    ("firopow", &["firo"]),
    ("autolykos2", &["erg", "ergo", "autolykos"]),
    ("quantus", &["qtc", "quantus"]),
    ("sha256d", &["btc", "bitcoin"]),
    ("scrypt", &["ltc", "litecoin"]),
];

fn algorithm_of(coin: &str) -> Option<&'static str> {
    COINS.iter().find(|(_, coins)| coins.contains(&coin.to_lowercase().as_str())).map(|(algorithm, _)| *algorithm)
}

/// The algorithm that `-a` and `--coin` agree on.
pub fn algorithm(named: Option<&String>, coin: Option<&String>) -> Result<Option<String>, String> {
    let named = named.map(|named| algorithm_of(named).unwrap_or(named));
    let Some(coin) = coin else { return Ok(named.map(Into::into)) };
    let shown = text::printable(coin, 40);
    match (algorithm_of(coin), named) {
        (Some(own), Some(named)) if named.to_lowercase().replace(['-', '_'], "") != own => {
            Err(format!("--coin {shown} is mined with {own}, and -a names another algorithm; keep one of the two"))
        }
        (Some(own), _) => Ok(Some(own.into())),
        (None, _) => {
            let tickers = COINS.map(|(_, coins)| coins[0]).join(", ");
            Err(format!("--coin: \"{shown}\" is unknown; use one of {tickers}, or give only its algorithm with -a"))
        }
    }
}
