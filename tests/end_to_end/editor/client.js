// Drives `rewarp dap` with Microsoft's test client. test_dap.py makes the traces in the working folder, and runs this.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const {test} = require('node:test');
const {DebugClient} = require('@vscode/debugadapter-testsupport');

const PARTICLES = path.join(__dirname, 'particles.cu');
const ROOT = path.resolve(__dirname, '../../..');
const HOST = 1;

function lineOf(words, file = PARTICLES) {
  return fs.readFileSync(file, 'utf8').split('\n').findIndex(line => line.includes(`// ${words}`)) + 1;
}

// A session, with the last stop's thread and top frame at hand.
class Editor extends DebugClient {
  constructor() {
    super(process.env.REWARP, 'dap', 'rewarp');
    this.defaultTimeout = 100_000;
    this.printed = '';
    this.on('output', event => this.printed += event.body.output);
  }

  async ask(command, args) {
    return (await this.send(command, args)).body;
  }

  async open(launch, configure = async () => {}) {
    await Promise.all([this.waitForEvent('initialized'), this.launch(launch)]);
    await configure();
    return this.move('configurationDone');
  }

  async move(command, args = {}) {
    const [event] =
        await Promise.all([this.waitForEvent('stopped'), this.send(command, {threadId: this.thread, ...args})]);
    return this.noteStop(event);
  }

  async noteStop(event) {
    this.thread = event.body.threadId;
    this.frames = (await this.ask('stackTrace', {threadId: this.thread})).stackFrames;
    const {threads} = await this.ask('threads');
    return {...event.body, line: this.frames[0].line, name: threads.find(one => one.id === this.thread).name};
  }

  async breakAt(breakpoints, file = PARTICLES) {
    return (await this.ask('setBreakpoints', {source: {path: file}, breakpoints})).breakpoints;
  }

  evaluate(expression, context = 'watch') {
    return this.ask('evaluate', {expression, context, frameId: this.frames[0].id});
  }

  async valueOf(expression) {
    return Number((await this.evaluate(expression)).result);
  }

  async childrenOf(parent, page = {}) {
    const {variables} = await this.ask('variables', {variablesReference: parent.variablesReference, ...page});
    return Object.fromEntries(variables.map(one => [one.name, one]));
  }

  async scope(name) {
    return (await this.ask('scopes', {frameId: this.frames[0].id})).scopes.find(one => one.name === name);
  }

  // At that line of particles.cu, in thread 5 of block 2.
  openAt(words) {
    const breakpoint = {line: lineOf(words), condition: 'blockIdx.x == 2 && threadIdx.x == 5'};
    return this.open({trace: 'particles.rwt'}, () => this.breakAt([breakpoint]));
  }
}

const TID = 2 * 64 + 5;
const THREAD = 'block (2,0,0), thread (5,0,0)';
const totalAfter = rounds => 3 * (2 * 64 + 63 - 5) + rounds * 2 * (TID + 1000);

function session(name, body) {
  test(name, async () => {
    const editor = new Editor();
    await editor.start();
    try {
      await body(editor);
    } finally {
      await editor.stop();
    }
  });
}

session('the client\'s own check of a breakpoint passes, with `program` for the trace', async editor => {
  await editor.hitBreakpoint({program: 'particles.rwt'}, {path: PARTICLES, line: lineOf('fills the tile')});
});

session('a local, a struct member and a shared array by name', async editor => {
  const stop = await editor.openAt('stores the total');
  assert.deepEqual([stop.reason, stop.name, stop.line], ['breakpoint', THREAD, lineOf('stores the total')]);
  const locals = await editor.childrenOf(await editor.scope('Locals'));
  assert.deepEqual([locals.tid.value, locals.total.value], [`${TID}`, `${totalAfter(3)}`]);
  assert.match(locals.total.type, /int/);
  const members = await editor.childrenOf(locals.particle);
  assert.deepEqual([Number(members.id.value), Number(members.mass.value)], [TID + 1000, TID / 2]);
  assert.equal(await editor.valueOf(members.mass.evaluateName), TID / 2);
  assert.equal((await editor.evaluate('particle.id', 'hover')).result, `${TID + 1000}`);
  assert.equal((await editor.childrenOf(await editor.scope('Arguments'))).rounds.value, '3');

  const {tile} = await editor.childrenOf(await editor.scope('Shared'));
  assert.equal(tile.indexedVariables, 64);
  const page = await editor.childrenOf(tile, {filter: 'indexed', start: 10, count: 2});
  assert.deepEqual(Object.values(page).map(one => [one.name, one.value]), [['[10]', '414'], ['[11]', '417']]);
  assert.equal(await editor.valueOf('tile[threadIdx.x]'), 3 * TID);
});

