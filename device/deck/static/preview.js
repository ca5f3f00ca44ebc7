"use strict";
// Keeps the camera's picture live. With each one, the page hears which animals are in view.
{
  const PICTURE_EVERY_MS = 200;
  const [picture, waiting] = ["picture", "waiting"].map((id) => document.getElementById(id));

  async function fetchPicture() {
    const answer = await fetch("/api/preview");
    if (answer.status !== 200) return null;
    const before = picture.src;
    picture.src = URL.createObjectURL(await answer.blob());
    URL.revokeObjectURL(before);
    return JSON.parse(decodeURIComponent(answer.headers.get("X-In-View")));
  }

  async function watch() {
    for (;;) {
      if (!document.hidden) {
        const inView = await fetchPicture().catch(() => null);
        [picture.hidden, waiting.hidden] = [!inView, Boolean(inView)];
        picture.dispatchEvent(new CustomEvent("inview", { detail: inView ?? [] }));
      }
      await new Promise((resume) => setTimeout(resume, PICTURE_EVERY_MS));
    }
  }

  watch();
}
