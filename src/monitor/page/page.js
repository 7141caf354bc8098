// Keeps the page current, and says so when the daemon is silent.

import { about, cards, duration, graphs, pools, problems, totals } from './sections.js';

const POLL_MS = 2000;
const TIMEOUT_MS = 5000;
const HISTORY_MS = 10000;

/** @type {Date | undefined} */
let lastAnswer;
let lastHistory = 0;

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} path */
async function load(path) {
  // Older phones lack AbortSignal.timeout.
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), TIMEOUT_MS);
  const response = await fetch(path, { signal: timeout.signal });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

/** @param {Status} status */
function show(status) {
  find('#about').textContent = about(status);
  for (const [id, section] of Object.entries({ problems, totals, cards, pools })) {
    find(`#${id}`).replaceChildren(...section(status));
  }
  document.title = status.problems.length ? `(${status.problems.length}) reaperd` : 'reaperd';
  find('main').hidden = false;
  find('#silence').hidden = true;
}

function showSilence() {
  const age = lastAnswer && duration((Date.now() - lastAnswer.getTime()) / 1000);
  const since = lastAnswer ? ` The figures below are from ${lastAnswer.toLocaleTimeString()}, ${age} ago.` : '';
  find('#silence').textContent = `reaperd does not answer.${since}`;
  find('#silence').hidden = false;
  document.title = 'No answer from reaperd';
}

async function poll() {
  try {
    show(await load('status.json'));
    lastAnswer = new Date();
    if (Date.now() - lastHistory >= HISTORY_MS) {
      find('#graphs').replaceChildren(...graphs(await load('history.json')));
      lastHistory = Date.now();
    }
  } catch {
    showSilence();
  }
  setTimeout(poll, POLL_MS);
}

// A phone stops the timers of a page that is out of sight, so old figures must not look current on its return.
document.addEventListener('visibilitychange', () => {
  if (lastAnswer && Date.now() - lastAnswer.getTime() > POLL_MS + TIMEOUT_MS) showSilence();
});
poll();
