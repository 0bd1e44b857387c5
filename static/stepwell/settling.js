"use strict";
// A page that waits for a worker, such as for a publication or a job, loads again once that has settled.
(async () => {
  const PAUSE_MS = 1500;
  let waiting = document.querySelector("[data-settling]");
  if (!waiting) return;
  while (waiting) {
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    const reply = document.hidden ? null : await fetch(location.href).catch(() => null);
    if (reply?.ok) waiting = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("[data-settling]");
  }
  location.reload();
})();
