"use strict";
// The search box, the lists' filters and the chart all work without this. It adds keys, and the reader's own time zone.
(() => {
  const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  const [hour, day] = [{ hour: "2-digit", minute: "2-digit" }, { month: "short", day: "numeric" }];
  const formats = { hour: format(hour), day: format(day), both: format({ ...day, ...hour }) };
  const openPill = () => document.querySelector(".sw-pill details[open]");

  function showChartInLocalTime(root) {
    for (const tick of root.querySelectorAll(".sw-plot [data-at]")) tick.textContent = formats[tick.dataset.as].format(new Date(tick.dataset.at));
    for (const title of root.querySelectorAll(".sw-plot [data-from]")) {
      const range = formats.both.formatRange(new Date(title.dataset.from), new Date(title.dataset.until));
      title.textContent = title.textContent.replace(/.*/, range);
    }
  }

  function pickInLocalTime(sent) {
    const picker = Object.assign(document.createElement("input"), { type: "datetime-local", step: 1 });
    const at = new Date(sent.value);
    if (sent.value) picker.value = new Date(at - at.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
    picker.addEventListener("input", () => (sent.value = picker.value && new Date(picker.value).toISOString()));
    sent.type = "hidden";
    sent.before(picker);
  }

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && openPill()) {
      openPill().querySelector("summary").focus();
      openPill().open = false;
    } else if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.closest("input, textarea, select, [contenteditable]")) {
      event.preventDefault();
      document.getElementById("find").select();
      document.getElementById("find").focus();
    }
  });
  document.addEventListener("click", ({ target }) => {
    if (openPill() && !openPill().contains(target)) openPill().open = false;
  });
  for (const pill of document.querySelectorAll(".sw-pill details")) {
    pill.addEventListener("toggle", () => {
      const popup = pill.querySelector(".sw-popup");
      popup.classList.remove("sw-leftwards");
      if (!pill.open) return;
      popup.classList.toggle("sw-leftwards", popup.getBoundingClientRect().right > document.documentElement.clientWidth);
      if (!popup.querySelector("a")) popup.querySelector("input:not([type=hidden])")?.focus();
    });
  }
  document.addEventListener("sw-replaced", ({ target }) => showChartInLocalTime(target));
  document.querySelectorAll("input[data-time]").forEach(pickInLocalTime);
  showChartInLocalTime(document);
})();
