"use strict";
// Runs before the first paint: a white flash would spoil the eyes for the night.
{
  const root = document.documentElement;
  let chosen = null;
  try { chosen = localStorage.getItem("colours"); } catch { /* storage is switched off */ }
  root.dataset.colours =
    chosen ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "night" : "day");

  document.addEventListener("click", (event) => {
    if (event.target.closest("[data-night]")) {
      root.dataset.colours = root.dataset.colours === "night" ? "day" : "night";
      try { localStorage.setItem("colours", root.dataset.colours); } catch { /* as above */ }
    } else if (event.target.closest("[data-back]") && history.length > 1) {
      event.preventDefault();
      history.back();
    }
  });

  document.addEventListener("change", (event) => {
    if (event.target.matches("select[data-submit]")) event.target.form.requestSubmit();
  });
}
