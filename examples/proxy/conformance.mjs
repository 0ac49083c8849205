// The driver behind conformance.sh, which copies it into the suite's folder.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import http from 'node:http'
import { createInterface } from 'node:readline'
import { json } from 'node:stream/consumers'

import suites from './tests/index.mjs' // all but Surrogate-Control

const [binary, policy, flag] = process.argv.slice(2)
const published = [
  { kind: 'required', by: 'squid', passed: 120, of: 157 },
  { kind: 'optimal', by: 'apache', passed: 59, of: 86 }
]
const tests = new Map(suites.flatMap(suite => suite.tests).map(test => [test.id, test]))

// score counts a test only if those that it depends on pass too.
function score (results, kind) {
  const passes = id => results[id] === true && (tests.get(id).depends_on ?? []).every(passes)
  const counted = [...tests.values()].filter(test => !test.browser_only && (test.kind ?? 'required') === kind)
  const failed = counted.map(test => test.id).filter(id => !passes(id))
  return { passed: counted.length - failed.length, of: counted.length, failed }
}

// The suite's server has no setting for its address, and would take them all.
function startOrigin () {
  Object.assign(process.env, { npm_config_protocol: 'http', npm_config_port: '0', npm_config_pidfile: 'server.pid' })
  return new Promise((resolve, reject) => {
    const listen = http.Server.prototype.listen
    http.Server.prototype.listen = function () {
      return listen.call(this, 0, '127.0.0.1', () => resolve(`http://127.0.0.1:${this.address().port}`))
    }
    import('./server/server.mjs').catch(reject)
  })
}

function start (command, args, env) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'inherit'] })
  process.on('exit', () => child.kill('SIGKILL'))
  child.on('error', error => fail(`${command}: ${error.message}`))
  child.on('exit', code => { if (code !== 0) fail(`${command} ended with status ${code}`) })
  return child
}

function fail (why) {
  console.error(why)
  process.exit(1)
}

for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM']) process.on(signal, () => fail(`stopped by ${signal}`))
setTimeout(() => fail('the suite did not finish in five minutes'), 300_000)
const proxy = start(binary, ['--policy', policy, '--listen', '127.0.0.1:0', '--upstream', await startOrigin()])
const [line] = await once(createInterface(proxy.stdout), 'line')
const runner = start(process.execPath, ['--no-warnings', 'cli.mjs'], {
  npm_config_base: line.split(' ').pop(), npm_config_id: '', npm_package_config_id: ''
})
const results = await json(runner.stdout)

let beaten = true
for (const best of published) {
  const theirs = score(JSON.parse(readFileSync(`results/${best.by}.json`)), best.kind)
  if (theirs.passed !== best.passed || theirs.of !== best.of) {
    fail(`the scoring is off: it gives ${best.by} ${theirs.passed} of ${theirs.of}`)
  }
  const ours = score(results, best.kind)
  console.log(`${best.kind}: ${ours.passed} of ${ours.of} (${best.by}: ${best.passed})`)
  if (flag === '-v' || ours.passed <= best.passed) {
    for (const id of ours.failed) console.log(`  ${id}: ${results[id] === true ? 'depends on a test that failed' : results[id]}`)
  }
  beaten &&= ours.passed > best.passed
}
process.exit(beaten ? 0 : 1)
