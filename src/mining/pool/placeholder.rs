//! Logins that were copied from a pool's page or a script, and never filled in. Nobody would be paid for them.

/// What a placeholder stands for.
const NOUNS: [&str; 6] = ["wallet", "address", "addr", "account", "username", "login"];
/// The other words that placeholders are made of.
#[rustfmt::skip]
const QUALIFIERS: [&str; 23] = [
    "your", "my", "insert", "here", "pool", "payout", "mining", "name", "id",
    "coin", "btc", "bitcoin", "ltc", "litecoin", "rvn", "raven", "ravencoin", "firo", "quai",
    "erg", "ergo", "qtc", "quantus",
];
const MIN_ADDRESS: usize = 26;

/// Only the account counts. The worker's name after it may be anything.
pub fn is_placeholder(login: &str) -> bool {
    let account = login.split(['.', '/', '+']).next().unwrap_or_default().trim();
    // Some pools take a coin or a mode before a colon, and others take the worker's name after one.
    let starts_with_address = account.bytes().take_while(u8::is_ascii_alphanumeric).count() >= MIN_ADDRESS;
    let mut parts = account.split(':').filter(|part| !part.is_empty());
    account.is_empty()
        || if starts_with_address { parts.next().is_some_and(is_unfilled) } else { parts.any(is_unfilled) }
}

fn is_unfilled(account: &str) -> bool {
    let is_variable = account.starts_with(['%', '$']) || account.contains(['<', '>', '[', ']', '{', '}']);
    let letters = account.to_lowercase().replace(['_', '-', ' '], "");
    let words = Vec::from_iter(account.split(['_', '-', ' ']).map(str::to_lowercase));
    // This covers any coin's name, as in YOUR_XNA_ADDRESS.
    let is_a_request = (words[0] == "your" || !account.contains(char::is_lowercase))
        && words.iter().any(|word| NOUNS.contains(&word.as_str()) || word == "user");
    is_variable || is_a_request || is_made_of_known_words(&letters)
}

fn is_made_of_known_words(mut letters: &str) -> bool {
    let has_a_noun = NOUNS.iter().any(|noun| letters.contains(noun));
    while let Some(word) = NOUNS.iter().chain(&QUALIFIERS).filter(|word| letters.starts_with(*word)).max() {
        letters = &letters[word.len()..];
    }
    has_a_noun && letters.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_told_from_logins() {
        let placeholders = "YOUR_WALLET_ADDRESS.RIG_ID ADDRESS.rig %WAL%.x .rig wallet.worker <address>.rig $WALLET.rig \
                            ${WALLET}.rig YourRavencoinAddress your_xna_address.rig NEOXA_WALLET/rig RVN:ADDRESS.rig \
                            username.worker USER.WORKER ACCOUNT.rig WALLET_ADDRESS_HERE [wallet].1 %WAL%:x ADDRESS+5000";
        for login in placeholders.split(' ') {
            assert!(is_placeholder(login), "{login}");
        }
        let logins = "RKiaBvbHn2qMyDvXjSAcMCwQ1hCqT5Ab1c:%RIG% a.RIG_ID rig user x walletguy.rig Youri.1 yourself addressbook \
                      solo:RKiaBv.address bitcoincash:qq0.rig 0x00Ad.%WORKER% a.b@example.org RKiaBv%1000 john_account";
        for login in logins.split(' ') {
            assert!(!is_placeholder(login), "{login}");
        }
    }
}
