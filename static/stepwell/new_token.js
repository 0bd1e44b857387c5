"use strict";
// Over plain HTTP there is no clipboard, so the token is left selected.
document.getElementById("copy").addEventListener("click", async ({ target }) => {
  const secret = document.getElementById("secret");
  secret.select();
  try {
    await navigator.clipboard.writeText(secret.value);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Press Ctrl-C to copy";
  }
});
// Reloading the page must not send the form again, which would issue a second token.
history.replaceState(null, "", location.href);
