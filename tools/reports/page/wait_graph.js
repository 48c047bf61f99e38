// Who waits for what: boxes in rows by their distance from those that nobody waits for, and arrows over them.

function distancesFrom(starts, edges) {
  const distances = new Map(starts.map(node => [node, 0]));
  for (const [node, distance] of distances) {
    for (const [waiter, awaited] of edges) {
      if (waiter === node && !distances.has(awaited)) distances.set(awaited, distance + 1);
    }
  }
  return distances;
}

class WaitGraph {
  constructor(parent, edges) {
    this.edges = edges;
    const nodes = [...new Set(edges.flat())];
    const roots = nodes.filter(node => edges.every(([, awaited]) => awaited !== node));
    for (const node of nodes) {
      if (!distancesFrom(roots, edges).has(node)) roots.push(node);
    }
    this.inCycle = edges.map(([waiter, awaited]) => distancesFrom([awaited], edges).has(waiter));
    this.frame = add(parent, 'div', 'wait-graph');
    this.arrows = addShape(this.frame, 'svg');
    this.boxes = new Map();
    const rows = [];
    for (const [node, distance] of distancesFrom(roots, edges)) {
      const circles = edges.some(([waiter], i) => waiter === node && this.inCycle[i]);
      rows[distance] ??= add(this.frame, 'div', 'row');
      this.boxes.set(node, add(rows[distance], 'div', circles ? 'node cycle' : 'node', node));
    }
  }

  boxOf(node) {
    const [box, frame] = [this.boxes.get(node).getBoundingClientRect(), this.frame.getBoundingClientRect()];
    const [left, top] = [box.left - frame.left, box.top - frame.top];
    return {
      left,
      top,
      right: left + box.width,
      bottom: top + box.height,
      x: left + box.width / 2,
      y: top + box.height / 2
    };
  }

  // Its start, two control points and end.
  curveBetween(waiter, awaited) {
    const [a, b] = [this.boxOf(waiter), this.boxOf(awaited)];
    if (b.top > a.bottom) return [[a.x, a.bottom], [a.x, a.bottom + 16], [b.x, b.top - 22], [b.x, b.top]];
    if (b.left > a.right)
      return [[a.right, a.y - 5], [a.right + 30, a.y - 5], [b.left - 30, b.y + 5], [b.left, b.y + 5]];
    if (a.left > b.right)
      return [[a.left, a.y + 5], [a.left - 30, a.y + 5], [b.right + 30, b.y - 5], [b.right, b.y - 5]];
    const side = Math.max(a.right, b.right) + 36;
    return [[a.right, a.y], [side, a.y], [side, b.y], [b.right, b.y]];
  }

  draw() {
    const curves = this.edges.map(([waiter, awaited]) => this.curveBetween(waiter, awaited));
    this.arrows.replaceChildren();
    curves.forEach((points, i) => {
      const [[x0, y0], [x, y]] = points.slice(2);
      const barb =
          turn => [x, y].map((at, axis) => at + 8 * [Math.cos, Math.sin][axis](Math.atan2(y0 - y, x0 - x) + turn));
      const d = `M${points[0]} C${points.slice(1).join(' ')} M${barb(0.45)} L${x},${y} L${barb(-0.45)}`;
      addShape(this.arrows, 'path', {d, class: this.inCycle[i] ? 'cycle' : ''});
    });
  }
}
