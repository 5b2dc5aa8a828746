// How fast is it: bandwidth, peers and trends.

const legend = (report, backends) => backends.map((name) => html("span", {}, dot(report.colourOf(name)), name));

function describeTiming({ timing }) {
  const share = timing.share ? `, ${percent(timing.share)} of the copy` : "";
  const mark = (timing.tolerance ? `\npassed only the ${timing.tolerance} tolerance` : "") +
    (timing.arithmetic ? `\nunder ${timing.arithmetic}` : "");
  return `${timing.id}\n${timing.backend} ${timing.variant}\n` +
    `${duration(timing.ns)}, ${digits(timing.bytes / timing.ns)} GB/s${share}${mark}`;
}

// The best copy in each octave of sizes. Backends on one device share a line.
function copyLimits(report) {
  const deviceOf = new Map(report.context.backends.map((backend) => [backend.name, backend.device]));
  const measured = report.timings.filter((timing) => timing.share > 0);
  return [...groupBy(measured, (timing) => deviceOf.get(timing.backend)).values()].map((timings) => {
    const octaves = [];
    for (const { bytes, ns, share } of timings) {
      const octave = Math.floor(Math.log2(bytes));
      if (bytes / ns / share > (octaves[octave]?.y ?? 0)) octaves[octave] = { x: bytes, y: bytes / ns / share };
    }
    const points = octaves.filter(Boolean);
    return { colour: report.colourOf(timings[0].backend), points, line: true, dashed: true };
  });
}

function addBandwidth(report) {
  const limits = copyLimits(report);
  const points = report.timings.map((timing) => ({ x: timing.bytes, y: timing.bytes / timing.ns, timing }));
  const all = points.concat(limits.flatMap((limit) => limit.points));
  const x = logAxis(all.map((point) => point.x), size);
  const y = logAxis(all.map((point) => point.y), (rate) => `${digits(rate)} GB/s`);
  const op = menu("All operators", unique(report.timings.map((timing) => timing.op)), update);
  const plot = html("div");
  function update() {
    const shown = points.filter((point) => !op.value || point.timing.op === op.value);
    const series = [...groupBy(shown, (point) => point.timing.backend)].map(([backend, own]) =>
      ({ colour: report.colourOf(backend), points: own, dots: true, describe: describeTiming }));
    plot.replaceChildren(chart({ x, y, series: [...limits, ...series], width: 1150, height: 380 }));
  }
  update();
  addSection("Bandwidth", "Bytes read and written a second, against bytes a case. Dashed: the best copy on that device.",
    html("div", { class: "controls" }, op, legend(report, report.timedBackends)), plot);
}

// One row of times, with each one's ratio to the fastest.
function timeCells(times) {
  const fastest = least(times.filter(Boolean).map((time) => time.ns));
  return times.map((time) => html("td", { class: "figure", title: time?.variant ?? "" }, time && [
    html("span", { class: time.ns === fastest && times.length > 1 ? "best" : "" }, duration(time.ns)),
    html("span", { class: "faint" },
      time.ns > fastest ? `${digits(time.ns / fastest)}× ` : "", time.share ? `· ${percent(time.share)} ` : ""),
    time.tolerance && badge("known", time.tolerance), time.arithmetic && badge("known", time.arithmetic)]));
}

function addPeers(report) {
  const backends = report.timedBackends;
  const byId = new Map();
  for (const timing of report.timings) {
    let one = byId.get(timing.id);
    if (!one) byId.set(timing.id, (one = { id: timing.id, op: timing.op, times: backends.map(() => null) }));
    // Of a backend's variants, the fastest stands for it.
    const column = backends.indexOf(timing.backend);
    if (!one.times[column] || timing.ns < one.times[column].ns) one.times[column] = timing;
  }
  const cases = [...byId.values()];

  // A backend is set against the first on the cases that both ran, since peers support different ones.
  const means = [...groupBy(cases, (one) => one.op)].map(([op, own]) => html("tr", {}, html("th", {}, op),
    backends.slice(1).map((_, i) => {
      const shared = own.filter(({ times }) => times[0] && times[i + 1]);
      const ratio = geometricMean(shared.map(({ times }) => times[i + 1].ns / times[0].ns));
      const loosened = shared.some(({ times }) => times[i + 1].tolerance);
      const declared = shared.some(({ times }) => times[0].arithmetic !== times[i + 1].arithmetic);
      return html("td", { class: "figure" }, shared.length > 0 && [
        html("span", { class: ratio < 1 ? "best" : "" }, `${digits(ratio)}×`),
        html("span", { class: "faint" }, `over ${count(shared.length)} `), loosened && badge("known", "relaxed"),
        declared && badge("known", "other arithmetic")]);
    })));
  const search = html("input", { type: "search", placeholder: "Search ids", oninput: update });
  const list = html("div");
  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = cases.filter(({ id }) => words.every((word) => id.toLowerCase().includes(word)));
    list.replaceChildren(pagedTable(["case", ...legend(report, backends)], found, ({ id, times }) =>
      html("tr", {}, html("td", { class: "id" }, id), timeCells(times))));
  }
  update();
  addSection(backends.length > 1 ? "Peers" : "Timings", "Median time, its ratio to the fastest, and its share of the copy.",
    backends.length > 1 && [table([`time over ${backends[0]}, geometric mean`, ...legend(report, backends.slice(1))],
      html("tbody", {}, means)), html("p")],
    html("div", { class: "controls" }, search), list);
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
    ...Object.entries(context.labels).map((label) => label.join("=")),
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
