// Single-key shortcuts. An element names its own: `data-key` presses it, and `data-focus-key` only goes there.
const help = document.getElementById("keys");
const opener = document.getElementById("show-keys");
const actions = new Map();

export function onKey(key, action) {
  actions.set(key, action);
}

function actionFor(key) {
  const named = (attribute) => document.querySelector(`[${attribute}="${CSS.escape(key)}"]`);
  const [pressed, focused] = [named("data-key"), named("data-focus-key")];
  return actions.get(key) ?? (pressed ? () => pressed.click() : focused && (() => focused.focus()));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || help.open) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const action = actionFor(event.key);
  if (action) {
    event.preventDefault();
    action();
  }
});

opener.hidden = false;
opener.addEventListener("click", () => help.showModal());
