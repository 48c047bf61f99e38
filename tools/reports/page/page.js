// The list of findings, and the one that is chosen. All text is the trace's, so it goes only through `add`.

const data = JSON.parse(document.getElementById('data').textContent);
const main = document.querySelector('main');
let redraw = [];

function add(parent, tag, className = '', text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

function addKind(parent, finding) {
  add(parent, 'span', finding.certainty === 'confirmed' ? 'kind confirmed' : 'kind', finding.kind);
  add(parent, 'span', 'faint', finding.certainty);
}

function addCommand(command) {
  const row = add(main, 'div', 'command');
  const code = add(row, 'code', '', command);
  add(row, 'button', '', 'Copy').onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command);
  };
}

function addSite(parent, site) {
  const card = add(parent, 'section', 'site');
  const title = add(card, 'p');
  if (site.access) add(title, 'b', 'access', site.access);
  add(title, 'span', '', site.description);
  add(card, 'p', 'faint', site.who);
  for (const {file, line, first, lines} of site.excerpts) {
    add(card, 'p', 'faint', `${file}:${line}${lines.length ? '' : ' (not found; see --source)'}`);
    const excerpt = lines.length ? add(card, 'div', 'excerpt') : null;
    lines.forEach((text, i) => add(excerpt, 'div', first + i === line ? 'here' : '', text).dataset.line = first + i);
  }
}

// Of a finding, or of a job's run.
function addTimelines(finding) {
  const controls = add(main, 'div', 'controls');
  add(controls, 'h3', '', 'Order');
  if (finding.noTimeline) return add(main, 'p', 'faint', `There is no timeline: ${finding.noTimeline}.`);
  const timelines = finding.timelines.map(described => {
    const section = add(main, 'section', `timeline ${described.tone}`);
    add(section, 'h4', '', described.title);
    return new Timeline(add(section, 'canvas'), described, data.sequences[described.sequence]);
  });
  const viewer = new Viewer(timelines, add(controls, 'span', 'faint status'));
  add(controls, 'button', 'zoom-in', 'Zoom in').onclick = () => viewer.zoom(0.5);
  add(controls, 'button', 'zoom-out', 'Zoom out').onclick = () => viewer.zoom(2);
  add(controls, 'button', 'whole', 'Whole').onclick = () => viewer.showAll();
  add(controls, 'button', 'to-finding', 'Finding').onclick = () => viewer.showFinding();
  const missing = finding.timelines.some(one => one.edge) ? 'The red dashes are the edge that is missing. ' : '';
  add(main, 'p', 'faint',
      `${missing}Grey arrows are waits. Each step has the same width. Scroll to zoom, drag to move.`);
  viewer.showFinding();
  redraw.push(() => viewer.zoom(1));
}

function addRemarks(run, title) {
  if (!run.remarks.length) return;
  add(main, 'h3', '', title);
  const list = add(main, 'ul', 'remarks');
  run.remarks.forEach(remark => add(list, 'li', '', remark));
}

// For a page with no finding, which must not pass for more than was checked.
function showVerdict() {
  const total = name => data.runs.reduce((sum, run) => sum + run[name], 0);
  const unanalysed = data.runs.filter(run => !run.isAnalysed).length;
  const caveats = [[total('suppressed'), 'suppressed'], [total('lostRuns'), 'runs lost'], [unanalysed, 'not analysed']];
  const but = caveats.filter(([count]) => count).map(([count, what]) => `; ${count} ${what}`).join('');
  add(main, 'h2', '', unanalysed === data.runs.length ? 'Nothing was analysed' : `No findings${but}`);
  for (const run of data.runs) {
    addRemarks(run, run.name);
    if (run.timelines.length) addTimelines(run);
  }
}

function show(run, finding, button) {
  document.querySelectorAll('nav .finding').forEach(other => other.setAttribute('aria-current', other === button));
  main.replaceChildren();
  redraw = [];
  addKind(add(main, 'div'), finding);
  add(main, 'h2', '', finding.summary);
  for (const [name, text] of [['Missing', finding.missing], ['Likely fix', finding.fix]].filter(([, text]) => text)) {
    const advice = add(main, 'p', 'advice');
    add(advice, 'b', '', `${name} `);
    add(advice, 'span', '', text);
  }
  if (finding.waitFor.length) {
    add(main, 'h3', '', 'Who waits for what');
    const graph = new WaitGraph(main, finding.waitFor);
    redraw.push(() => graph.draw());
  }
  addTimelines(finding);
  if (finding.sites.length) add(main, 'h3', '', finding.kind === 'race' ? 'The two accesses' : 'Where');
  const sites = add(main, 'div', 'sites');
  finding.sites.forEach(site => addSite(sites, site));
  if (finding.command) {
    add(main, 'h3', '', 'See it again');
    addCommand(finding.command);
    addCommand(finding.command.replace('rewarp replay', 'rewarp debug'));
  }
  addRemarks(run, 'What was checked');
  const details = add(main, 'details');
  add(details, 'summary', '', 'As text');
  add(details, 'pre', '', finding.text.join('\n'));
  main.scrollTop = 0;
  redraw.forEach(draw => draw());
}

for (const run of data.runs) {
  const nav = document.querySelector('nav');
  const head = add(nav, 'div', 'run');
  add(head, 'b', '', run.name);
  const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
  add(head, 'p', 'faint', `${counted(run.runs, 'run')}, ${counted(run.findings.length, 'finding')}`);
  if (run.stopped) add(head, 'p', 'faint', `stopped early: ${run.stopped}`);
  if (!run.findings.length && data.runs.length > 1) run.remarks.forEach(remark => add(head, 'p', 'faint', remark));
  for (const finding of run.findings) {
    const button = add(nav, 'button', 'finding');
    addKind(button, finding);
    add(button, 'p', '', finding.summary);
    button.onclick = () => show(run, finding, button);
  }
}
showVerdict();
document.querySelector('nav .finding')?.click();
addEventListener('resize', () => redraw.forEach(draw => draw()));
