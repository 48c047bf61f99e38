// What the page says of one finding, or of one run.

function addKind(parent, finding) {
  add(parent, 'span', finding.certainty === 'confirmed' ? 'kind confirmed' : 'kind', finding.kind);
  add(parent, 'span', 'faint', finding.certainty);
}

function addList(parent, className, lines) {
  const list = add(parent, 'ul', className);
  lines.forEach(line => add(list, 'li', '', line));
}

function addCommand(parent, command) {
  const row = add(parent, 'div', 'command');
  const code = add(row, 'code', '', command);
  const button = add(row, 'button', '', 'Copy');
  button.setAttribute('aria-live', 'polite');
  let timer;
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    // navigator.clipboard does not exist on plain http, where CI servers often show reports.
    button.textContent = document.execCommand('copy') ? 'Copied' : 'Press Ctrl+C';
    clearTimeout(timer);
    timer = setTimeout(() => button.textContent = 'Copy', 3000);
  };
}

// Excerpts of one file that touch become one. `notes` has the lines that matter, with what is said of each.
function joinExcerpts(excerpts) {
  const joined = [];
  for (const {file, line, first, lines, note} of excerpts) {
    const touches = other => other.file === file &&
        (other.lines.has(first - 1) || other.lines.has(first + lines.length) || other.lines.has(line) ||
         other.notes.has(line));
    if (!joined.some(touches)) joined.push({file, line, lines: new Map(), notes: new Map()});
    const whole = joined.find(touches) ?? joined.at(-1);
    lines.forEach((text, i) => whole.lines.set(first + i, text));
    whole.notes.set(line, [whole.notes.get(line), note].filter(Boolean).join(', '));
  }
  return joined;
}

function addSite(parent, site) {
  const card = add(parent, 'section', 'site');
  const title = add(card, 'p');
  if (site.access) add(title, 'b', 'access', site.access);
  add(title, 'span', '', site.description);
  site.details.forEach(detail => add(card, 'p', 'faint', detail));
  for (const {file, line, lines, notes} of joinExcerpts(site.excerpts)) {
    const notFound = `${notes.get(line) ? `, ${notes.get(line)}` : ''} (not found; see --source)`;
    add(card, 'p', 'faint', `${file}:${line}${lines.size ? '' : notFound}`);
    if (!lines.size) continue;
    const excerpt = add(card, 'div', 'excerpt');
    for (const [number, text] of [...lines].sort(([a], [b]) => a - b)) {
      const row = add(excerpt, 'div', notes.has(number) ? 'here' : '', text);
      row.dataset.line = number;
      if (notes.get(number)) row.dataset.note = notes.get(number);
    }
  }
}

// Its pictures depend on the width that it gets, so they are drawn once it is in the document.
class Article {
  constructor(parent) {
    this.element = add(parent, 'article');
    this.viewers = [];
    this.graphs = [];
  }

  drawFirst() {
    this.viewers.forEach(viewer => viewer.showFinding());
    this.graphs.forEach(graph => graph.draw());
  }

  drawAgain() {
    [...this.viewers, ...this.graphs].forEach(picture => picture.draw());
  }

  addFinding(run, finding) {
    const element = this.element;
    const head = add(element, 'div', 'head');
    addKind(head, finding);
    add(head, 'span', 'faint', ` · ${run.name}`);
    add(element, 'h2', '', finding.summary);
    for (const [name, text] of [['Missing', finding.missing], ['Likely fix', finding.fix]].filter(([, text]) => text)) {
      const advice = add(element, 'p', 'advice');
      add(advice, 'b', '', `${name} `);
      add(advice, 'span', '', text);
    }
    if (finding.facts.length) addList(element, 'facts', finding.facts);
    if (finding.noTimeline) add(element, 'p', 'faint', `There is no timeline: ${finding.noTimeline}.`);
    this.addTimelines(finding.timelines);
    this.addSites(finding);
    if (finding.waitFor.length) {
      add(element, 'h3', '', 'Who waits for what');
      this.graphs.push(new WaitGraph(element, finding.waitFor));
    }
    if (finding.command) {
      add(element, 'h3', '', 'See it again');
      addCommand(element, finding.command);
      addCommand(element, finding.command.replace('rewarp replay', 'rewarp debug'));
    }
  }

  addSites(finding) {
    const title = {race: 'The two accesses', hang: 'Who is stuck, and where'}[finding.kind] ?? 'Where';
    if (finding.sites.length || finding.waits.length) add(this.element, 'h3', '', title);
    const sites = add(this.element, 'div', `sites ${finding.kind}`);
    finding.sites.forEach(site => addSite(sites, site));
    if (finding.waits.length) addList(this.element, 'facts', finding.waits);
  }

  addText(finding) {
    const details = add(this.element, 'details');
    add(details, 'summary', '', 'As text');
    add(details, 'pre', '', finding.text.join('\n'));
  }

  addRemarks(run, title) {
    const remarks = run.stopped ? [`stopped early: ${run.stopped}`, ...run.remarks] : run.remarks;
    if (!remarks.length) return;
    add(this.element, 'h3', '', title);
    addList(this.element, 'remarks', remarks);
  }

  addRun(run, title) {
    this.addRemarks(run, title);
    this.addTimelines(run.timelines);
  }

  addTimelines(timelines) {
    for (const sequence of new Set(timelines.map(one => one.sequence)))
      this.addViewer(timelines.filter(one => one.sequence === sequence), data.sequences[sequence]);
  }

  addViewer(described, sequence) {
    const element = add(this.element, 'div', 'viewer');
    element.setAttribute('role', 'group');
    element.setAttribute('aria-label', 'Timelines. The arrow keys move, plus and minus zoom.');
    const controls = add(element, 'div', 'controls');
    add(controls, 'h3', '', 'Order');
    const timelines = described.map(one => {
      const section = add(element, 'section', `timeline ${one.tone}`);
      add(section, 'h4', '', one.title);
      if (one.inLaunches) add(section, 'p', 'schedule', `The schedule ${one.inLaunches}.`);
      return new Timeline(section, one, sequence);
    });
    const viewer = new Viewer(element, timelines, add(controls, 'span', 'faint status'));
    const buttons = add(controls, 'span', 'buttons');
    add(buttons, 'button', 'zoom-in', 'Zoom in').onclick = () => viewer.zoom(0.5);
    add(buttons, 'button', 'zoom-out', 'Zoom out').onclick = () => viewer.zoom(2);
    add(buttons, 'button', 'whole', 'Whole').onclick = () => viewer.showAll();
    add(buttons, 'button', 'to-finding', 'Finding').onclick = () => viewer.showFinding();
    const legend = add(element, 'p', 'faint', [
      described.some(one => one.edge) ? 'The red dashes are the edge that is missing. ' : '',
      described.some(one => one.stuck) ? 'Red bars never end. ' : '',
      'Grey arrows lead to what waits. A step shows its operation’s number; its width is not its time. ',
    ].join(''));
    add(legend, 'span', 'keys',
        'Move with ← → or by dragging; zoom with + − or Ctrl+wheel. 0 shows the whole, and f the finding.');
    this.viewers.push(viewer);
  }
}
