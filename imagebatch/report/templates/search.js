// Hides what does not match the search, with the headings that are then left over nothing.
const search = document.getElementById("search");
const MATCH = "[data-found]:not([hidden])";

// Whether anything matches between a heading and the next one of its level or above.
function hasMatchUnder(heading) {
  const ending = heading.matches("h2") ? "h2" : "h2, h3";
  for (let next = heading.nextElementSibling; next && !next.matches(ending); next = next.nextElementSibling) {
    if (next.matches(MATCH) || next.querySelector(MATCH)) return true;
  }
  return false;
}

function filter() {
  const wanted = search.value.trim().toLowerCase();
  for (const item of all("[data-found]")) item.hidden = !item.dataset.found.toLowerCase().includes(wanted);
  for (const heading of all("#photos > :is(h2, h3)")) heading.hidden = Boolean(wanted) && !hasMatchUnder(heading);
  document.getElementById("no-match").hidden = !wanted || all(`#photos ${MATCH}`).length > 0;
}

search.addEventListener("input", filter);
watchers.push(filter);
