// How fast is it beside others: peers, a model's layers, and trends.

// A product's operations a second; for the rest, the share of the copy.
const rateOf = (time) => (time.operations ? operationRate(time.operations / time.ns) : time.share ? `${percent(time.share)} of copy` : "");

const aboutTimes = ({ timings }) => "Beside a median time are its ratio to the fastest, and its rate." +
  (timings.some((timing) => timing.fewSamples) ? " ~ marks one from too few samples." : "");

// One row of times, with each one's ratio to the fastest.
function timeCells(times) {
  const fastest = least(times.filter(Boolean).map((time) => time.ns));
  const alike = unique(times.filter(Boolean).map((time) => time.arithmetic)).length === 1 && times.length > 1;
  return times.map((time) => html("td", { class: "figure", title: [time?.variant, time?.arithmetic].filter(Boolean).join(", ") }, time && [
    html("span", { class: time.ns === fastest && times.length > 1 ? "best" : "" }, (time.fewSamples ? "~" : "") + duration(time.ns)),
    html("span", { class: "faint" }, time.ns > fastest && `${digits(time.ns / fastest)}× `, html("i", { class: "rate" }, rateOf(time)), " "),
    time.tolerance && badge("known", time.tolerance), !alike && time.arithmetic && badge("known", time.arithmetic)]));
}

// Each case with a time for each backend. Of a backend's variants, the fastest stands for it.
function timedCases({ timings, timedBackends }) {
  return [...groupBy(timings, (timing) => timing.id)].map(([id, own]) => ({ id, op: own[0].op,
    times: timedBackends.map((backend) => own.filter((one) => one.backend === backend).sort((a, b) => a.ns - b.ns)[0]) }));
}

// A backend is set against the first on the cases that both ran, since peers support different ones.
function meansTable(report, cases) {
  const [first, ...others] = report.timedBackends;
  const rows = [...groupBy(cases, (one) => one.op)].map(([op, own]) => html("tr", {}, html("th", {}, op), others.map((_, i) => {
    const shared = own.filter(({ times }) => times[0] && times[i + 1]);
    const ratio = geometricMean(shared.map(({ times }) => times[i + 1].ns / times[0].ns));
    const loosened = shared.some(({ times }) => times[i + 1].tolerance);
    const declared = shared.some(({ times }) => times[0].arithmetic !== times[i + 1].arithmetic);
    return html("td", { class: "figure" }, shared.length > 0 && [
      html("span", { class: ratio < 1 ? "best" : "" }, `${digits(ratio)}×`),
      html("span", { class: "faint" }, `over ${count(shared.length)} `), loosened && badge("known", "relaxed"),
      declared && badge("known", "other arithmetic")]);
  })));
  return others.length > 0 && [table([`time over ${first}, geometric mean`, ...legend(report, others)], html("tbody", {}, rows)), html("p")];
}

// A table of the cases whose ids have all the words in a search box. `arrange` may sum and sort them.
function searchedTable(headings, cases, arrange, renderRow, ...controls) {
  const search = html("input", { type: "search", placeholder: "Search ids" });
  const list = html("div");
  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = cases.filter(({ id }) => words.every((word) => id.toLowerCase().includes(word)));
    list.replaceChildren(pagedTable(headings, arrange(found), renderRow));
  }
  search.oninput = update;
  update();
  return [html("div", { class: "controls", onchange: update }, search, controls), list];
}

function addPeers(report) {
  const cases = timedCases(report);
  addSection(report.timedBackends.length > 1 ? "Peers" : "Timings", aboutTimes(report),
    meansTable(report, cases), searchedTable(["case", ...legend(report, report.timedBackends)], cases, (found) => found,
      ({ id, times }) => html("tr", {}, html("td", { class: "id" }, id), timeCells(times))));
}

// The times of several layers as those of one. A backend that lacks any of them has no sum.
function summed(id, layers) {
  const times = layers[0].times.map((_, i) => {
    const own = layers.map((layer) => layer.times[i]);
    const total = (key) => sum(own.map((time) => time[key]));
    const any = (key) => unique(own.map((time) => time[key]).filter(Boolean));
    return own.every(Boolean) && { ns: total("ns"), operations: own.every((time) => time.operations) ? total("operations") : 0,
      share: sum(own.map((time) => time.share * time.ns)) / total("ns"), fewSamples: any("fewSamples").length > 0,
      variant: any("variant").join(" "), tolerance: any("tolerance").join(" "), arithmetic: any("arithmetic").join(" ") };
  });
  return { id, layers: layers.length, times };
}

// An importer's id is a phase if the model has several, a serial number, and a name with its block's number in it.
const phaseOf = ({ id }) => /^([a-z]+)_\d+_/.exec(id)?.[1] ?? "all";
const kindOf = ({ id }) => id.replace(/(^|_)\d{3,}_/, "$1").replace(/([._-])\d+(?=[._-]|$)/, "$1*");

