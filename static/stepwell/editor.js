"use strict";
// The server checks the text and draws it, so the editor says exactly what a save would.
(() => {
  const PAUSE_MS = 300;
  const form = document.getElementById("editor");
  const field = form.elements.source;
  const [verdict, list, diagram, outdated, overtaken] = ["verdict", "problems", "diagram", "outdated", "overtaken"].map(
    (id) => document.getElementById(id),
  );
  const first = "unsaved" in form.dataset ? null : field.value;
  let markers = [], timer, request, saving = false;

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  ace.config.set("useStrictCSP", true);
  const host = element("div", "sw-source");
  field.after(host);
  field.hidden = true;
  const editor = ace.edit(host, {
    value: field.value,
    mode: "ace/mode/yaml",
    useWorker: false,
    tabSize: 2,
    wrap: true,
    useSoftTabs: true,
    newLineMode: "unix",
    showPrintMargin: false,
    showFoldWidgets: false,
    behavioursEnabled: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: "Definition",
  });
  editor.renderer.setScrollMargin(8, 8);

  function say(text, tone) {
    Object.assign(verdict, { textContent: text, className: `sw-badge sw-${tone}` });
  }

  function counted(things, name) {
    return `${things.length} ${name}${things.length === 1 ? "" : "s"}`;
  }

  function listed({ type, line, column, message }) {
    const words = message.split("`").map((part, place) => (place % 2 ? element("code", "", part) : part));
    const place = element("span", `sw-badge sw-${type === "error" ? "bad" : "wait"}`, `${type}, line ${line}`);
    const button = Object.assign(element("button", "", place, element("span", "", ...words)), { type: "button" });
    button.addEventListener("click", () => {
      editor.gotoLine(line, column - 1);
      editor.focus();
    });
    return element("li", "", button);
  }

  function show({ errors, warnings, diagram: picture, latest }) {
    const problems = [...errors.map((each) => ({ ...each, type: "error" })), ...warnings.map((each) => ({ ...each, type: "warning" }))];
    const session = editor.session;
    session.setAnnotations(problems.map(({ type, line, message }) => ({ type, row: line - 1, text: message })));
    markers.forEach((marker) => session.removeMarker(marker));
    markers = problems.map(({ type, line }) => session.addMarker(new ace.Range(line - 1, 0, line - 1, 1), `sw-line-${type}`, "fullLine"));
    list.replaceChildren(...problems.map(listed));
    editor.resize();
    if (errors.length) say(counted(errors, "error"), "bad");
    else if (warnings.length) say(counted(warnings, "warning"), "wait");
    else say("valid", "good");
    if (picture) diagram.replaceChildren(new DOMParser().parseFromString(picture, "image/svg+xml").documentElement);
    outdated.hidden = Boolean(picture) || !diagram.querySelector("svg");
    if (overtaken && latest?.version > Number(form.elements.base.value)) {
      overtaken.hidden = false;
      overtaken.textContent = `${latest.updated_by} has saved version ${latest.version} meanwhile. When you save, you see those changes first.`;
    }
  }

  async function check() {
    const own = (request = new AbortController());
    try {
      const headers = { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value, "Content-Type": "application/yaml" };
      const reply = await fetch(form.dataset.check, { method: "POST", body: editor.getValue(), headers, signal: own.signal });
      show(await reply.json());
    } catch {
      if (!own.signal.aborted) say("not checked: the server is away, or you are signed out", "wait");
    }
  }

  editor.on("change", () => {
    request?.abort();
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE_MS);
  });
  editor.commands.addCommand({ name: "save", bindKey: { win: "Ctrl-S", mac: "Cmd-S" }, exec: () => form.requestSubmit() });
  form.addEventListener("submit", (event) => {
    field.value = editor.getValue();
    saving = !event.submitter?.formTarget; // a simulation opens beside the editor
  });
  addEventListener("beforeunload", (event) => saving || editor.getValue() === first || event.preventDefault());
  check();
})();
