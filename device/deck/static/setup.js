"use strict";
// Drawing zones on the live picture. Corners are fractions of the picture.
{
  const ADVICE = {
    kept: "Tap round the place where kept animals leave the picture.",
    returned: "Tap round the place where animals go back over the side.",
    ignore: "Tap round what must not be counted. Tap Ignore again for another area.",
  };
  const get = (id) => document.getElementById(id);
  const [view, picture, overlay, advice] = ["view", "picture", "overlay", "advice"].map(get);
  const kindButtons = document.querySelectorAll("[data-draw]");

  const saved = JSON.parse(view.dataset.zones);
  let zones = { kept: [saved.kept ?? []], returned: [saved.returned ?? []], ignore: saved.ignore };
  let kind = null;
  let fresh = false;
  let earlier = [];

  function shape(name, attributes, text = "") {
    const element = document.createElementNS(overlay.namespaceURI, name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    element.textContent = text;
    return element;
  }

  const percent = (fraction) => `${100 * fraction}%`;

  function drawZones() {
    const stretched = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
    const corners = [];
    for (const [name, polygons] of Object.entries(zones)) {
      const style = `zone-${name}`;
      for (const polygon of polygons.filter((one) => one.length)) {
        stretched.append(shape("polygon", { class: style, points: polygon.join(" ") }));
        for (const [x, y] of name === kind ? polygon : []) {
          corners.push(shape("circle", { class: style, cx: percent(x), cy: percent(y), r: 7 }));
        }
      }
    }
    get("zones").replaceChildren(stretched, ...corners);
    for (const button of kindButtons) {
      button.setAttribute("aria-pressed", button.dataset.draw === kind);
    }
    view.classList.toggle("drawing", kind !== null);
    get("undo").disabled = get("save").disabled = !earlier.length;
    get("clear").disabled = kind === null;
  }

  function drawBoxes(inView) {
    get("boxes").replaceChildren(...inView.flatMap(({ species, score, box, confirmed }) => {
      const [left, top, right, bottom] = box;
      const corner = { x: percent(left), y: percent(top) };
      const size = { width: percent(right - left), height: percent(bottom - top) };
      return [
        shape("rect", { ...corner, ...size, class: confirmed ? "" : "doubtful" }),
        shape("text", { ...corner, dx: 5, dy: 18 }, `${species} ${Math.round(100 * score)}%`),
      ];
    }));
  }

  function say(text, style = "soft") {
    advice.textContent = text;
    advice.className = style;
  }

  function zoom(closer) {
    view.classList.toggle("close", closer);
    get("closer").setAttribute("aria-pressed", closer);
  }

  function change(edit) {
    earlier.push(JSON.stringify(zones));
    edit();
    drawZones();
  }

  for (const button of kindButtons) {
    button.addEventListener("click", () => {
      [kind, fresh] = [button.dataset.draw, true];
      zoom(false);
      say(ADVICE[kind]);
      drawZones();
    });
  }

  view.addEventListener("click", (event) => {
    if (kind === null || picture.hidden) return;
    const { left, top, width, height } = view.getBoundingClientRect();
    // A gloved finger cannot hit the very edge, which is where zones belong.
    const snap = (value) => (value < 0.05 ? 0 : value > 0.95 ? 1 : Number(value.toFixed(3)));
    change(() => {
      if (fresh || !zones[kind].length) zones[kind] = [...(kind === "ignore" ? zones.ignore : []), []];
      fresh = false;
      zones[kind].at(-1).push([(event.clientX - left) / width, (event.clientY - top) / height].map(snap));
    });
  });

  get("undo").addEventListener("click", () => {
    zones = JSON.parse(earlier.pop());
    drawZones();
  });
  get("clear").addEventListener("click", () => change(() => { zones[kind] = []; }));
  get("closer").addEventListener("click", () => {
    kind = null;
    zoom(!view.classList.contains("close"));
    drawZones();
  });

  get("save").addEventListener("click", async () => {
    const drawn = (name) => zones[name].filter((polygon) => polygon.length);
    if (Object.keys(zones).flatMap(drawn).some((polygon) => polygon.length < 3)) {
      return say("A zone needs at least three corners.", "notice bad");
    }
    const body = JSON.stringify({
      kept: drawn("kept")[0] ?? null, returned: drawn("returned")[0] ?? null, ignore: drawn("ignore"),
    });
    try {
      const answer = await fetch("/api/zones", { method: "POST", body });
      if (!answer.ok) {
        return say(`Not saved. ${(await answer.json()).error.replace(/counting\./gi, "zone ")}`, "notice bad");
      }
    } catch {
      return say("Not saved: the unit does not answer.", "notice bad");
    }
    [kind, earlier] = [null, []];
    drawZones();
    return say("Saved. The unit takes the zones up in a few seconds.", "notice good");
  });

  picture.addEventListener("inview", (event) => drawBoxes(event.detail));
  drawZones();
}
