// One order of steps, as SVG. A frame reads each visible step once and draws at most a box a pixel.
//
// Each step has a position, from 0. Behind the last come those of the "last lanes", which show what is left of a hang:
// some for what a warp did last, and some for the bars of those who are stuck.

const kBoxHeight = 22;
const kMostLanes = 12;
const kMostStepsBeforeHang = 8;
const kMostWaitsDrawn = 400;
const kLeastWidthForWords = 30;
const kLeastWidthForLabelsBeside = 560;
const kRuler = document.createElement('canvas').getContext('2d');
kRuler.font = '12px system-ui, sans-serif';

function widthOf(text) {
  return kRuler.measureText(text).width;
}

function shortened(text, width) {
  if (widthOf(text) <= width) return text;
  let kept = text.slice(0, Math.max(width / 3, 0));
  while (kept && widthOf(`${kept}…`) > width) kept = kept.slice(0, -1);
  return kept.length > 1 ? `${kept}…` : '';
}

class Timeline {
  constructor(parent, described, sequence) {
    this.described = described;
    this.frame = add(parent, 'div', 'frame');
    this.picture = addShape(this.frame, 'svg', {role: 'img', 'aria-label': described.title});
    const steps = this.steps = new Steps(described, sequence);
    this.marks = described.marks.map(step => step === null || steps.positionOf(step) === null ? null : step);
    this.named = (described.named ?? []).filter(step => steps.positionOf(step) !== null);
    this.lastLanes = (described.lastLanes ?? []).map(last => ({...last, index: steps.laneNamed(last.lane)}));
    this.stuckFrom = steps.length + (this.lastLanes.some(last => last.did) ? 2.3 : 0);
    this.length = this.stuckFrom + (this.lastLanes.some(last => last.stuck) ? 5 : 0);
    this.chooseRows();
  }

  // Those that the finding speaks of.
  get flagged() {
    return [...new Set([...this.marks, ...this.named])].filter(step => step !== null);
  }

  // The lanes of the finding always get a row. Those that do not fit share the last.
  chooseRows() {
    const lanes = this.steps.lanes;
    const wanted = new Set([...this.flagged.map(step => this.steps.laneOf(step)), ...this.lastLanes.map(l => l.index)]);
    for (let i = 0; i < lanes.length && wanted.size < kMostLanes; ++i) wanted.add(i);
    // Host threads and streams go by name. What is inside a launch follows, as it was given.
    const isInLaunch = i => this.lastLanes.some(last => last.index === i) && !/^(host|OS) thread/.test(lanes[i]);
    const byName = (a, b) => lanes[a].localeCompare(lanes[b], 'en', {numeric: true});
    const shown = [
      ...[...wanted].filter(i => !isInLaunch(i)).sort(byName), ...[...wanted].filter(isInLaunch).sort((a, b) => a - b)
    ];
    this.rowOfLane = new Uint32Array(lanes.length).fill(shown.length);
    shown.forEach((index, row) => this.rowOfLane[index] = row);
    this.rows = shown.map(index => lanes[index]);
    if (shown.length < lanes.length) this.rows.push(counted(lanes.length - shown.length, 'other'));
  }

  // The positions that the first view must have.
  focus() {
    const positions = this.flagged.map(step => this.steps.positionOf(step));
    if (!this.lastLanes.length) return positions;
    // A write of long ago must not squeeze those who are stuck. Stuck work is in view anyway, as its bar never ends.
    return [
      ...positions.filter(at => at >= this.steps.length - kMostStepsBeforeHang), this.steps.length, this.length - 1
    ];
  }

  // The room that the names of the lanes need. In a narrow window they stand above their lanes.
  labelWidth() {
    const width = this.frame.clientWidth;
    return width < kLeastWidthForLabelsBeside ? 0 : Math.min(Math.max(0, ...this.rows.map(widthOf)) + 16, width / 3);
  }

