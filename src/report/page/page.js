// Shows a chart's values at the cursor, zooms the time charts together, and keeps a live page fresh.
// Places are shares of a whole x axis, from 0 to 1.

/** @typedef {{ places: number[], names: string[], values: string[] }} Hover */

const SIZE = 10000;
const MOST_TICKS = 6;
const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const SHORTEST_VIEW_S = 3;
const SHORTEST_DRAG_PX = 8;

/** The part of the time axis that is in view. */
let view = { from: 0, width: 1 };
/** Where the time charts' shared cursor is. @type {number | null} */
let cursor = null;
/** @type {{ figure: HTMLElement, x: number, place: number } | null} */
let drag = null;

/** @param {ParentNode} parent @param {string} selector */
const one = (parent, selector) => /** @type {HTMLElement} */ (parent.querySelector(selector));
const timeCharts = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-seconds]")]);
/** @param {HTMLElement} figure */
const peersOf = (figure) => (figure.dataset.seconds ? timeCharts() : [figure]);
/** @param {Event} event @param {string} part */
const figureAt = (event, part) => /** @type {Element} */ (event.target).closest?.(part)?.closest("figure") ?? null;

/** @type {WeakMap<HTMLElement, Hover>} */
const parsed = new WeakMap();

/** @param {HTMLElement} figure @returns {Hover} */
function hoverOf(figure) {
  const hover = parsed.get(figure) ?? JSON.parse(figure.dataset.hover ?? "");
  parsed.set(figure, hover);
  return hover;
}

/** @param {HTMLElement} figure @param {number} place */
function nearestPoint(figure, place) {
  const distances = hoverOf(figure).places.map((other) => Math.abs(other - place));
  return distances.indexOf(Math.min(...distances));
}

/** @param {HTMLElement} origin @param {number | null} place */
function moveCursor(origin, place) {
  if (origin.dataset.seconds) cursor = place;
  for (const figure of peersOf(origin)) {
    const { places, names, values } = hoverOf(figure);
    const point = place === null ? -1 : nearestPoint(figure, place);
    figure.dataset.point = String(point);
    one(figure, "hr").hidden = point < 0;
    one(figure, "hr").style.setProperty("--at", String(places[point] ?? 0));
    one(figure, "output").textContent = names[point] ?? "";
    figure.querySelectorAll("li b").forEach((slot, line) => (slot.textContent = values[line]?.split("|")[point] ?? ""));
  }
}

/** @param {number} seconds */
function clock(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const padded = (/** @type {number} */ part) => String(part).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}

/** @param {number} seconds The length of the whole axis. */
function timeLabels(seconds) {
  const least = (view.width * seconds) / MOST_TICKS;
  const step = TIME_STEPS_S.find((it) => it >= least) ?? Math.ceil(least / 86400) * 86400;
  const labels = [];
  for (let at = Math.ceil((view.from * seconds) / step) * step; at <= (view.from + view.width) * seconds; at += step) {
    const label = Object.assign(document.createElement("span"), { textContent: clock(at) });
    label.style.setProperty("--at", String(at / seconds));
    labels.push(label);
  }
  return labels;
}

/** @param {number} middle @param {number} wanted The share of the run to show. */
function zoom(middle, wanted) {
  const charts = timeCharts();
  const seconds = Number(charts[0]?.dataset.seconds ?? 1);
  const width = Math.min(1, Math.max(wanted, SHORTEST_VIEW_S / seconds));
  view = { from: Math.max(0, Math.min(1 - width, middle - width / 2)), width };
  for (const figure of charts) {
    figure.style.setProperty("--from", String(view.from));
    figure.style.setProperty("--width", String(width));
    one(figure, "svg").setAttribute("viewBox", `${view.from * SIZE} 0 ${width * SIZE} ${SIZE}`);
    one(figure, ".below").replaceChildren(...timeLabels(seconds));
  }
  one(document, "#zoom").hidden = charts.length === 0;
  one(document, "#whole").hidden = width === 1;
}

/** @param {HTMLElement} figure @param {PointerEvent} event */
function placeOf(figure, event) {
  const { left, width } = one(figure, ".plot").getBoundingClientRect();
  const share = Math.max(0, Math.min(1, (event.clientX - left) / width));
  return figure.dataset.seconds ? view.from + share * view.width : share;
}

/** @param {PointerEvent} event */
function follow(event) {
  const figure = drag?.figure ?? figureAt(event, ".plot");
  if (!figure) return;
  const place = placeOf(figure, event);
  if (event.type === "pointerdown" && event.button === 0 && figure.dataset.seconds) {
    drag = { figure, x: event.clientX, place };
  }
  if (drag) {
    figure.style.setProperty("--drag-from", String(Math.min(place, drag.place)));
    figure.style.setProperty("--drag-width", String(Math.abs(place - drag.place)));
  }
  moveCursor(figure, place);
}

/** @param {PointerEvent} event */
function endDrag(event) {
  if (!drag) return;
  const place = placeOf(drag.figure, event);
  if (event.type === "pointerup" && Math.abs(event.clientX - drag.x) >= SHORTEST_DRAG_PX) {
    zoom((place + drag.place) / 2, Math.abs(place - drag.place));
  }
  drag.figure.style.removeProperty("--drag-width");
  drag = null;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const figure = figureAt(event, "[data-hover]");
  if (!figure || event.ctrlKey || event.metaKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const factor = { "+": 0.5, "=": 0.5, "-": 2, Escape: Infinity }[event.key];
  if (step) {
    const { places } = hoverOf(figure);
    const place = places[Math.max(0, Math.min(places.length - 1, Number(figure.dataset.point ?? -1) + step))] ?? 0;
    moveCursor(figure, place);
    if (figure.dataset.seconds && (place < view.from || place > view.from + view.width)) zoom(place, view.width);
  } else if (factor && figure.dataset.seconds) {
    zoom(cursor ?? view.from + view.width / 2, view.width * factor);
  }
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  const text = response?.ok ? await response.text().catch(() => "") : "";
  one(document, "#ended").hidden = text !== "";
  // Replacing the page would take away what the reader is dragging or copying.
  if (text && !drag && getSelection()?.isCollapsed !== false) {
    const figures = () => [...document.querySelectorAll("figure")];
    const focused = figures().findIndex((figure) => figure === document.activeElement);
    one(document, "main").replaceWith(one(new DOMParser().parseFromString(text, "text/html"), "main"));
    figures()[focused]?.focus({ preventScroll: true });
    zoom(view.from + view.width / 2, view.width);
    timeCharts().slice(0, 1).forEach((figure) => moveCursor(figure, cursor));
  }
  setTimeout(refresh, 1000);
}

document.addEventListener("pointermove", follow);
document.addEventListener("pointerdown", follow);
document.addEventListener("pointerup", endDrag);
document.addEventListener("pointercancel", endDrag);
document.addEventListener("keydown", onKey);
// A finger leaves as it lifts, which is when its owner wants to read.
document.addEventListener("pointerout", (event) => {
  const figure = figureAt(event, ".plot");
  if (figure && event.pointerType === "mouse" && !drag) moveCursor(figure, null);
});
document.addEventListener("dblclick", (event) => figureAt(event, ".plot") && zoom(0, 1));
one(document, "#whole").addEventListener("click", () => zoom(0, 1));
zoom(0, 1);
if (document.querySelector("#ended")) setTimeout(refresh, 1000);
