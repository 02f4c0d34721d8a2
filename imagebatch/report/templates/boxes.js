// Moving and sizing a crop's box, and setting a photo's focal point, by mouse, finger or keyboard.
const SMALLEST_BOX = 8; // pixels
const KEY_STEPS = 50; // across the photo's short side
const KEY_MOVES = {
  ...{ ArrowLeft: [-1, 0, 0], ArrowRight: [1, 0, 0], ArrowUp: [0, -1, 0], ArrowDown: [0, 1, 0] },
  ...{ "+": [-1, -1, 2], "=": [-1, -1, 2], "-": [1, 1, -2] },
};

function setAttributes(element, values) {
  for (const [name, value] of Object.entries(values)) element.setAttribute(name, value);
}

function editBox(card) {
  const { id, size, version, frame, start, isPadded } = JSON.parse(card.dataset.crop);
  const part = (selector) => card.querySelector(selector);
  const [source, outline, corner, focal, result] = [".source", ".box", ".corner", ".focal", ".ours"].map(part);
  const [across, down] = size.split("x").map(Number);
  const widest = Math.min(frame[0], (frame[1] * across) / down);
  const [boxKey, focusKey] = [keyOf([id, "box", "", size]), keyOf([id, "focus"])];
  const numbersOf = (key, count) => inForce(key)?.cells.slice(4, 4 + count).map(Number);
  const clamp = (value, low, high) => Math.round(Math.min(Math.max(value, low), high));
  let box = start;

  function fitted(x, y, width) {
    const w = clamp(width, SMALLEST_BOX, widest);
    const h = clamp((w * down) / across, 1, frame[1]);
    return [clamp(x, 0, frame[0] - w), clamp(y, 0, frame[1] - h), w, h];
  }

  function show(shown) {
    const [x, y, width, height] = (box = shown);
    setAttributes(outline, { x, y, width, height });
    setAttributes(corner, { d: `M${x + width} ${y + height}h0` });
    // A padded thumbnail has its size's shape, with the box in the middle of it.
    const scale = Math.max(width / across, height / down);
    const [w, h] = isPadded && shown === start ? [across * scale, down * scale] : [width, height];
    const [left, top] = [x + (width - w) / 2, y + (height - h) / 2];
    setAttributes(result, { viewBox: [left, top, w, h].join(" ") });
    setAttributes(result.querySelector(".ground"), { x: left, y: top, width: w, height: h });
    setAttributes(result.querySelector("svg"), { x, y, width, height, viewBox: box.join(" ") });
  }

  function showEdits() {
    const point = numbersOf(focusKey, 2)?.map((share, axis) => share * frame[axis]);
    setAttributes(focal, { d: point ? `M${point.join(" ")}h0` : "" });
    part(".release").hidden = !inForce(boxKey);
    part(".unfocus").hidden = !point;
    const isEdited = own.has(boxKey) || own.has(focusKey);
    const around = point && fitted(point[0] - widest / 2, point[1] - (widest * down) / across / 2, widest);
    show((isEdited && (numbersOf(boxKey, 4) ?? around)) || start);
  }

  const keep = (chosen) => record([id, "box", "", size, ...chosen, version]);
  const pointOf = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(source.getScreenCTM().inverse());
  for (const handle of [outline, corner]) {
    handle.addEventListener("pointerdown", (pressed) => {
      const [from, before] = [pointOf(pressed), box];
      handle.setPointerCapture(pressed.pointerId);
      handle.onpointermove = (moved) => {
        const [[x, y, w], to] = [before, pointOf(moved)];
        show(handle === corner ? fitted(x, y, w + to.x - from.x) : fitted(x + to.x - from.x, y + to.y - from.y, w));
      };
      // Only a drag that ends is an edit. One that the browser cancels leaves none.
      handle.onpointerup = () => box.some((value, index) => value !== before[index]) && keep(box);
      handle.onlostpointercapture = () => {
        handle.onpointermove = handle.onpointerup = null;
        showEdits();
      };
    });
  }
  outline.addEventListener("keydown", (event) => {
    const move = KEY_MOVES[event.key];
    if (!move || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const step = Math.max(Math.min(...frame) / KEY_STEPS, 1);
    keep(fitted(...move.map((direction, index) => box[index] + direction * step)));
  });

  function focusOn(x, y) {
    const shares = [x / frame[0], y / frame[1]].map((share) => Math.min(Math.max(share, 0), 1).toFixed(4));
    card.classList.remove("aiming");
    record([id, "focus", "", "", ...shares, "", "", version]);
  }
  part(".aim").addEventListener("click", (event) => {
    const isByKeyboard = event.detail === 0;
    if (isByKeyboard) focusOn(box[0] + box[2] / 2, box[1] + box[3] / 2);
    else card.classList.toggle("aiming");
  });
  source.addEventListener("click", (event) => {
    if (card.classList.contains("aiming")) focusOn(pointOf(event).x, pointOf(event).y);
  });

  for (const button of all("[data-box]", card)) {
    button.addEventListener("click", () => keep(fitted(...JSON.parse(button.dataset.box))));
  }
  part(".undo").addEventListener("click", () => undo(own.has(boxKey) ? boxKey : focusKey));
  part(".release").addEventListener("click", () => remove(boxKey));
  part(".unfocus").addEventListener("click", () => remove(focusKey));
  watchers.push(showEdits);
}

all("[data-crop]").forEach(editBox);
