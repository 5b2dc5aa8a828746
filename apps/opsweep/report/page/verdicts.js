// Is it right: the matrix, the failures, and errors against their bounds.

const failuresIn = (counts, context) =>
  counts.fail + counts.crash + counts.timeout + (context.require_support ? counts.unsupported : 0);

// A case that is expected to be rejected passes without the backend, and says nothing about it.
const countsApart = (counts) => ({ ...counts, pass: counts.pass - counts.rejected });

const wasAllowedMore = (cell) => cell.loosened > 0 || Object.keys(cell.declared).length > 0;

function matrixButton(cell, report, showProblems) {
  const { counts } = cell;
  const failures = failuresIn(counts, report.context);
  const judged = sum(cell.histogram);
  if (judged === 0 && counts.pass === counts.total) return "";
  const [kind, text] =
    failures > 0 ? ["fail", `✕ ${count(failures)}`]
    : counts.known > 0 ? ["known", `! ${count(counts.known)}`]
    : judged > 0 ? ["pass", count(judged) + (wasAllowedMore(cell) ? "*" : "")]
    : ["unsupported", "–"];
  const lines = Object.entries(countsApart(counts)).filter(([status, n]) => status !== "total" && n > 0)
    .map(([status, n]) => `${count(n)} ${status}`);
  if (cell.loosened > 0) lines.push(`* ${count(cell.loosened)} passed only the relaxed tolerance`);
  for (const [arithmetic, n] of Object.entries(cell.declared)) lines.push(`* ${count(n)} passed under ${arithmetic}`);
  const tip = [`${cell.op} ${cell.dtype} on ${cell.backend}`, ...lines].join("\n");
  return html("button", { class: kind, "aria-label": tip, ...withTip(tip), onclick: () => showProblems?.(cell) }, text);
}

function addMatrix(report, showProblems) {
  const cells = groupBy(report.cells, (cell) => JSON.stringify([cell.op, cell.dtype, cell.backend]));
  const across = (render) => report.dtypes.flatMap((dtype) =>
    report.backends.map((backend, i) => render(dtype, backend, { class: i === 0 ? "first" : "" })));
  const head = html("thead", {},
    html("tr", {}, html("th"), report.dtypes.map((dtype) =>
      html("th", { class: "type first", colspan: report.backends.length }, dtype))),
    html("tr", {}, html("th"), across((dtype, backend, attributes) => html("th", attributes, backend))));
  const rows = report.ops.map((op) => html("tr", {}, html("th", {}, op), across((dtype, backend, attributes) => {
    const cell = cells.get(JSON.stringify([op, dtype, backend]))?.[0];
    return html("td", attributes, cell && matrixButton(cell, report, showProblems));
  })));
  addSection("Matrix", "Outputs that passed, by operator, type and backend. ✕ counts failures, ! known failures, and – is unsupported." +
    (report.cells.some(wasAllowedMore) ? " * marks passes under a looser arithmetic or tolerance." : ""),
    html("div", { class: "scroll" }, html("table", { class: "matrix" }, head, html("tbody", {}, rows))));
}

function problemItem(problem) {
  const details = problem.details();
  const explained = !["none", "unknown"].includes(problem.meets);
  const repro = html("pre", {}, details.repro);
  async function copy(event) {
    // The clipboard is closed to some pages; the selection then lets the reader copy.
    getSelection().selectAllChildren(repro);
    await navigator.clipboard?.writeText(details.repro).then(() => (event.target.textContent = "Copied"), () => {});
  }
  return html("details", {},
    html("summary", {}, badge(problem.status), html("span", { class: "id" }, problem.id),
      html("span", { class: "faint" }, `${problem.backend} ${problem.variant}`),
      html("span", { class: "reason" }, problem.known ? `${problem.known} — ${problem.reason}` : problem.reason),
      problem.meets && html("span", { class: `meets ${explained ? "known" : "faint"}` }, problem.meetsText)),
    html("div", {}, details.mismatches.length > 0 && html("pre", {}, details.mismatches.join("\n")),
      html("div", { class: "repro" }, repro, html("button", { onclick: copy }, "Copy"))));
}

