// One order of steps on a canvas. A frame reads each visible step once and draws at most a box a pixel.

const kLaneHeight = 30;
const kMostLanes = 12;
const kMostWaitsDrawn = 400;
const kSideColours = ['#b85c00', '#1f62c9'];
const kMissingColour = '#c62831';

// Turns a sequence's columns into arrays, once.
function unpack(sequence) {
  if (sequence.operation) return sequence;
  sequence.operation = new Float64Array(sequence.lane.length);
  sequence.operationDelta.reduce((sum, delta, step) => sequence.operation[step] = sum + delta, 0);
  sequence.lane = Uint32Array.from(sequence.lane);
  return sequence;
}

class Timeline {
  constructor(canvas, described, sequence) {
    Object.assign(this, {canvas, described, sequence: unpack(sequence)});
    const runs = described.runs;
    this.order = new Uint32Array(runs.reduce((sum, value, i) => sum + (i % 2) * value, 0));
    this.position = new Int32Array(sequence.lane.length).fill(-1);
    for (let i = 0, at = 0; i < runs.length; i += 2) {
      for (let step = runs[i]; step < runs[i] + runs[i + 1]; ++step) this.order[this.position[step] = at++] = step;
    }
    this.marks = described.marks.map(step => step === null || this.position[step] < 0 ? null : step);
    this.chooseRows();
  }

  // The lanes of the finding always get a row. Those that do not fit share the last.
  chooseRows() {
    const {lanes, lane} = this.sequence;
    const wanted = new Set(this.described.marks.filter(step => step !== null).map(step => lane[step]));
    for (let i = 0; i < lanes.length && wanted.size < kMostLanes; ++i) wanted.add(i);
    const shown = [...wanted].sort((a, b) => lanes[a].localeCompare(lanes[b], 'en', {numeric: true}));
    this.rowOfLane = new Uint32Array(lanes.length).fill(shown.length);
    shown.forEach((index, row) => this.rowOfLane[index] = row);
    this.rows = shown.map(index => lanes[index]);
    if (shown.length < lanes.length) this.rows.push(`${lanes.length - shown.length} others`);
  }

  markedPositions() {
    return this.marks.filter(step => step !== null).map(step => this.position[step]);
  }

