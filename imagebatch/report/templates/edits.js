// What the output has been given, and what this editor has done since. An edit is { cells, at, removed, notes }.
const download = document.getElementById("download");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const keyOf = ([id, action, tag, size]) => JSON.stringify([id, action, tag || size || ""]);
const CELLS = 9; // from image_id to version

const applied = new Map();
for (const element of all("[data-applied]")) {
  const [cells, at, removed, notes] = JSON.parse(element.dataset.applied);
  applied.set(keyOf(cells), { cells, at, removed, notes });
}

// The pages of one output share a store, so a download from any of them holds the edits made on all.
const storeName = `iconic-crop ${download.dataset.home}`;
let own = new Map();
let isStored = true;
const watchers = [];

function load() {
  try {
    own = new Map(JSON.parse(localStorage.getItem(storeName) ?? "[]"));
  } catch {
    isStored = false;
  }
  for (const [key, edit] of own) {
    if (applied.get(key)?.at >= edit.at) own.delete(key); // a run has taken it, or a later one
  }
}

function change(alter) {
  if (isStored) load(); // another tab may have added some
  alter();
  try {
    localStorage.setItem(storeName, JSON.stringify([...own]));
  } catch {
    isStored = false;
  }
  refresh();
}

function inForce(key) {
  const edit = own.get(key) ?? applied.get(key);
  return edit && !edit.removed ? edit : undefined;
}

function record(given, removed = false) {
  const cells = Array.from({ length: CELLS }, (_, index) => String(given[index] ?? ""));
  const at = Math.max(Date.now(), (applied.get(keyOf(cells))?.at ?? 0) + 1); // even if this clock is slow
  change(() => own.set(keyOf(cells), { cells, at, removed }));
}

// An edit that was downloaded may be in a run by now, so taking it back must be an edit too.
function undo(key) {
  const before = applied.get(key);
  if (!own.get(key)?.isDownloaded) change(() => own.delete(key));
  else if (before) record(before.cells, before.removed);
  else record(own.get(key).cells, true);
}

function remove(key) {
  const isOnlyOurs = !applied.has(key) || applied.get(key).removed;
  if (isOnlyOurs) undo(key);
  else record(applied.get(key).cells, true);
}

function listItem(key) {
  const edit = own.get(key) ?? applied.get(key);
  const [id, action, tag, size] = edit.cells;
  const item = document.createElement("li");
  const state = !own.has(key) ? "applied" : edit.removed ? "to be removed" : "not yet applied";
  item.dataset.found = `${id} ${tag}`;
  item.textContent = `${id}: ${action} ${tag || size} (${[state, edit.notes].filter(Boolean).join("; ")}) `;
  const button = item.appendChild(document.createElement("button"));
  button.textContent = own.has(key) ? "Undo" : "Remove";
  button.setAttribute("aria-label", `${button.textContent} the ${action} of ${id}`);
  button.addEventListener("click", () => (own.has(key) ? undo(key) : remove(key)));
  return item;
}

function refresh() {
  for (const button of all("[data-edit]")) {
    button.setAttribute("aria-pressed", Boolean(inForce(keyOf(JSON.parse(button.dataset.edit)))));
  }
  const editedIds = new Set([...own.values()].map((edit) => edit.cells[0]));
  for (const card of all("[data-id]")) card.classList.toggle("edited", editedIds.has(card.dataset.id));
  const listed = new Set([...own.keys(), ...[...applied.keys()].filter(inForce)]);
  document.querySelector("#listed ul").replaceChildren(...[...listed].map(listItem));
  document.getElementById("edits").textContent = `${own.size} edit${own.size === 1 ? "" : "s"} to apply`;
  for (const watcher of watchers) watcher();
}

for (const button of all("[data-edit]")) {
  const cells = JSON.parse(button.dataset.edit);
  cells[CELLS - 1] = button.dataset.version;
  button.addEventListener("click", () => (inForce(keyOf(cells)) ? remove(keyOf(cells)) : record(cells)));
}

// A spreadsheet would run a cell that starts like a formula. The reader takes the apostrophe off again.
const csvCell = (text) => `"${text.replace(/^[=+\-@'\s]/, "'$&").replaceAll('"', '""')}"`;

download.addEventListener("click", () => {
  change(() => own.forEach((edit) => (edit.isDownloaded = true)));
  const rows = [...own.values()].map(({ cells, at, removed }) => [...cells, new Date(at).toISOString(), `${removed}`]);
  const lines = [JSON.parse(download.dataset.columns), ...rows].map((cells) => cells.map(csvCell).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  link.download = "overrides.csv";
  link.click();
});

// Where the browser will store nothing, leaving the page would lose the edits.
addEventListener("beforeunload", (event) => {
  if (!isStored && [...own.values()].some((edit) => !edit.isDownloaded)) event.preventDefault();
});
for (const moment of ["pageshow", "storage"]) {
  addEventListener(moment, () => {
    if (isStored) load();
    refresh();
  });
}
