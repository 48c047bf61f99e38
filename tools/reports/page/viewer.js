// Timelines of one sequence, which zoom and pan together. The plain wheel is left to the page.

const kLeastStepsShown = 2;

class Viewer {
  constructor(element, timelines, status) {
    Object.assign(this, {element, timelines, status});
    this.length = Math.max(...timelines.map(one => one.length), 1);
    this.steps = Math.max(...timelines.map(one => one.steps.length));
    element.tabIndex = 0;
    timelines.forEach(timeline => this.listen(timeline));
  }

  onKey(event) {
    const width = this.view.to - this.view.from;
    const action = {
      'ArrowLeft': () => this.pan(-width / 5),
      'ArrowRight': () => this.pan(width / 5),
      '+': () => this.zoom(0.5),
      '=': () => this.zoom(0.5),
      '-': () => this.zoom(2),
      '0': () => this.showAll(),
      'f': () => this.showFinding(),
    }[event.key];
    // With these, the keys are the browser's: Back, its own zoom and Find.
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  listen(timeline) {
    const frame = timeline.frame;
    frame.addEventListener('wheel', event => {
      const zooms = event.ctrlKey || event.metaKey;
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      if (!zooms && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (!zooms) return this.pan(sideways / timeline.scale);
      const x = event.clientX - frame.getBoundingClientRect().left - timeline.left;
      this.zoom(1.5 ** Math.min(Math.max(event.deltaY / 50, -1), 1), this.view.from + x / timeline.scale);
    }, {passive: false});
    let draggedTo = 0;
    frame.addEventListener('pointerdown', event => {
      if (event.button !== 0) return;
      frame.setPointerCapture(event.pointerId);
      draggedTo = event.clientX;
    });
    frame.addEventListener('pointermove', event => {
      if (!frame.hasPointerCapture(event.pointerId)) return;
      this.pan((draggedTo - event.clientX) / timeline.scale);
      draggedTo = event.clientX;
    });
  }

  draw() {
    const left = Math.max(...this.timelines.map(timeline => timeline.labelWidth()));
    this.timelines.forEach(timeline => timeline.draw(this.view, left));
    const last = Math.min(Math.ceil(this.view.to), this.steps);
    const first = Math.min(Math.max(Math.floor(this.view.from), 0) + 1, last);
    this.status.textContent = `steps ${first} to ${last} of ${this.steps}`;
  }

  show(from, to) {
    const width = Math.min(Math.max(to - from, kLeastStepsShown), Math.max(this.length * 1.2, 4));
    from = Math.min(Math.max((from + to - width) / 2, -width / 2), this.length - width / 2);
    this.view = {from, to: from + width};
    this.draw();
  }

  pan(steps) {
    this.show(this.view.from + steps, this.view.to + steps);
  }

  zoom(factor, around = (this.view.from + this.view.to) / 2) {
    this.show(around + (this.view.from - around) * factor, around + (this.view.to - around) * factor);
  }

  showAll() {
    this.show(-0.05 * this.length, 1.05 * this.length);
  }

  showFinding() {
    const positions = this.timelines.flatMap(timeline => timeline.focus());
    if (positions.length === 0) return this.showAll();
    const [first, last] = [Math.min(...positions), Math.max(...positions) + 1];
    const isNarrow = this.timelines[0].labelWidth() === 0;
    const isEndless = this.timelines.some(timeline => timeline.described.stuck);
    const margin = Math.max((last - first) / 10, isNarrow ? 0.3 : isEndless ? 1 : 2);
    const beyond = Math.max((last - first) / 20, 0.3);
    this.show(Math.max(first - margin, -beyond), Math.min(last + margin, this.length + (isEndless ? 0 : beyond)));
  }
}
