// Reads the data that html.cpp wrote, and lays out the page.

function readReport() {
  const [report, problems, timings, shared] = JSON.parse(document.getElementById("data").textContent);
  function problemOf(row) {
    const [op, dtype, backend, variant, status, known, meets, meetsText] = shared[row[1]];
    return { id: row[0], op, dtype, backend, variant, status, known, meets, meetsText, reason: row[2],
      details: () => ({ repro: shared[row[1]].slice(8).join(row[0]), mismatches: row.slice(3) }) };
  }
  report.problems = problems.map(problemOf);
  report.causes = report.causes.map(([headline, row]) => ({ headline, smallest: problemOf(row) }));
  report.timings = timings.map(([id, part, ns, bytes, share, operations, shareOfPeak, fewSamples]) => {
    const [op, backend, variant, tolerance, arithmetic] = shared[part];
    return { id, op, backend, variant, tolerance, arithmetic, ns, bytes, share, operations, shareOfPeak, fewSamples };
  }).filter(({ ns, bytes }) => ns > 0 && bytes > 0);
  report.trends.series = report.trends.series.map(([backend, name, times]) => ({ backend, name, times }));
  for (const cell of report.cells) if (typeof cell.worstRatio === "string") cell.worstRatio = Infinity;

  const found = (key) => unique(report.cells.map((cell) => cell[key]));
  report.ops = found("op");
  report.dtypes = found("dtype").sort();
  report.backends = unique([...report.context.backends.map((backend) => backend.name), ...found("backend")]);
  const timed = new Set(report.timings.map((timing) => timing.backend));
  report.timedBackends = report.backends.filter((name) => timed.has(name));
  const coloured = unique([...report.backends, ...report.trends.series.map((one) => one.backend)]);
  report.colourOf = (backend) => `var(--series${coloured.indexOf(backend) % 8})`;
  return report;
}

function addHeader(report) {
  const { counts, context } = report;
  const failures = failuresIn(counts, context);
  const shown = countsApart(counts);
  const { model } = context;
  const verdict = failures > 0 ? `${count(failures)} of ${count(triedIn(report, context))} results failed`
    : `${count(shown.pass)} passed, none failed`;
  const title = model ? `${model.name || model.file}: ${verdict}` : verdict;
  document.title = `opsweep: ${title}`;
  const names = { pass: "passed", fail: "wrong", crash: "crashed", timeout: "timed out", known: "known", unsupported: "unsupported",
    rejected: "rejected as expected" };
  const tiles = Object.entries(names).filter(([status]) => shown[status] > 0 || status === "pass" || status === "fail")
    .map(([status, name]) => tile(count(shown[status]), name, shown[status] > 0 ? status : "faint"));
  if (model?.covered !== undefined) {
    tiles.unshift(tile(`${digits(100 * model.covered)}%`,
      `of its time in ${model.runtime} is covered` + (model.left_out > 0 ? `; ${count(model.left_out)} nodes are left out` : "")));
  }
  const devices = context.backends.map((backend) => html("div", { class: "tile" },
    html("b", {}, dot(report.colourOf(backend.name)), backend.name, " "), backend.emulated && badge("known", "emulated"),
    html("div", {}, backend.device), html("small", {}, backend.driver)));
  const facts = [dateOf(context), model?.file ?? context.selection, `${context.tolerance} tolerance`,
    context.arithmetic && `arithmetic ${context.arithmetic}`, context.cache && `${context.cache} cache`, ...labelsOf(context)];
  document.querySelector("main").append(html("header", {},
    html("h1", { class: failures > 0 ? "fail" : "" }, title), html("p", {}, facts.filter(Boolean).join("  ·  ")),
    !report.complete && html("div", { class: "notice fail" }, "The sweep stopped before the end."),
    html("div", { class: "tiles" }, tiles), html("div", { class: "tiles" }, devices),
    notes(report.remarks)));
}

function addContext({ context, seed }) {
  const { host } = context;
  const facts = {
    command: context.command,
    version: context.version,
    seed,
    threads: context.threads,
    cache: context.cache,
    host: `${host.name}, ${host.system}, ${host.arch}`,
    processor: [host.cpu, `${host.cores} cores`, host.governor].filter(Boolean).join(", "),
  };
  addSection("Context", "", html("table", {}, html("tbody", {}, Object.entries(facts).filter(([, value]) => value)
    .map(([name, value]) => html("tr", {}, html("th", {}, name), html("td", { class: "id" }, value))))));
}

function showReport(report) {
  const problems = report.problems.length > 0 ? problemList(report) : null;
  addHeader(report);
  const timed = report.timings.length > 0;
  const byLayer = timed && report.context.model;
  if (byLayer) addLayers(report);
  if (byLayer) addRoofline(report);
  addMatrix(report, problems?.narrow);
  if (problems) addFailures(report, problems.content);
  if (timed) addBandwidth(report);
  if (timed && !byLayer) addRoofline(report);
  if (timed && !byLayer) addPeers(report);
  addAccuracy(report);
  if (report.trends.runs.length > 1) addTrends(report);
  addContext(report);
}

showReport(readReport());
