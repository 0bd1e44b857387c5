// Moving through the list by keyboard, and selecting tasks.
import { onKey } from "./keys.js";

const links = [...document.querySelectorAll(".what a")];
const boxes = [...document.querySelectorAll("[name=task]")];
const all = document.getElementById("pick-all");
const current = () => links.findIndex((link) => link.closest("tr").contains(document.activeElement));

onKey("j", () => links[Math.min(current() + 1, links.length - 1)]?.focus());
onKey("k", () => links[Math.max(current() - 1, 0)]?.focus());
onKey("x", () => boxes[current()]?.click());

function count() {
  const picked = boxes.filter((box) => box.checked).length;
  const label = document.getElementById("picked");
  label.textContent = picked ? `${label.dataset.text} ${picked}` : "";
  all.checked = picked === boxes.length;
  all.indeterminate = picked > 0 && !all.checked;
}

if (all) {
  all.parentElement.hidden = false;
  all.addEventListener("change", () => boxes.forEach((box) => (box.checked = all.checked)));
  all.form.addEventListener("change", count);
  // With nothing selected, a shortcut means the task that the keyboard is on.
  all.form.addEventListener("submit", () => {
    if (!boxes.some((box) => box.checked)) boxes[current()]?.click();
  });
}
