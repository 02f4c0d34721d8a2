// The edits that the output has been given (`applied`), and those that this editor has made since (`own`).
//
// An edit is { row, at, removed }. Its row has the columns of an overrides table, as text, and `at` is its time in
// milliseconds. An applied edit may have `notes`. An own edit has `downloadedAt`, the `at` of the last download's
// edit with the same key. Edits have the same key if the later one replaces the earlier.
const download = document.getElementById("download");
const COLUMNS = JSON.parse(download.dataset.columns);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const keyOf = ({ image_id, action, tag, size }) => JSON.stringify([image_id, action, tag || size || ""]);
const cellsOf = (row) => COLUMNS.map((name) => String(row[name] ?? ""));
const rowOf = (edit) => (edit && !edit.removed ? edit.row : undefined);
const isSameRow = (one, other) => JSON.stringify(one && cellsOf(one)) === JSON.stringify(other && cellsOf(other));

const applied = new Map();
for (const element of all("[data-applied]")) {
  const [cells, at, removed, notes] = JSON.parse(element.dataset.applied);
  const row = Object.fromEntries(COLUMNS.map((name, index) => [name, cells[index]]));
  applied.set(keyOf(row), { row, at, removed, notes });
}

// The pages of one output share a store, so a download from any of them holds the edits made on all.
const storeName = `iconic-crop edits ${download.dataset.home}`;
let own = new Map();
let canStore = true;
const watchers = []; // called after every change

function withStore(use) {
  try {
    if (canStore) use(localStorage);
  } catch {
    canStore = false;
  }
}

function load() {
  withStore((store) => (own = new Map(JSON.parse(store.getItem(storeName) ?? "[]"))));
  for (const [key, edit] of own) {
    if (applied.get(key)?.at >= edit.at) own.delete(key); // a run has taken it, or a later one
  }
}

function refresh() {
  for (const watcher of watchers) watcher();
}

function change(alter) {
  load(); // another tab may have added some
  alter?.();
  withStore((store) => store.setItem(storeName, JSON.stringify([...own])));
  refresh();
}

const inForce = (key) => rowOf(own.get(key) ?? applied.get(key));
const isAsApplied = (key) => isSameRow(inForce(key), rowOf(applied.get(key)));
const isDownloaded = (edit) => edit.downloadedAt === edit.at;

// Puts a row in force for a key or, without a row, leaves the key with none.
function decide(key, row) {
  change(() => {
    const [ours, theirs] = [own.get(key), applied.get(key)];
    // What was once downloaded may be in a run by now, so taking it back must be an edit too.
    if (isSameRow(row, rowOf(theirs)) && !ours?.downloadedAt) return own.delete(key);
    const at = Math.max(Date.now(), (ours?.at ?? 0) + 1, (theirs?.at ?? 0) + 1); // even if this clock is slow
    own.set(key, { row: row ?? (ours ?? theirs).row, at, removed: !row, downloadedAt: ours?.downloadedAt });
  });
}

const revert = (key) => decide(key, rowOf(applied.get(key)));

// How the list describes an edit, and the label and effect of its button.
function listing(key) {
  const edit = own.get(key);
  if (!edit) return ["applied", "Remove", () => decide(key)];
  const state = edit.removed ? "to be removed" : "not yet applied";
  if (!isAsApplied(key)) return [state, "Undo", () => revert(key)];
  if (!isDownloaded(edit)) return ["undone; download your edits again"];
  return ["undone", "Clear", () => change(() => own.delete(key))];
}

function listItem(key) {
  const { row, notes } = own.get(key) ?? applied.get(key);
  const [state, label, effect] = listing(key);
  const item = document.createElement("li");
  item.dataset.found = `${row.image_id} ${row.tag ?? ""}`;
  item.textContent = `${row.image_id}: ${row.action} ${row.tag || row.size || ""} (${notes ? `${state}; ${notes}` : state}) `;
  if (label) {
    const button = item.appendChild(document.createElement("button"));
    button.textContent = label;
    button.setAttribute("aria-label", `${label} the ${row.action} of ${row.image_id}`);
    button.addEventListener("click", effect);
  }
  return item;
}

watchers.push(() => {
  const listed = new Set([...own.keys(), ...[...applied.keys()].filter(inForce)]);
  document.querySelector("#listed ul").replaceChildren(...[...listed].map(listItem));
  document.getElementById("edits").textContent = `${own.size} edit${own.size === 1 ? "" : "s"} to apply`;

  const changed = [...own].filter(([key]) => !isAsApplied(key)).map(([, edit]) => edit.row);
  for (const card of all("[data-id]")) {
    const { id, tag, size } = card.dataset;
    const concerns = (row) => row.image_id === id && (!row.tag || row.tag === tag) && (!row.size || row.size === size);
    card.classList.toggle("edited", changed.some(concerns));
  }
});

// The Pin and Ban buttons.
for (const button of all("[data-edit]")) {
  const row = JSON.parse(button.dataset.edit);
  const key = keyOf(row);
  button.addEventListener("click", () => decide(key, inForce(key) ? undefined : row));
  watchers.push(() => button.setAttribute("aria-pressed", Boolean(inForce(key))));
}

// A spreadsheet would run text that starts like a formula, and would save 007 as 7, 1e3 as 1000 and 3-4 as a date.
// An apostrophe before such text stops both, and `overrides.py` takes it off again.
const LIKE_A_FORMULA = /^[=+\-@'\s]/;
const LIKE_A_NUMBER = /^\d[\d.,:\/eE+\- ]*$/;
const SAFE_NUMBER = /^(0|[1-9]\d{0,10})$/;
const NAMING_COLUMNS = ["image_id", "tag", "version"];

function guarded(text, column) {
  const wouldChange = NAMING_COLUMNS.includes(column) && LIKE_A_NUMBER.test(text) && !SAFE_NUMBER.test(text);
  return wouldChange || LIKE_A_FORMULA.test(text) ? `'${text}` : text;
}

function asCsv(edits) {
  const rows = edits.map(({ row, at, removed }) => cellsOf({ ...row, edited_at: new Date(at).toISOString(), removed }));
  const cell = (text, index) => `"${guarded(text, COLUMNS[index]).replaceAll('"', '""')}"`;
  const lines = [COLUMNS, ...rows].map((cells) => `${cells.map(cell).join(",")}\r\n`);
  return `\ufeff${lines.join("")}`; // the mark tells a spreadsheet that it is UTF-8
}

download.addEventListener("click", () => {
  change(() => own.forEach((edit) => (edit.downloadedAt = edit.at)));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([asCsv([...own.values()])], { type: "text/csv" }));
  link.download = "overrides.csv";
  link.click();
});

// Where the browser will store nothing, leaving the page would lose the edits.
addEventListener("beforeunload", (event) => {
  if (!canStore && ![...own.values()].every(isDownloaded)) event.preventDefault();
});
// Storing at once drops the edits that this page's run has taken, so that no later download brings them back.
addEventListener("pageshow", () => change());
addEventListener("storage", () => {
  load();
  refresh();
});
