const SHORTEST_SPAN = 0.1;
const NUDGE = 0.1;

const byId = (id) => document.getElementById(id);
const player = new Audio();
let query = "";
let cards = [];
let current = null;
let playing = null;
let latestRanking = 0;
// Marks and undos go one after another, so that the file holds them in the order of the keys.
let changes = Promise.resolve();

async function call(name, fields = {}, method = "GET") {
  const response = await fetch(`${name}?${new URLSearchParams({ query, ...fields })}`, { method })
    .catch(() => Promise.reject(new Error("amr review has stopped; your marks are saved")));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const say = (text) => (byId("message").textContent = text);
const report = (error) => say(`${error.message[0].toUpperCase()}${error.message.slice(1)}.`);

function clock(seconds) {
  const time = new Date(Math.round(seconds * 10) * 100).toISOString().slice(14, 21);
  return seconds < 3600 ? time.replace(/^0/, "") : `${Math.floor(seconds / 3600)}:${time}`;
}

class Card {
  constructor(hit) {
    this.hit = hit;
    this.element = byId("hit").content.firstElementChild.cloneNode(true);
    this.shown = { file: hit.file, start: hit.from, end: hit.to };
    this.part("img").src = `picture?${new URLSearchParams(this.shown)}`;
    this.part(".name").textContent = hit.name;
    this.part(".confidence").textContent = hit.confidence ? `${Math.round(100 * hit.confidence)}%` : "";
    this.part(".play").onclick = () => this.play().catch(report);
    this.part(".right").onclick = () => mark(this, true);
    this.part(".wrong").onclick = () => mark(this, false);
    this.element.addEventListener("focusin", () => select(this, false));
    for (const edge of ["start", "end"]) this.makeMovable(edge);
    this.draw();
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  overlaps({ file, start, end }) {
    return file === this.hit.file && start < this.hit.end && this.hit.start < end;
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
  const { hits, searched, notes, marked, right } = await (await call("hits", { order })).json();
  if (ranking !== latestRanking) return;
  const kept = keep ? current : null;
  const others = hits.filter((hit) => !kept?.overlaps(hit)).map((hit) => new Card(hit));
  show(kept ? [kept, ...others] : others, kept);
  byId("tally").textContent = marked ? `${right} of ${marked} right` : "No marks yet";
  byId("undo").disabled = !marked;
  say([...notes, cards.length ? "" : advice(searched, marked)].join(" "));
}

function advice(searched, marked) {
  if (!searched) return "Describe a sound, such as “dog barking”, and press Enter.";
  if (marked) return "No more hits. Export below, or search for another sound.";
  return "Nothing found. Try other words, or start amr review with --like and an example.";
}

function change(work) {
  latestRanking++;
  changes = changes.then(work).then(() => void rank(true).catch(report), report);
}

function mark(card, right) {
  const { file, start, end } = card.hit;
  const [asked, following] = [query, cards[cards.indexOf(card) + 1]];
  const rest = cards.filter((other) => other !== card);
  const next = following ?? rest[0];
  stop();
  show(next ? [next, ...rest.filter((other) => other !== next)] : [], next);
  change(() => call("mark", { query: asked, file, start, end, right }, "POST"));
}

function undo() {
  change(async () => {
    const hit = await (await call("undo", {}, "POST")).json();
    const card = hit && new Card(hit);
    if (card) show([card, ...cards], card);
  });
}

function search() {
  query = byId("query").value.trim();
  stop();
  show([], null);
  say("Searching…");
  rank(false).catch(report);
}

async function save() {
  const { value: format, dataset } = byId("format").selectedOptions[0];
  await changes;
  const file = await (await call("export", { format, unmarked: byId("which").value })).blob();
  const link = { href: URL.createObjectURL(file), download: `moments.${dataset.suffix}` };
  Object.assign(document.createElement("a"), link).click();
}

const step = (by) => select(cards[cards.indexOf(current) + by] ?? current);
const KEYS = {
  " ": () => current?.play().catch(report),
  y: () => current && mark(current, true),
  n: () => current && mark(current, false),
  u: undo,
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
byId("query").value = opening.query;
if (opening.examples && !opening.query) byId("query").placeholder = opening.examples;
byId("query").focus();
search();
