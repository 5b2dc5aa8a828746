// Is it right: the matrix, and errors against their bounds.

const failuresIn = (counts, context) =>
  counts.fail + counts.crash + counts.timeout + (context.require_support ? counts.unsupported : 0);

// A case that is expected to be rejected passes without the backend, and says nothing about it.
const countsApart = (counts) => ({ ...counts, pass: counts.pass - counts.rejected });

const wasAllowedMore = (cell) => cell.loosened > 0 || Object.keys(cell.declared).length > 0;

// The cases that reached a kernel, or that had to.
const triedIn = ({ counts }, context) =>
  counts.total - counts.rejected - (context.require_support ? 0 : counts.unsupported);

function matrixButton(cell, report, showProblems) {
  const { counts } = cell;
  const failures = failuresIn(counts, report.context);
  const tried = triedIn(cell, report.context);
  const [kind, marked] =
    failures > cell.explained ? ["fail", failures]
    : failures + counts.known > 0 ? ["known", failures || counts.known]
    : ["pass", 0];
  const text = marked > 0 ? `${count(marked)} of ${count(tried)}` : count(tried) + (wasAllowedMore(cell) ? "*" : "");
  const lines = Object.entries(countsApart(counts)).filter(([status, n]) => status !== "total" && n > 0)
    .map(([status, n]) => `${count(n)} ${status}`);
  if (cell.loosened > 0) lines.push(`* ${count(cell.loosened)} passed only the relaxed tolerance`);
  for (const [arithmetic, n] of Object.entries(cell.declared)) lines.push(`* ${count(n)} passed under ${arithmetic}`);
  if (cell.explained > 0) lines.push(`${count(cell.explained)} would pass under a looser arithmetic`);
  const tip = [`${cell.op} ${cell.dtype} on ${cell.backend}`, ...lines].join("\n");
  return html("button", { class: kind, style: `--marked: ${Math.max(6, (100 * marked) / tried)}%`, "aria-label": tip,
    ...withTip(tip), onclick: () => showProblems?.(cell) }, text);
}

function unsupportedTable(report) {
  const refusing = report.cells.filter((cell) => cell.counts.unsupported > 0);
  const rows = [...groupBy(refusing, (cell) => JSON.stringify([cell.op, cell.backend])).values()].map((cells) =>
    html("tr", {}, html("th", {}, cells[0].op), html("td", {}, cells[0].backend),
      html("td", { class: "figure" }, count(sum(cells.map((cell) => cell.counts.unsupported)))),
      html("td", { class: "text" }, unique(cells.map((cell) => cell.refusal)).slice(0, 3).join("; "))));
  return rows.length > 0 && folded(`${count(report.counts.unsupported)} unsupported`,
    table(["operator", "backend", "cases", "such as"], html("tbody", {}, rows)));
}

// Operators, types and backends of which no case reached a kernel have no row or column.
function addMatrix(report, showProblems) {
  const tried = report.cells.filter((cell) => triedIn(cell, report.context) > 0);
  const cells = groupBy(tried, (cell) => JSON.stringify([cell.op, cell.dtype, cell.backend]));
  const columns = report.dtypes.map((dtype) => ({ dtype,
    backends: report.backends.filter((backend) => tried.some((cell) => cell.dtype === dtype && cell.backend === backend)),
  })).filter(({ backends }) => backends.length > 0);
  const across = (render) => columns.flatMap(({ dtype, backends }) =>
    backends.map((backend, i) => render(dtype, backend, { class: i === 0 ? "first" : "" })));
  const head = html("thead", {},
    html("tr", {}, html("th"), columns.map(({ dtype, backends }) => html("th", { class: "type first", colspan: backends.length }, dtype))),
    report.backends.length > 1 && html("tr", {}, html("th"), across((dtype, backend, attributes) => html("th", attributes, backend))));
  const rows = unique(tried.map((cell) => cell.op)).map((op) => html("tr", {}, html("th", {}, op), across((dtype, backend, attributes) => {
    const cell = cells.get(JSON.stringify([op, dtype, backend]))?.[0];
    return html("td", attributes, cell && matrixButton(cell, report, showProblems));
  })));
  const any = (test) => tried.some(test);
  addSection("Matrix", ["Cases by operator and type. Green: all passed.",
    any((cell) => failuresIn(cell.counts, report.context) > cell.explained) && "Red: so many of them failed.",
    any((cell) => cell.explained + cell.counts.known > 0) && "Amber: they are known, or would pass under a looser arithmetic.",
    any(wasAllowedMore) && "* marks passes under a looser arithmetic or tolerance."].filter(Boolean).join(" "),
    html("div", { class: "scroll" }, html("table", { class: "matrix" }, head, html("tbody", {}, rows))), unsupportedTable(report));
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
    const byOp = groupBy(report.cells.filter((cell) => cell.worstId && (!type.value || cell.dtype === type.value)), (cell) => cell.op);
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
