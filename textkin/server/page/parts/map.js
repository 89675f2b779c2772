// A collection's records as points, coloured by a field.

import { mapOf } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { t } from "../words.js";
import { select } from "./controls.js";
import { likeLink } from "./record.js";
import { region } from "./states.js";

const COLOURS = 10;
const PINS = 5;
const MARGIN = 18;
const REACH = 28;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const chosenFields = new Map();

/** Each field's values among these records, commonest first. */
function fieldsOf(records) {
  const counts = new Map();
  for (const [name, value] of records.flatMap((record) => Object.entries(record.metadata))) {
    if (value === "") continue;
    if (!counts.has(name)) counts.set(name, new Map());
    counts.get(name).set(value, (counts.get(name).get(value) ?? 0) + 1);
  }
  const ranked = (seen) => [...seen.keys()].sort((a, b) => seen.get(b) - seen.get(a));
  return new Map([...counts].map(([name, seen]) => [name, ranked(seen)]));
}

function least(items, cost) {
  const costs = items.map(cost);
  const lowest = Math.min(...costs);
  return lowest < Infinity ? items[costs.indexOf(lowest)] : undefined;
}

/** The field on which neighbours agree most beyond chance, since its colours will explain the map. */
function tellingField(fields, dots) {
  const some = dots.slice(0, 300);
  const nearest = some.map((a) =>
    least(some, (b) => (a === b ? Infinity : Math.hypot(a.x - b.x, a.y - b.y))),
  );
  return least([...fields.keys()], (name) => {
    const agreeing = some.filter((dot, place) => dot.metadata[name] === nearest[place]?.metadata[name]);
    const count = fields.get(name).length;
    return count > 3 * COLOURS ? Infinity : (1 / count - agreeing.length / some.length) * Math.log(count);
  });
}

function plot(points, [width, height], linkTo) {
  const scale = (axis, size) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return (point) => MARGIN + (size - 2 * MARGIN) * (high > low ? (point[axis] - low) / (high - low) : 0.5);
  };
  const [across, down, r] = [scale("x", width), scale("y", height), points.length > 400 ? 3.2 : 4.8];
  const dots = points.map((point) => {
    const [x, y] = [across(point), down(point)];
    return { ...point, x, y, circle: svg("circle.dot", { cx: x, cy: y, r, "data-id": point.id }) };
  });
  const [ring, pins, tip] = [svg("circle.ring", { r: r + 3.5 }), svg("g"), h("div.tip", { role: "status" })];
  let active;

  function activate(dot) {
    if (dot === active) return;
    active = dot;
    frame.classList.toggle("reading", Boolean(dot));
    fill(tip, dot && [h("p", {}, dot.text), h("code", {}, dot.id)]);
    if (!dot) return;
    ring.setAttribute("transform", `translate(${dot.x} ${dot.y})`);
    tip.style.setProperty("--x", dot.x / width);
    tip.style.setProperty("--y", dot.y / height);
    tip.classList.toggle("below", dot.y < height / 2);
  }

  function under({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(picture.getScreenCTM().inverse());
    const gap = (dot) => Math.hypot(dot.x - x, dot.y - y);
    return least(dots, (dot) => (gap(dot) < REACH ? gap(dot) : Infinity));
  }

  const open = () => (location.hash = linkTo(active.id));

  function onkeydown(event) {
    if (event.key === "Enter" && active) open();
    if (event.key === "Escape") activate();
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [[right, lower], from] = [ARROWS[event.key], active ?? { x: width / 2, y: height / 2 }];
    const effort = ({ x, y }) => {
      const ahead = (x - from.x) * right + (y - from.y) * lower;
      return ahead > 0 ? ahead + 2 * Math.abs((x - from.x) * lower + (y - from.y) * right) : Infinity;
    };
    activate(least(dots, effort) ?? active ?? dots[0]);
  }

  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      tabindex: 0,
      role: "application",
      "aria-label": t("mapKeys"),
      onkeydown,
      onblur: () => activate(),
      onpointermove: (event) => event.pointerType !== "touch" && activate(under(event)),
      onpointerleave: (event) => event.pointerType !== "touch" && activate(),
      // A finger cannot hover, so its first tap reads and its second opens.
      onclick: (event) => (active && under(event) === active ? open() : activate(under(event))),
    },
    dots.map((dot) => dot.circle),
    pins,
    ring,
  );
  const frame = h("div.plot", {}, picture, tip);
  return { frame, dots, pins };
}

function colouring(collection, dots) {
  const fields = new Map([...fieldsOf(dots)].filter(([, values]) => values.length > 1));
  const legend = h("div.row.legend");

  function colour(name) {
    chosenFields.set(collection.name, name);
    const values = (fields.get(name) ?? []).slice(0, COLOURS);
    values.sort((a, b) => String(a).localeCompare(b, "en", { numeric: true }));
    const group = (dot) => (fields.has(name) ? values.indexOf(dot.metadata[name]) : 0);
    const paint = (place) => `var(--series-${place < 0 ? "rest" : place})`;
    const single = (place) => () => {
      for (const dot of dots)
        dot.circle.classList.toggle("faded", place !== undefined && group(dot) !== place);
    };
    const entry = (label, place) => {
      const [on, off] = [single(place), single()];
      const events = { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off };
      return h("span", { tabindex: 0, "--paint": paint(place), ...events }, String(label));
    };
    for (const dot of dots) dot.circle.style.setProperty("--paint", paint(group(dot)));
    fill(legend, values.map(entry), dots.some((dot) => group(dot) < 0) && entry(t("others"), -1));
  }

  const first = chosenFields.get(collection.name) ?? tellingField(fields, dots) ?? "";
  colour(first);
  const menu = select([["", t("nothing")], ...fields.keys()], first, { onchange: () => colour(menu.value) });
  return { legend, picker: fields.size > 0 && h("label.inline", {}, t("colourBy"), menu) };
}

/** `pin(ids)` numbers the first of these records on the map. */
export function mapCard(collection, size, linkTo = (id) => likeLink(collection.name, id)) {
  const card = region(h("section.card.map", { "aria-label": t("map") }));
  let [drawn, pinned] = [null, []];

  function pin(ids) {
    pinned = ids;
    if (!drawn) return;
    const marks = ids.slice(0, PINS).map((id, place) => {
      const dot = drawn.dots.find((each) => each.id === id);
      if (!dot) return null;
      const at = { transform: `translate(${dot.x} ${dot.y})` };
      return svg("g.pin", at, svg("circle", { r: 9 }), svg("text", {}, place + 1));
    });
    fill(drawn.pins, marks.reverse());
    drawn.frame.classList.toggle("pinned", ids.length > 0);
  }

  card.load(
    () => mapOf(collection),
    (points) => {
      drawn = plot(points, size, linkTo);
      const { legend, picker } = colouring(collection, drawn.dots);
      const sampled =
        points.length < collection.records && t("mapSample", { n: points.length, total: collection.records });
      pin(pinned);
      return [
        h("div.row.heading", {}, h("h2", {}, t("map")), picker),
        drawn.frame,
        legend,
        h("p.hint", {}, t("mapHint"), " ", sampled),
      ];
    },
  );
  return { element: card.element, pin };
}
