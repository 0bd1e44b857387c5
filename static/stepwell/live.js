"use strict";
// Follows an open run, and links marked `data-in-place`, without leaving the page. The server draws the whole page, and
// each `data-part` that differs is replaced. What the reader has opened, scrolled, focused or selected stays.
(() => {
  const PAUSE_MS = 2000;
  const page = document.querySelector("[data-parts]");
  if (!page) return;
  const served = new Map([...page.querySelectorAll("[data-part]")].map((part) => [part.id, part.outerHTML]));
  let latest = 0; // of the requests, so that a slow reply cannot undo a later one

  function replace(old, fresh) {
    const focusable = (part) => [part, ...part.querySelectorAll("a, summary, [tabindex]")];
    const [focused, place] = [document.activeElement.id, focusable(old).indexOf(document.activeElement)];
    const scrolled = [old, ...old.querySelectorAll("pre, .sw-scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
    for (const row of fresh.querySelectorAll("details[id]")) row.open = document.getElementById(row.id)?.open ?? row.open;
    old.replaceWith(fresh);
    fresh.dispatchEvent(new Event("sw-replaced", { bubbles: true }));
    [fresh, ...fresh.querySelectorAll("pre, .sw-scroll")].forEach((box, at) => scrolled[at] && box.scrollTo(...scrolled[at]));
    if (place >= 0) ((focused && document.getElementById(focused)) || focusable(fresh)[place])?.focus({ preventScroll: true });
  }

  async function load(asked) {
    const request = ++latest;
    const reply = await fetch(location.href, { headers: asked ? {} : { "Stepwell-Shown": page.dataset.edition } });
    if (reply.status === 204) return;
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("[data-parts]");
    if (!fresh) throw new Error(`The reply was ${reply.status}.`);
    if (request !== latest) return;
    let whole = true;
    for (const part of fresh.querySelectorAll("[data-part]")) {
      const [old, text, selection] = [document.getElementById(part.id), part.outerHTML, getSelection()];
      if (!old || served.get(part.id) === text) continue;
      if (!asked && !selection.isCollapsed && selection.containsNode(old, true)) whole = false;
      else {
        served.set(part.id, text);
        replace(old, part);
      }
    }
    if (whole && fresh.dataset.edition) page.dataset.edition = fresh.dataset.edition;
    else if (whole) delete page.dataset.edition;
  }

  let going = 0;
  async function go(address) {
    const { hash, search, pathname } = new URL(address, location.href);
    history.replaceState(null, "", pathname + search);
    page.ariaBusy = "true";
    going += 1;
    try {
      await load(true);
      const target = hash && document.getElementById(hash.slice(1));
      const top = target ? target.getBoundingClientRect().top : 0;
      if (top < 0 || top > innerHeight - 160) target.scrollIntoView({ block: target.matches("tr") ? "center" : "start" });
    } catch {
      location.reload(); // which shows what is wrong, or asks to sign in
    } finally {
      going -= 1;
      page.ariaBusy = going ? "true" : null;
    }
  }

  async function follow() {
    if (!page.dataset.edition) return;
    if (!document.hidden && !going) {
      page.querySelector("[data-unreachable]").hidden = await load(false).then(() => true, () => false);
    }
    setTimeout(follow, PAUSE_MS);
  }

  page.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href);
  });
  page.addEventListener("sw-step-chosen", ({ target, detail }) => {
    const { stepParameter, stepClears, stepShows } = target.closest("[data-step-parameter]").dataset;
    const query = new URLSearchParams(location.search);
    query.set(stepParameter, detail);
    query.delete(stepClears);
    go(`?${query}#${stepShows}`);
  });
  setTimeout(follow, PAUSE_MS);
})();
