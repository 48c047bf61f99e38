// The steps of one timeline, in its order. They stay runs of a shared sequence, so a timeline costs little to make
// however long the trace is. tools/reports/timelines.h describes the data.

// Turns a sequence's columns into tables, once.
function unpack(sequence) {
  if (sequence.operation) return sequence;
  sequence.operation = new Float64Array(sequence.lane.length);
  sequence.operationDelta.reduce((sum, delta, step) => sequence.operation[step] = sum + delta, 0);
  sequence.lane = Uint32Array.from(sequence.lane);
  sequence.awaited = new Map();
  for (let i = 0; i < sequence.waits.length; i += 2) {
    const waiter = sequence.waits[i];
    if (!sequence.awaited.has(waiter)) sequence.awaited.set(waiter, []);
    sequence.awaited.get(waiter).push(waiter - sequence.waits[i + 1]);
  }
  return sequence;
}

class Steps {
  constructor(described, sequence) {
    this.sequence = unpack(sequence);
    this.lanes = [...sequence.lanes];
    this.extras = (described.extras ?? []).map(extra => ({...extra, lane: this.laneNamed(extra.lane)}));
    this.runs = [];
    this.length = 0;
    for (let i = 0; i < described.runs.length; i += 2) {
      this.runs.push({first: described.runs[i], count: described.runs[i + 1], position: this.length});
      this.length += described.runs[i + 1];
    }
    this.runsByStep = [...this.runs].sort((a, b) => a.first - b.first);
  }

  // Its number. A name that is new gets a lane.
  laneNamed(name) {
    return this.lanes.includes(name) ? this.lanes.indexOf(name) : this.lanes.push(name) - 1;
  }

  laneOf(step) {
    const lane = this.sequence.lane;
    return step < lane.length ? lane[step] : this.extras[step - lane.length].lane;
  }

  // Its operation, which is 0 if it has none, and its caption.
  describe(step) {
    const {operation, captions, caption} = this.sequence;
    if (step >= operation.length) return this.extras[step - operation.length];
    return {operation: operation[step], caption: captions[caption[step]]};
  }

  awaitedBy(step) {
    return this.sequence.awaited.get(step) ?? [];
  }

  // Null if this order lacks the step.
  positionOf(step) {
    let [low, high] = [0, this.runsByStep.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = this.runsByStep[middle].first <= step ? [middle + 1, high] : [low, middle];
    }
    const run = this.runsByStep[low - 1];
    return run && step < run.first + run.count ? run.position + step - run.first : null;
  }

  // Calls `visit` with each step between two positions, and its position.
  forEach(from, to, visit) {
    for (const {first, count, position} of this.runs) {
      const end = Math.min(Math.ceil(to), position + count);
      for (let at = Math.max(Math.floor(from), position); at < end; ++at) visit(first + at - position, at);
    }
  }
}