  // `view` has the positions at the left and right end.
  draw(view) {
    const canvas = this.canvas;
    const [width, height] = [canvas.clientWidth, this.rows.length * kLaneHeight + 30];
    canvas.style.height = `${height + 2}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = this.pen = canvas.getContext('2d');
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '12px system-ui, sans-serif';
    pen.textBaseline = 'middle';
    this.left = Math.min(Math.max(...this.rows.map(row => pen.measureText(row).width)) + 16, width / 3);
    this.view = view;
    this.scale = (width - this.left) / (view.to - view.from);
    this.rows.forEach((row, index) => {
      pen.fillStyle = index % 2 ? '#fff' : '#f5f6f9';
      pen.fillRect(0, this.top(index) - 4, width, kLaneHeight);
      pen.fillStyle = '#5d6678';
      pen.fillText(row, 8, this.top(index) + 11, this.left - 12);
    });
    pen.beginPath();
    pen.rect(this.left, 0, width, height);
    pen.clip();
    this.drawSteps();
    this.drawAxis(height);
    if (this.scale > 2) this.drawWaits();
    this.drawFinding();
  }

  x(position) {
    return this.left + (position - this.view.from) * this.scale;
  }

  top(row) {
    return 14 + row * kLaneHeight;
  }

  rowOf(step) {
    return this.rowOfLane[this.sequence.lane[step]];
  }

  caption(step) {
    return this.sequence.captions[this.sequence.caption[step]];
  }

  drawBox(step, fill, ink, least) {
    const width = Math.max(this.scale - (this.scale > 6 ? Math.min(this.scale / 6, 24) : 0), least);
    const [x, y] = [this.x(this.position[step] + 0.5) - width / 2, this.top(this.rowOf(step))];
    const pen = this.pen;
    pen.fillStyle = fill;
    pen.fillRect(x, y, width, 22);
    if (width < 30) return;
    let text = this.caption(step).slice(0, width / 4);
    while (text.length > 2 && pen.measureText(text).width > width - 8) text = `${text.slice(0, -2)}…`;
    pen.fillStyle = ink;
    pen.fillText(text, x + 4, y + 12);
  }

  drawSteps() {
    const {order, rowOfLane, scale} = this;
    const lane = this.sequence.lane;
    const drawnUpTo = new Float64Array(this.rows.length).fill(-Infinity);
    const end = Math.min(Math.ceil(this.view.to), order.length);
    for (let at = Math.max(Math.floor(this.view.from), 0); at < end; ++at) {
      const row = rowOfLane[lane[order[at]]];
      if (at < drawnUpTo[row]) continue;
      drawnUpTo[row] = at + 1 / scale;
      this.drawBox(order[at], '#c9cfdc', '#1d2330', 2);
    }
  }

  drawAxis(height) {
    const spacing = Math.max(10 ** Math.ceil(Math.log10(70 / this.scale)), 1);
    this.pen.fillStyle = '#5d6678';
    const first = Math.max(Math.ceil(this.view.from / spacing), 1) * spacing;
    for (let at = first; at <= Math.min(this.view.to + 1, this.order.length); at += spacing) {
      this.pen.fillText(at.toLocaleString('en'), this.x(at - 0.5) - 4, height - 10);
    }
  }

  drawWaits() {
    const waits = this.sequence.waits;
    for (let i = 0, drawn = 0; i < waits.length && drawn < kMostWaitsDrawn; i += 2) {
      const [from, to] = [waits[i] - waits[i + 1], waits[i]];
      const at = this.position[to];
      if (at < Math.max(this.view.from - 1, 0) || at > this.view.to || this.position[from] < 0) continue;
      this.drawArrow(from, to, '#5d6678', []);
      ++drawn;
    }
  }

  // From the end of one step to the start of another. One that leads back goes between the rows.
  drawArrow(from, to, colour, dashes) {
    const inset = this.scale > 6 ? Math.min(this.scale / 12, 12) : 0;
    const [x0, y0] = [this.x(this.position[from] + 1) - inset, this.top(this.rowOf(from)) + 11];
    const [x1, y1] = [this.x(this.position[to]) + inset, this.top(this.rowOf(to)) + 11];
    const pen = this.pen;
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = dashes.length ? 2 : 1;
    pen.setLineDash(dashes);
    pen.beginPath();
    pen.moveTo(x0, y0);
    if (this.position[to] < this.position[from] || (y0 === y1 && x1 - x0 > 30)) {
      const between = y0 + (y1 > y0 ? 1 : -1) * kLaneHeight / 2;
      pen.bezierCurveTo(x0 + 20, y0, x0 + 20, between, x0 + (x1 > x0 ? 30 : 0), between);
      pen.lineTo(x1 - (x1 > x0 ? 30 : 6), between);
      pen.bezierCurveTo(x1 - 26, between, x1 - 26, y1, x1 - 6, y1);
    } else {
      pen.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2 - 10, y1, x1 - 6, y1);
    }
    pen.stroke();
    pen.beginPath();
    [[0, 0], [-8, -4], [-8, 4]].forEach(([dx, dy]) => pen.lineTo(x1 + dx, y1 + dy));
    pen.fill();
  }

  drawFinding() {
    // The first site is drawn last, since two may be of one step.
    this.marks.map((step, side) => [step, side]).reverse().forEach(([step, side]) => {
      if (step !== null) this.drawBox(step, kSideColours[Math.min(side, 1)], '#fff', 4);
    });
    const from = this.described.edgeFrom ?? 0;
    if (!this.described.edge || this.marks.length < 2 || this.marks.includes(null)) return;
    this.drawArrow(this.marks[from], this.marks[1 - from], kMissingColour, [5, 4]);
  }

  describeAt(x, y) {
    const step = this.order[Math.floor(this.view.from + (x - this.left) / this.scale)];
    if (step === undefined || x < this.left || Math.floor((y - 10) / kLaneHeight) !== this.rowOf(step)) return '';
    const lane = this.sequence.lanes[this.sequence.lane[step]];
    const operation = this.sequence.operation[step];
    return `${operation ? `operation ${operation}, ` : ''}${lane}: ${this.caption(step)}`;
  }
}

// Timelines that zoom and pan together.
class Viewer {
  constructor(timelines, status) {
    Object.assign(this, {timelines, status, length: Math.max(...timelines.map(one => one.order.length), 1)});
    timelines.forEach(timeline => this.listen(timeline));
  }

  listen(timeline) {
    const canvas = timeline.canvas;
    canvas.addEventListener('wheel', event => {
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.5 : 1 / 1.5, this.view.from + (event.offsetX - timeline.left) / timeline.scale);
    });
    canvas.addEventListener('pointerdown', event => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener('pointermove', event => {
      canvas.title = timeline.describeAt(event.offsetX, event.offsetY);
      const moved = event.movementX / timeline.scale;
      if (event.buttons) this.show(this.view.from - moved, this.view.to - moved);
    });
  }

  show(from, to) {
    const width = Math.min(Math.max(to - from, 4), Math.max(this.length * 1.1, 4));
    from = Math.min(Math.max((from + to - width) / 2, -width / 2), this.length - width / 2);
    this.view = {from, to: from + width};
    this.timelines.forEach(timeline => timeline.draw(this.view));
    const [first, last] = [Math.max(Math.floor(from), 0) + 1, Math.min(Math.ceil(from + width), this.length)];
    this.status.textContent = `steps ${first} to ${last} of ${this.length}`;
  }

  zoom(factor, around = (this.view.from + this.view.to) / 2) {
    this.show(around + (this.view.from - around) * factor, around + (this.view.to - around) * factor);
  }

  showAll() {
    this.show(-0.05 * this.length, 1.05 * this.length);
  }

  showFinding() {
    const positions = this.timelines.flatMap(timeline => timeline.markedPositions());
    if (positions.length === 0) return this.showAll();
    const [first, last] = [Math.min(...positions), Math.max(...positions) + 1];
    const margin = Math.max((last - first) / 10, 2);
    this.show(Math.max(first - margin, -margin / 4), Math.min(last + margin, this.length + margin / 4));
  }
}
