// What is wrong: the causes, and behind them each case.

// A cause has a headline, and its smallest case stands for it.
function problemItem(problem, headline) {
  const details = problem.details();
  const explained = !["none", "unknown"].includes(problem.meets);
  const repro = html("pre", {}, details.repro);
  async function copy(event) {
    // The clipboard is closed to some pages; the selection then lets the reader copy.
    getSelection().selectAllChildren(repro);
    await navigator.clipboard?.writeText(details.repro).then(() => (event.target.textContent = "Copied"), () => {});
  }
  return html("details", { class: "problem" },
    html("summary", {}, badge(problem.status), headline && html("b", { class: "headline" }, headline),
      html("span", { class: "id" }, problem.id), html("span", { class: "faint" }, `${problem.backend} ${problem.variant}`),
      html("span", { class: "reason" }, problem.known ? `${problem.known} — ${problem.reason}` : problem.reason),
      problem.meets && !(headline && explained) && html("span", { class: `meets ${explained ? "known" : "faint"}` }, problem.meetsText)),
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
      paged(items, found, (problem) => problemItem(problem), 10));
  }

  function narrow(cell) {
    for (const key of ["op", "dtype", "backend"]) menus[key].value = cell[key];
    const onlyUnsupported = failuresIn(cell.counts, context) + cell.counts.known === 0 && cell.counts.unsupported > 0;
    menus.status.value = onlyUnsupported ? "unsupported" : "";
    if (menus.meets) menus.meets.value = "";
    search.value = "";
    update();
    content.open = true;
    content.scrollIntoView();
  }

  update();
  const cut = counts.total - counts.pass - problems.length;
  const notice = cut > 0 && html("p", {}, `${count(cut)} more are only in the JSON report.`);
  const content = folded("Search every case that did not pass", html("div", { class: "controls" }, search, Object.values(menus)), notice, list);
  content.id = "cases";
  return { content, narrow };
}

function addFailures({ causes }, everyCase) {
  const items = html("div", { id: "causes" });
  const more = paged(items, causes, ({ smallest, headline }) => problemItem(smallest, headline), 12);
  everyCase.open = causes.length === 0;
  addSection("Failures",
    causes.length > 0 && "By cause, each with its smallest case. Open one for its first mismatches and the command that shows it again.",
    items, more, everyCase);
}