// Gives the list, and a function that narrows it to a cell of the matrix.
function problemList({ problems, context, counts, ops, dtypes, backends }) {
  const search = html("input", { type: "search", placeholder: "Search ids, variants and reasons", oninput: update });
  const menus = {
    op: menu("All operators", ops, update),
    dtype: menu("All types", dtypes, update),
    backend: menu("All backends", backends, update),
    status: menu("Failures", unique(problems.map((problem) => problem.status)), update),
  };
  const arithmetics = unique(problems.map((problem) => problem.meets).filter(Boolean));
  if (arithmetics.length > 1) menus.meets = menu("Whatever they meet", arithmetics, update);
  const list = html("div");

  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = Object.entries(menus).map(([key, { value }]) => [key, value]).filter(([, value]) => value);
    const withUnsupported = menus.status.value || context.require_support;
    const textOf = (one) =>
      (one.text ??= [one.id, one.backend, one.variant, one.status, one.reason, one.known, one.meets].join(" ").toLowerCase());
    const found = problems.filter((one) => (withUnsupported || one.status !== "unsupported") &&
      chosen.every(([key, value]) => one[key] === value) && words.every((word) => textOf(one).includes(word)));
    const items = html("div");
    list.replaceChildren(html("p", { id: "found" }, `${count(found.length)} found`), items,
      paged(items, found, problemItem, 10));
  }

  function narrow(cell) {
    for (const key of ["op", "dtype", "backend"]) menus[key].value = cell[key];
    const onlyUnsupported = failuresIn(cell.counts, context) + cell.counts.known === 0 && cell.counts.unsupported > 0;
    menus.status.value = onlyUnsupported ? "unsupported" : "";
    if (menus.meets) menus.meets.value = "";
    search.value = "";
    update();
    document.getElementById("failures").scrollIntoView();
  }

  update();
  const cut = counts.total - counts.pass - problems.length;
  const notice = cut > 0 && html("p", {}, `${count(cut)} more are only in the JSON report.`);
  return { content: [html("div", { class: "controls" }, search, Object.values(menus)), notice, list], narrow };
}

// Heights are logarithmic, so that one case near the bound shows beside thousands far from it.
function errorSpread(cells, colour) {
  const judged = cells.filter((cell) => cell.worstId);
  if (judged.length === 0) return "";
  const bins = judged[0].histogram.map((_, i) => sum(judged.map((cell) => cell.histogram[i])));
  const worst = judged.reduce((a, b) => (b.worstRatio > a.worstRatio ? b : a));
  const last = bins.length - 1;
  const bars = bins.map((n, i) => {
    const height = n > 0 ? 3 + (23 * Math.log(n)) / Math.log(most(bins) + 1) : 0;
    const range = i === last ? "past the bound" : `at ${digits(i / last)} to ${digits((i + 1) / last)} of the bound`;
    return svg("rect", { x: i * 10 + (i === last ? 5 : 0), y: 26 - height, width: 8.5, height,
      fill: i === last ? "var(--fail)" : colour, ...withTip(`${count(n)} ${range}`) });
  });
  return html("div", { class: "spread" },
    svg("svg", { viewBox: `0 0 ${last * 10 + 15} 26`, preserveAspectRatio: "none" },
      svg("path", { class: "grid", d: `M0 25.5H${last * 10}` }),
      svg("path", { class: "bound", d: `M${last * 10 + 1.5} 0V26` }), bars),
    html("span", { class: worst.worstRatio > 1 ? "fail" : "", ...withTip(worst.worstId) },
      digits(worst.worstRatio) + (judged.some(wasAllowedMore) ? "*" : "")));
}

function addAccuracy(report) {
  const body = html("tbody");
  const type = menu("All types", report.dtypes, update);
  function update() {
    const byOp = groupBy(report.cells.filter((cell) => !type.value || cell.dtype === type.value), (cell) => cell.op);
    body.replaceChildren(...[...byOp].map(([op, cells]) => html("tr", {}, html("th", {}, op),
      report.backends.map((backend) =>
        html("td", {}, errorSpread(cells.filter((cell) => cell.backend === backend), report.colourOf(backend)))))));
  }
  update();
  addSection("Accuracy",
    "Each case's largest error over its bound, from 0 to the dashed line at 1, and the worst. " +
    "Rounding alone takes codes and f16 close to 1.",
    html("div", { class: "controls" }, type), table(["operator", ...report.backends], body));
}
