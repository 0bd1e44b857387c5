// Saves the draft while a person types, and sends the form only once.
import { onKey } from "./keys.js";

const PAUSE_MS = 800;
const DOUBLE_CLICK_MS = 2000;
const taskForm = document.getElementById("task-form");
const status = document.getElementById("saved");
let timer = null;
let saving = Promise.resolve();
let sentAt = -Infinity;

async function save({ leaving = false } = {}) {
  const typed = [...new FormData(taskForm)].filter(([name]) => name !== "file");
  const body = new URLSearchParams([...typed, ["do", "autosave"]]);
  const reply = await fetch(taskForm.action, { method: "POST", body, keepalive: leaving }).catch(() => null);
  if (status) status.textContent = reply?.status === 204 ? status.dataset.saved : status.dataset.failed;
}

function stopWaiting() {
  clearTimeout(timer);
  timer = null;
}

taskForm.addEventListener("input", ({ target }) => {
  if (!/^(data|comment)/.test(target.name)) return;
  stopWaiting();
  if (status) status.textContent = "";
  timer = setTimeout(() => {
    timer = null;
    saving = saving.then(save); // one at a time, so that an older draft never overwrites a newer one
  }, PAUSE_MS);
});

// The server would refuse the whole form, with all that is typed in it.
function droppedLargeFiles() {
  const picker = taskForm.elements.file;
  const files = [...(picker?.files ?? [])];
  if (!files.length) return false;
  const large = files.find((file) => file.size > picker.dataset.each);
  if (!large && files.reduce((sum, file) => sum + file.size, 0) <= picker.dataset.together) return false;
  const notice = document.getElementById("too-large");
  notice.textContent = large ? `${large.name} ${notice.dataset.one}` : notice.dataset.many;
  notice.hidden = false;
  const rest = new DataTransfer(); // the others stay chosen
  for (const file of large ? files : []) if (file !== large) rest.items.add(file);
  picker.files = rest.files;
  picker.focus();
  return true;
}

taskForm.addEventListener("submit", (event) => {
  // A browser sends a half-typed date as an empty one.
  const unfinished = [...taskForm.elements].find((control) => control.validity?.badInput);
  if (unfinished) {
    event.preventDefault();
    unfinished.reportValidity();
    return;
  }
  if (droppedLargeFiles()) {
    event.preventDefault();
    return;
  }
  if (event.timeStamp - sentAt < DOUBLE_CLICK_MS) event.preventDefault();
  else sentAt = event.timeStamp;
  stopWaiting();
});

addEventListener("pagehide", () => timer && save({ leaving: true }));

onKey("f", () => document.querySelector("#decision :is(input:not([type=hidden]), select, textarea, button)")?.focus());
