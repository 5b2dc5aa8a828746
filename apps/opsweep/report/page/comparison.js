// Reads the data that comparison_text.cpp wrote, and lays out the page of `compare`.

const signed = (share) => `${share > 0 ? "+" : share < 0 ? "−" : ""}${digits(Math.abs(Math.round(1000 * share) / 10))}%`;
const TONES = { "new failures": "fail", lost: "fail", slower: "fail", fixed: "pass", faster: "pass" };
const toneOf = (kind) => (kind.count > 0 ? TONES[kind.title] ?? "known" : "faint");

function sideTile(title, context) {
  return html("div", { class: "tile" }, html("b", {}, title), html("small", {}, dateOf(context), " ", labelsOf(context).join(" ")),
    context.backends.map((backend) => [html("div", {}, `${backend.name}: ${backend.driver}`), html("small", {}, backend.device)]));
}

function addComparisonHeader(comparison) {
  const found = comparison.kinds.filter((kind) => toneOf(kind) === "fail").map((kind) => `${kind.title} (${count(kind.count)})`);
  const title = comparison.regression ? ["Regression", found.join(", ")].filter(Boolean).join(": ") : "No regression";
  document.title = `opsweep: ${title}`;
  const facts = { compared: comparison.compared, added: comparison.added, "still failing": comparison.still_failing };
  document.querySelector("main").append(html("header", {},
    html("h1", { class: comparison.regression ? "fail" : "" }, title),
    html("p", {}, Object.entries(facts).filter(([, n]) => n > 0).map(([name, n]) => `${count(n)} ${name}`).join("  ·  ")),
    comparison.errors.map((text) => html("div", { class: "notice fail" }, text)),
    html("div", { class: "tiles" }, comparison.kinds.map((kind) => tile(count(kind.count), kind.title, toneOf(kind)))),
    html("div", { class: "tiles" }, sideTile("Old", comparison.old), sideTile("New", comparison.new)),
    notes(comparison.warnings)));
}

function addSpeed({ speeds, kinds }) {
  const rows = speeds.map((speed) => html("tr", {}, html("th", {}, speed.backend),
    [count(speed.cases), duration(speed.old_total_ns), duration(speed.new_total_ns),
      html("b", {}, signed(speed.new_total_ns / speed.old_total_ns - 1)), signed(speed.time_ratio - 1), percent(speed.noise),
      count(speed.unsure)].map((figure) => html("td", { class: "figure" }, figure))));
  const pointOf = (before, after, change) => ({ x: before, y: before / after, change });
  const describe = ({ change }) => `${change.id}\n${change.backend} ${change.variant}\n${change.detail}`;
  const series = [
    { name: "within noise", colour: "var(--faint)", dots: true,
      points: speeds.flatMap((speed) => speed.unchanged.map((times) => pointOf(...times))) },
    ...kinds.filter((kind) => ["slower", "faster"].includes(kind.title)).map((kind) =>
      ({ name: kind.title, colour: `var(--${TONES[kind.title]})`, dots: true, describe,
        points: kind.changes.map((change) => pointOf(change.old_ns, change.new_ns, change)) }))];
  const all = series.flatMap((one) => one.points);
  const x = logAxis(all.map((point) => point.x), duration);
  const y = logAxis([0.7, 1.5, ...all.map((point) => point.y)], (ratio) => `${digits(ratio)}×`);
  const level = { colour: "var(--text)", line: true, dashed: true, points: [{ x: x.low, y: 1 }, { x: x.high, y: 1 }] };
  addSection("Speed", "The cases that both sides timed. The total is ruled by the long ones; in the geometric mean all count alike.",
    table(["backend", "cases", "old total", "new total", "change", "in the mean", "noise", "perhaps slower"], html("tbody", {}, rows)),
    html("h3", {}, "New speed over old, against the old time"),
    html("div", { class: "controls faint" }, series.map((one) => html("span", {}, dot(one.colour), one.name))),
    chart({ x, y, series: [level, ...series], ...wholeWidth() }));
}

function addChanges(kind) {
  const timed = "old_ns" in kind.changes[0];
  const figures = (change) => [duration(change.old_ns), duration(change.new_ns),
    html("b", { class: toneOf(kind) }, signed(change.new_ns / change.old_ns - 1)), percent(change.noise)];
  const row = (change) => html("tr", {}, html("td", { class: "id" }, change.id), html("td", { title: change.variant }, change.backend),
    timed ? figures(change).map((figure) => html("td", { class: "figure" }, figure))
      : html("td", { class: "text" }, change.detail, change.repro && html("pre", {}, change.repro)));
  const cut = kind.count - kind.changes.length;
  addSection(kind.title[0].toUpperCase() + kind.title.slice(1), cut > 0 && `${count(cut)} more are only in the JSON.`,
    pagedTable(["case", "backend", ...(timed ? ["old", "new", "change", "noise"] : ["change"])], kind.changes, row));
}

const [comparison, ...changes] = JSON.parse(document.getElementById("data").textContent);
comparison.kinds.forEach((kind, i) => (kind.changes = changes[i]));
addComparisonHeader(comparison);
if (comparison.speeds.length > 0) addSpeed(comparison);
comparison.kinds.filter((kind) => kind.count > 0).forEach(addChanges);
