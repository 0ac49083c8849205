// A chain of modules with their switches, and the dialog for one of them.

import { h, submitted } from './dom.js';
import { age, words } from './format.js';
import { change, choose, moduleOf, overridesOf, pathOf, request, set, spell, state, targetOf, unset, update } from './state.js';

export const toggle = (target, on) => h('button.switch', {
  role: 'switch', 'aria-checked': String(on), 'aria-label': spell(target), title: `Switch ${spell(target)} ${on ? 'off' : 'on'}`,
  onclick: () => choose(target, 'enabled', !on),
});

export const choice = (target, setting, current, values) => h('span.choice', { role: 'group', 'aria-label': `${spell(target)} ${setting}` },
  values.map(value => h('button', {
    value, 'aria-pressed': String(value === current), onclick: () => value !== current && choose(target, setting, value),
  }, words(value))));

// chain marks as shared the modules of an endpoint's origin.
export const chain = (modules, inEndpoint) => h('ol.chain', modules.map(m => {
  const target = targetOf(m);
  const shared = inEndpoint && target.kind === 'origin';
  const classes = [!m.enabled && 'off', m.trouble && 'troubled', shared && 'shared', overridesOf(target).length && 'overridden'];
  return h('li', { key: spell(target), class: classes.filter(Boolean).join(' ') },
    toggle(target, m.enabled),
    h('button.name', {
      title: [m.trouble ?? m.does, shared && `Shared by every endpoint of ${target.name}.`].filter(Boolean).join('\n'),
      onclick: () => edit(target, m),
    }, m.name, m.state && h('span.state', m.state)));
}));

function edit(target, module) {
  update({ editing: { target, settings: module.settings, items: null } });
  if (module.worklist) listItems(state.editing);
}

async function listItems(editing) {
  try {
    Object.assign(editing, await request('GET', `${pathOf(editing.target)}/items`), { error: '' });
  } catch (error) {
    editing.error = error.message;
  }
  update();
}

const shown = value => typeof value === 'string' ? value : value == null ? '' : JSON.stringify(value);

function typed(text, was) {
  if (text.trim() === '') return null;
  try {
    return typeof was === 'string' ? text : JSON.parse(text);
  } catch {
    return text;
  }
}

export function dialog(toast) {
  const { editing } = state;
  const module = editing && moduleOf(editing.target);
  if (!module) return null;
  const { target, settings } = editing;
  const close = () => update({ editing: null });
  const overrides = overridesOf(target);
  const apply = async fields => {
    const changed = Object.entries(fields).filter(([name, text]) => text !== shown(settings[name]));
    if (!changed.length || await set(target, Object.fromEntries(changed.map(([name, text]) => [name, typed(text, settings[name])])))) close();
  };
  return h('dialog', { key: spell(target), mounted: node => node.showModal(), onclose: close, 'aria-label': spell(target) },
    h('header', h('h2', target.module), h('span.muted', `${target.kind} ${target.name}`), h('button.end', { onclick: close }, 'Close')),
    module.trouble && h('p.note.warning', module.trouble),
    h('p', [module.does, module.store_down && `Store down: ${module.store_down}`, module.origin_down && `Origin down: ${module.origin_down}`]
      .filter(Boolean).map(line => h('span.line', line))),
    module.worklist && worklist(editing),
    h('form.settings', { onsubmit: submitted(apply) },
      Object.entries(settings).map(([name, value]) => h('label', { class: overrides.some(o => o.setting === name) ? 'overridden' : null },
        h('code', name), h('input', { name, value: shown(value), placeholder: 'default', autocomplete: 'off', spellcheck: 'false' }))),
      h('div.row',
        h('button.primary', state.lasts ? `Apply for ${state.lasts}` : 'Apply until removed'),
        overrides.some(o => o.target.name !== '*') && h('button', { type: 'button', onclick: async () => await unset(target) && close() }, 'Back to the file'))),
    h('dl.metrics', (module.metrics ?? []).map(m => h('div', { title: m.help }, h('dt', words(m.name)), h('dd', +m.value.toFixed(3))))),
    toast);
}

function worklist(editing) {
  const act = async (item, action) => {
    if (!confirm(`${action}: ${item.title}?`)) return;
    await change('POST', `${pathOf(editing.target)}/items/${encodeURIComponent(item.id)}/${encodeURIComponent(action)}`);
    listItems(editing);
  };
  return h('section.worklist',
    h('div.row', h('h3', 'Waiting for you'), h('button.end', { onclick: () => listItems(editing) }, 'Refresh')),
    editing.error && h('p.note.critical', editing.error),
    editing.items?.length === 0 && h('p.muted', 'Nothing waits.'),
    h('ul.list', (editing.items ?? []).map(item => h('li', { key: item.id },
      h('div', h('b', item.title), h('span.line.muted', item.detail),
        !item.since.startsWith('0001') && h('span.line.muted', `for ${age(item.since, state.status.time)}`)),
      (item.actions ?? []).map(action => h('button', { value: action, onclick: () => act(item, action) }, action))))));
}
