// Shows a chart's values in its legend, at the point under the pointer or picked by arrow keys.

/** @typedef {{ places: number[], names: string[], values: string[][] }} Hover */

/** @param {HTMLElement} figure */
function watch(figure) {
  /** @type {Hover} */
  const { places, names, values } = JSON.parse(figure.dataset.hover ?? "");
  const plot = /** @type {HTMLElement} */ (figure.querySelector(".plot"));
  const cursor = /** @type {HTMLElement} */ (figure.querySelector("hr"));
  const caption = /** @type {HTMLElement} */ (figure.querySelector("output"));
  const slots = figure.querySelectorAll("li b");
  let shown = -1;

  /** @param {number} point -1 shows none. */
  function show(point) {
    shown = point;
    cursor.hidden = point < 0;
    cursor.style.left = `${(places[point] ?? 0) * 100}%`;
    caption.textContent = names[point] ?? "";
    slots.forEach((slot, line) => (slot.textContent = values[line]?.[point] ?? ""));
  }

  /** @param {PointerEvent} event */
  function follow(event) {
    const { left, width } = plot.getBoundingClientRect();
    const distances = places.map((place) => Math.abs(place - (event.clientX - left) / width));
    show(distances.indexOf(Math.min(...distances)));
  }

  plot.addEventListener("pointermove", follow);
  plot.addEventListener("pointerdown", follow);
  // A finger leaves as it lifts, which is when its owner wants to read.
  plot.addEventListener("pointerleave", (event) => {
    if (event.pointerType === "mouse") show(-1);
  });
  figure.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) show(Math.max(0, Math.min(places.length - 1, shown + step)));
  });
}

document.querySelectorAll("figure").forEach(watch);
