// An axis is {low, high, ticks, label, place}, where place maps a value to a length.

function logAxis(values, label) {
  const [low, high] = [least(values) / 1.4, most(values) * 1.4];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    for (const step of high / low > 2000 ? [1] : [1, 2, 5]) ticks.push(step * 10 ** power);
  }
  return { low, high, label, place: Math.log, ticks: ticks.filter((tick) => tick >= low && tick <= high) };
}

function linearAxis(from, to, label, smallestStep) {
  const rough = Math.max((to - from) / 5, smallestStep);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough * 0.999);
  const [first, last] = [Math.floor(from / step), Math.floor(to / step) + 1];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  return { low: first * step, high: last * step, label, place: Number, ticks };
}

// A chart is drawn at about the size at which it shows, so that its text stays legible on a phone.
const wholeWidth = () => (innerWidth < 700 ? { width: 380, height: 280 } : { width: 1150, height: 380 });

// A series is {colour, points: [{x, y}], line, dots, dashed, describe(point)}. Each is one path, however many points.
function chart({ x, y, series, width, height }) {
  const box = { left: 84, right: width - 24, top: 10, bottom: height - 26 };
  function scale({ place, low, high }, from, to) {
    const [origin, slope] = [place(low), (to - from) / (place(high) - place(low))];
    return (value) => from + slope * (place(value) - origin);
  }
  const [across, up] = [scale(x, box.left, box.right), scale(y, box.bottom, box.top)];
  const at = (point) => `${across(point.x).toFixed(1)} ${up(point.y).toFixed(1)}`;
  // Of many dots, those that would cover one another are drawn once.
  function distinct(points) {
    const taken = new Uint8Array(width * height);
    const cellOf = (point) => (across(point.x) >> 1) * height + (up(point.y) >> 1);
    return points.length <= 2000 ? points : points.filter((point) => {
      const cell = cellOf(point);
      return !taken[cell] && (taken[cell] = 1);
    });
  }

  const axes = [
    ...x.ticks.filter((_, i) => i % Math.ceil((60 * x.ticks.length) / (box.right - box.left)) === 0).map((tick) => [
      svg("path", { class: "grid", d: `M${across(tick)} ${box.top}V${box.bottom}` }),
      svg("text", { x: across(tick), y: height - 6, "text-anchor": "middle" }, x.label(tick))]),
    ...y.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${box.left} ${up(tick)}H${box.right}` }),
      svg("text", { x: box.left - 8, y: up(tick) + 4, "text-anchor": "end" }, y.label(tick))])];
  const marks = series.filter((one) => one.points.length > 0).map(({ colour, points, line, dots, dashed }) => [
    line && svg("path", {
      class: dashed ? "limit" : "line", d: `M${points.map(at).join("L")}`, stroke: colour,
      "stroke-width": dashed ? 1.5 : 2, "stroke-dasharray": dashed ? "5 5" : "none" }),
    dots && svg("path", {
      class: "dots", d: distinct(points).map((point) => `M${at(point)}h0`).join(""), stroke: colour,
      "stroke-width": points.length > 2000 ? 3 : 8, opacity: 0.8 })]);

  function describeNearest(event) {
    const cursor = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    let nearest = { distance: 24 };
    for (const one of series.filter((candidate) => candidate.describe)) {
      for (const point of one.points) {
        const distance = Math.hypot(across(point.x) - cursor.x, up(point.y) - cursor.y);
        if (distance < nearest.distance) nearest = { distance, one, point };
      }
    }
    showTip(event, nearest.one?.describe(nearest.point));
  }
  const picture = svg("svg", {
    class: "chart", viewBox: `0 0 ${width} ${height}`, onmousemove: describeNearest, onmouseleave: showTip },
    axes, marks);
  return picture;
}

// Zeros are gaps.
function sparkline(values, colour) {
  const points = values.map((value, i) => [i, value]).filter(([, value]) => value > 0);
  const heights = points.map(([, value]) => value);
  const [low, range] = [least(heights), Math.max(most(heights) - least(heights), 0.2 * least(heights))];
  const d = points.map(([i, value]) => `${2 + (116 * i) / (values.length - 1)} ${20 - (18 * (value - low)) / range}`);
  return svg("svg", { class: "spark", viewBox: "0 0 120 22" }, svg("path", { d: `M${d.join("L")}`, stroke: colour }));
}