  // `view` has the positions at the left and right end. Steps begin `left` pixels in.
  draw(view, left) {
    Object.assign(this, {view, left, width: this.frame.clientWidth, laneHeight: left ? 30 : 46});
    this.scale = (this.width - left) / (view.to - view.from);
    const hasAxis = this.boxWidth() < kLeastWidthForWords;
    const height = this.rows.length * this.laneHeight + (hasAxis ? 22 : 0);
    this.picture.setAttribute('viewBox', `0 0 ${this.width} ${height}`);
    this.picture.replaceChildren();
    this.rows.forEach((name, row) => {
      const y = row * this.laneHeight;
      if (row % 2 === 0) addShape(this.picture, 'rect', {class: 'band', y, width: this.width, height: this.laneHeight});
      const label = shortened(name, (left || this.width) - 12);
      addShape(this.picture, 'text', {class: 'lane', x: 8, y: y + (left ? 15 : 11)}, label);
    });
    // An inner picture cuts off what lies outside it.
    const area = {x: left, width: this.width - left, height, viewBox: `${left} 0 ${this.width - left} ${height}`};
    this.area = addShape(this.picture, 'svg', area);
    this.drawSteps();
    if (hasAxis) this.drawAxis(height);
    if (this.scale > 2) this.drawWaits();
    this.drawFlagged();
    this.drawLastLanes();
  }

  x(position) {
    return this.left + (position - this.view.from) * this.scale;
  }

  top(row) {
    return (row + 1) * this.laneHeight - kBoxHeight - 4;
  }

  rowOf(step) {
    return this.rowOfLane[this.steps.laneOf(step)];
  }

  boxWidth() {
    return this.scale > 6 ? this.scale - Math.min(this.scale / 6, 24) : Math.max(this.scale, 2);
  }

  boxAt(position, row, width = this.boxWidth()) {
    return {x: this.x(position) + (this.scale - this.boxWidth()) / 2, y: this.top(row), width};
  }

  boxOf(step) {
    return this.boxAt(this.steps.positionOf(step), this.rowOf(step));
  }

  // The number comes first, and is never cut.
  drawBox({x, y, width}, className, {operation, caption}) {
    if (x > this.width || x + width < this.left) return;
    const box = addShape(this.area, 'g', {class: `step ${className}`});
    addShape(box, 'rect', {x, y, width, height: kBoxHeight, rx: 2});
    addShape(box, 'title', {}, operation ? `operation ${operation}: ${caption}` : caption);
    const start = Math.max(x, this.left) + 4;
    const number = operation ? `${operation} ` : '';
    const room = Math.min(x + width, this.width) - start - 2 - widthOf(number);
    if (room < -widthOf(' ')) return;
    const text = addShape(box, 'text', {x: start, y: y + kBoxHeight / 2});
    if (operation) addShape(text, 'tspan', {class: 'operation'}, number);
    addShape(text, 'tspan', {}, shortened(caption, room));
  }

  drawSteps() {
    const flagged = new Set(this.flagged);
    const width = this.boxWidth();
    const drawnUpTo = new Float64Array(this.rows.length).fill(-Infinity);
    let outline = '';
    this.steps.forEach(this.view.from, this.view.to, (step, at) => {
      const row = this.rowOf(step);
      if (at < drawnUpTo[row] || flagged.has(step)) return;
      drawnUpTo[row] = at + 1 / this.scale;
      const box = this.boxAt(at, row);
      if (width >= kLeastWidthForWords) return this.drawBox(box, '', this.steps.describe(step));
      outline += `M${box.x.toFixed(1)} ${box.y}h${width}v${kBoxHeight}h${- width}z`;
    });
    addShape(this.area, 'path', {class: 'steps', d: outline});
  }

  // The operations of some steps, where the boxes have no room for them.
  drawAxis(height) {
    const spacing = 2 ** Math.ceil(Math.log2(80 / this.scale));
    for (let at = Math.max(Math.ceil(this.view.from / spacing), 0) * spacing; at < this.view.to; at += spacing) {
      this.steps.forEach(at, at + 1, step => {
        addShape(
            this.area, 'text', {class: 'tick', x: this.x(at), y: height - 10},
            this.steps.describe(step).operation || '');
      });
    }
  }

