// Uploads a chosen file at once, and puts its value into the form. A form waits for its uploads before it is sent.
const uploads = new Set();
let heldBack = null; // a submit that waits

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const withName = (text, file) => text.replace("{name}", () => file.name);
// By its name, since a form that updates itself may have drawn the control again.
const controlNamed = (name) => document.querySelector(`.upload[data-name="${CSS.escape(name)}"]`);
const pickerOf = (control) => control.querySelector("[type=file]");
const changed = (control) => pickerOf(control).dispatchEvent(new Event("input", { bubbles: true }));

// Resolves to `{html}` or `{error}`. Unlike `fetch`, this kind of request reports its progress.
function send(file, control, progress) {
  const picker = pickerOf(control);
  const query = new URLSearchParams({ name: file.name, field: control.dataset.name, accept: picker.accept });
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  request.open("POST", `${control.dataset.files}?${query}`);
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.setRequestHeader("X-CSRFToken", picker.form.elements.csrfmiddlewaretoken?.value ?? "");
  request.upload.onprogress = ({ loaded }) => (progress.value = loaded);
  return new Promise((resolve) => {
    request.onloadend = () => resolve(request.response ?? { error: withName(control.dataset.broken, file) });
    request.send(file);
  });
}

async function upload(file, control) {
  const { name, mostBytes, sending, tooLarge } = control.dataset;
  const line = make("p", { className: "help", textContent: withName(sending, file) });
  control.querySelector(".news").append(line);
  const progress = line.appendChild(make("progress", { max: file.size || 1, ariaLabel: file.name }));
  const { html, error } = file.size > mostBytes ? { error: withName(tooLarge, file) } : await send(file, control, progress);
  line.remove();
  const current = controlNamed(name);
  if (html && current) {
    const chosen = current.querySelector(".chosen");
    if (!pickerOf(current).multiple) chosen.replaceChildren();
    chosen.insertAdjacentHTML("beforeend", html);
    current.querySelector(":scope > .fault")?.remove();
    pickerOf(current).removeAttribute("aria-invalid");
    changed(current);
  } else {
    heldBack = null;
    current?.querySelector(".news").append(make("p", { className: "fault", textContent: error }));
  }
}

// One after the other, so that they keep their order, and the latest choice wins.
let queue = Promise.resolve();
function take(event) {
  const { target } = event;
  const control = target.closest(".upload");
  if (!control) return;
  event.stopPropagation(); // the portal's theme would write the file's name into the nearest text box
  for (const old of control.querySelectorAll(".news > .fault")) old.remove();
  for (const file of target.files) {
    uploads.add(file);
    queue = queue.then(() => upload(file, controlNamed(control.dataset.name) ?? control)).then(() => done(file));
  }
  target.value = "";
}
addEventListener("change", take, { capture: true });

function done(file) {
  uploads.delete(file);
  if (uploads.size || !heldBack) return;
  const { target, submitter } = heldBack;
  heldBack = null;
  setTimeout(() => target.requestSubmit(submitter?.isConnected ? submitter : undefined));
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-remove-file]")) return;
  const control = target.closest(".upload");
  target.closest(".file").remove();
  pickerOf(control).focus();
  changed(control);
});

function holdBack(event) {
  if (!uploads.size) return;
  heldBack = event;
  event.preventDefault();
  event.stopImmediatePropagation();
  document.querySelector(".upload progress")?.scrollIntoView({ block: "nearest" });
}
addEventListener("submit", holdBack, { capture: true });
addEventListener("beforeunload", (event) => uploads.size && event.preventDefault());

// A browser without a viewer, as on many phones, would download a PDF that is put into a frame.
class PdfPreview extends HTMLElement {
  connectedCallback() {
    const { src, title } = this.dataset;
    if (navigator.pdfViewerEnabled) this.replaceChildren(make("iframe", { src: `${src}#toolbar=0&navpanes=0&view=FitH`, title }));
  }
}
customElements.define("pdf-preview", PdfPreview);
