// Making elements. All text is the trace's, so it goes only through these, and stays text.

function add(parent, tag, className = '', text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

function addShape(parent, tag, attributes = {}, text = '') {
  const shape = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

function counted(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
