"use strict";
// Zooms and pans a diagram. Inside a `data-step-parameter`, its steps can be chosen, by pointer or by keyboard.
for (const frame of document.querySelectorAll("[data-diagram]")) {
  const STEP = 1.25, LEAST_LEGIBLE = 0.7, NATURAL = 4 / 3, MOST = 4;
  const view = frame.querySelector(".sw-diagram");
  const picture = () => view.querySelector("svg");
  const size = () => picture().viewBox.baseVal;
  const choosable = Boolean(frame.closest("[data-step-parameter]"));
  const whole = () => Math.min(view.clientWidth / size().width, (parseFloat(getComputedStyle(view).maxHeight) - 2) / size().height, NATURAL);
  let scale = Math.max(whole(), Math.min(view.clientWidth / size().width, 0.9), LEAST_LEGIBLE);
  let drag = null, dragged = false;

  function draw() {
    picture().style.width = `${Math.floor(size().width * scale)}px`;
    const { selected } = view.firstElementChild.dataset;
    if (choosable) picture().setAttribute("role", "group");
    for (const node of choosable ? view.querySelectorAll(".node") : []) {
      node.setAttribute("tabindex", "0");
      node.setAttribute("role", "button");
      node.setAttribute("aria-label", `${node.querySelector("text").textContent}: ${node.querySelector("title").textContent}`);
      node.setAttribute("aria-pressed", node.id === `step-${selected}`);
    }
  }

  // The point at x, y of the view stays where it is.
  function zoom(wanted, x = view.clientWidth / 2, y = view.clientHeight / 2) {
    const before = scale, [left, top] = [view.scrollLeft + x, view.scrollTop + y];
    scale = Math.min(Math.max(wanted, Math.min(whole(), LEAST_LEGIBLE) / 2), MOST);
    draw();
    view.scrollTo((left * scale) / before - x, (top * scale) / before - y);
  }

  function choose({ target }) {
    const node = choosable && !dragged && target.closest(".node");
    if (node) frame.dispatchEvent(new CustomEvent("sw-step-chosen", { bubbles: true, detail: node.id.slice("step-".length) }));
  }

  const zooms = { in: () => zoom(scale * STEP), out: () => zoom(scale / STEP), fit: () => zoom(whole()) };
  frame.addEventListener("click", (event) => (zooms[event.target.dataset.zoom] ?? choose)(event));
  view.addEventListener("keydown", (event) => {
    const act = { "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.fit, Enter: choose, " ": choose }[event.key];
    if (!act || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    dragged = false;
    act(event);
  });
  view.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch comes this way too
    event.preventDefault();
    const box = view.getBoundingClientRect();
    zoom(scale * Math.exp(-Math.max(-50, Math.min(event.deltaY, 50)) / 200), event.clientX - box.left, event.clientY - box.top);
  }, { passive: false });
  view.addEventListener("pointerdown", (event) => {
    const onPicture = event.pointerType === "mouse" && event.target !== view;
    drag = onPicture ? { x: event.clientX, y: event.clientY, left: view.scrollLeft, top: view.scrollTop } : null;
    dragged = false;
  });
  view.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return;
    const [across, down] = [event.clientX - drag.x, event.clientY - drag.y];
    dragged ||= Math.hypot(across, down) > 4;
    if (dragged) view.scrollTo(drag.left - across, drag.top - down);
  });

  // A long workflow is drawn in parts. Each opens at the chosen step, and then stays where the reader puts it.
  let firstStep = null;
  function show() {
    draw();
    const first = view.querySelector(".node");
    if (first.id === firstStep) return;
    firstStep = first.id;
    const [box, node] = [view, view.querySelector("[aria-pressed=true]") ?? first].map((each) => each.getBoundingClientRect());
    view.scrollBy(node.left + node.width / 2 - box.left - box.width / 2, node.top - box.top - box.height / 2);
  }
  view.addEventListener("sw-replaced", show);
  show();
}
