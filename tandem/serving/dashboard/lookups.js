// Trending, and the user and the item that the address names.

import { ago, element, find, note, number, pill, setList } from "./page.js";
import { call } from "./server.js";

const ROWS = 6;

export const chosen = (kind) => new URLSearchParams(location.hash.slice(1)).get(kind);

export function choose(kind, id) {
  const address = new URLSearchParams(location.hash.slice(1));
  address.set(kind, id);
  location.hash = address;
}

const label = (entry) => entry.title ?? entry.item_id;

function named(entry, detail) {
  const name = element("button", { className: "name", title: entry.item_id, onclick: () => choose("item", entry.item_id) }, label(entry));
  return element("div", {}, name, detail && Object.assign(note(detail), { title: detail }));
}

const meter = (entry, entries) => element("meter", { value: Math.max(0, entry.score / entries[0].score) || 0, title: `Score ${entry.score}` });

function stars(entry) {
  const rate = async (rating) => {
    const said = find("#rated");
    try {
      await call("ratings", { user_id: chosen("user"), item_id: entry.item_id, rating });
      said.textContent = `Sent ${rating} for ${label(entry)}`;
    } catch (error) {
      said.textContent = `Not sent: ${error.message}`;
    }
  };
  const star = (rating) => element("button", { ariaLabel: `Rate ${rating}`, title: `Rate ${rating}`, onclick: () => rate(rating) }, "★");
  return element("span", { className: "stars" }, ...[1, 2, 3, 4, 5].map(star));
}

function why(entry) {
  const shares = new Map();
  for (const reason of entry.because.filter((each) => each.item_id !== null)) {
    shares.set(label(reason), (shares.get(label(reason)) ?? 0) + reason.contribution / entry.score);
  }
  const parts = [...shares].slice(0, 2).map(([name, share]) => `${name} (${number(100 * share)}%)`);
  return parts.length ? `Because of ${parts.join(", ")}` : entry.source === "newest" ? "Newly published" : "Popular now";
}

export async function showTrending() {
  const { items } = await call(`trending?n=${ROWS + 1}`);
  setList("#trending", items, (entry) => [named(entry), meter(entry, items)], "Nothing yet");
  if (items.length && chosen("item") === null) choose("item", items[0].item_id);
}

export async function showExamples() {
  if (find(".examples button")) return;
  const users = await call("dashboard/users");
  find(".examples").replaceChildren(...users.map((user) => element("button", { type: "button", onclick: () => choose("user", user) }, user)));
  if (users.length && chosen("user") === null) choose("user", users[0]);
}

export async function showUser() {
  const user = chosen("user");
  if (!user) return;
  const path = `users/${encodeURIComponent(user)}`;
  const [history, { items }] = await Promise.all([call(`${path}/ratings?n=${ROWS}`), call(`${path}/recommendations?n=${ROWS}`)]);
  if (user !== chosen("user")) return;
  find("#history-count").textContent = `${number(history.ratings)} in all`;
  setList("#history", history.items, (entry) => [named(entry, `Rated ${entry.rating} · ${ago(entry.timestamp)}`)], "No ratings, so the list is what is trending");
  setList("#recommended", items, (entry) => [named(entry, why(entry)), pill(entry.source, entry.source), meter(entry, items), stars(entry)], "Nothing to recommend yet");
}

export async function showItem() {
  const item = chosen("item");
  if (!item) return;
  const path = `items/${encodeURIComponent(item)}`;
  const [facts, byRatings, byText] = await Promise.all([call(`${path}/facts`), ...["ratings", "text"].map((by) => call(`${path}/similar?n=${ROWS - 1}&by=${by}`))]);
  if (item !== chosen("item")) return;
  const shown = JSON.stringify([facts, chosen("user")]);
  if (find("#facts").shown !== shown) {
    const topic = facts.topic.length ? ` · Topic: ${facts.topic.slice(0, 5).join(", ")}` : "";
    const parts = [element("strong", {}, label(facts)), facts.channel && pill(facts.channel, "good"), facts.deleted && pill("deleted", "bad"), note(`${number(facts.users)} readers${topic}`), chosen("user") && stars(facts)];
    Object.assign(find("#facts"), { shown }).replaceChildren(...parts.filter(Boolean));
  }
  setList("#by-ratings", byRatings.items, (entry) => [named(entry, `${number(entry.users)} readers in common`), meter(entry, byRatings.items)], "No readers in common with any item");
  const alike = (entry) => [named(entry, entry.keywords.join(", ") || "No keyword in common"), entry.near_duplicate && pill("near-duplicate", "idle"), meter(entry, byText.items)];
  setList("#by-text", byText.items, alike, "No text, or no model for its channel yet");
}
