"use strict";
const download = document.getElementById("download");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// The overrides table's rows, by id, action and scope. It starts as the table that this run was given.
const edits = new Map();
const keyOf = ([id, action, tag, size]) => JSON.stringify([id, action, tag || size || ""]);
for (const kept of all("[data-kept]")) {
  const cells = JSON.parse(kept.dataset.kept);
  edits.set(keyOf(cells), cells);
}

function refresh() {
  for (const button of all("[data-edit]")) {
    button.setAttribute("aria-pressed", edits.has(keyOf(JSON.parse(button.dataset.edit))));
  }
  document.getElementById("edits").textContent = `${edits.size} override${edits.size === 1 ? "" : "s"}`;
}

for (const button of all("[data-edit]")) {
  button.addEventListener("click", () => {
    const cells = [...JSON.parse(button.dataset.edit), "", "", "", "", "", button.dataset.version];
    if (!edits.delete(keyOf(cells))) edits.set(keyOf(cells), cells);
    refresh();
  });
}

function setAttributes(element, values) {
  for (const [name, value] of Object.entries(values)) element.setAttribute(name, value);
}

function editBox(card) {
  const { id, size, version, frame, start } = JSON.parse(card.dataset.crop);
  const [source, outline, corner, result] = [".source", ".box", ".corner", ".ours"].map((s) => card.querySelector(s));
  const [across, down] = size.split("x").map(Number);
  const clamp = (value, low, high) => Math.round(Math.min(Math.max(value, low), high));
  const key = keyOf([id, "box", size]);
  const given = edits.get(key);
  let box = start;

  function show(shown) {
    const [x, y, width, height] = (box = shown);
    setAttributes(outline, { x, y, width, height });
    setAttributes(corner, { d: `M${x + width} ${y + height}h0` });
    setAttributes(result, { viewBox: box.join(" ") });
    setAttributes(result.firstElementChild, { x, y, width, height, viewBox: box.join(" ") });
  }

  function place(x, y, width) {
    const w = clamp(width, 8, Math.min(frame[0], (frame[1] * across) / down));
    const h = clamp((w * down) / across, 1, frame[1]);
    show([clamp(x, 0, frame[0] - w), clamp(y, 0, frame[1] - h), w, h]);
    edits.set(key, [id, "box", "", size, ...box.map(String), version]);
    refresh();
  }

  const pointOf = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(source.getScreenCTM().inverse());
  for (const handle of [outline, corner]) {
    handle.addEventListener("pointerdown", (pressed) => {
      const [from, [x, y, w]] = [pointOf(pressed), box];
      handle.setPointerCapture(pressed.pointerId);
      handle.onpointermove = (moved) => {
        const to = pointOf(moved);
        if (handle === corner) place(x, y, w + to.x - from.x);
        else place(x + to.x - from.x, y + to.y - from.y, w);
      };
      handle.onlostpointercapture = () => (handle.onpointermove = null);
    });
  }
  outline.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: [-1, 0, 0], ArrowRight: [1, 0, 0], ArrowUp: [0, -1, 0], ArrowDown: [0, 1, 0] };
    const move = { ...moves, "+": [-1, -1, 2], "=": [-1, -1, 2], "-": [1, 1, -2] }[event.key];
    if (!move || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const step = Math.max(Math.min(...frame) / 50, 1);
    place(box[0] + move[0] * step, box[1] + move[1] * step, box[2] + move[2] * step);
  });
  for (const button of all("[data-box]", card)) {
    button.addEventListener("click", () => place(...JSON.parse(button.dataset.box)));
  }
  card.querySelector(".undo").addEventListener("click", () => {
    if (given) edits.set(key, given);
    else edits.delete(key);
    show(start);
    refresh();
  });
  card.querySelector(".release")?.addEventListener("click", () => {
    edits.delete(key);
    edits.delete(keyOf([id, "focus"]));
    refresh();
  });
  show(start);
}

// A spreadsheet would run a cell that starts like a formula. The reader takes the apostrophe off again.
const csvCell = (text) => `"${text.replace(/^[=+\-@'\s]/, "'$&").replaceAll('"', '""')}"`;

download.addEventListener("click", () => {
  const lines = [JSON.parse(download.dataset.columns), ...edits.values()].map((cells) => cells.map(csvCell).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  link.download = "overrides.csv";
  link.click();
});

all("[data-crop]").forEach(editBox);
refresh();
