// Turns the status into the page's sections. All text goes into text nodes, so none of it can become markup.

const GOOD_STATES = ['mining', 'working', 'tuning', 'active', 'ready'];
const BAD_STATES = ['unsuited', 'quarantined', 'hung', 'missing', 'down'];
/** A graph's axis covers at least this many steps. */
const MIN_STEPS = 10;

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 */
function element(tag, classes, ...children) {
  const made = Object.assign(document.createElement(tag), { className: classes });
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...Node} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

/**
 * Four digits and a metric prefix, unless the unit has its own.
 * @param {number} value
 * @param {string} unit
 */
function metric(value, unit) {
  if (value === 0 || unit.startsWith('GHz')) return `${value.toFixed(value > 0 && value < 100 ? 1 : 0)} ${unit}`;
  const power = Math.min(Math.max(Math.floor(Math.log10(value / 0.99995) / 3), 0), 6);
  return `${(value / 1000 ** power).toPrecision(4)} ${['', 'k', 'M', 'G', 'T', 'P', 'E'][power]}${unit}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
  return minutes ? `${minutes} min` : `${Math.floor(seconds)} s`;
}

/**
 * @param {string} title
 * @param {string} state
 */
function heading(title, state) {
  const tone = GOOD_STATES.includes(state) ? 'good' : BAD_STATES.includes(state) ? 'error' : 'faint';
  return element('div', 'row', element('h3', '', title), element('span', `state ${tone}`, state));
}

/** @param {...(string | null | undefined | false)} parts */
function remark(...parts) {
  return element('p', 'faint', parts.filter(Boolean).join(' · '));
}

/** @param {[string, number | null, string?][]} rows A label, a value and its unit. Unknown values are left out. */
function facts(rows) {
  const shown = rows.flatMap(([label, value, unit = '']) =>
    value === null ? [] : element('div', '', element('dt', '', label), element('dd', '', Math.round(value) + unit)),
  );
  return element('dl', '', ...shown);
}

/** @param {Status} status */
export function about({ version, host, uptime_seconds }) {
  return `${version} on ${host}, up ${duration(uptime_seconds)}`;
}

/** @param {Status} status */
export function problems(status) {
  const rows = status.problems.map(({ severity, text }) => element('p', severity, text));
  return rows.length ? rows : [element('p', 'good', 'There are no problems.')];
}

/** @param {Status} status */
export function totals({ tasks, pools, shares, watts, watt_hours }) {
  const rows = tasks.map(({ name, state, algorithm, rate, unit }) => [
    tasks.length > 1 ? `Task ${name}` : 'Rate',
    metric(rate.last_10s, unit),
    [algorithm, state].filter(Boolean).join(', '),
  ]);
  if (pools.length) {
    const others = `${shares.rejected}\u00a0rejected, ${shares.stale}\u00a0stale, ${shares.lost}\u00a0lost`;
    rows.push(['Accepted shares', `${shares.accepted}`, others]);
  }
  if (shares.blocks) rows.push(['Blocks found', `${shares.blocks}`, '']);
  if (watts !== null) rows.push(['Power of the cards', `${Math.round(watts)} W`, '']);
  if (watt_hours) rows.push(['Energy so far', metric(watt_hours, 'Wh'), '']);
  return rows.map(([label, figure, note]) =>
    element('article', '', remark(label), element('p', 'figure', figure), remark(note)),
  );
}

/** @param {Device} device */
function title({ id, name, state }) {
  return id === 'cpu' ? `CPU, ${name}` : state === 'missing' ? id : name;
}

/** @param {Device} device */
function work({ algorithm, assignment }) {
  if (!assignment) return algorithm;
  const { stage, exponent, done, seconds_left } = assignment;
  const left = seconds_left === null ? '' : `, ${duration(seconds_left)} left`;
  return `${stage} of M${exponent}, ${(Math.floor(1000 * done) / 10).toFixed(1)}% done${left}`;
}

/** @param {Status} status */
export function cards({ devices, tasks }) {
  return devices.map((device) =>
    element(
      'article',
      '',
      heading(title(device), device.state),
      remark(device.id, device.pci),
      element('p', 'figure', metric(device.rate.last_10s, device.unit)),
      remark(tasks.length > 1 && device.task, work(device), device.shares.accepted > 0 && `${device.shares.accepted} accepted`),
      facts([
        ['Core', device.celsius, ' °C'],
        ['Memory', device.memory_celsius, ' °C'],
        ['Junction', device.junction_celsius, ' °C'],
        ['Power', device.watts, ' W'],
        ['Fan', device.fan_percent, '%'],
      ]),
    ),
  );
}

/** @param {Status} status */
export function pools({ pools, tasks }) {
  return pools.map(({ name, url, user, task, algorithm, state, shares }) =>
    element(
      'article',
      '',
      heading(name ?? url.split('://')[1], state),
      remark(name ? url : url.split('://')[0], tasks.length > 1 && task, algorithm, user),
      facts([
        ['Accepted', shares.accepted],
        ['Rejected', shares.rejected],
        ['Stale', shares.stale],
        ['Lost', shares.lost],
      ]),
    ),
  );
}

/**
 * Each series has a graph of its own, since their rates cannot be compared.
 * @param {RateHistory} history
 */
export function graphs({ step_seconds, series }) {
  const steps = Math.max(MIN_STEPS, ...series.map(({ rates }) => rates.length));
  const drawn = series.filter(({ rates }) => rates.length).map(({ task, algorithm, unit, rates }) => {
    const [peak, first] = [Math.max(...rates), steps - rates.length];
    const heights = rates.map((rate) => 99 - (peak && (97 * rate) / peak));
    const points = heights.map((y, step) => `${first + step},${y} ${first + step + 1},${y}`).join(' ');
    const label = `The rate of ${task} in each minute`;
    return element(
      'article',
      '',
      element('div', 'row', element('h3', '', `${task}: ${algorithm}`), remark(`best minute ${metric(peak, unit)}`)),
      shape(
        'svg',
        { viewBox: `0 0 ${steps} 100`, preserveAspectRatio: 'none', role: 'img', 'aria-label': label },
        shape('polygon', { points: `${first},100 ${points} ${steps},100` }),
        shape('polyline', { points }),
      ),
      element('div', 'row', remark(`${duration(steps * step_seconds)} ago`), remark('now')),
    );
  });
  return drawn.length ? drawn : [remark('No work has been done yet.')];
}
