// How fast is it beside what the hardware can do: bandwidth, and the roofline.

const legend = (report, backends) => backends.map((name) => html("span", {}, dot(report.colourOf(name)), name));

function describeTiming({ timing }) {
  const shares = [timing.share && `${percent(timing.share)} of the copy`,
    timing.operations && operationRate(timing.operations / timing.ns), timing.shareOfPeak && `${percent(timing.shareOfPeak)} of the peak`];
  const mark = (timing.tolerance ? `\npassed only the ${timing.tolerance} tolerance` : "") +
    (timing.arithmetic ? `\nunder ${timing.arithmetic}` : "") + (timing.fewSamples ? `\nfrom only ${timing.fewSamples} samples` : "");
  return `${timing.id}\n${timing.backend} ${timing.variant}\n` +
    [duration(timing.ns), `${digits(timing.bytes / timing.ns)} GB/s`, ...shares].filter(Boolean).join(", ") + mark;
}

const dotsByBackend = (report, points) => [...groupBy(points, (point) => point.timing.backend)].map(([backend, own]) =>
  ({ colour: report.colourOf(backend), points: own, dots: true, describe: describeTiming }));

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
    plot.replaceChildren(chart({ x, y, series: [...limits, ...dotsByBackend(report, shown)], ...wholeWidth() }));
  }
  update();
  addSection("Bandwidth", "Bytes read and written a second, against bytes a case. Dashed: the best copy on that device.",
    html("div", { class: "controls" }, op, legend(report, report.timedBackends)), plot);
}

// For each device and each peak rate measured on it, a line that rises at its best copy rate and levels off there.
// A device without a peak has only the slope.
function roofs(report, products, x) {
  const deviceOf = new Map(report.context.backends.map((backend) => [backend.name, backend.device]));
  return [...groupBy(products, (timing) => deviceOf.get(timing.backend)).values()].flatMap((timings) => {
    const copy = most(timings.filter((one) => one.share > 0).map((one) => one.bytes / one.ns / one.share));
    if (copy < 0) return [];
    const measured = timings.filter((one) => one.shareOfPeak > 0).map((one) => one.operations / one.ns / one.shareOfPeak);
    const peaks = unique(measured.map((rate) => Number(rate.toPrecision(2))));
    return (peaks.length > 0 ? peaks : [2 * most(timings.map((one) => one.operations / one.ns))]).map((peak) => {
      const knee = Math.min(Math.max(peak / copy, x.low), x.high);
      const points = [x.low, knee, ...(peaks.length > 0 ? [x.high] : [])].map((at) => ({ x: at, y: Math.min(at * copy, peak) }));
      return { colour: "var(--faint)", points, line: true, dashed: true };
    });
  });
}

function addRoofline(report) {
  const products = report.timings.filter((timing) => timing.operations > 0);
  if (products.length === 0) return;
  const points = products.map((timing) => ({ x: timing.operations / timing.bytes, y: timing.operations / timing.ns, timing }));
  const x = logAxis(points.map((point) => point.x), (ratio) => `${digits(ratio)} op/B`);
  const limits = roofs(report, products, x);
  const y = logAxis(points.concat(limits.flatMap((limit) => limit.points)).map((point) => point.y), operationRate);
  addSection("Roofline", "Products and attention: operations a second, against operations a byte. Dashed: the best copy rate, " +
    "and on a CPU its peak rates. What stays in a cache, as packed weights may, can lie above the slope.",
    html("div", { class: "controls" }, legend(report, report.timedBackends)),
    chart({ x, y, series: [...limits, ...dotsByBackend(report, points)], ...wholeWidth() }));
}
