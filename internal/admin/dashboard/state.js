// All that the page knows, and its requests. Paths are relative, for a prefix.

const keptSamples = 300;

export const state = {
  status: null,
  samples: [],
  // offline is why the last poll failed, and locked why it needs a token.
  offline: '',
  locked: '',
  // lasts and scope go with each change.
  lasts: '15m',
  scope: 'fleet',
  user: localStorage.getItem('seawall-user') ?? '',
  filter: '',
  expanded: new Map(),
  // pointer is where the plots are being read, from 0 to 1.
  pointer: null,
  inspected: new Map(),
  editing: null,
  toast: null,
};

let draw = () => {};
let drawing = false;

export function onChange(callback) { draw = callback; }

export function update(changes) {
  Object.assign(state, changes);
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    draw();
  });
}

const tokenKey = `seawall-token ${location.pathname}`;

export function signIn(token) {
  sessionStorage.setItem(tokenKey, token.trim());
  poll();
}

// A header holds bytes, not characters.
const bytes = text => String.fromCharCode(...new TextEncoder().encode(text));

export async function request(method, path, body) {
  const headers = { 'Seawall-User': bytes(state.user || 'the dashboard') };
  const token = sessionStorage.getItem(tokenKey);
  if (token) headers.Authorization = `Bearer ${bytes(token)}`;
  const reply = await fetch(path, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(method === 'GET' ? 10_000 : 60_000) });
  const value = await reply.json().catch(() => null);
  if (reply.ok && value) return value;
  throw Object.assign(new Error(value?.error ?? `the reply was ${reply.status}, and not Seawall's`), { status: reply.status });
}

let polled = Promise.resolve();

// poll takes turns, so that an older reply cannot overwrite a newer one.
export const poll = () => polled = polled.then(async () => {
  try {
    let { samples } = state;
    let status = await request('GET', `v1/status?since=${samples.at(-1)?.number ?? 0}`);
    if (samples.length && status.instance.id !== state.status.instance.id) {
      [samples, status] = [[], await request('GET', 'v1/status?since=0')];
    }
    const added = (status.history ?? []).map(s => ({ ...s, end: Date.parse(s.end), seconds: s.length / 1e9 }));
    update({ status, samples: [...samples, ...added].slice(-keptSamples), offline: '', locked: '' });
  } catch (error) {
    if (error.status !== 401) update({ offline: error.message });
    else update({ locked: sessionStorage.getItem(tokenKey) ? 'That token is wrong.' : 'This instance needs its admin token.' });
  }
});

let toastTimer;

export function toast(severity, ...lines) {
  clearTimeout(toastTimer);
  if (severity === 'ok') toastTimer = setTimeout(() => update({ toast: null }), 5000);
  update({ toast: { severity, lines: lines.filter(Boolean) } });
}

// change makes a request, shows how it went, and reports whether it took effect.
export async function change(method, path, body) {
  try {
    const { message, pending, warnings = [] } = await request(method, path, body);
    await poll();
    toast(pending || warnings.length ? 'warning' : 'ok', message, pending && `Only on this instance so far: ${pending}`, ...warnings);
    return true;
  } catch (error) {
    toast('critical', error.message);
    return false;
  }
}

export function pathOf({ kind, name, module }) {
  if (kind === 'store') return 'v1/store';
  return `v1/${kind}s/${encodeURIComponent(name)}${module ? `/modules/${encodeURIComponent(module)}` : ''}`;
}

export const spell = ({ kind, name, module }) => [kind, name, module].filter(Boolean).join(' ');

export const targetOf = ({ scope, name }) =>
  ({ kind: scope.endpoint ? 'endpoint' : 'origin', name: scope.endpoint || scope.origin, module: name });

// overridesOf includes those of *.
export const overridesOf = target => state.status.overrides.filter(o =>
  !o.inactive && [spell(target), spell({ ...target, name: '*' })].includes(spell(o.target)));

export const set = (target, settings) =>
  change('PATCH', `${pathOf(target)}?scope=${state.scope}${state.lasts && `&for=${state.lasts}`}`, settings);

export const unset = (target, scope = 'fleet') => change('DELETE', `${pathOf(target)}?scope=${scope}`);

// usual is what a file nearly always says, for the settings that have a control.
const usual = { enabled: true, mode: 'normal', force: 'auto' };

// choose sets one setting. Going back to the usual value removes the override if
// that is all there is to remove, and sets it only if the file says otherwise.
export async function choose(target, setting, value) {
  const [only, ...others] = overridesOf(target);
  const undoes = value === usual[setting] && only?.setting === setting && !others.length &&
    only.target.name !== '*' && (only.scope === 'instance' || state.scope === 'fleet');
  if (undoes && (!await unset(target, only.scope) || valueOf(target, setting) === value)) return;
  await set(target, { [setting]: value });
}

export const moduleOf = target => [...state.status.origins, ...state.status.endpoints]
  .flatMap(section => section.modules).find(m => spell(targetOf(m)) === spell(target));

function valueOf(target, setting) {
  const { store, endpoints } = state.status;
  const holder = target.module ? moduleOf(target) : target.name ? endpoints.find(e => e.name === target.name) : store;
  return holder?.[setting] ?? holder?.settings?.[setting];
}
