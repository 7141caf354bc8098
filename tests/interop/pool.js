// Runs the foundation-stratum library as a loopback-only pool. Its argument is a JSON object of options.
// Prints one JSON object per line: started, log and share events.
'use strict';
const net = require('net');
const opt = JSON.parse(process.argv[2]);
const say = (event) => console.log(JSON.stringify(event));

// The library has no bind-address setting and would listen on every interface.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ready) {
  return listen.call(this, port, '127.0.0.1', ready);
};

const scrypt = opt.algo === 'scrypt';
const d = opt.difficulty;
const pool = require('foundation-stratum').create(
  {
    name: 'interop',
    coins: ['regtest'],
    banning: { time: 1, invalidPercent: 2, checkThreshold: 1e9, purgeInterval: 3600 },
    ports: [{
      port: opt.port,
      enabled: true,
      // minimum == maximum switches variable difficulty off
      difficulty: { initial: d, minimum: d, maximum: d, targetTime: 15, retargetTime: 90, variance: 0.3 },
    }],
    p2p: { enabled: false },
    settings: { blockRefreshInterval: 250, connectionTimeout: 600, jobRebroadcastTimeout: 30 },
    primary: {
      address: opt.address,
      recipients: [],
      daemons: [{ host: '127.0.0.1', port: opt.rpcPort, username: opt.rpcUser, password: opt.rpcPassword }],
      coin: {
        name: 'regtest',
        version: 1,
        segwit: scrypt,
        mweb: scrypt,
        asicboost: false,
        algorithms: { mining: opt.algo, block: 'sha256d', coinbase: 'sha256d' },
        rewards: { type: '', addresses: [] },
        mainnet: {},
        testnet: {},
      },
    },
  },
  {},
  (ip, port, worker, aux, password, reply) =>
    reply({ error: null, authorized: worker !== 'denied', disconnect: false }),
  () => {},
);

pool.on('log', (level, text) => say({ event: 'log', level, text }));
pool.on('started', () => say({ event: 'started' }));
pool.on('share', (share, verdict, blockAccepted) => say({
  event: 'share',
  error: share.error,
  height: share.height,
  kind: share.blockType,
  shareDifficulty: share.shareDiff,
  blockHash: share.hash,
  blockAccepted: Boolean(blockAccepted),
}));
pool.setupPool();

// On a busy machine its polls overlap, and a late reply would take the chain back to an older height.
const send = pool.primary.daemon.cmd.bind(pool.primary.daemon);
let lastPoll = Promise.resolve();
pool.primary.daemon.cmd = (method, params, streaming, done) => {
  if (method !== 'getblocktemplate') return send(method, params, streaming, done);
  lastPoll = lastPoll.then(() => new Promise((next) => send(method, params, streaming, (reply) => {
    next();
    done(reply);
  })));
};

// On regtest every second hash is a block, and the pool takes a block without looking at
// the share difficulty. A stricter target in the template brings that check back. The
// header's nBits is untouched, so whatever the pool submits is still valid for the node.
if (opt.blockTarget) {
  const daemon = pool.primary.daemon;
  const cmd = daemon.cmd.bind(daemon);
  daemon.cmd = (method, params, streaming, done) => cmd(method, params, streaming, (reply) => {
    if (method === 'getblocktemplate' && reply.response) reply.response.target = opt.blockTarget;
    done(reply);
  });
}
