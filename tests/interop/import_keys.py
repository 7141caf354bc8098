"""Imports each KIND:WIF or descriptor on the command line into the embit wallet library, and prints its address."""

import sys

from embit import ec, script
from embit.descriptor import Descriptor, checksum


def address(entry: str) -> str:
    if "#" in entry:
        text, given = entry.split("#")
        if checksum.checksum(text) != given:
            raise ValueError("the descriptor's checksum is wrong")
        return Descriptor.from_string(text).address()
    kind, wif = entry.split(":")
    key = ec.PrivateKey.from_wif(wif).get_public_key()
    if kind == "p2pkh":
        return script.p2pkh(key).address()
    if kind == "p2wpkh":
        return script.p2wpkh(key).address()
    if kind == "p2wpkh-p2sh":
        return script.p2sh(script.p2wpkh(key)).address()
    raise ValueError(f"unknown kind {kind}")


for argument in sys.argv[1:]:
    print(address(argument))
