// One hit or mark: its spectrogram, with edges that can be moved.

import { byId, call, clock, isPlaying, opening, play, sentence, stop } from "./server.js";

const CONTEXT = 2 / opening.slow;
const NUDGE = 0.1 / opening.slow;
const SHORTEST_SPAN = Math.max(NUDGE, 0.003);
const VERDICTS = { true: "Marked right", false: "Marked wrong" };

export class Card {
  /** `page` has the calls `mark`, `select`, `moved` and `report`. */
  constructor(hit, page) {
    Object.assign(this, { hit: { ...hit }, found: hit, page });
    this.element = byId("hit").content.firstElementChild.cloneNode(true);
    const end = Math.min(hit.end + CONTEXT, opening.files[hit.file].seconds);
    this.shown = { file: hit.file, start: Math.max(hit.start - CONTEXT, 0), end };
    this.part("img").src = `picture?${new URLSearchParams(this.shown)}`;
    this.part("img").onerror = () => this.explainMissingPicture();
    this.part(".band").textContent = `${8 * opening.slow} kHz`;
    this.part(".name").textContent = opening.files[hit.file].name;
    this.part(".said").textContent = hit.text ?? "";
    const confidence = hit.confidence ? `${Math.round(100 * hit.confidence)}%` : "";
    this.part(".confidence").textContent = VERDICTS[hit.right] ?? confidence;
    this.part(".play").onclick = () => this.play().catch(page.report);
    this.part(".remove").hidden = !(hit.right in VERDICTS);
    for (const [selector, right] of [[".right", true], [".wrong", false], [".remove", null]]) {
      // The second click of a double click lands on the next card, which no one has heard yet.
      this.part(selector).onclick = (event) => event.detail < 2 && page.mark(this, right);
    }
    this.element.addEventListener("focusin", () => page.select(this, false));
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
    return (100 * (seconds - this.shown.start)) / (this.shown.end - this.shown.start);
  }

  draw() {
    const { start, end } = this.hit;
    this.part(".times").textContent = `${clock(start)} to ${clock(end)}`;
    this.part(".span").style.inset = `0 ${100 - this.place(end)}% 0 ${this.place(start)}%`;
    for (const edge of ["start", "end"]) {
      const handle = this.part(`.${edge}`);
      handle.style.left = `${this.place(this.hit[edge])}%`;
      const range = { ariaValueMin: this.shown.start, ariaValueMax: this.shown.end };
      Object.assign(handle, range, { ariaValueNow: this.hit[edge] });
    }
  }

  move(edge, seconds) {
    const { start, end } = this.hit;
    const [least, most] =
      edge === "start" ? [this.shown.start, end - SHORTEST_SPAN] : [start + SHORTEST_SPAN, this.shown.end];
    this.hit[edge] = Math.max(least, Math.min(Math.round(seconds * 1000) / 1000, most));
    this.page.moved(this);
    this.draw();
  }

  makeMovable(edge) {
    const handle = this.part(`.${edge}`);
    handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
    handle.onpointermove = (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const { left, width } = this.part(".picture").getBoundingClientRect();
      const { start, end } = this.shown;
      this.move(edge, start + ((event.clientX - left) / width) * (end - start));
    };
    handle.onkeydown = (event) => {
      const step = { ArrowLeft: -NUDGE, ArrowRight: NUDGE }[event.key];
      if (step) this.move(edge, this.hit[edge] + step);
    };
  }

  async play() {
    if (isPlaying(this)) return stop();
    this.wasPlayed = true;
    await play(this, this.shown, (seconds) => {
      this.part(".playhead").hidden = seconds === null;
      this.part(".playhead").style.left = `${Math.min(this.place(seconds), 100)}%`;
    });
  }
}
