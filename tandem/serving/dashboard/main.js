// Keeps the page current.

import { choose, chosen, showExamples, showItem, showTrending, showUser } from "./lookups.js";
import { find } from "./page.js";
import { setHealth, showPipeline } from "./pipeline.js";

const problems = new Map();

async function attempt(show) {
  try {
    await show();
    problems.delete(show);
  } catch (error) {
    problems.set(show, error instanceof TypeError ? "The server does not answer." : error.message);
    if (show === showPipeline) setHealth("Not answering", "bad");
  }
  Object.assign(find("#problem"), { hidden: !problems.size, textContent: [...new Set(problems.values())].join(" ") });
}

async function repeat(show, seconds) {
  if (!document.hidden) await attempt(show);
  setTimeout(repeat, 1000 * seconds, show, seconds);
}

function onSubmit(form, action) {
  find(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action(find(`${form} input`).value);
  });
}

function followAddress() {
  for (const kind of ["user", "item"]) find(`#${kind}-id`).value = chosen(kind) ?? "";
  find("#rated").textContent = "";
  [showUser, showItem].forEach(attempt);
}

onSubmit("#user form", (id) => choose("user", id));
onSubmit("#item form", (id) => choose("item", id));
onSubmit("#key-form", (key) => sessionStorage.setItem("key", key));
addEventListener("hashchange", followAddress);
followAddress();
repeat(showUser, 1);
[showPipeline, showTrending, showItem, showExamples].forEach((show) => repeat(show, 2));
