// The side of the page: overrides, events and the policy.

import { h, submitted } from './dom.js';
import { age, cause, clock, duration, words } from './format.js';
import { change, spell, state, unset, update } from './state.js';

export const side = () => h('aside', overrides(), events(), policy());

function overrides() {
  const { overrides } = state.status;
  const removeAll = () => confirm('Remove every override, on every instance?') && change('DELETE', 'v1/overrides');
  // Removal goes by target, so that is how they are listed.
  const groups = new Map();
  for (const o of overrides.toReversed()) {
    const key = `${spell(o.target)} ${o.scope}`;
    groups.set(key, [...groups.get(key) ?? [], o]);
  }
  return h('section.card.overrides',
    h('header', h('h2', 'Overrides'), overrides.length > 1 && h('button.end', { onclick: removeAll }, 'Remove all')),
    !overrides.length && h('p.muted', 'None: the policy runs as it is written.'),
    h('ul.list', [...groups].map(([key, list]) => h('li', { key },
      h('div', h('b', spell(list[0].target)), list.map(override)),
      h('button', { 'aria-label': `Remove ${spell(list[0].target)}`, onclick: () => unset(list[0].target, list[0].scope) }, 'Remove')))));
}

const override = o => h('div',
  h('code.line', `${o.setting} = ${JSON.stringify(o.value)}`),
  h('span.muted', `${o.expires_in ? `${duration(o.expires_in)} left` : 'no end'} · ${o.by} `),
  o.scope === 'instance' && state.status.store && h('span.pill', 'this instance'),
  o.pending && h('span.pill.warning', 'not shared yet'),
  o.inactive && h('span.line.warning', `Does not apply: ${o.inactive}`));

function events() {
  const { events } = state.status;
  return h('section.card.events', h('header', h('h2', 'Events')),
    !events.length && h('p.muted', 'Nothing has happened yet.'),
    h('ol', events.toReversed().map(e => h('li', { key: e.time + e.kind },
      h('time.muted', clock(e.time)),
      h('div', h('b', { class: e.trouble ? 'warning' : null }, words(e.kind)), ' ', e.scope?.endpoint ?? e.scope?.origin,
        h('span.line.muted', { title: e.detail }, cause(e.detail)))))));
}

function policy() {
  const { policy, time } = state.status;
  const rename = event => {
    localStorage.setItem('seawall-user', event.target.value);
    update({ user: event.target.value.trim() });
  };
  return h('section.card.policy',
    h('header', h('h2', 'Policy'), policy.path && h('button.end', { onclick: () => change('POST', 'v1/reload') }, 'Reload')),
    h('p', h('code', policy.source), h('span.line.muted', `loaded ${age(policy.loaded, time)} ago${policy.watched ? ', and watched' : ''}`)),
    policy.warnings.length > 0 && h('details', h('summary', `Warnings: ${policy.warnings.length}`), policy.warnings.map(w => h('p.note', w))),
    h('form.row', { onsubmit: submitted(({ tag, partition }) => change('POST', 'v1/invalidate', { tags: [tag], partition })) },
      h('input.grow', { name: 'tag', placeholder: 'Tag', 'aria-label': 'Tag', required: true, size: 4, autocomplete: 'off' }),
      h('input', { name: 'partition', placeholder: 'Partition', 'aria-label': 'Partition, if any', size: 7, autocomplete: 'off' }),
      h('button', 'Invalidate')),
    h('label.row', h('span.muted', 'Log me as'), h('input.grow', { value: state.user, placeholder: 'the dashboard', size: 4, onchange: rename })));
}
