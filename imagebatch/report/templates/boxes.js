// Moving and sizing a crop's box, and setting a photo's focal point, by mouse, finger or keyboard.
// A box is [x, y, width, height] in the photo's pixels, which are also the units of a card's drawings.
const SMALLEST_BOX = 8; // pixels of the photo
const LEAST_DRAG = 4; // pixels of the screen; a tap or a click may slip by less
const KEY_STEPS = 50; // across the photo's short side
// The steps that each key adds to x, y and the width.
const KEY_MOVES = {
  ArrowLeft: [-1, 0, 0],
  ArrowRight: [1, 0, 0],
  ArrowUp: [0, -1, 0],
  ArrowDown: [0, 1, 0],
  "+": [-1, -1, 2],
  "=": [-1, -1, 2],
  "-": [1, 1, -2],
};

function setAttributes(element, values) {
  for (const [name, value] of Object.entries(values)) element.setAttribute(name, value);
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const dot = (x, y) => `M${x} ${y}h0`; // a path with no length, whose round ends keep their size on any photo

function editCrop(card) {
  const { id: image_id, size } = card.dataset;
  const { version, photoWidth, photoHeight, published, isPadded } = JSON.parse(card.dataset.crop);
  const part = (selector) => card.querySelector(selector);
  const [source, outline, corner, aim] = [".source", ".box", ".corner", ".aim"].map(part);
  const [across, down] = size.split("x").map(Number);
  const widest = Math.min(photoWidth, (photoHeight * across) / down);
  const [boxKey, focusKey] = [keyOf({ image_id, action: "box", size }), keyOf({ image_id, action: "focus" })];
  let box = published;

  // The nearest box that has the size's shape and lies inside the photo.
  function fitted(x, y, width) {
    const w = Math.round(clamp(width, SMALLEST_BOX, widest));
    const h = Math.round(clamp((w * down) / across, 1, photoHeight));
    return [Math.round(clamp(x, 0, photoWidth - w)), Math.round(clamp(y, 0, photoHeight - h)), w, h];
  }

  function show(shown) {
    const [x, y, width, height] = (box = shown);
    setAttributes(outline, { x, y, width, height });
    setAttributes(corner, { d: dot(x + width, y + height) });
    card.classList.toggle("reframed", box !== published);
    // For a card that lacks the published file, a padded box is drawn in the middle of a ground of the size's shape.
    const scale = Math.max(width / across, height / down);
    const [w, h] = isPadded && box === published ? [across * scale, down * scale] : [width, height];
    const [left, top] = [x + (width - w) / 2, y + (height - h) / 2];
    setAttributes(part(".ours"), { viewBox: [left, top, w, h].join(" ") });
    setAttributes(part(".ours .ground"), { x: left, y: top, width: w, height: h });
    setAttributes(part(".ours svg"), { x, y, width, height, viewBox: box.join(" ") });
  }

  // An own edit that was made on a picture which has since been replaced will not be applied, so it is not drawn.
  const isOutdated = (key) => own.has(key) && own.get(key).row.version !== version && !isAsApplied(key);
  const drawable = (key) => (isOutdated(key) ? undefined : inForce(key));
  const pendingKeys = () => [boxKey, focusKey].filter((key) => !isAsApplied(key));

  function showEdits() {
    const [drawn, focus] = [drawable(boxKey), drawable(focusKey)];
    const [x, y] = focus ? [focus.x * photoWidth, focus.y * photoHeight] : [];
    setAttributes(part(".focal"), { d: focus ? dot(x, y) : "" });
    part(".drop-box").hidden = !inForce(boxKey);
    part(".drop-focus").hidden = !inForce(focusKey);
    part(".undo").disabled = !undoable.length && !pendingKeys().length;
    if (!pendingKeys().length) show(published);
    else if (drawn) show([drawn.x, drawn.y, drawn.w, drawn.h].map(Number));
    else if (focus) show(fitted(x - widest / 2, y - (widest * down) / across / 2, widest));
    else show(published);
  }

  // Undo steps back through what was done on this card. After a reload, it takes back the box and then the focal point.
  const undoable = [];
  function edit(key, row) {
    undoable.push([key, inForce(key)]);
    decide(key, row);
  }
  part(".undo").addEventListener("click", () => (undoable.length ? decide(...undoable.pop()) : revert(pendingKeys()[0])));
  part(".drop-box").addEventListener("click", () => edit(boxKey));
  part(".drop-focus").addEventListener("click", () => edit(focusKey));

  const setBox = ([x, y, w, h]) => edit(boxKey, { image_id, action: "box", size, x, y, w, h, version });
  function moveBox(from, to) {
    if (String(from) !== String(to)) setBox(to);
  }
  for (const button of all("[data-box]", card)) {
    button.addEventListener("click", () => setBox(fitted(...JSON.parse(button.dataset.box))));
  }

  const pointOf = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(source.getScreenCTM().inverse());
  for (const handle of [outline, corner]) {
    // A finger on a handle drags it, and elsewhere scrolls the page. Browsers ignore `touch-action` on SVG shapes.
    handle.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
    handle.addEventListener("pointerdown", (pressed) => {
      if (pressed.button !== 0 || !pressed.isPrimary) return;
      const [from, before] = [pointOf(pressed), box];
      let isDrag = false;
      handle.setPointerCapture(pressed.pointerId);
      handle.onpointermove = (moved) => {
        isDrag ||= Math.hypot(moved.clientX - pressed.clientX, moved.clientY - pressed.clientY) >= LEAST_DRAG;
        if (!isDrag) return;
        const [[x, y, w], to] = [before, pointOf(moved)];
        show(handle === corner ? fitted(x, y, w + to.x - from.x) : fitted(x + to.x - from.x, y + to.y - from.y, w));
      };
      // Only a drag that ends is an edit. One that the browser cancels leaves none.
      handle.onpointerup = () => moveBox(before, box);
      handle.onlostpointercapture = () => {
        handle.onpointermove = handle.onpointerup = null;
        showEdits();
      };
    });
  }
  outline.addEventListener("keydown", (event) => {
    const move = KEY_MOVES[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const step = Math.max(Math.min(photoWidth, photoHeight) / KEY_STEPS, 1);
    moveBox(box, fitted(...move.map((steps, index) => box[index] + steps * step)));
  });

  const isAiming = () => aim.getAttribute("aria-pressed") === "true";
  function focusOn(point) {
    const [x, y] = [point.x / photoWidth, point.y / photoHeight].map((share) => Number(clamp(share, 0, 1).toFixed(4)));
    aim.setAttribute("aria-pressed", false);
    edit(focusKey, { image_id, action: "focus", x, y, version });
  }
  aim.addEventListener("click", (event) => {
    const isByKeyboard = event.detail === 0;
    if (isByKeyboard) focusOn({ x: box[0] + box[2] / 2, y: box[1] + box[3] / 2 });
    else aim.setAttribute("aria-pressed", !isAiming());
  });
  source.addEventListener("click", (event) => isAiming() && focusOn(pointOf(event)));

  watchers.push(showEdits);
}

all("[data-crop]").forEach(editCrop);
