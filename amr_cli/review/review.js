// The page: the ranked cards, the keys, and saving.

import { Card } from "./card.js";
import { byId, call as ask, isPlaying, opening, sentence, stop } from "./server.js";
import { Timeline } from "./timeline.js";

const POLL_MILLISECONDS = 1500;

let query = "";
let cards = [];
let current = null;
let latestRanking = 0;
// Of the marks, as the page last showed them.
let version = null;
// A mark or an undo that failed. It stays on the page until another is saved.
let failure = "";
// Cards whose edges have been moved, by query. They outlast every ranking.
const moved = new Map();
// Marks and undos go one after another, so that the file holds them in the order of the keys.
let changes = Promise.resolve();
let unsaved = 0;

const call = (name, fields = {}, method = "GET") => ask(name, { query, ...fields }, method);
const report = (error) => say(error.message);
const page = { mark, select, open, report, moved: (card) => moved.get(query).add(card) };
const timeline = new Timeline(page);

function say(...texts) {
  byId("message").textContent = [failure, ...texts].filter(Boolean).map(sentence).join(" ");
  byId("message").classList.toggle("failed", Boolean(failure));
}

function select(card, focus = true) {
  current = card ?? null;
  for (const other of cards) other.element.classList.toggle("current", other === current);
  if (focus) current?.element.focus({ preventScroll: current === cards[0] });
  if (current) timeline.follow(current.hit.file);
}

/** Puts a hit or a mark at the top. It stays there until it is marked or left. */
function open(hit) {
  const card = Object.assign(new Card(hit, page), { isOpened: true });
  show([card, ...cards.filter((other) => !hit.id || other.hit.id !== hit.id)], card);
}

function show(next, selected) {
  // The selected card stays in the page, so that it keeps the focus and any drag.
  for (const card of cards) if (card !== selected) card.element.remove();
  cards = next;
  if (selected && !selected.element.isConnected) byId("hits").append(selected.element);
  byId("hits").append(...cards.filter((card) => card !== selected).map((card) => card.element));
  const typing = document.activeElement === byId("query") && byId("query").value.trim() !== query;
  select(selected ?? cards[0], !typing && !selected?.element.contains(document.activeElement));
}

/** With `keep`, the selected hit stays where it is: someone may be listening to it. */
async function rank(keep) {
  const ranking = ++latestRanking;
  const order = byId("unsure").checked ? "unsure" : "best";
  const answer = await (await call("hits", { order })).json();
  if (ranking !== latestRanking) return;
  const { hits, spans, searched, notes, marked, right } = answer;
  // A hit may have been marked in another tab, or in the spreadsheet.
  const isOpen = (card) => !spans.some((span) => card.overlaps(span)) || hits.some((hit) => card.overlaps(hit));
  const edited = [...moved.get(query)].filter(isOpen);
  const stays = (card) => isOpen(card) || card.isOpened || card.wasPlayed;
  const kept = keep && current && stays(current) ? current : null;
  const ranked = hits
    .filter((hit) => !kept?.overlaps(hit))
    .map((hit) => edited.find((card) => card.overlaps(hit)) ?? new Card(hit, page));
  const heard = cards.find(isPlaying);
  const others = [...ranked, ...edited].filter((card) => !heard?.overlaps(card.found));
  show([...new Set([kept, heard, ...others])].filter(Boolean), kept);
  version = answer.version;
  byId("tally").textContent = marked ? `${right} of ${marked} right` : "No marks yet";
  byId("undo").disabled = !answer.undoable;
  say(...notes, cards.length ? "" : advice(searched, marked));
  await timeline.show(query);
}

async function poll() {
  try {
    const before = version;
    const now = (await (await call("tally")).json()).version;
    if (before && before === version && now !== version && !unsaved) await rank(true);
  } catch (error) {
    version = "unknown";
    if (!failure) report(error);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

function advice(searched, marked) {
  if (!searched) return "Describe a sound, such as “dog barking”, and press Enter.";
  if (marked) return "No more hits. Export them, or search for another sound.";
  return "Nothing found. Try other words, or start amr review with --like and an example.";
}

/** Runs `work` after the changes before it. If it fails, the page says `what` did not happen. */
function change(what, work) {
  latestRanking++;
  unsaved++;
  changes = changes
    .then(work)
    .then(
      () => {
        failure = "";
        rank(true).catch(report);
      },
      (error) => {
        failure = `${what}: ${error.message}`;
        say();
      },
    )
    .finally(() => unsaved--);
}

/** The card stays until the server says that the mark is in the file. */
function mark(card, right) {
  if (card.element.ariaBusy === "true") return;
  card.element.ariaBusy = "true";
  const [asked, { id, file, start, end }] = [query, card.hit];
  const verdict = right === null ? {} : { right };
  stop();
  change("That mark was not saved", async () => {
    await call("mark", { query: asked, id, file, start, end, ...verdict }, "POST")
      .finally(() => (card.element.ariaBusy = "false"));
    moved.get(asked).delete(card);
    if (!cards.includes(card)) return;
    const rest = cards.filter((other) => other !== card);
    const next = current === card ? (cards[cards.indexOf(card) + 1] ?? rest[0]) : current;
    show(next ? [next, ...rest.filter((other) => other !== next)] : [], next);
  });
}

function undo() {
  const asked = query;
  change("Nothing was undone", async () => {
    const hit = await (await call("undo", { query: asked }, "POST")).json();
    if (hit && asked === query) open(hit);
  });
}

function search() {
  query = byId("query").value.trim();
  // In the address, so that a reload keeps it.
  history.replaceState(null, "", `#${new URLSearchParams({ query })}`);
  if (!moved.has(query)) moved.set(query, new Set());
  version = null;
  stop();
  show([], null);
  say("Searching…");
  rank(false).catch(report);
}

function exportList() {
  const format = byId("format").value;
  save(format === "sound" ? "detector" : "export", { format, unmarked: byId("which").value }).catch(report);
}

async function save(name, fields) {
  await changes;
  say("Saving…");
  const response = await call(name, fields);
  say();
  const [, download] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
}

const step = (by) => select(cards[cards.indexOf(current) + by] ?? current);
const KEYS = {
  " ": () => current?.play().catch(report),
  y: () => current && mark(current, true),
  n: () => current && mark(current, false),
  u: undo,
  e: exportList,
  j: () => step(1),
  k: () => step(-1),
  arrowdown: () => step(1),
  arrowup: () => step(-1),
  "/": () => byId("query").select(),
};

document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const ownKeys = event.key === " " ? "input, select, button" : "#query, select";
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches(ownKeys)) return;
  event.preventDefault();
  if (!event.repeat) action();
};

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

onSubmit("search", search);
onSubmit("export", exportList);
onSubmit("clean", () => {
  const fields = { file: timeline.file, action: byId("action").value, every_query: byId("every").checked };
  save("cleaned", fields).catch(report);
});
byId("unsure").onchange = search;
byId("undo").onclick = (event) => event.detail < 2 && undo();
// A button that was clicked would otherwise take the next Space for itself.
document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

byId("about").textContent = opening.about;
byId("query").value = new URLSearchParams(location.hash.slice(1)).get("query") ?? opening.query;
if (opening.examples && !opening.query) byId("query").placeholder = opening.examples;
byId("query").focus();
search();
poll();
