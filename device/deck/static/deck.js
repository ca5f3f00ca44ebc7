"use strict";
// Keeps the page's live parts current. The unit writes all of the HTML; this only swaps it in.
const ASK_EVERY_MS = 350;
const ADRIFT_MS = 4000;
const FORMS = {
  day: { weekday: "short", day: "numeric", month: "short", year: "numeric" },
  time: { hour: "2-digit", minute: "2-digit" },
};

const shown = new Map();
let version = "";
let heardAt = performance.now();
let pressedAt = -Infinity;

function swap(html) {
  const alarms = document.querySelectorAll(".alarm").length;
  for (const part of new DOMParser().parseFromString(html, "text/html").body.children) {
    const place = document.getElementById(part.id);
    if (place && (shown.get(part.id) ?? place.innerHTML) !== part.innerHTML) {
      shown.set(part.id, part.innerHTML);
      place.replaceChildren(...part.childNodes);
    }
  }
  if (document.querySelectorAll(".alarm").length > alarms) navigator.vibrate?.([400, 150, 400]);
}

async function ask() {
  const query = new URLSearchParams({ of: location.pathname, after: version });
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), ADRIFT_MS);
  try {
    const answer = await fetch(`/api/news?${query}`, { signal: timeout.signal });
    if (answer.status === 200) {
      const html = await answer.text();
      // What is under a finger must not change before the finger lifts.
      if (performance.now() - pressedAt > 1000) {
        swap(html);
        version = answer.headers.get("X-Version");
      }
    }
    if (answer.ok) heardAt = performance.now();
  } catch { /* the notice says so, once it has lasted */ }
  clearTimeout(timer);
  const adrift = performance.now() - heardAt >= ADRIFT_MS;
  document.body.classList.toggle("adrift", adrift);
  document.getElementById("adrift").hidden = !adrift;
}

async function follow() {
  for (;;) {
    if (!document.hidden) await ask();
    await new Promise((resume) => setTimeout(resume, ASK_EVERY_MS));
  }
}

document.addEventListener("pointerdown", () => { pressedAt = performance.now(); });
for (const name of ["click", "pointercancel"]) {
  document.addEventListener(name, () => { pressedAt = -Infinity; });
}

for (const time of document.querySelectorAll("time")) {
  // A unit whose clock is not set still knows how long ago, and the phone knows the time.
  const moment = new Date(time.dateTime || Date.now() - 1000 * time.dataset.ageS);
  time.textContent = moment.toLocaleString([], FORMS[time.dataset.form]);
}

for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => {
    const pots = document.getElementById("pots");
    pots.value = Math.min(Math.max(Number(pots.value) + Number(button.dataset.step), 0), pots.max);
  });
}

// A form that comes back through the browser's history would carry a spent key.
window.addEventListener("pageshow", (event) => { if (event.persisted) location.reload(); });

follow();