function addLayers(report) {
  const layers = timedCases(report);
  const weight = (layer) => layer.times.find(Boolean)?.ns ?? 0;
  const whole = sum(layers.map(weight));
  const onAll = layers.filter(({ times }) => times.every(Boolean));
  const totals = [...groupBy(onAll, phaseOf)].map(([phase, own]) => html("tr", {}, html("th", {}, phase),
    html("td", { class: "figure" }, count(own.length)), timeCells(summed(phase, own).times.map(({ ns, fewSamples }) => ({ ns, fewSamples })))));
  const together = html("input", { type: "checkbox", checked: "" });
  const arrange = (found) => [...groupBy(found, together.checked ? kindOf : ({ id }) => id)]
    .map(([id, own]) => summed(id, own)).sort((a, b) => weight(b) - weight(a));
  const row = (layer) => html("tr", {}, html("td", { class: "id" }, layer.id, layer.layers > 1 && html("span", { class: "faint" }, ` ×${layer.layers}`)),
    html("td", { class: "figure" }, html("span", { class: "share", style: `--marked: ${(100 * weight(layer)) / whole}%` },
      `${((100 * weight(layer)) / whole).toFixed(1)}%`)), timeCells(layer.times));
  const backends = () => legend(report, report.timedBackends);
  addSection("Layers", `Each layer is timed alone. The sums are of those that every backend ran. ${aboutTimes(report)}`,
    table(["sum", "layers", ...backends()], html("tbody", {}, totals)), html("p"),
    searchedTable(["layer", "of the time", ...backends()], layers, arrange, row, html("label", {}, together, " Add up the blocks")));
}

// Each step uses the cases that both of its runs timed, so that a new case is no change of speed.
function timeIndex(series, runs) {
  const points = [];
  for (let run = 0; run < runs.length; run++) {
    const last = points.at(-1);
    const shared = series.filter(({ times }) => times[run] > 0 && (!last || times[last.x] > 0));
    if (shared.length === 0) continue;
    points.push({ x: run, y: last ? last.y * geometricMean(shared.map(({ times }) => times[run] / times[last.x])) : 1 });
  }
  return points;
}

function addTrends(report) {
  const { runs, series } = report.trends;
  const every = Math.ceil(runs.length / 6);
  const oneDay = unique(runs.map((run) => run.context.date.slice(0, 10))).length === 1;
  const x = { low: -0.3, high: runs.length - 0.7, place: Number, ticks: [...runs.keys()].filter((i) => i % every === 0),
    label: (i) => (oneDay ? runs[i].context.date.slice(11, 16) : runs[i].context.date.slice(5, 10)) };
  const about = ({ context, complete }) => [context.date + (complete ? "" : ", unfinished"),
    ...labelsOf(context),
    ...context.backends.map((backend) => `${backend.name}: ${backend.device}`)].join("\n");
  function panel(title, lines, label, smallestStep) {
    const values = lines.flatMap((line) => line.points.map((point) => point.y));
    const drawn = lines.map((line) => ({ ...line, line: true, dots: true,
      describe: (point) => `${line.name}: ${label(point.y)}\n${about(runs[point.x])}` }));
    return html("div", {}, html("h3", {}, title),
      html("div", { class: "controls faint" }, lines.map((line) => html("span", {}, dot(line.colour), line.name))),
      chart({ x, y: linearAxis(least(values), most(values), label, smallestStep), series: drawn, width: 560, height: 220 }));
  }

  const counted = (name, kind, of) => ({ name, colour: `var(--${kind})`, points: runs.map((run, i) => ({ x: i, y: of(run) })) });
  const failures = [counted("failed", "fail", (run) => failuresIn(run.counts, run.context)),
    counted("known", "known", (run) => run.counts.known)];
  const indexes = [...groupBy(series, (one) => one.backend)].map(([name, own]) =>
    ({ name, colour: report.colourOf(name), points: timeIndex(own, runs) }));
  const movers = series.map((one) => ({ ...one, seen: one.times.filter(Boolean) })).filter(({ seen }) => seen.length > 1)
    .map((one) => ({ ...one, change: one.seen.at(-1) / one.seen[0] - 1 })).sort((a, b) => b.change - a.change);
  addSection("Trends", `${runs.length} runs. The other sections show the newest.`,
    html("div", { class: "pair" }, panel("Failures", failures, count, 1),
      indexes.length > 0 && panel("Time, against the first run", indexes, percent, 0.05)),
    movers.length > 0 && pagedTable(["case, most slowed first", "history", "latest, against the first"], movers, (one) =>
      html("tr", {}, html("td", { class: "id" }, one.name), html("td", {}, sparkline(one.times, report.colourOf(one.backend))),
        html("td", { class: "figure" }, html("span", {}, duration(one.seen.at(-1))),
          html("span", { class: "faint" }, (one.change > 0 ? "+" : "") + percent(one.change))))));
}
