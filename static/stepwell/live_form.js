// Keeps a form's conditional and computed fields up to date. The server draws the form again for what has been typed,
// and this copies what differs, so that the rules live in one place and no control loses its focus.
const PAUSE_MS = 200;
const form = document.querySelector("[data-live]").closest("form");
const OPTIONS = ":scope > select > option, :scope > .option";
let timer = null;
let asking = null;

function copy(name, from, to) {
  if (from?.hasAttribute(name)) to.setAttribute(name, from.getAttribute(name));
  else to?.removeAttribute(name);
}

// An option that no longer goes with the other answers cannot stay chosen.
function barOptions(field) {
  for (const option of field.querySelectorAll(OPTIONS)) {
    const control = option.querySelector("input") ?? option;
    const barred = option.hasAttribute("data-off");
    if (option === control) option.disabled = barred; // Safari hides no option
    if (barred && (control.checked || control.selected)) {
      if (option === control) option.parentElement.value = "";
      else control.checked = false;
      (option === control ? option.parentElement : control).dispatchEvent(new Event("input", { bubbles: true }));
    }
  }
}

function update(field, drawn) {
  const both = (selector) => [drawn.querySelector(selector), field.querySelector(selector)];
  copy("data-off", drawn, field);
  copy("class", ...both(":scope > :is(label, legend)"));
  copy("aria-required", ...both(":scope > :is(input, select, textarea), :scope > .amount > input"));
  const [value, output] = both(":scope > output");
  if (output && output.textContent !== value.textContent) output.textContent = value.textContent;
  const options = drawn.querySelectorAll(OPTIONS);
  field.querySelectorAll(OPTIONS).forEach((option, place) => copy("data-off", options[place], option));
  barOptions(field);
}

async function refresh() {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const typed = [...new FormData(form)].filter(([, value]) => typeof value === "string");
  const request = { method: "POST", body: new URLSearchParams([...typed, ["do", "refresh"]]), redirect: "manual", signal };
  const address = form.getAttribute("action") ?? "";
  const text = await fetch(address, request).then((reply) => (reply.ok ? reply.text() : ""), () => "").catch(() => "");
  if (signal.aborted) return;
  const page = Object.assign(document.createElement("template"), { innerHTML: text }).content;
  const drawn = new Map([...page.querySelectorAll("[data-live]")].map((each) => [each.dataset.live, each]));
  for (const field of form.querySelectorAll("[data-live]")) {
    if (drawn.has(field.dataset.live)) update(field, drawn.get(field.dataset.live));
    else field.querySelector(":scope > output")?.replaceChildren("—"); // never an amount that no longer holds
  }
}

form.addEventListener("input", ({ target }) => {
  if (!target.closest(".field")) return;
  clearTimeout(timer);
  timer = setTimeout(refresh, target.matches("select, [type=radio], [type=checkbox]") ? 0 : PAUSE_MS);
});
addEventListener("online", refresh);
form.querySelectorAll("[data-live]").forEach(barOptions);
