// Building blocks. Text from a report only ever becomes a text node.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const unique = (items) => [...new Set(items)];
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const geometricMean = (numbers) => Math.exp(sum(numbers.map(Math.log)) / numbers.length);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const count = (number) => number.toLocaleString("en-US");
const digits = (number) => (Number.isFinite(number) ? String(Number(number.toPrecision(3))) : "∞");
const percent = (share) => `${Math.round(100 * share)}%`;

function withUnit(value, units) {
  const step = Math.max(0, Math.min(Math.floor(Math.log10(value * 1.0005) / 3), units.length - 1));
  return `${digits(value / 1000 ** step)} ${units[step]}`;
}

const duration = (nanoseconds) => withUnit(nanoseconds, ["ns", "µs", "ms", "s"]);
const size = (bytes) => withUnit(bytes, ["B", "kB", "MB", "GB"]);
const operationRate = (perNanosecond) => withUnit(perNanosecond * 1000, ["Mop/s", "Gop/s", "Top/s"]);
const dateOf = (context) => context.date.replace("T", " ").replace("Z", " UTC");
const labelsOf = (context) => Object.entries(context.labels).map((label) => label.join("="));

function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  tip.textContent = text ?? "";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

const withTip = (text) => ({ onmousemove: (event) => showTip(event, text), onmouseleave: (event) => showTip(event) });
const badge = (kind, text = kind) => html("span", { class: `badge ${kind}` }, text);
const dot = (colour) => html("span", { class: "dot", style: `background: ${colour}` });

const tile = (figure, name, tone = "") =>
  html("div", { class: "tile" }, html("strong", { class: tone }, figure), html("small", {}, name));
const folded = (title, ...content) => html("details", { class: "fold" }, html("summary", {}, title), content);

// A few notes show at once, and more would push the rest of the page out of sight.
function notes(texts) {
  const all = texts.map((text) => html("div", { class: "notice known" }, text));
  return all.length > 2 ? folded(`${all.length} notes`, all) : all;
}

function menu(label, choices, onchange) {
  const options = choices.map((choice) => html("option", { value: choice }, choice));
  return html("select", { "aria-label": label, onchange }, html("option", { value: "" }, label), options);
}

function table(headings, body) {
  const head = html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading))));
  return html("div", { class: "scroll" }, html("table", {}, head, body));
}

// Fills `parent` a page at a time, so that a list of any length shows at once. Gives the button for the next page.
function paged(parent, items, render, pageSize = 25) {
  const more = html("button", { class: "more", onclick: () => addPage(100) });
  function addPage(length) {
    const start = parent.childElementCount;
    parent.append(...items.slice(start, start + length).map(render));
    more.hidden = parent.childElementCount === items.length;
    more.textContent = `Show more (${count(items.length - parent.childElementCount)} left)`;
  }
  addPage(pageSize);
  return more;
}

function pagedTable(headings, items, renderRow) {
  const body = html("tbody");
  return html("div", {}, table(headings, body), paged(body, items, renderRow, 15));
}

function addSection(title, explanation, ...content) {
  const id = title.toLowerCase().replaceAll(" ", "-");
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title));
  document.querySelector("main").append(
    html("section", { id }, html("h2", {}, title), explanation && html("p", {}, explanation), content));
}
