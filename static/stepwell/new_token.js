"use strict";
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
