// The bounds against time, and the flow of minterms.

const PLOT = { left: 70, right: 580, top: 12, bottom: 210 };

function axis(low, high, from, to) {
  const pad = Math.max((high - low) * 0.04, Math.abs(high) * 1e-6, 1e-6);
  const start = low === 0 ? 0 : low - pad, span = high + pad - start;
  const unit = 10 ** Math.floor(Math.log10(span / 4));
  const step = unit * [1, 2, 5, 10].find((times) => span / (unit * times) <= 6);
  const ticks = [];
  for (let at = Math.ceil(start / step); at * step <= start + span; at++) ticks.push(at * step);
  return { ticks, at: (value) => from + ((value - start) / span) * (to - from) };
}

function chart(title, caption, x, y, marks) {
  const text = (value) => Math.abs(value) >= 1e5 && Number.isInteger(value)
    ? value.toLocaleString("en", { notation: "compact" }) : String(Number(value.toPrecision(9)));
  return html("div", {}, html("h3", {}, title), svg("svg", { viewBox: "0 0 600 250" },
    y.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${PLOT.left} ${y.at(tick)}H${PLOT.right}` }),
      label(PLOT.left - 6, y.at(tick) + 4, text(tick), END)]),
    x.ticks.map((tick) => label(x.at(tick), PLOT.bottom + 16, text(tick), MIDDLE)),
    label((PLOT.left + PLOT.right) / 2, 244, caption, { ...MIDDLE, class: "faint" }), marks));
}

function historyChart({ title, seconds, lines }) {
  // The first bounds can be far out. The scale is set by what follows, and they run off the top.
  const end = seconds.at(-1), late = seconds.findIndex((at) => at >= end / 20);
  const first = lines.widest ? 0 : Math.max(Math.min(late, seconds.length - 2), 0);
  const values = Object.values(lines).flatMap((line) => line.slice(first)).filter((at) => at !== null);
  if (!values.length) return html("p", {}, `${title}: no finite bound to draw.`);
  const x = axis(0, end, PLOT.left, PLOT.right);
  const y = axis(Math.min(smallest(values), lines.widest ? -1 : Infinity), largest(values), PLOT.bottom, PLOT.top);
  const height = (value) => Math.min(Math.max(y.at(value ?? -Infinity), PLOT.top - 12), PLOT.bottom + 2);
  const until = (step) => x.at(seconds[step + 1] ?? end);
  const band = (lines.upper ?? []).map((upper, step) => {
    const top = height(upper ?? Infinity), left = x.at(seconds[step]);
    const size = { width: until(step) - left, height: height(lines.lower[step]) - top };
    return svg("rect", { class: "maybe", x: left, y: top, ...size, "shape-rendering": "crispEdges" });
  });
  const marks = Object.entries(lines).flatMap(([name, line]) => {
    const inside = (value) => value !== null && height(value) === y.at(value);
    const steps = line.map((value, step) => !inside(value) ? "" :
      `${step && inside(line[step - 1]) ? "L" : "M"}${x.at(seconds[step])} ${y.at(value)}H${until(step)}`);
    const last = { class: ["estimate", "mean"].includes(name) ? "guess" : "sure", cx: x.at(end), r: 3 };
    return [svg("path", { class: `line ${name}`, d: steps.join("") }),
      line.at(-1) !== null && svg("circle", { ...last, cy: y.at(line.at(-1)) })];
  });
  const key = lines.widest ? "solid: the widest; dashed: the mean" : "the truth is in the band; dashed: the estimate";
  return chart(title, `seconds (${key})`, x, y, [...band, ...marks]);
}

function flowChart(title, kind, values, floor) {
  const known = values.filter((at) => at !== null);
  const x = axis(0, values.length, PLOT.left, PLOT.right);
  const y = axis(floor, largest(known), PLOT.bottom, PLOT.top);
  const width = Math.max((x.at(1) - x.at(0)) * 0.85, 1);
  const bars = values.map((value, stage) => value !== null && value > floor &&
    svg("rect", { class: kind, x: x.at(stage), y: y.at(value), width, height: PLOT.bottom - y.at(value) },
      svg("title", {}, `${flow[stage][1]}: ${Number(value.toPrecision(6))}`)));
  const few = values.length <= 12;
  const names = few ? flow.map(([, name], stage) =>
    label(x.at(stage) + width / 2, PLOT.bottom + 16, clipped(name, Math.floor(width / 6)), MIDDLE)) : [];
  return chart(title, "variables, in the order that minterms pass them", few ? { ticks: [] } : x, y, [...bars, ...names]);
}

function showFlow() {
  reveal("flow");
  if (!flow.length) {
    byId("flow-note").textContent = "This run recorded no wave of minterms.";
    return;
  }
  byId("flow-note").textContent = `In the latest wave${data.flowIsReplayed ? " of the replayed run" : ""}. ` +
    "Held mass is counted at an upper bound on what it could still become.";
  byId("flow-charts").append(flowChart("Minterms sent", "sure", flow.map((at) => at[2]), 0));
  const holders = flow.filter((at) => at[3] !== null).sort((a, b) => b[3] - a[3]);
  if (!holders.length) return byId("holders").append("No mass is held: every minterm reached the sink.");
  const floor = Math.max(holders.at(-1)[3] - 1, holders[0][3] - 12);
  byId("flow-charts").append(flowChart("log10 of the mass held or shed", "held", flow.map((at) => at[3]), floor));
  byId("holders").append("Most is held at ", ...holders.slice(0, 8).flatMap(([place, name, , mass], at) =>
    [at ? ", " : "", place === null ? name : link(place), ` (${mass.toFixed(2)})`]), ".");
}
