const SHORTEST_SPAN = 0.1;
const NUDGE = 0.1;
const POLL_MILLISECONDS = 1500;
const SAVE_MILLISECONDS = 15000;

const byId = (id) => document.getElementById(id);
const player = new Audio();
let query = "";
let cards = [];
let current = null;
let playing = null;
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

async function call(name, fields = {}, method = "GET") {
  const signal = method === "POST" ? AbortSignal.timeout(SAVE_MILLISECONDS) : null;
  const response = await fetch(`${name}?${new URLSearchParams({ query, ...fields })}`, { method, signal })
    .catch(() => Promise.reject(new Error("amr review has stopped or does not answer; start it again")));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const sentence = (text) => (text && !/[.…]$/.test(text) ? `${text}.` : text);
const report = (error) => say(error.message);

function say(...texts) {
  byId("message").textContent = [failure, ...texts].filter(Boolean).map(sentence).join(" ");
  byId("message").classList.toggle("failed", Boolean(failure));
}

function clock(seconds) {
  const time = new Date(Math.round(seconds * 10) * 100).toISOString().slice(14, 21);
  return seconds < 3600 ? time.replace(/^0/, "") : `${Math.floor(seconds / 3600)}:${time}`;
}

class Card {
  constructor(hit) {
    this.hit = hit;
    this.found = { ...hit };
    this.element = byId("hit").content.firstElementChild.cloneNode(true);
    this.shown = { file: hit.file, start: hit.from, end: hit.to };
    this.part("img").src = `picture?${new URLSearchParams(this.shown)}`;
    this.part("img").onerror = () => this.explainMissingPicture();
    this.part(".name").textContent = hit.name;
    this.part(".said").textContent = hit.text ?? "";
    this.part(".confidence").textContent = hit.confidence ? `${Math.round(100 * hit.confidence)}%` : "";
    this.part(".play").onclick = () => this.play().catch(report);
    // The second click of a double click lands on the next card, which no one has heard yet.
    this.part(".right").onclick = (event) => event.detail < 2 && mark(this, true);
    this.part(".wrong").onclick = (event) => event.detail < 2 && mark(this, false);
    this.element.addEventListener("focusin", () => select(this, false));
    for (const edge of ["start", "end"]) this.makeMovable(edge);
    this.draw();
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  overlaps({ file, start, end }) {
    return file === this.found.file && start < this.found.end && this.found.start < end;
  }

  async explainMissingPicture() {
    this.part("img").hidden = true;
    const reason = await call("picture", this.shown).then(() => "", (error) => error.message);
    Object.assign(this.part(".offline"), { hidden: false, textContent: sentence(reason) });
  }

  place(seconds) {
    return (100 * (seconds - this.hit.from)) / (this.hit.to - this.hit.from);
  }

  draw() {
    const { start, end, from, to } = this.hit;
    this.part(".times").textContent = `${clock(start)} to ${clock(end)}`;
    this.part(".span").style.inset = `0 ${100 - this.place(end)}% 0 ${this.place(start)}%`;
    for (const edge of ["start", "end"]) {
      const handle = this.part(`.${edge}`);
      handle.style.left = `${this.place(this.hit[edge])}%`;
      Object.assign(handle, { ariaValueMin: from, ariaValueMax: to, ariaValueNow: this.hit[edge] });
    }
  }

  move(edge, seconds) {
    const { start, end, from, to } = this.hit;
    const [least, most] = edge === "start" ? [from, end - SHORTEST_SPAN] : [start + SHORTEST_SPAN, to];
    this.hit[edge] = Math.max(least, Math.min(Math.round(seconds * 100) / 100, most));
    moved.get(query).add(this);
    this.draw();
  }

  makeMovable(edge) {
    const handle = this.part(`.${edge}`);
    handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
    handle.onpointermove = (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const { left, width } = this.part(".picture").getBoundingClientRect();
      this.move(edge, this.hit.from + ((event.clientX - left) / width) * (this.hit.to - this.hit.from));
    };
    handle.onkeydown = (event) => {
      const step = { ArrowLeft: -NUDGE, ArrowRight: NUDGE }[event.key];
      if (step) this.move(edge, this.hit[edge] + step);
    };
  }

  async play() {
    const again = playing === this;
    stop();
    if (again) return;
    playing = this;
    const sound = await (await call("sound", this.shown)).blob();
    if (playing !== this) return;
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(sound);
    // A key that moves on at once interrupts it, which is no fault.
    await player.play().catch((error) => error.name === "AbortError" || Promise.reject(error));
    const follow = () => {
      const playhead = this.part(".playhead");
      playhead.hidden = playing !== this;
      playhead.style.left = `${Math.min(this.place(this.hit.from + player.currentTime), 100)}%`;
      if (playing === this) requestAnimationFrame(follow);
    };
    follow();
  }
}

function stop() {
  player.pause();
  playing = null;
}

function select(card, focus = true) {
  current = card ?? null;
  for (const other of cards) other.element.classList.toggle("current", other === current);
  if (focus) current?.element.focus();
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
  const kept = keep && current && (isOpen(current) || !current.found.confidence) ? current : null;
  const ranked = hits
    .filter((hit) => !kept?.overlaps(hit))
    .map((hit) => edited.find((card) => card.overlaps(hit)) ?? new Card(hit));
  show([...new Set([kept, ...ranked, ...edited])].filter(Boolean), kept);
  version = answer.version;
  byId("tally").textContent = marked ? `${right} of ${marked} right` : "No marks yet";
  byId("undo").disabled = !answer.undoable;
  say(...notes, cards.length ? "" : advice(searched, marked));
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
  const [asked, { file, start, end }] = [query, card.hit];
  stop();
  change("That mark was not saved", async () => {
    await call("mark", { query: asked, file, start, end, right }, "POST")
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
    const card = hit && asked === query && new Card(hit);
    if (card) show([card, ...cards], card);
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

async function save() {
  await changes;
  const response = await call("export", { format: byId("format").value, unmarked: byId("which").value });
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
  e: () => save().catch(report),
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

player.onended = stop;
onSubmit("search", search);
onSubmit("export", () => save().catch(report));
byId("unsure").onchange = search;
byId("undo").onclick = undo;

const opening = await (await call("start")).json();
byId("about").textContent = opening.about;
byId("query").value = new URLSearchParams(location.hash.slice(1)).get("query") ?? opening.query;
if (opening.examples && !opening.query) byId("query").placeholder = opening.examples;
byId("query").focus();
search();
poll();
