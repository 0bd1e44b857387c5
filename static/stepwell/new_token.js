"use strict";
// Reloading the page must not send the form again, which would issue a second token.
// This script is not deferred, so that this holds before the token can be seen.
history.replaceState(null, "", location.href);
// Over plain HTTP there is no clipboard, so the token is left selected.
document.addEventListener("click", async ({ target }) => {
  if (target.id !== "copy") return;
  const secret = document.getElementById("secret");
  secret.select();
  try {
    await navigator.clipboard.writeText(secret.value);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Press Ctrl-C to copy";
  }
});