session('a step back brings the old value back', async editor => {
  await editor.openAt('notes the total');
  await editor.move('continue');
  assert.equal(await editor.valueOf('total'), totalAfter(2));
  const stop = await editor.move('stepBack');
  assert.deepEqual([stop.reason, stop.name, stop.line], ['step', THREAD, lineOf('calls twice')]);
  assert.equal((await editor.move('reverseContinue')).line, lineOf('notes the total'));
  assert.equal(await editor.valueOf('total'), totalAfter(1));
  assert.equal((await editor.move('reverseContinue')).reason, 'entry');
});

session('into a call, out of it and over it, with the host\'s frames below', async editor => {
  await editor.openAt('calls twice');
  await editor.breakAt([]);
  assert.equal((await editor.move('stepIn')).name, THREAD);
  assert.match(editor.frames.map(frame => frame.name).join('\n'), /^Scaled.*twice.*\nweigh.*\noperation \d+ .*weigh/);
  assert.deepEqual(
      editor.frames.slice(1, 3).map(frame => [frame.source.path, frame.line]),
      [[PARTICLES, lineOf('calls twice')], [PARTICLES, lineOf('launches')]]);
  const outer = await editor.ask('evaluate', {expression: 'threadIdx.x', frameId: editor.frames[1].id});
  assert.equal(outer.result, '5');
  const stale = editor.frames[0].id;
  await editor.move('stepOut');
  assert.match(editor.frames[0].name, /^weigh/);
  await assert.rejects(editor.send('scopes', {frameId: stale}), /no frame \d+ at this stop/);
  await assert.rejects(editor.send('stepOut', {threadId: editor.thread}), /kernel's own frame/);
  assert.equal((await editor.move('next')).line, lineOf('notes the total'));
});

session('the end of the trace is a stop, and the way back is open', async editor => {
  await editor.openAt('stores the total');
  const end = await editor.move('continue');
  assert.deepEqual([end.reason, end.threadId], ['end', HOST]);
  assert.match(editor.printed, /0 of 1 outputs differ/);
  assert.equal((await editor.move('stepBack')).reason, 'step');
  assert.match(editor.frames[0].name, /cudaMemcpy/);
  assert.equal((await editor.move('reverseContinue')).name, THREAD);
});

session('the host steps by operation, and into a launch', async editor => {
  assert.deepEqual((await editor.open({trace: 'particles.rwt', stopOnEntry: true})).reason, 'entry');
  for (let left = 10; !editor.frames[0].name.includes('weigh'); --left) {
    assert.ok(left > 0);
    assert.equal((await editor.move('next')).threadId, HOST);
  }
  assert.equal(editor.frames[0].line, lineOf('launches'));
  assert.equal((await editor.move('stepIn')).name, 'block (0,0,0), thread (0,0,0)');
});

session('a breakpoint on a host line stops before its launch', async editor => {
  const stop = await editor.open({trace: 'particles.rwt'}, () => editor.breakAt([{line: lineOf('launches')}]));
  assert.deepEqual([stop.reason, stop.threadId, stop.line], ['breakpoint', HOST, lineOf('launches')]);
  assert.equal((await editor.childrenOf(await editor.scope('Arguments'))).rounds.value, '3');
});

session('another thread of the list is looked at and stepped', async editor => {
  await editor.openAt('reads the tile');
  await editor.breakAt([]);
  const other = (await editor.ask('threads')).threads.find(one => one.name === 'block (2,0,0), thread (32,0,0)');
  assert.equal((await editor.move('next', {threadId: other.id})).name, other.name);
  assert.equal(await editor.valueOf('threadIdx.x'), 32);
});

session('of a large grid, only some threads are listed', async editor => {
  await editor.open(
      {trace: 'crowd.rwt'}, () => editor.breakAt([{line: lineOf('arrives'), condition: 'blockIdx.x == 124'}]));
  const {result} = await editor.evaluate('info cuda warps kernel 0', 'repl');
  assert.match(result, /50 more rows are left out/);
  const {threads} = await editor.ask('threads');
  assert.ok(threads.length > 60 && threads.length < 70, `${threads.length}`);
});

session('function breakpoints, and those that cannot be set', async editor => {
  const stop = await editor.open({trace: 'particles.rwt'}, async () => {
    const names = [{name: 'weigh', condition: 'blockIdx.x == 3'}, {name: 'absent'}];
    const {breakpoints} = await editor.ask('setFunctionBreakpoints', {breakpoints: names});
    assert.deepEqual(breakpoints.map(one => one.verified), [true, false]);
    assert.match(breakpoints[1].message, /no kernel named like absent/);
    const [bad] = await editor.breakAt([{line: lineOf('fills the tile'), condition: '1 +'}]);
    assert.match(bad.message, /expected a value/);
    const [elsewhere] = await editor.breakAt([{line: 1}], __filename);
    assert.match(elsewhere.message, /no lines from this file/);
  });
  assert.deepEqual([stop.name, stop.hitBreakpointIds], ['block (3,0,0), thread (0,0,0)', [1]]);
});

session('a device function takes a function breakpoint too', async editor => {
  await editor.open(
      {trace: 'particles.rwt'}, () => editor.ask('setFunctionBreakpoints', {breakpoints: [{name: 'twice'}]}));
  assert.equal(editor.frames[0].line, lineOf('in twice'));
});

session('a data breakpoint leads back to the thread that wrote an element', async editor => {
  await editor.openAt('reads the tile');
  await editor.breakAt([]);
  const {tile} = await editor.childrenOf(await editor.scope('Shared'));
  await editor.childrenOf(tile);
  const data = await editor.ask('dataBreakpointInfo', {variablesReference: tile.variablesReference, name: '[58]'});
  assert.deepEqual(data.accessTypes, ['write', 'read', 'readWrite']);
  await editor.ask('setDataBreakpoints', {breakpoints: [{dataId: data.dataId, accessType: 'write'}]});
  const stop = await editor.move('reverseContinue');
  assert.deepEqual(
      [stop.reason, stop.name, stop.line],
      ['data breakpoint', 'block (2,0,0), thread (58,0,0)', lineOf('fills the tile')]);
  assert.equal((await editor.ask('dataBreakpointInfo', {name: 'absent'})).dataId, null);
});

session('a data breakpoint on a local variable', async editor => {
  await editor.openAt('calls twice');
  await editor.breakAt([]);
  const locals = await editor.scope('Locals');
  await editor.childrenOf(locals);
  const {dataId} =
      await editor.ask('dataBreakpointInfo', {variablesReference: locals.variablesReference, name: 'total'});
  await editor.ask('setDataBreakpoints', {breakpoints: [{dataId, condition: `total > ${totalAfter(1)}`}]});
  const stop = await editor.move('continue');
  assert.deepEqual([stop.reason, stop.name], ['data breakpoint', THREAD]);
  assert.equal(await editor.valueOf('total'), totalAfter(2));
});

session('memory is read up to its end, and shared memory is that of the variable\'s block', async editor => {
  await editor.openAt('reads the tile');
  const {tile} = await editor.childrenOf(await editor.scope('Shared'));
  const read = await editor.ask('readMemory', {memoryReference: tile.memoryReference, offset: 4 * 62, count: 4096});
  const bytes = Buffer.from(read.data, 'base64');
  assert.deepEqual([bytes.readInt32LE(0), bytes.readInt32LE(4)], [3 * 190, 3 * 191]);
  assert.ok(read.unreadableBytes > 0);
  assert.equal(bytes.length + read.unreadableBytes, 4096);
  assert.deepEqual(
      await editor.ask('readMemory', {memoryReference: '0x10', count: 8}),
      {address: '0x10', data: '', unreadableBytes: 8});
});

session('an editor that does not page gets a long array in parts', async editor => {
  await editor.openAt('stores the total');
  const first = await editor.childrenOf(await editor.evaluate('history'));
  assert.equal(Object.keys(first).length, 1001);
  const second = await editor.childrenOf(first['[1000..2499]']);
  assert.equal(Object.keys(await editor.childrenOf(second['[2000..2499]'])).at(-1), '[2499]');
});

session('the console takes commands, and the editor follows those that move', async editor => {
  await editor.openAt('stores the total');
  assert.match((await editor.evaluate('info cuda kernels', 'repl')).result, /\(4,1,1\) +\(64,1,1\) +running +weigh/);
  await assert.rejects(editor.evaluate('info cuda kernels', 'hover'));
  await assert.rejects(editor.evaluate('c', 'repl'), /\bc\b/);
  const command = expression => editor.move('evaluate', {expression, context: 'repl', frameId: editor.frames[0].id});
  assert.equal((await command('cuda thread 6')).name, 'block (2,0,0), thread (6,0,0)');
  const writer = await command('who-wrote tile[40]');
  assert.deepEqual([writer.name, writer.line], ['block (2,0,0), thread (40,0,0)', lineOf('fills the tile')]);
  const [removed] = await Promise.all([editor.waitForEvent('breakpoint'), editor.evaluate('-exec delete', 'repl')]);
  assert.equal(removed.body.reason, 'removed');
});

session('a long run is paused, and takes a breakpoint on its way', async editor => {
  const source = path.join(ROOT, 'tests/emulated/debuggee.cu');
  const line = lineOf('counts up', source);
  await editor.open(
      {trace: 'long.rwt', cwd: '.', source: [ROOT], stopOnEntry: true},
      () => editor.breakAt([{line, condition: 'threadIdx.x == 99'}], source));
  await editor.send('continue', {threadId: HOST});
  assert.equal((await editor.ask('threads')).threads[0].name, 'host');
  const paused = await editor.move('pause');
  assert.deepEqual(
      [paused.reason, paused.name, editor.frames[0].source.path], ['pause', 'block (0,0,0), thread (0,0,0)', source]);
  await editor.send('continue', {threadId: editor.thread});
  const stop = await editor.move(
      'setBreakpoints', {source: {path: source}, breakpoints: [{line, condition: 'threadIdx.x == 9'}]});
  assert.deepEqual([stop.reason, stop.name], ['breakpoint', 'block (0,0,0), thread (9,0,0)']);
});

session('a schedule opens at its race, with both threads in the list', async editor => {
  const race = JSON.parse(fs.readFileSync('race.json', 'utf8'));
  const names = race.sites.map(site => `block (${site.gpu_block}), thread (${site.gpu_thread})`);
  const stop = await editor.open({trace: 'race.rwt', schedule: race.schedule, source: ROOT});
  assert.deepEqual([stop.reason, stop.text], ['exception', race.summary]);
  assert.equal(editor.frames[0].source.path, path.join(ROOT, 'kernels/gallery/missing_barrier.cu'));
  assert.match(
      (await editor.ask('exceptionInfo', {threadId: editor.thread})).description, /likely fix: .*__syncthreads/);
  const listed = (await editor.ask('threads')).threads.map(one => one.name);
  assert.ok(names.every(name => listed.includes(name)));
  const second = await editor.move('evaluate', {expression: 'second', context: 'repl'});
  assert.deepEqual([stop.name, second.name].sort(), names.sort());
  assert.match((await editor.childrenOf(await editor.scope('Locals'))).note.value, /-G/);
});

session('a source file of another machine is matched by the end of its path', async editor => {
  fs.mkdirSync('copy', {recursive: true});
  const copy = path.resolve('copy/mixed.cu');  // the trace has /src/mixed.cu
  fs.writeFileSync(copy, '');
  await editor.open({trace: path.join(ROOT, 'tests/campaigns/v1/mixed.rwt')}, () => editor.breakAt([{line: 5}], copy));
  assert.equal(editor.frames[0].source.path, copy);
});

session('a fault stops at its line with its text, and one can go back from it', async editor => {
  const stop = await editor.open({trace: 'overrun.rwt'});
  assert.deepEqual([stop.reason, stop.line], ['exception', lineOf('stores the total')]);
  assert.match(stop.text, /The replay faults/);
  assert.equal((await editor.ask('exceptionInfo', {threadId: editor.thread})).description, stop.text);
  await editor.move('stepBack');
  assert.ok((await editor.move('stepBack')).line < lineOf('stores the total'));
});

session('a restart keeps the breakpoints, and a failed one keeps the session', async editor => {
  await editor.openAt('notes the total');
  await editor.move('continue');
  await assert.rejects(editor.send('restart', {arguments: {trace: 'absent.rwt'}}), /absent\.rwt/);
  assert.equal(await editor.valueOf('history[blockIdx.x * 64 + 5]'), totalAfter(1));
  assert.equal((await editor.move('restart')).name, THREAD);
  assert.equal(await editor.valueOf('history[blockIdx.x * 64 + 5]'), 0);
  await Promise.all([editor.waitForEvent('terminated'), editor.terminateRequest()]);
});
