// Hides what does not match the search, with the headings that are then left over nothing.
const search = document.getElementById("search");

function filter() {
  const wanted = search.value.trim().toLowerCase();
  for (const item of all("[data-found]")) item.hidden = !item.dataset.found.toLowerCase().includes(wanted);
  let [hasMatchInTag, hasMatchBelow] = [false, false];
  for (const element of all("#photos > *").reverse()) {
    const hasMatch = element.querySelector("[data-found]:not([hidden])") !== null;
    [hasMatchInTag, hasMatchBelow] = [hasMatchInTag || hasMatch, hasMatchBelow || hasMatch];
    if (element.matches("h2, h3")) {
      element.hidden = Boolean(wanted) && !(element.matches("h2") ? hasMatchInTag : hasMatchBelow);
      hasMatchBelow = false;
      hasMatchInTag &&= element.matches("h3");
    }
  }
}

search.addEventListener("input", filter);
watchers.push(filter);
