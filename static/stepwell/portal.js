"use strict";
(() => {
  const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

  function showLocalTimes({ target }) {
    for (const time of target.querySelectorAll("time[datetime]")) {
      time.title = time.dateTime;
      time.textContent = localTime.format(new Date(time.dateTime));
    }
  }

  document.addEventListener("DOMContentLoaded", showLocalTimes);
  document.addEventListener("sw-replaced", showLocalTimes); // a script sends it from whatever it has put into the page
})();

// A form acts once in any case. Without this, a double click would show the repeat's answer, and not the first.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")?.type === "submit") event.preventDefault();
});