  drawWaits() {
    let drawn = 0;
    this.steps.forEach(this.view.from - 1, this.view.to, step => {
      for (const awaited of this.steps.awaitedBy(step)) {
        if (this.steps.positionOf(awaited) !== null && drawn++ < kMostWaitsDrawn)
          this.drawArrow(this.boxOf(awaited), this.boxOf(step), 'wait');
      }
    });
  }

  // From the end of one box to the start of another. One that leads back or far goes between the rows.
  drawArrow(from, to, className) {
    // SVG is not exact far outside the picture, and would spend its time on dashes that nobody sees.
    const near = x => Math.min(Math.max(x, -this.width), 2 * this.width);
    const [x0, y0] = [near(from.x + from.width), from.y + kBoxHeight / 2];
    const [x1, y1] = [near(to.x), to.y + kBoxHeight / 2];
    let curve = `C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2 - 10} ${y1} ${x1 - 6} ${y1}`;
    if (to.x < from.x || x1 - x0 > 60) {
      const between = y0 + (y1 > y0 || (y1 === y0 && y0 < this.laneHeight) ? 1 : -1) * (kBoxHeight / 2 + 3);
      curve = `C${x0 + 20} ${y0} ${x0 + 20} ${between} ${x0 + (x1 > x0 ? 30 : 0)} ${between}` +
          `L${x1 - (x1 > x0 ? 30 : 6)} ${between}C${x1 - 26} ${between} ${x1 - 26} ${y1} ${x1 - 6} ${y1}`;
    }
    const arrow = addShape(this.area, 'g', {class: `arrow ${className}`});
    addShape(arrow, 'path', {d: `M${x0} ${y0}${curve}`});
    addShape(arrow, 'polygon', {points: `${x1},${y1} ${x1 - 8},${y1 - 4} ${x1 - 8},${y1 + 4}`});
  }

  // These are wide enough for their numbers at any zoom. One that would then cover another moves to the right.
  flaggedBoxes() {
    const boxes = new Map();
    const takenUpTo = new Float64Array(this.rows.length).fill(-Infinity);
    for (const step of this.flagged.sort((a, b) => this.steps.positionOf(a) - this.steps.positionOf(b))) {
      const box = this.boxOf(step);
      const isInView = box.x >= this.left && box.x < this.width;
      box.width = Math.max(box.width, widthOf(`${this.steps.describe(step).operation}`) + 9);
      if (isInView) box.x = Math.max(Math.min(box.x, this.width - box.width), takenUpTo[this.rowOf(step)] + 1);
      takenUpTo[this.rowOf(step)] = box.x + box.width;
      boxes.set(step, box);
    }
    return boxes;
  }

  drawFlagged() {
    const boxes = this.flaggedBoxes();
    for (const [step, box] of boxes) {
      const side = this.marks.indexOf(step);
      const isStuck = side >= 0 && this.described.stuck;
      if (isStuck) box.width = Math.max(box.width, this.width - box.x);
      const className = isStuck ? 'stuck' : side < 0 ? 'named' : side === 0 ? 'first' : 'second';
      this.drawBox(box, className, this.steps.describe(step));
    }
    const from = this.described.edgeFrom ?? 0;
    if (!this.described.edge || this.marks.length < 2 || this.marks.includes(null)) return;
    this.drawArrow(boxes.get(this.marks[from]), boxes.get(this.marks[1 - from]), 'missing');
  }

  drawLastLanes() {
    const didBox = last => this.boxAt(this.steps.length, this.rowOfLane[last.index], this.boxWidth() + this.scale);
    for (const last of this.lastLanes) {
      if (last.did) this.drawBox(didBox(last), 'named', {caption: last.did});
      if (!last.stuck) continue;
      const bar = this.boxAt(this.stuckFrom, this.rowOfLane[last.index]);
      this.drawBox({...bar, width: Math.max(this.width - bar.x, 0)}, 'stuck', {caption: last.stuck});
      const writer = this.lastLanes.find(other => other.lane === last.writer);
      if (writer) this.drawArrow(didBox(writer), bar, 'wait');
    }
  }
}
