// Building the page. Whatever comes from the server enters it as text, never as markup.

export const find = (selector) => document.querySelector(selector);
export const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const note = (...text) => element("span", { className: "note" }, ...text);
export const pill = (text, tone) => element("span", { className: `pill ${tone}` }, text);

export function setFigure(card, value, unit, tone = "") {
  find(`${card} .figure`).replaceChildren(element("span", { className: tone }, value), element("small", {}, unit));
}

export function ago(time) {
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${number(Math.floor(seconds / size))} ${unit} ago`;
}

// Rows are redrawn only when they change, so that the pointer and the focus stay where they are.
export function setList(selector, entries, draw, empty) {
  const list = find(selector);
  const rows = entries.map((entry) => {
    const row = element("li", {}, ...draw(entry));
    row.dataset.id = entry.item_id ?? "";
    return row;
  });
  const signature = JSON.stringify([empty, ...rows.map((row) => row.dataset.id + row.textContent)]);
  if (list.signature === signature) return;
  const before = new Set([...list.children].map((row) => row.dataset.id));
  if (rows.some((row) => before.has(row.dataset.id))) {
    rows.forEach((row) => row.classList.toggle("new", !before.has(row.dataset.id)));
  }
  list.signature = signature;
  list.replaceChildren(...(rows.length ? rows : [element("li", {}, note(empty))]));
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}

// `points` are [seconds, value], oldest first.
export function setPlot(card, points, format) {
  const plot = find(`${card} .plot`);
  if (points.length < 2) return plot.replaceChildren(note("Nothing in the last hour"));
  const [start, end] = [points[0][0], points.at(-1)[0]];
  const peak = Math.max(...points.map(([, value]) => value));
  const line = points.map(([time, value]) => `${(100 * (time - start)) / (end - start)},${98 - (94 * value) / (peak || 1)}`).join(" ");
  const svg = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `Peak ${format(peak)}` });
  svg.append(shape("polygon", { class: "area", points: `0,100 ${line} 100,100` }), shape("polyline", { class: "line", points: line }));
  const since = element("span", {}, ago(new Date(start * 1000).toISOString()));
  plot.replaceChildren(svg, note(since, element("span", {}, `peak ${format(peak)}`)));
}
