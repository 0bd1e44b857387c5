// Saves the draft while a person types, holds on to what could not be saved, and sends the form only once.
import { onKey } from "./keys.js";

const PAUSE_MS = 800;
const RETRY_MS = 5000;
const PATIENCE_MS = 15000;
const DOUBLE_CLICK_MS = 2000;
const KEEPALIVE_BYTES = 60000; // a browser sends no more than 64 KiB for a page that is gone
const SAVED_ON_LEAVING = "stepwell.saved-on-leaving";
const taskForm = document.getElementById("task-form");
const status = document.getElementById("saved");
const warning = document.getElementById("unsaved");
let timer = null;
let saving = Promise.resolve();
let [edits, savedEdits] = [0, 0];
let sentAt = -Infinity;
let cleared = false; // the next submit may go straight out
let waiting = false; // a submit waits for the draft

const isSaved = () => savedEdits === edits;
const justSent = () => performance.now() - sentAt < DOUBLE_CLICK_MS;

function draft() {
  const typed = [...new FormData(taskForm)].filter(([, value]) => typeof value === "string");
  return new URLSearchParams([...typed, ["do", "autosave"]]);
}

// Resolves to whether the server could be reached.
async function send(options = { signal: AbortSignal.timeout(PATIENCE_MS) }) {
  if (isSaved()) return true;
  const upTo = edits;
  const request = { method: "POST", body: draft(), redirect: "manual", ...options };
  const reply = await fetch(taskForm.action, request).catch(() => null);
  const answer = reply?.ok && (await reply.json().catch(() => null));
  const reached = Boolean(reply) && reply.status < 502;
  const words = answer ? "" : warning.dataset[reached ? "refused" : "offline"];
  if (warning.textContent !== words) warning.textContent = words;
  warning.hidden = !words;
  if (answer) {
    savedEdits = upTo;
    taskForm.elements.shown.value = answer.shown;
    if (status && isSaved()) status.textContent = status.dataset.saved;
  } else {
    saveIn(RETRY_MS);
  }
  return reached;
}

// One at a time, so that an older draft never overwrites a newer one.
function save() {
  clearTimeout(timer);
  return (saving = saving.then(() => send()));
}

function saveIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(save, delay);
}

taskForm.addEventListener("input", ({ target }) => {
  if (!/^(data|comment)/.test(target.name)) return;
  edits += 1;
  sentAt = -Infinity;
  if (status) status.textContent = "";
  saveIn(PAUSE_MS);
});

// The server would refuse the whole form, with all that is typed in it. It is told the names, to say what is missing.
function leaveOutLargeFiles() {
  const picker = taskForm.elements.file;
  if (!picker?.files.length) return;
  const kept = new DataTransfer();
  let room = Number(picker.dataset.together);
  for (const file of picker.files) {
    const fault = file.size > picker.dataset.each ? "too_large" : file.size > room && "too_many";
    if (fault) {
      taskForm.append(Object.assign(document.createElement("input"), { type: "hidden", name: fault, value: file.name }));
    } else {
      kept.items.add(file);
      room -= file.size;
    }
  }
  picker.files = kept.files;
}

// The draft goes first. Without a connection the page then stays, where the browser would replace it with an error.
async function submitOnceSaved(button) {
  waiting = true;
  const reached = await save();
  await new Promise((resume) => setTimeout(resume)); // a form cannot be submitted during its own submit event
  waiting = false;
  cleared = reached;
  if (reached) taskForm.requestSubmit(button);
  cleared = false;
}

taskForm.addEventListener("submit", (event) => {
  // A browser sends a half-typed date as an empty one.
  const unfinished = [...taskForm.elements].find((control) => control.validity?.badInput && control.checkVisibility());
  unfinished?.reportValidity();
  if (unfinished || waiting || justSent()) {
    event.preventDefault();
  } else if (isSaved() || cleared) {
    leaveOutLargeFiles();
    clearTimeout(timer);
    sentAt = performance.now();
  } else {
    event.preventDefault();
    submitOnceSaved(event.submitter);
  }
});

addEventListener("online", save);
addEventListener("beforeunload", (event) => {
  const atRisk = !isSaved() && (!warning.hidden || !navigator.onLine || draft().toString().length > KEEPALIVE_BYTES);
  const hasFiles = [...taskForm.querySelectorAll("[type=file]")].some((picker) => picker.files.length);
  if (justSent()) return;
  if (atRisk || hasFiles) return event.preventDefault();
  if (!isSaved()) sessionStorage.setItem(SAVED_ON_LEAVING, "yes");
  send({ keepalive: true });
});
addEventListener("pagehide", () => sentAt < 0 && send({ keepalive: true })); // a phone may skip `beforeunload`

// A reload overtakes the draft that the old page sends as it goes, so this one may have been drawn without it.
if (sessionStorage.getItem(SAVED_ON_LEAVING)) {
  sessionStorage.removeItem(SAVED_ON_LEAVING);
  if (performance.getEntriesByType("navigation")[0]?.type === "reload") location.reload();
}

onKey("f", () => document.querySelector("#decision :is(input:not([type=hidden]), select, textarea, button)")?.focus());
