import { dialog, toggle } from './chain.js';
import { h, patchChildren, submitted } from './dom.js';
import { endpoints } from './endpoints.js';
import { clock } from './format.js';
import { overview, troubles } from './overview.js';
import { side } from './side.js';
import { onChange, poll, signIn, state, update } from './state.js';

const brand = () => h('h1', h('img', { src: 'assets/icon.svg', alt: '' }), 'Seawall');

function top() {
  const { instance, store } = state.status;
  const select = (name, label, options) => h('select', { name, 'aria-label': label, onchange: e => update({ [name]: e.target.value }) },
    options.map(([value, text]) => h('option', { value, selected: value === state[name] }, text)));
  const [severity, word] = !store?.enabled ? ['notice', 'off'] : store.up ? ['ok', 'up'] : ['critical', 'down'];
  return h('header.top', brand(),
    h('span.muted', { title: `Instance ${instance.id}. The figures are for this instance alone.` }, `${instance.host} · pid ${instance.pid}`),
    store
      ? h('span.row', h(`span.pill.${severity}`, { title: store.error }, `${store.kind} ${word}`), toggle({ kind: 'store' }, store.enabled))
      : h('span.pill', 'memory only'),
    h('span.row.end', h('span.muted', 'Changes last'),
      select('lasts', 'How long changes last', [['5m', '5 minutes'], ['15m', '15 minutes'], ['1h', '1 hour'], ['8h', '8 hours'], ['', 'until removed']]),
      store && select('scope', 'Where changes apply', [['fleet', 'everywhere'], ['instance', 'only here']])));
}

const toast = () => state.toast && h(`div.toast.${state.toast.severity}`, { role: 'status' },
  h('div', state.toast.lines.map(line => h('span.line', line))), h('button', { onclick: () => update({ toast: null }) }, 'OK'));

const login = () => h('form.card.login', { onsubmit: submitted(({ token }) => signIn(token)) },
  brand(), h('p', state.locked),
  h('input', { type: 'password', name: 'token', 'aria-label': 'Token', required: true, mounted: node => node.focus() }),
  h('button.primary', 'Open'));

function page() {
  const { status, offline } = state;
  if (state.locked) return login();
  const lost = offline && h('p.offline', { role: 'alert' }, `No answer from this instance (${offline}).`, status && ` This is how it stood at ${clock(status.time)}.`);
  if (!status) return h('div', lost);
  const open = dialog(toast());
  return h('div', top(), lost,
    h('main', { class: offline ? 'frozen' : null }, troubles(), h('div.body', overview(), endpoints()), side()),
    open || toast());
}

onChange(() => patchChildren(document.getElementById('app'), [page()]));

// The title tells of trouble from a tab in the background, where nothing is drawn.
for (;;) {
  if (!state.locked) await poll();
  const serious = state.status?.troubles.filter(t => t.severity !== 'notice').length;
  document.title = `${state.offline ? '(no answer) ' : serious ? `(${serious}) ` : ''}Seawall · ${state.status?.instance.host ?? location.host}`;
  await new Promise(resolve => setTimeout(resolve, document.hidden ? 5000 : 1000));
}
