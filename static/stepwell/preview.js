"use strict";
// Replaying a thousand runs takes seconds, so the publish page shows its form first, and the findings when they come.
(async () => {
  const place = document.getElementById("preview");
  const link = place.querySelector("a");
  const waiting = Object.assign(document.createElement("p"), { className: "sw-card sw-faint", textContent: "Replaying the latest runs on this version…" });
  const fallback = place.firstElementChild;
  place.replaceChildren(waiting);
  try {
    const reply = await fetch(`${link.href}?part`, { redirect: "error" });
    if (!reply.ok) throw new Error(reply.statusText);
    place.replaceChildren(...new DOMParser().parseFromString(await reply.text(), "text/html").body.children);
  } catch {
    place.replaceChildren(fallback);
  }
})();
