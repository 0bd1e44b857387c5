"use strict";
(() => {
  const REFRESH_MS = 3000;
  const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

  function showLocalTimes() {
    for (const time of document.querySelectorAll("time[datetime]")) {
      time.title = time.dateTime;
      time.textContent = localTime.format(new Date(time.dateTime));
    }
  }

  function openClickedStep(event) {
    const node = event.target.closest("#run .node");
    const row = node && [...document.querySelectorAll(`[data-step="${node.id.slice("step-".length)}"]`)].pop();
    if (row) {
      row.open = true;
      row.scrollIntoView({ block: "nearest", behavior: "smooth" });
    }
  }

  // An open run's page follows it, and keeps open what the reader has opened.
  async function followRun() {
    const shown = document.querySelector("#run[data-live]");
    if (!shown) return;
    try {
      const reply = document.hidden ? null : await fetch(location.href);
      const fresh = reply?.ok && new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("#run");
      if (fresh && fresh.dataset.revision !== shown.dataset.revision) {
        for (const row of fresh.querySelectorAll("details[id]")) row.open = document.getElementById(row.id)?.open ?? row.open;
        shown.replaceWith(fresh);
        showLocalTimes();
      }
    } catch {
      // The server is away. The next round tries again.
    }
    setTimeout(followRun, REFRESH_MS);
  }

  document.addEventListener("click", openClickedStep);
  document.addEventListener("DOMContentLoaded", () => {
    showLocalTimes();
    setTimeout(followRun, REFRESH_MS);
  });
})();
