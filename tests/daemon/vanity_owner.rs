//! An owner's key makes one address, however its file is copied, raced for or written.

use crate::support::{
    text_of, utf16,
    vanity::{Home, entries},
};
use std::{
    fs::{self, File},
    process::{Command, Stdio},
};

/// Private key 1, which must never be funded, as version 1 of an owner's file has it.
const OWNER: &str = "Priv : KwDiBf89QgGbjEhKnhXJuH7LrciVrZi3qYjgd9M7rFU73sVHnoWn\n\
                     Pub  : 0279BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798\n";
/// The partial keys 1 and 2, with the addresses of the keys 2 and 3.
const PARTIALS: [&str; 2] = [
    "PubAddress: 1cMh228HTCiwS8ZsaakH8A8wze1JR5ZsP\nPartialPriv: KwDiBf89QgGbjEhKnhXJuH7LrciVrZi3qYjgd9M7rFU73sVHnoWn\n",
    "PubAddress: 1CUNEBjYrCn2y1SdiUMohaKUi4wpP326Lb\nPartialPriv: KwDiBf89QgGbjEhKnhXJuH7LrciVrZi3qYjgd9M7rFU74NMTptX4\n",
];
const MARK: &str = "Used : 1cMh228HTCiwS8ZsaakH8A8wze1JR5ZsP\n";

fn home_with(owner: impl AsRef<[u8]>) -> Home {
    let home = Home::new();
    fs::write(home.path("owner"), owner).unwrap();
    ["first", "second"].iter().zip(PARTIALS).for_each(|(name, text)| fs::write(home.path(name), text).unwrap());
    home
}

#[track_caller]
fn assert_the_first_combines(home: &Home) {
    assert_eq!(entries(&home.run("vanity-key combine owner first")[0])[0].hex, format!("{:064X}", 2));
}

#[test]
fn files_of_version_1_combine_and_a_used_one_refuses_a_second_address() {
    for owner in [OWNER.to_owned(), format!("{OWNER}{MARK}")] {
        let home = home_with(&owner);
        if owner.contains(MARK) {
            assert!(home.refusal(2, "vanity-key combine owner second").contains("has already made 1cMh228"));
            fs::write(home.path("copy"), OWNER).unwrap();
            assert!(home.refusal(2, "vanity-key combine copy second").contains("has already made 1cMh228"));
        }
        assert_the_first_combines(&home);
        assert_eq!(home.read("owner"), format!("{OWNER}{MARK}"));
    }
}

#[test]
fn neither_a_copy_nor_a_pipe_gives_a_second_address() {
    let home = home_with(utf16(OWNER));
    fs::write(home.path("copy"), OWNER).unwrap();
    assert_the_first_combines(&home);
    assert_eq!(fs::read(home.path("owner")).unwrap(), utf16(&format!("{OWNER}{MARK}")));
    assert!(home.refusal(2, "vanity-key combine copy second").contains("has already made 1cMh228"));
    assert_eq!(home.read("copy"), OWNER);

    let mut cat = Command::new("cat").arg(home.path("copy")).stdout(Stdio::piped()).spawn().unwrap();
    let piped =
        home.command("vanity-key combine /dev/stdin second").stdin(cat.stdout.take().unwrap()).output().unwrap();
    assert!(cat.wait().unwrap().success() && piped.stdout.is_empty() && text_of(&piped).contains("has already made"));
}

/// It has a state folder of its own, so that only the owner's file can stop it.
#[test]
fn a_combine_that_was_waiting_for_its_input_is_refused() {
    let home = home_with(OWNER);
    assert!(Command::new("mkfifo").arg(home.path("slow")).status().unwrap().success());
    let mut command = home.command("vanity-key combine owner slow");
    let waiting =
        command.env("STATE_DIRECTORY", "other").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // This returns once the command has opened its second file, and so has read the first.
    let input = File::options().write(true).open(home.path("slow")).unwrap();
    assert_the_first_combines(&home);
    fs::write(home.path("slow"), PARTIALS[1]).unwrap();
    drop(input);
    let output = waiting.wait_with_output().unwrap();
    assert!(output.status.code() == Some(2) && output.stdout.is_empty() && text_of(&output).contains("already made"));
}

#[test]
fn a_keys_own_address_in_its_file_is_no_mark() {
    let home = home_with(format!(
        "Pubkey (hex): 0479be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798483ada7726a3c4655da4fbfc0e1108a8\
         fd17b448a68554199c47d08ffb10d4b8\nPrivkey (hex): {:064X}\nAddress: 1EHNa6Q4Jz2uvNExL497mE43ikXhwF6kZm\n\
         Privkey: 5HpHagT65TZzG1PH3CSu63k8DbpvD8s5ip4nEB3kEsreAnchuDf\n",
        1
    ));
    assert_the_first_combines(&home);
    assert!(home.read("owner").ends_with(MARK));
    assert!(home.refusal(2, "vanity-key combine owner second").contains("has already made 1cMh228"));
}
