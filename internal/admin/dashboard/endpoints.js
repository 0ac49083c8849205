import { chain, choice } from './chain.js';
import { aimingAt, h, submitted } from './dom.js';
import { age, cause, duration, number, percent, words } from './format.js';
import { change, overridesOf, request, state, targetOf, toast, update } from './state.js';
import { answersPlot, loadPlot, sparkline, trafficOf } from './traffic.js';

// With more endpoints than this, they start folded and get a filter.
const few = 3;

function health(endpoint, now) {
  if (now.error > 0 && now.error >= 0.01 * now.total) return { rank: 0, name: 'critical', label: 'Callers get errors' };
  if (endpoint.degraded_since && now.degraded > 0) return { rank: 1, name: 'warning', label: 'Stale or fallback answers' };
  if (endpoint.modules.some(m => m.trouble && m.scope.endpoint)) return { rank: 1, name: 'warning', label: 'A module needs attention' };
  return now.total ? { rank: 2, name: 'ok', label: 'Well' } : { rank: 2, name: 'idle', label: 'Idle' };
}

let order = new Map();

export function endpoints() {
  const all = state.status.endpoints.map(endpoint => {
    const traffic = trafficOf('endpoints', endpoint.name);
    return { endpoint, traffic, health: health(endpoint, traffic.now) };
  });
  // The worst come first, but no row moves while somebody may be about to click.
  if (!aimingAt('.rows') && !document.querySelector('.rows input:focus')) {
    const worst = all.toSorted((a, b) => a.health.rank - b.health.rank);
    order = new Map(worst.map((row, i) => [row.endpoint.name, i]));
  }
  const wanted = state.filter.trim().toLowerCase();
  const rows = all.filter(({ endpoint }) => `${endpoint.name} ${endpoint.origin ?? ''}`.toLowerCase().includes(wanted))
    .sort((a, b) => (order.get(a.endpoint.name) ?? all.length) - (order.get(b.endpoint.name) ?? all.length));
  const troubled = all.filter(row => row.health.rank < 2).length;
  return h('section.card.endpoints',
    h('header', h('h2', 'Endpoints'), h('span.muted', troubled ? `${troubled} of ${all.length} in trouble` : all.length),
      (all.length > few || wanted) && h('input.end', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter endpoints', oninput: e => update({ filter: e.target.value }) })),
    h('div.columns.head', ['', '', 'Answers/s', 'Hit rate', 'Stale or fallback', 'Errors', 'Origin calls/s', 'Oldest stale'].map(title => h('span', title))),
    h('div.rows', rows.map(r => row(r, state.expanded.get(r.endpoint.name) ?? rows.length <= few))),
    !rows.length && h('p.muted', all.length ? 'No endpoint matches.' : 'The policy has no endpoints.'));
}

function row({ endpoint, traffic, health }, open) {
  const { name } = endpoint;
  const { now } = traffic;
  const cell = (text, alarm) => h('span', { class: alarm || (/^(0%?|–)$/.test(text) ? 'muted' : null) }, text);
  const overridden = [{ kind: 'endpoint', name }, ...endpoint.modules.filter(m => m.scope.endpoint).map(targetOf)].some(t => overridesOf(t).length);
  return h('article', { key: name, 'data-endpoint': name },
    h('button.columns', { 'aria-expanded': String(open), onclick: () => update({ expanded: state.expanded.set(name, !open) }) },
      h('span.title', h(`i.dot.${health.name}`, { title: health.label }), h('b', name), h('span.muted', endpoint.origin),
        endpoint.mode !== 'normal' ? h('span.pill.notice', words(endpoint.mode)) : overridden && h('span.pill.notice', 'overridden')),
      sparkline(traffic),
      cell(number(now.total)),
      cell(endpoint.cached ? percent(now.hits, now.total) : '–'),
      cell(percent(now.degraded, now.total), now.degraded && endpoint.degraded_since && 'warning'),
      cell(percent(now.error, now.total), now.error && 'critical'),
      cell(number(now.calls)),
      cell(endpoint.oldest_stale ? duration(endpoint.oldest_stale) : '–')),
    open && details(endpoint, traffic));
}

function details(endpoint, traffic) {
  return h('div.details',
    endpoint.degraded_since && h('p.note.warning', `Degraded for ${age(endpoint.degraded_since, state.status.time)}: ${cause(endpoint.degraded_by)}`),
    h('div.pair', answersPlot(traffic), loadPlot(traffic, endpoint.modules)),
    chain(endpoint.modules, true),
    h('div.row',
      choice({ kind: 'endpoint', name: endpoint.name }, 'mode', endpoint.mode, ['normal', 'cache_only', 'bypass']),
      endpoint.cached && [h('span.muted', `${number(endpoint.entries)} in memory`), keyForm(endpoint.name)]),
    entries(state.inspected.get(endpoint.name)));
}

function keyForm(endpoint) {
  const show = found => update({ inspected: state.inspected.set(endpoint, found) });
  const act = async ({ key, partition }, action) => {
    if (action === 'invalidate' && !await change('POST', 'v1/invalidate', { endpoint, keys: [key], partition })) return;
    const path = `v1/endpoints/${encodeURIComponent(endpoint)}/keys/${encodeURIComponent(key)}?partition=${encodeURIComponent(partition)}`;
    await request('GET', path).then(show, error => toast('critical', error.message));
  };
  const dropAll = async () => {
    if (!confirm(`Drop every entry of ${endpoint}, on every instance? Its origin will have to load them all again.`)) return;
    if (await change('POST', 'v1/invalidate', { endpoint, all: true })) show(null);
  };
  return h('form.row.end', { onsubmit: submitted(act) },
    h('input', { name: 'key', placeholder: 'Key', 'aria-label': 'Key', required: true, size: 14, autocomplete: 'off' }),
    h('input', { name: 'partition', placeholder: 'Partition', 'aria-label': 'Partition, if any', size: 7, autocomplete: 'off' }),
    h('button', { value: 'inspect' }, 'Inspect'), h('button', { value: 'invalidate' }, 'Invalidate'),
    h('button.danger', { type: 'button', onclick: dropAll }, 'Invalidate all'));
}

const entries = found => found && h('div.note.entries',
  h('code', found.key), !found.entries.length && ' has no copy.',
  found.entries.map(e => h('span.line', h('b', e.tier), [
    `: ${e.not_found ? '“not found”, ' : ''}${duration(e.age)} old`, e.stale ? 'stale' : `fresh for ${duration(e.fresh_for)}`,
    `gone in ${duration(e.expires_in)} `].join(', '), e.tags.map(tag => h('code.pill', tag)))),
  found.store_error && h('span.line.warning', `The store did not answer: ${found.store_error}`));
