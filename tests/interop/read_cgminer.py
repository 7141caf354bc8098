"""Prints what pyasic reads from the cgminer API on the given loopback port, as one JSON object."""

import asyncio
import json
import sys

from pyasic.rpc.cgminer import CGMinerRPCAPI


async def main(port: int) -> None:
    api = CGMinerRPCAPI("127.0.0.1", port)
    replies = {
        "version": await api.version(),
        "summary": await api.summary(),
        "pools": await api.pools(),
        "devs": await api.devs(),
        "joined": await api.multicommand("summary", "devs"),
    }
    print(json.dumps(replies))


asyncio.run(main(int(sys.argv[1])))
