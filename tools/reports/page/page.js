// The list of findings, and the one that the address names. Links do all the choosing, so the browser's history, a
// reload and a copied address work by themselves.

const data = JSON.parse(document.getElementById('data').textContent);
const main = document.querySelector('main');
const everything = data.runs.flatMap(run => run.findings.map(finding => ({run, finding})));
const places = new Map();  // by address: a run, one of its findings or none, and the link to it
let shown = null;

function addTotals(parent) {
  add(parent, 'p', 'total', counted(everything.length, 'finding'));
  const counts = new Map();
  for (const {finding} of everything) counts.set(finding.kind, (counts.get(finding.kind) ?? 0) + 1);
  const byKind = [...counts].sort(([, a], [, b]) => b - a).map(([kind, count]) => `${kind}: ${count}`);
  addList(parent, 'counts', byKind);
}

function addLink(parent, className, run, finding) {
  const link = add(parent, 'a', className);
  const address = (finding ?? run).address;
  link.href = `#${address}`;
  // The address that is there already raises no event.
  link.addEventListener('click', () => {
    if (location.hash === link.hash) showAddressed();
  });
  places.set(address, {run, finding, link});
  return link;
}

function addRunToList(parent, run) {
  const group = add(parent, 'section');
  const head = addLink(group, 'run', run);
  add(head, 'b', '', run.name);
  add(head, 'p', 'faint', `${counted(run.runs, 'run')}, ${counted(run.findings.length, 'finding')}`);
  if (run.stopped) add(head, 'p', 'faint', `stopped early: ${run.stopped}`);
  if (!run.findings.length && data.runs.length > 1) run.remarks.forEach(remark => add(head, 'p', 'faint', remark));
  for (const finding of run.findings) {
    const link = addLink(group, 'finding', run, finding);
    addKind(link, finding);
    add(link, 'p', '', finding.summary);
  }
}

// For a page with no finding, which must not pass for more than was checked.
function verdict() {
  const total = name => data.runs.reduce((sum, run) => sum + run[name], 0);
  const unanalysed = data.runs.filter(run => !run.isAnalysed).length;
  if (unanalysed === data.runs.length) return 'Nothing was analysed';
  const caveats = [
    total('known') && `${total('known')} known`,
    total('suppressed') && `${total('suppressed')} suppressed`,
    total('lostRuns') && `${counted(total('lostRuns'), 'run')} lost`,
    unanalysed && `${unanalysed} not analysed`,
  ];
  return ['No findings', ...caveats.filter(Boolean)].join('; ');
}

function showAddressed() {
  const address = location.hash.slice(1);
  const {run, finding, link} = places.get(address) ?? places.get(everything[0]?.finding.address) ?? {};
  main.replaceChildren();
  if (address && !places.has(address))
    add(main, 'p', 'notice', `This report has nothing at #${address}. That link may be for another report.`);
  shown = new Article(main);
  if (finding) {
    shown.addFinding(run, finding);
    shown.addRemarks(run, 'What was checked');
    shown.addText(finding);
  } else if (run) {
    add(shown.element, 'h2', '', run.name);
    shown.addRun(run, 'What was checked');
  } else {
    add(shown.element, 'h2', '', verdict());
    data.runs.forEach(one => shown.addRun(one, one.name));
  }
  shown.drawFirst();
  document.title = `${finding ? `${finding.kind}: ${finding.summary}` : run?.name ?? verdict()} · rewarp report`;
  document.querySelector('nav [aria-current]')?.removeAttribute('aria-current');
  link?.setAttribute('aria-current', 'page');
  link?.scrollIntoView({block: 'nearest'});
  // In a narrow window the list stands above the finding.
  scrollTo(0, address ? main.offsetTop : 0);
}

// Paper gets all findings. They are laid out at the width that they will have there, as their pictures depend on it.
function layOutForPaper() {
  const paper = add(document.body, 'div', 'paper');
  add(paper, 'h1', '', 'rewarp report');
  if (everything.length) {
    addTotals(paper);
  } else {
    add(paper, 'h2', '', verdict());
  }
  const articles = everything.map(({run, finding}) => {
    const article = new Article(paper);
    article.addFinding(run, finding);
    return article;
  });
  const checked = new Article(paper);
  add(checked.element, 'h2', '', 'What was checked');
  data.runs.forEach(run => checked.addRun(run, run.name));
  [...articles, checked].forEach(article => article.drawFirst());
}

addTotals(document.querySelector('nav header'));
data.runs.forEach(run => addRunToList(document.querySelector('nav .list'), run));
history.scrollRestoration = 'manual';
showAddressed();
addEventListener('hashchange', showAddressed);
addEventListener('resize', () => main.clientWidth && shown.drawAgain());
// Keys go to the timelines that have the focus, or else to the first.
addEventListener('keydown', event => {
  (shown.viewers.find(viewer => viewer.element.contains(event.target)) ?? shown.viewers[0])?.onKey(event);
});
addEventListener('beforeprint', layOutForPaper);
addEventListener('afterprint', () => document.querySelectorAll('.paper').forEach(paper => paper.remove()));
